"""The far end of a link: it takes modules and calls, a line of JSON each, and forks for every call.

So a call that hangs on a dead disk delays no other, and can be cancelled. Nothing is installed,
and the relay and its calls end with the connection.
"""

from __future__ import annotations

import json
import os
import selectors
import signal
import sys
import time
from contextlib import suppress
from types import ModuleType
from typing import Any

MARK = b"jobnet:"  # begins each answer, since a login script may print as it likes
SILENCE = 600.0  # after which the engine must be gone, whatever the connection believes

# It has no character that any login shell would take up inside single quotes.
PYTHON = (
    "-I",
    "-S",
    "-X",
    "utf8",
    "-c",
    "import json,sys;exec(json.loads(sys.stdin.buffer.readline()))",
)

sources: dict[str, str] = {}


def load(name: str, source: str) -> None:
    """Under its own name, so that it imports the modules sent before it as it does at home."""
    parts = name.split(".")
    for depth in range(1, len(parts) + 1):
        module = sys.modules.setdefault(path := ".".join(parts[:depth]), ModuleType(path))
        if depth > 1:
            setattr(sys.modules[".".join(parts[: depth - 1])], parts[depth - 1], module)
    exec(compile(source, name, "exec"), vars(module))
    sources[name] = source


def restore_environment() -> None:
    """Python gives itself an LC_CTYPE, which is not for jobs."""
    with open("/proc/self/environ", "rb") as file:
        entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    os.environb.clear()
    os.environb.update({name: value for name, _, value in entries if name})
    os.environ["SHLVL"] = (
        "1"  # or a job's bash takes itself for sshd's, and lays .bashrc over the job's variables
    )


def standing() -> dict[str, Any]:
    return {"load": os.getloadavg()[0], "cpus": os.cpu_count()}


class _Relay:
    def __init__(self) -> None:
        self._selector = selectors.PollSelector()
        self._selector.register(0, selectors.EVENT_READ)
        self._unread = bytearray()
        self._calls: dict[int, int] = {}  # the pid of each
        self._unreaped: list[int] = []

    def serve(self) -> None:
        _answer(0, json.dumps({"value": dict(os.environ)}).encode())
        heard = time.monotonic()
        try:
            while time.monotonic() < heard + SILENCE:
                for key, _ in self._selector.select(SILENCE / 10):
                    data = os.read(key.fd, 2**16)
                    if key.fd:
                        self._collect(key, data)
                    elif data:
                        heard = time.monotonic()
                        self._take(data)
                    else:
                        return
                self._unreaped = [
                    pid for pid in self._unreaped if not os.waitpid(pid, os.WNOHANG)[0]
                ]
        finally:
            for pid in self._calls.values():
                os.kill(pid, signal.SIGKILL)

    def _take(self, data: bytes) -> None:
        self._unread += data
        if b"\n" in data:
            *lines, self._unread = self._unread.split(b"\n")
            for verb, *rest in map(json.loads, lines):
                if verb == "load":
                    load(*rest)
                elif verb == "call":
                    self._call(*rest)
                elif rest[0] in self._calls:
                    os.kill(self._calls[rest[0]], signal.SIGKILL)

    def _call(self, number: int, module: str, function: str, arguments: list[Any]) -> None:
        ends: tuple[int, ...] = ()
        try:
            ends = os.pipe()
            pid = os.fork()
        except OSError as error:
            for fd in ends:
                os.close(fd)
            _answer(number, json.dumps({"error": f"cannot fork: {error.strerror}"}).encode())
            return
        if pid == 0:
            try:
                _perform(ends[1], getattr(sys.modules[module], function), arguments)
            finally:
                os._exit(0)
        os.close(ends[1])
        self._calls[number] = pid
        self._selector.register(ends[0], selectors.EVENT_READ, (number, bytearray()))

    def _collect(self, key: selectors.SelectorKey, data: bytes) -> None:
        number, answer = key.data
        answer += data
        if not data:
            self._selector.unregister(key.fd)
            os.close(key.fd)
            self._unreaped.append(self._calls.pop(number))
            _answer(
                number,
                answer[:-1]
                if answer.endswith(b"\n")
                else b'{"error": "a process of jobnet was killed"}',
            )


def _perform(pipe: int, function: Any, arguments: list[Any]) -> None:
    nothing = os.open(os.devnull, os.O_RDWR)
    for fd in (0, 1, 2):  # sshd keeps the session for as long as anything holds these
        os.dup2(nothing, fd)
    try:
        answer = json.dumps({"value": function(*arguments)})
    except OSError as error:
        answer = json.dumps(
            {"error": ": ".join(filter(None, [error.filename, error.strerror])) or str(error)}
        )
    except Exception as error:
        answer = json.dumps({"error": f"{function.__name__} met a bug in jobnet: {error!r}"})
    with open(pipe, "w") as file:
        file.write(answer + "\n")


def _answer(number: int, answer: bytes) -> None:
    sys.stdout.buffer.write(b"\n%b%d %b\n" % (MARK, number, answer))
    sys.stdout.buffer.flush()


def serve() -> None:
    if sys.version_info < (3, 8) or not os.path.exists("/proc/self/environ"):
        sys.exit("jobnet needs Linux and Python 3.8 or later")
    restore_environment()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with suppress(OSError):
        os.chdir(os.path.expanduser("~"))
    with suppress(BrokenPipeError):
        _Relay().serve()


def program(own_source: str, then: str) -> str:
    """The first line for `PYTHON` to read: it makes this module, as `relay`, and goes on with `then`."""
    return json.dumps(
        f"source, first = {own_source!r}, {{}}\nexec(source, first)\nfirst['load']({__name__!r}, source)\n"
        f"relay = sys.modules[{__name__!r}]\nrelay.sources[{__name__!r}] = source\n{then}"
    )
