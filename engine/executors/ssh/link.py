"""Calls of functions on another host, all through one session of the user's own `ssh`.

One session, since sshd allows only ten to a connection and each would cost a fresh Python. The
arguments travel on its standard input, so no command line shows them.
"""

import inspect
import json
import math
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import trio

from engine.executors.agent import relay
from engine.model.codec import encode
from engine.model.jobnet import Host

_PATIENCE = 120.0  # for an answer
_LOGIN_PATIENCE = 60.0
_BETWEEN_LOGINS = 1.0  # after one that failed
_IDLE = relay.SILENCE / 2

# Of two values ssh takes the first, so `ssh_options` can change the defaults and not the others.
_FIXED = (
    "BatchMode=yes",
    "RequestTTY=no",
    "RemoteCommand=none",
    "ControlMaster=no",
    "ClearAllForwardings=yes",
)
_DEFAULTS = (
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
    "LogLevel=ERROR",
)
_LASTING = re.compile(
    "Host key verification failed|Permission denied \\(|Too many authentication failures|Unable to negotiate"
    "|[Bb]ad (configuration|owner|port)|Can't open user config|^command-line|^usage: ssh|invalid characters",
    re.MULTILINE,
)
_FOR_SLURM_HERE = ("HOME", "USER", "LOGNAME", "SHELL", "PATH", "SLURM_CONF", "SLURM_CONF_SERVER")


class HostError(Exception):
    """A call brought no answer. It may have been carried out, unless the error is `lasting`."""

    def __init__(self, message: str, lasting: bool = False) -> None:
        super().__init__(message)
        self.lasting = (
            lasting  # a person must mend it: an unknown host key, a refused login, no python3
        )


class HostFault(HostError):
    """The host was reached, and the function failed there."""


@cache
def _source(module: str) -> str:
    return inspect.getsource(sys.modules[module])


@cache
def _with_imports(module: str) -> tuple[str, ...]:
    """The modules of jobnet that this one needs, and then itself."""

    def imported() -> Iterator[str]:
        for value in vars(sys.modules[module]).values():
            name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
            if name != module and name.startswith("engine."):
                yield from _with_imports(name)

    return (*dict.fromkeys(imported()), module)


class _Session:
    """One process of ssh, from its start to its end."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.environ: dict[str, str] | None = None  # the login's, once the relay has answered
        self.error: HostError | None = None
        self.settled = trio.Event()  # one of those two is set
        self._scope = trio.CancelScope()
        self._outbox, self._unsent = trio.open_memory_channel[str](math.inf)
        self._numbers = count(1)
        self._waiting: dict[int, trio.Event] = {}
        self._answers: dict[int, bytes] = {}
        self._loaded = {relay.__name__}
        self._heard = 0.0
        self._said = b""

    async def run(
        self, argv: list[str], env: Mapping[str, str], cwd: Path, not_before: float
    ) -> None:
        await trio.sleep_until(not_before)
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        try:
            process = await trio.lowlevel.open_process(
                argv, env=env, cwd=cwd, start_new_session=True, **pipes
            )
        except (OSError, ValueError) as error:
            self._end(
                f"cannot run {argv[0]}: {error}", isinstance(error, FileNotFoundError | ValueError)
            )
            return
        assert process.stdin and process.stdout and process.stderr
        self._outbox.send_nowait(relay.program(_source(relay.__name__), "relay.serve()"))
        self._scope.deadline = trio.current_time() + _LOGIN_PATIENCE
        try:
            with self._scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._write, process.stdin)
                    nursery.start_soon(self._read, process.stdout)
                    nursery.start_soon(self._read_stderr, process.stderr)
                    await process.wait()
                    nursery.cancel_scope.deadline = trio.current_time() + 0.05  # for its last words
            self._end(*self._cause(process.returncode))
        finally:
            process.terminate()
            with trio.move_on_after(1, shield=True):
                for stream in (process.stdin, process.stdout, process.stderr):
                    await stream.aclose()
                await process.wait()

    def _cause(self, code: int | None) -> tuple[str, bool]:
        said = self._said.decode(errors="replace").replace("\r", "")
        last = " ".join([line.strip() for line in said.splitlines() if line.strip()][-2:])[
            :400
        ].removeprefix("ssh: ")
        if code is None:
            return "it does not answer", False
        if self.environ is not None:
            return last or "the connection was lost", False
        return last or f"the login ended with exit {code}", bool(
            _LASTING.search(said)
        ) or 0 <= code < 128

    def _end(self, cause: str, lasting: bool) -> None:
        self.error = HostError(f"cannot reach {self._name}: {cause}", lasting)
        for event in (self.settled, *self._waiting.values()):
            event.set()

    async def _write(self, stdin: trio.abc.SendStream) -> None:
        with suppress(trio.BrokenResourceError):
            async for line in self._unsent:
                await stdin.send_all(line.encode() + b"\n")

    async def _read_stderr(self, stderr: trio.abc.ReceiveStream) -> None:
        async for data in stderr:
            self._said = (self._said + data)[-4096:]

    async def _read(self, stdout: trio.abc.ReceiveStream) -> None:
        unread = bytearray()
        async for data in stdout:
            self._heard = trio.current_time()
            unread += data
            if b"\n" in data:
                *lines, unread = unread.split(b"\n")
                for line in lines:
                    if match := re.match(relay.MARK + rb"(\d+) ", line):
                        self._take(int(match[1]), bytes(line[match.end() :]))
                    elif (
                        line and self.environ is None
                    ):  # such as "This account is currently not available"
                        self._said = (self._said + line + b"\n")[-4096:]

    def _take(self, number: int, answer: bytes) -> None:
        if number == 0:
            self.environ, self._said = json.loads(answer)["value"], b""
            self._scope.deadline = trio.current_time() + _IDLE
            self.settled.set()
        elif number in self._waiting:
            self._answers[number] = answer
            self._waiting[number].set()

    async def call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        if self.error:
            raise HostError(str(self.error))
        for module in _with_imports(function.__module__):
            if module not in self._loaded:
                self._loaded.add(module)
                self._outbox.send_nowait(encode(["load", module, _source(module)]))
        number, began = next(self._numbers), trio.current_time()
        self._scope.deadline = began + _IDLE
        self._outbox.send_nowait(
            encode(["call", number, function.__module__, function.__name__, arguments])
        )
        self._waiting[number] = answered = trio.Event()
        try:
            with trio.move_on_after(_PATIENCE):
                await answered.wait()
        finally:
            del self._waiting[number]
            if (line := self._answers.pop(number, None)) is None:
                self._outbox.send_nowait(encode(["cancel", number]))
        if line is None:
            if self._heard < began:
                self._scope.cancel()
            raise HostError(
                str(self.error or f"{self._name} has not answered for {_PATIENCE:.0f}s")
            )
        answer = json.loads(line)
        if "error" in answer:
            raise HostFault(f"{self._name}: {answer['error']}")
        return answer["value"]


class Link:
    """It connects when it is needed, and again after a loss. Without a host, it leads to this machine."""

    def __init__(self, links: "Links", name: str, host: Host | None) -> None:
        self._links, self._name, self._host = links, name, host
        self._session: _Session | None = None
        self._not_before = -math.inf

    def _command(self) -> tuple[list[str], dict[str, str]]:
        environ, host = self._links.environ(), self._host
        if host is None:
            return [sys.executable, *relay.PYTHON], {
                name: environ[name] for name in _FOR_SLURM_HERE if name in environ
            }
        fixed, defaults = ([f"-o{option}" for option in options] for options in (_FIXED, _DEFAULTS))
        argv = [
            "ssh",
            *fixed,
            *host.ssh_options,
            *defaults,
            "--",
            host.ssh,
            shlex.join(("python3", *relay.PYTHON)),
        ]
        # Most systems' ssh would pass the engine's locale on.
        return argv, {
            name: value for name, value in environ.items() if not name.startswith(("LANG", "LC_"))
        }

    async def _connect(self) -> _Session:
        if self._session is None or self._session.error:
            self._session = _Session(self._name)
            self._links.nursery.start_soon(
                self._session.run, *self._command(), self._links.folder, self._not_before
            )
        session = self._session
        await session.settled.wait()
        if session.error and session.environ is None:
            self._not_before = trio.current_time() + _BETWEEN_LOGINS
            raise HostError(str(session.error), session.error.lasting)
        return session

    async def environ(self) -> dict[str, str]:
        """That of the login."""
        return (await self._connect()).environ or {}

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Runs it there, in the home folder and a process of its own, which is killed if this is cancelled.

        Arguments and answer are JSON. Its module is sent along, and so may import only the standard
        library of Python 3.8, and modules of jobnet that keep to the same.
        """
        return await (await self._connect()).call(function, arguments)


class Links:
    """Paths in `ssh_options` start from `folder`."""

    def __init__(
        self, nursery: trio.Nursery, folder: Path, environ: Callable[[], Mapping[str, str]]
    ) -> None:
        self.nursery, self.folder, self.environ = nursery, folder, environ
        self._links: dict[object, Link] = {}

    def to(self, name: str, host: Host | None) -> Link:
        key = (name, host and (host.ssh, host.ssh_options))
        if key not in self._links:
            self._links[key] = Link(self, name, host)
        return self._links[key]
