"""The far end of an ssh session: it receives the agent's modules, and carries out calls of them.

The engine starts a bare Python with `command`, and sends `program` as its first line, which makes
this module. After that each line that the engine sends is a JSON list:

    ["load", module, source]
    ["call", number, module, function, arguments]
    ["cancel", number]

An answer is a line of `PREFIX`, the call's number, and `{"value": ...}` or `{"error": ...}`. The
relay begins with answer number 0, whose value is the login's environment.

Each call runs in a process of its own, so one that hangs on a dead disk delays no other, and can
be cancelled. The relay and its calls end with the connection. This module imports no other module
of the agent, since it arrives first.
"""

from __future__ import annotations

import json
import os
import selectors
import shlex
import signal
import sys
import time
from contextlib import suppress
from types import ModuleType
from typing import Any, Callable, NamedTuple

PREFIX = b"jobnet:"  # it tells answers from whatever a login script prints
GREETING = 0  # the number of the first answer
LONGEST_SILENCE = 600.0  # after which the engine must be gone, whatever the connection believes

# These hold no character that any login shell would take up inside single quotes.
PYTHON_OPTIONS = (
    "-I",
    "-S",
    "-X",
    "utf8",
    "-c",
    "import json,sys;exec(json.loads(sys.stdin.buffer.readline()))",
)

# Any Python 3 can read this, and an old one could not read the agent.
_VERSION_CHECK = """\
if sys.version_info < (3, 8):
    sys.exit(
        "jobnet needs Python 3.8 or later, and %s is %s; name another with the host's key python"
        % (sys.executable, sys.version.split()[0])
    )
"""

_STDIN = 0

sources: dict[str, str] = {}  # of the modules that have been loaded, in that order


def command(python: str) -> str:
    """The shell text that starts a Python, which then reads `program` from its standard input."""
    if python.startswith("~/"):
        return "~/" + shlex.join((python[len("~/") :], *PYTHON_OPTIONS))
    return shlex.join((python, *PYTHON_OPTIONS))


def program(own_source: str, then: str) -> str:
    """One line that makes this module, under the name `relay`, and goes on with the code `then`."""
    lines = [
        _VERSION_CHECK,
        f"source = {own_source!r}",
        "first_copy = {'__name__': '__main__'}",
        "exec(source, first_copy)",
        f"first_copy['load']({__name__!r}, source)",
        f"relay = sys.modules[{__name__!r}]",
        f"relay.sources[{__name__!r}] = source",
        then,
    ]
    return json.dumps("\n".join(lines))


def load(name: str, source: str) -> None:
    """Make a module under its own name, so that it imports those before it as it does at home."""
    exec(compile(source, name, "exec"), vars(_module(name)))
    sources[name] = source


def _module(name: str) -> ModuleType:
    """Find or make the module of this name, and the packages above it."""
    if name not in sys.modules:
        sys.modules[name] = ModuleType(name)
        package, _, own_name = name.rpartition(".")
        if package:
            setattr(_module(package), own_name, sys.modules[name])
    return sys.modules[name]


def restore_environment() -> None:
    """Go back to the environment that this process was given: Python adds an LC_CTYPE to it."""
    with open("/proc/self/environ", "rb") as file:
        entries = file.read().split(b"\0")
    os.environb.clear()
    for entry in entries:
        name, _, value = entry.partition(b"=")
        if name:
            os.environb[name] = value
    # Or a job's bash would take itself for sshd's, and lay .bashrc over the job's variables.
    os.environ["SHLVL"] = "1"


def host_load() -> dict[str, Any]:
    return {"load": os.getloadavg()[0], "cpus": os.cpu_count()}


def serve() -> None:
    if not os.path.exists("/proc/self/environ"):
        sys.exit("jobnet needs Linux")
    restore_environment()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with suppress(OSError):
        os.chdir(os.path.expanduser("~"))
    with suppress(BrokenPipeError):
        _Relay().serve()


class _Call(NamedTuple):
    number: int
    answer: bytearray  # as much as its process has written


class _Relay:
    def __init__(self) -> None:
        self._selector = selectors.PollSelector()
        self._selector.register(_STDIN, selectors.EVENT_READ)
        self._unread = bytearray()
        self._pids: dict[int, int] = {}  # by number, for each call that is under way
        self._unreaped: list[int] = []

    def serve(self) -> None:
        _send_answer(GREETING, json.dumps({"value": dict(os.environ)}).encode())
        try:
            self._serve_until_the_engine_goes()
        finally:
            for pid in self._pids.values():
                os.kill(pid, signal.SIGKILL)

    def _serve_until_the_engine_goes(self) -> None:
        last_heard = time.monotonic()
        while time.monotonic() < last_heard + LONGEST_SILENCE:
            for key, _ in self._selector.select(LONGEST_SILENCE / 10):
                data = os.read(key.fd, 2**16)
                if key.fd != _STDIN:
                    self._collect(key.fd, key.data, data)
                elif data:
                    last_heard = time.monotonic()
                    self._receive(data)
                else:
                    return
            self._unreaped = [pid for pid in self._unreaped if not _reap(pid)]

    def _receive(self, data: bytes) -> None:
        self._unread += data
        if b"\n" not in data:
            return
        *lines, self._unread = self._unread.split(b"\n")
        verbs: dict[str, Callable[..., None]] = {
            "load": load,
            "call": self._call,
            "cancel": self._cancel,
        }
        for verb, *arguments in map(json.loads, lines):
            verbs[verb](*arguments)

    def _call(self, number: int, module: str, function: str, arguments: list[Any]) -> None:
        pipe: tuple[int, ...] = ()
        try:
            pipe = os.pipe()
            pid = os.fork()
        except OSError as error:
            for fd in pipe:
                os.close(fd)
            answer = {"error": f"cannot fork: {error.strerror}", "errno": error.errno}
            _send_answer(number, json.dumps(answer).encode())
            return
        reader, writer = pipe
        if pid == 0:
            try:
                _perform(writer, getattr(sys.modules[module], function), arguments)
            finally:
                os._exit(0)
        os.close(writer)
        self._pids[number] = pid
        self._selector.register(reader, selectors.EVENT_READ, _Call(number, bytearray()))

    def _cancel(self, number: int) -> None:
        if number in self._pids:
            os.kill(self._pids[number], signal.SIGKILL)

    def _collect(self, pipe: int, call: _Call, data: bytes) -> None:
        if data:
            call.answer.extend(data)
            return
        self._selector.unregister(pipe)
        os.close(pipe)
        self._unreaped.append(self._pids.pop(call.number))
        if call.answer.endswith(b"\n"):
            _send_answer(call.number, bytes(call.answer[:-1]))
        else:
            _send_answer(call.number, b'{"error": "a process of jobnet was killed"}')


def _reap(pid: int) -> bool:
    reaped, _ = os.waitpid(pid, os.WNOHANG)
    return bool(reaped)


def _perform(pipe: int, function: Callable[..., Any], arguments: list[Any]) -> None:
    """Carry out a call, in its own process, and write the answer to the pipe."""
    try:
        nothing = os.open(os.devnull, os.O_RDWR)
        for fd in (0, 1, 2):  # sshd keeps the session for as long as anything holds these
            os.dup2(nothing, fd)
        answer = json.dumps({"value": function(*arguments)})
    except OSError as error:
        cause = error.strerror or str(error)
        if error.filename:
            cause = f"{error.filename}: {cause}"
        answer = json.dumps({"error": cause, "errno": error.errno})
    except Exception as error:
        answer = json.dumps({"error": f"{function.__name__} met a bug in jobnet: {error!r}"})
    with open(pipe, "w") as file:
        file.write(answer + "\n")


def _send_answer(number: int, answer: bytes) -> None:
    sys.stdout.buffer.write(b"\n%b%d %b\n" % (PREFIX, number, answer))
    sys.stdout.buffer.flush()
