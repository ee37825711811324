"""Jobs on this machine, under keepers from a fork server."""

import os
import resource
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import trio

from engine.executors.agent import keeper
from engine.executors.interface import Control, Request, exit_of
from engine.executors.local import fork_server as keepers
from engine.model.codec import decode, encode
from engine.model.effects import Exit

_IDLE_KEEPERS = 16
_OTHER_USERS_OUTPUT = Path("/run/jobnet")  # they cannot enter the state folder
_JOBS_OPEN_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)[0]


class Local:
    def __init__(self, spool: Path, cannot_write: Callable[[str], None]) -> None:
        self._spool = spool
        self._cannot_write = cannot_write
        self._idle: list[socket.socket] = []
        self._busy: dict[str, socket.socket] = {}  # by token
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        spool.mkdir(0o700, exist_ok=True)
        # Each running job costs a descriptor here. Jobs get the original limit back.
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))

    def _place(self, request: Request) -> None:
        request.claim = f"{self._spool}/{request.token}"
        request.output = (
            f"{_OTHER_USERS_OUTPUT if request.user else self._spool}/{request.token}.out"
        )

    def has_ended(self, token: str) -> bool:
        with suppress(OSError), open(self._spool / token, "rb") as claim:
            return keeper.read_result(claim.fileno()) is not None
        return False

    def sweep(self, alive: set[str]) -> None:
        """Remove what an engine that died between a commit and `forget` has left."""
        for path in self._spool.iterdir():
            if path.name.removesuffix(".out") not in alive:
                path.unlink(missing_ok=True)

    async def run(self, request: Request, control: Control) -> Exit:
        self._place(request)
        pause = 0.0
        while True:
            try:
                self._make_files(request)
                result = await self._ask(request, control)
            except OSError as error:
                result = {"unclaimed": error.strerror}
            if result and "unclaimed" not in result:
                return exit_of(result, request.secrets)
            if result:
                self._cannot_write(f"cannot launch a job: {result['unclaimed']}")
            await trio.sleep(pause)
            pause = min(1.0, pause + 0.05)

    def _make_files(self, request: Request) -> None:
        if request.user:
            _OTHER_USERS_OUTPUT.mkdir(exist_ok=True)
            _OTHER_USERS_OUTPUT.chmod(0o711)
        for path in (request.output, request.claim):
            os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))
        if request.user:
            os.chown(request.output, *request.user[:2])

    async def _ask(self, request: Request, control: Control) -> dict[str, Any] | None:
        """None if the keeper has died; another then finds out what became of the job."""
        link = self._idle.pop() if self._idle else await self._new_keeper()
        request.killed, result = control.killed.is_set(), None
        try:
            with suppress(ConnectionError):
                await _send_line(link, encode(request))
                self._busy[request.token] = link
                if control.killed.is_set() and not request.killed:
                    self.pass_on_kill(request.token)
                result = await _read_line(link)
        finally:
            self._busy.pop(request.token, None)
            if result and result["reusable"] and len(self._idle) < _IDLE_KEEPERS:
                self._idle.append(link)
            else:
                link.close()
        return result

    def pass_on_kill(self, token: str) -> None:
        """A task that waited for each job's kill would cost a nursery for every job."""
        if link := self._busy.get(token):
            with suppress(OSError):
                link.send(encode({"kill": token}).encode() + b"\n")

    async def _new_keeper(self) -> socket.socket:
        while True:
            if self._server is None or self._server[0].poll() is not None:
                self._stop_server()
                self._server = _start_server()
            ours, theirs = socket.socketpair()
            ours.setblocking(False)
            try:
                with theirs:
                    socket.send_fds(self._server[1], [b"k"], [theirs.fileno()])
                return ours
            except OSError:  # the server is busy, or has just died
                ours.close()
                await trio.sleep(0.01)

    async def forget(self, request: Request) -> None:
        for path in (request.claim, request.output):
            with suppress(OSError):
                os.unlink(path)

    def _stop_server(self) -> None:
        if self._server:
            self._server[1].close()
            self._server[0].kill()
            self._server[0].wait()
            self._server = None

    def close(self) -> None:
        """Keepers that have a job go on."""
        for link in self._idle:
            link.close()
        self._stop_server()


def _start_server() -> tuple[subprocess.Popen[bytes], socket.socket]:
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [
                sys.executable,
                "-I",
                "-S",
                keepers.__file__,
                str(theirs.fileno()),
                str(_JOBS_OPEN_FILES),
            ],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={
                "LC_ALL": "C.UTF-8"
            },  # a job can read its keeper's environment, so that holds no secret
            start_new_session=True,
        )
    ours.setblocking(False)
    return process, ours


async def _send_line(link: socket.socket, line: str) -> None:
    """Without a checkpoint unless it must wait, so that the job starts before the engine does anything else."""
    unsent = line.encode() + b"\n"
    while True:
        with suppress(BlockingIOError):
            unsent = unsent[link.send(unsent) :]
        if not unsent:
            return
        await trio.lowlevel.wait_writable(link)


async def _read_line(link: socket.socket) -> dict[str, Any] | None:
    received = bytearray()
    while not received.endswith(b"\n"):
        await trio.lowlevel.wait_readable(link)
        if not (data := link.recv(65536)):
            return None
        received += data
    result: dict[str, Any] = decode(bytes(received), dict)
    return result
