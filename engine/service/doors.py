"""The sockets on which the engine listens: one in its state folder, and one for other users."""

import logging
import os
from contextlib import suppress

import trio

from engine.api.folders import Folders
from engine.api.protocol import SOCKET, folder_address, state_address
from engine.service.server import Server, listen

log = logging.getLogger("jobnet")

_LOOK_EVERY = 1.0


class StateDoor:
    """It stays open while the engine starts over on a swapped folder, so that clients only wait."""

    def __init__(self) -> None:
        self._socket: trio.socket.SocketType | None = None
        self._inode = 0

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    def _is_in_place(self, state_fd: int) -> bool:
        try:
            return os.stat(SOCKET, dir_fd=state_fd).st_ino == self._inode
        except FileNotFoundError:
            return False

    async def open(self, state_fd: int) -> None:
        """Listen, unless its socket file is still there."""
        if self._socket and self._is_in_place(state_fd):
            return
        self.close()
        remove_socket_file(state_fd)
        self._socket = trio.socket.socket(trio.socket.AF_UNIX)
        await listen(self._socket, state_address(state_fd))
        os.chmod(SOCKET, 0o600, dir_fd=state_fd)
        self._inode = os.stat(SOCKET, dir_fd=state_fd).st_ino

    async def serve(self, server: Server, state_fd: int) -> None:
        """A cleaner of old files may delete the socket's, so it is made again when it has gone."""
        async with trio.open_nursery() as nursery:
            while True:
                await self.open(state_fd)
                assert self._socket
                nursery.start_soon(server.serve, self._socket.dup())
                while self._is_in_place(state_fd):
                    await trio.sleep(_LOOK_EVERY)
                log.warning("the socket's file has gone, and is made again")


def remove_socket_file(state_fd: int) -> None:
    with suppress(OSError):
        os.unlink(SOCKET, dir_fd=state_fd)


async def serve_other_users(server: Server, folders: Folders, listening: trio.Event) -> None:
    """They cannot enter the state folder, and come by an address made from the definitions'."""
    door = trio.socket.socket(trio.socket.AF_UNIX)
    try:
        await listen(door, folder_address(folders.definitions, folders.profile))
    except OSError as error:
        door.close()
        log.warning("other users cannot reach this engine: %s", error.strerror)
        return
    finally:
        listening.set()
    await server.serve(door)
