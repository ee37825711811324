"""The engine's side of this machine's keepers: getting one, and speaking with it.

`agent.inbox` describes the messages. Keepers come from the fork server, and one that is fit for
another job is kept for the next, which about halves the cost of a short job. Jobs come in bursts,
so all are kept for a moment, and a few for good.
"""

import errno
import resource
import socket
import subprocess
import sys
from collections import deque
from contextlib import suppress
from typing import Any

import trio

from engine.executors.agent.request import Request, Result
from engine.executors.interface import Attempt
from engine.executors.local import fork_server
from engine.model.codec import decode, encode
from engine.model.effects import Report, ReportKind

_LASTING_KEEPERS = 16
_SURPLUS_STAYS = 1.0  # seconds, for those beyond that number
_SPARE_DESCRIPTORS = 64  # jobs leave these, or a quarter of all, to the rest of the engine
_BETWEEN_RETRIES = 0.05  # of all the launches that wait for resources

# The limit that the engine was given. It raises its own, and jobs get this one back.
_JOBS_OPEN_FILES, _ = resource.getrlimit(resource.RLIMIT_NOFILE)


class KeeperPool:
    def __init__(self) -> None:
        self._server: _ForkServer | None = None
        self._idle: deque[_Connection] = deque()  # the one that has waited longest comes first
        self._busy: dict[str, _Connection] = {}  # by token
        self._has_surplus = trio.Event()
        self._last_retry = 0.0
        # Each running job costs the engine a descriptor.
        _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))

    def warm_up(self) -> None:
        """Start the fork server now, so that the first job need not wait for that."""
        with suppress(OSError):  # the first job will try again
            self._server = self._server or _ForkServer()

    async def ask(self, attempt: Attempt, request: Request) -> Result | None:
        """Have a keeper run or adopt the job, and wait for its result.

        Returns None if the keeper has died, and raises `OSError` if it could not serve the request.
        Either way it is safe to ask again.
        """
        keeper = self._idle.pop() if self._idle else await self._new_keeper()
        answer: dict[str, Any] = {}
        try:
            killed = attempt.killed.is_set()
            await keeper.send_request(request, killed)
            self._busy[attempt.token] = keeper
            if attempt.killed.is_set() and not killed:  # it came while the request was being sent
                self.pass_on_kill(attempt.token)
            answer = await _final_answer(keeper, attempt)
        finally:
            self._busy.pop(attempt.token, None)
            if answer.get("reusable"):
                self._keep_idle(keeper)
            else:
                keeper.close()
        if "errno" in answer:
            raise OSError(answer["errno"], answer["cause"])
        return answer.get("result")

    def pass_on_kill(self, token: str) -> None:
        """The runner calls this, since a task that awaited each job's kill would cost a nursery."""
        if keeper := self._busy.get(token):
            keeper.send_at_once({"kill": token})

    async def release_surplus(self) -> None:
        while True:
            await self._has_surplus.wait()
            while len(self._idle) > _LASTING_KEEPERS:
                leaves_at = self._idle[0].idle_since + _SURPLUS_STAYS
                if leaves_at <= trio.current_time():
                    self._idle.popleft().close()
                else:
                    await trio.sleep_until(leaves_at)
            self._has_surplus = trio.Event()

    def _keep_idle(self, keeper: "_Connection") -> None:
        keeper.idle_since = trio.current_time()
        self._idle.append(keeper)
        if len(self._idle) > _LASTING_KEEPERS:
            self._has_surplus.set()

    async def wait_for_room(self, seconds: float) -> None:
        """Wait at least so long after a shortage, and give up the processes that are idle.

        Those who wait come back one at a time. All at once, their keepers would take every process
        that is free, and leave none for a job.
        """
        self._release_idle()
        self._last_retry = max(trio.current_time() + seconds, self._last_retry + _BETWEEN_RETRIES)
        await trio.sleep_until(self._last_retry)

    def close(self) -> None:
        """Keepers that have a job go on."""
        self._release_idle()
        self._stop_server()

    async def _new_keeper(self) -> "_Connection":
        while True:
            if self._server is None or not self._server.is_alive():
                self._stop_server()
                self._server = _ForkServer()
            ours, theirs = socket.socketpair()
            with theirs:
                if self._busy and _is_among_last_descriptors(ours.fileno()):
                    ours.close()
                    raise OSError(errno.EMFILE, "the engine needs its last descriptors")
                if self._server.hand_over(theirs):
                    return _Connection(ours)
            ours.close()
            await trio.sleep(0.01)

    def _release_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _stop_server(self) -> None:
        if self._server:
            self._server.stop()
            self._server = None


async def _final_answer(keeper: "_Connection", attempt: Attempt) -> dict[str, Any]:
    """Report the keeper's notes until its answer comes. That is empty if the keeper has died."""
    while True:
        message = await keeper.receive()
        if "note" not in message:
            return message
        if message["note"]:
            await attempt.report(Report(ReportKind.KILL_STUCK, message["note"]))
        else:
            await attempt.report(None)


def _is_among_last_descriptors(fd: int) -> bool:
    """The kernel gives out the lowest number that is free, so all below this one are in use."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return fd >= limit - min(_SPARE_DESCRIPTORS, limit // 4)


class _Connection:
    """The socket of one keeper. A keeper that has died looks like one that answers nothing."""

    def __init__(self, keeper: socket.socket) -> None:
        keeper.setblocking(False)
        self.idle_since = 0.0
        self._socket = keeper
        self._unread = bytearray()
        self._last_request = Request(token="")  # as the keeper has it

    async def send_request(self, request: Request, killed: bool) -> None:
        if killed:
            request = request._replace(killed=True)
        changes = request.changes_since(self._last_request)
        self._last_request = request
        await self._send(changes)

    async def _send(self, message: dict[str, Any]) -> None:
        """There is no checkpoint unless it must wait, so the job starts before all else."""
        unsent = encode(message).encode() + b"\n"
        while unsent:
            try:
                unsent = unsent[self._socket.send(unsent) :]
            except BlockingIOError:
                await trio.lowlevel.wait_writable(self._socket)
            except ConnectionError:
                return

    def send_at_once(self, message: dict[str, Any]) -> None:
        with suppress(OSError):
            self._socket.send(encode(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any]:
        while b"\n" not in self._unread:
            await trio.lowlevel.wait_readable(self._socket)
            try:
                data = self._socket.recv(65536)
            except ConnectionError:
                return {}
            if not data:
                return {}
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        message: dict[str, Any] = decode(bytes(line), dict)
        return message

    def close(self) -> None:
        self._socket.close()


class _ForkServer:
    """The process of `fork_server`. To make one starts it."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        arguments = [str(theirs.fileno()), str(_JOBS_OPEN_FILES)]
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", fork_server.__file__, *arguments],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"LC_ALL": "C.UTF-8"},  # a job can read its keeper's, so that holds no secret
                start_new_session=True,
            )
        except OSError:
            self._socket.close()
            raise
        finally:
            theirs.close()
        self._socket.setblocking(False)

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def hand_over(self, asker: socket.socket) -> bool:
        """Ask for a keeper on this socket. Returns false if the server is busy or has just died."""
        try:
            socket.send_fds(self._socket, [b"k"], [asker.fileno()])
        except OSError:
            return False
        return True

    def stop(self) -> None:
        self._socket.close()
        self._process.kill()
        self._process.wait()
