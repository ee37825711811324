"""Serves the control socket: reads requests, finds out who sent them, and writes the replies.

What a request means is the handler's business. A client that misbehaves loses its own connection,
and nothing more. When the system is out of descriptors or threads, clients wait until it is not.
"""

import grp
import logging
import os
import pwd
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import msgspec
import trio
from cachetools import TTLCache

from engine.api.protocol import (
    MAX_REQUEST,
    VERSION,
    Envelope,
    Peer,
    Reply,
    Request,
    peer_of,
    reply_for,
)
from engine.model.codec import decode, encode
from engine.model.commands import Operator
from engine.model.errors import JobnetError, Misuse, Refusal
from engine.shortages import is_shortage

log = logging.getLogger("jobnet")

_BACKLOG = 1024
_CONNECTIONS_OF_A_GUEST = 64
_SEND_TIMEOUT = 30.0
_SHORTAGE_PAUSE = 0.1
_LOOKUP_PATIENCE = 30.0
_IDENTITY_LIFETIME = 5.0  # short, so that leaving a group takes effect
_MOST_IDENTITIES = 1000

# It is given the request, who sent it, and whether that is root or the engine's own user.
Handler = Callable[[Request, Operator, bool], Awaitable[Any]]


async def listen(listener: trio.socket.SocketType, address: str) -> None:
    await listener.bind(address)
    listener.listen(_BACKLOG)


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"


def _look_up(uid: int, gid: int) -> Operator:
    """Find a user's name and groups. This may ask a directory server, and so take long."""
    # Without a free descriptor the C library cannot read its tables, and says that there is no
    # such user. This raises OSError instead.
    os.close(os.open("/", os.O_PATH))
    name = user_name(uid)
    groups = set()
    for number in os.getgrouplist(name, gid):
        with suppress(KeyError):
            groups.add(grp.getgrgid(number).gr_name)
    return Operator(name, frozenset(groups))


class _Identities:
    """Says which operator a peer is, without holding up the engine's loop."""

    def __init__(self) -> None:
        self._recent: TTLCache[tuple[int, int], Operator] = TTLCache(
            _MOST_IDENTITIES, _IDENTITY_LIFETIME
        )
        # Known beforehand, so that the owner can still kill the jobs that have used up all threads.
        self._owner = Operator(user_name(os.geteuid()))

    async def of(self, peer: Peer) -> Operator:
        key = (peer.uid, peer.gid)
        with suppress(KeyError):
            return self._recent[key]
        give_up = trio.current_time() + _LOOKUP_PATIENCE
        while True:
            try:
                operator = await trio.to_thread.run_sync(_look_up, *key, abandon_on_cancel=True)
            except (OSError, RuntimeError) as error:  # The latter means that no thread can start.
                if peer.uid == os.geteuid():
                    return self._owner
                if trio.current_time() > give_up:
                    raise Refusal(f"the engine cannot look you up just now: {error}") from None
                await trio.sleep(_SHORTAGE_PAUSE)
            else:
                self._recent[key] = operator
                if peer.uid == os.geteuid():
                    self._owner = operator
                return operator


class Server:
    """Gives each connection a task, which answers its requests one after another."""

    def __init__(self, handle: Handler) -> None:
        self.replying = 0  # requests that have been read, and not yet answered
        self._handle = handle
        self._identities = _Identities()
        self._connections: Counter[int] = Counter()  # by uid

    async def serve(self, listener: trio.socket.SocketType) -> None:
        """Accept connections until this is cancelled, and then close the listener."""
        with listener:
            async with trio.open_nursery() as nursery:
                while True:
                    nursery.start_soon(self._attend, await _accept(listener))

    async def _attend(self, connection: trio.socket.SocketType) -> None:
        with connection, suppress(trio.BrokenResourceError, trio.TooSlowError, OSError):
            peer = peer_of(connection)
            if not _is_owner(peer) and self._connections[peer.uid] >= _CONNECTIONS_OF_A_GUEST:
                return
            self._connections[peer.uid] += 1
            try:
                await self._converse(trio.SocketStream(connection), peer)
            finally:
                self._connections[peer.uid] -= 1

    async def _converse(self, stream: trio.SocketStream, peer: Peer) -> None:
        unread = bytearray()
        async for data in stream:
            unread += data
            if len(unread) > MAX_REQUEST:
                await _send(stream, reply_for(Misuse("the request is too large")))
                return
            if b"\n" not in data:
                continue
            *lines, unread = unread.split(b"\n")
            for line in lines:
                self.replying += 1
                try:
                    await _send(stream, await self._reply(bytes(line), peer))
                finally:
                    self.replying -= 1

    async def _reply(self, line: bytes, peer: Peer) -> Reply:
        try:
            operator = await self._identities.of(peer)
            return Reply(await self._handle(_parse(line), operator, _is_owner(peer)))
        except JobnetError as error:
            return reply_for(error)
        except Exception as error:
            if isinstance(error, OSError) and is_shortage(error):
                message = f"the engine cannot do that just now: {error.strerror}"
            else:
                log.exception("a request met a bug")
                message = f"this met a bug in jobnet ({error!r}); see the engine's log"
            return reply_for(JobnetError(message))


async def _accept(listener: trio.socket.SocketType) -> trio.socket.SocketType:
    """Wait for a connection. Without a descriptor for it, it stays in the kernel's backlog."""
    has_warned = False
    while True:
        try:
            connection, _ = await listener.accept()
        except OSError as error:
            if not has_warned:
                log.warning("clients must wait: %s", error.strerror)
                has_warned = True
            await trio.sleep(_SHORTAGE_PAUSE)
        else:
            return connection


def _is_owner(peer: Peer) -> bool:
    return peer.uid in (0, os.geteuid())


def _parse(line: bytes) -> Request:
    """Read the version first, since another release's request may not fit our types."""
    try:
        if decode(line, Envelope).version == VERSION:
            return decode(line, Request)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise Misuse(f"the request is malformed: {error}") from None
    raise Misuse(
        "the engine is of another release of jobnet; restart it (running jobs are adopted)"
    )


async def _send(stream: trio.SocketStream, reply: Reply) -> None:
    with trio.fail_after(_SEND_TIMEOUT):
        await stream.send_all(encode(reply).encode() + b"\n")
