"""One process of ssh, from its login to its end, with the relay at its far end.

`agent.relay` describes what is said. A session that has ended is never used again: its link makes
a new one.
"""

import itertools
import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import trio

from engine.executors.agent import relay
from engine.executors.shortage import in_thread
from engine.executors.ssh import shipping
from engine.executors.ssh.child import Child, Command
from engine.executors.ssh.errors import HostError, HostFault, HostShortage
from engine.model.codec import encode
from engine.shortages import SHORTAGES, is_shortage

_FOR_AN_ANSWER = 120.0
_FOR_A_LOGIN = 60.0
_LONGEST_IDLE = relay.LONGEST_SILENCE / 2
_FOR_LAST_WORDS = 0.05
_KEPT_WORDS = 4096
_LONGEST_CAUSE = 400
_LOWEST_SIGNAL_CODE = 128  # below it, an exit code is the remote shell's; ssh's own is 255

_ANSWER = re.compile(relay.PREFIX + rb"(\d+) ")

# ssh exits with 255 whatever went wrong, so its words must tell what a person has to mend.
_LASTING = re.compile(
    r"Host key verification failed|Permission denied \(|Too many authentication failures"
    "|Unable to negotiate|[Bb]ad (configuration|owner|port)|Can't open user config"
    "|^command-line|^usage: ssh|invalid characters",
    re.MULTILINE,
)
# A server may also turn a user away, as for an expired account, by hanging up after its greeting.
_HUNG_UP = re.compile("^Connection closed by", re.MULTILINE)
_BEFORE_GREETING = "exchange_identification"


class Session:
    """`on_decided` is called once, as soon as the login has succeeded or failed."""

    def __init__(self, name: str, on_decided: Callable[["Session"], None]) -> None:
        self.login: dict[str, str] | None = None  # its environment, once the relay has answered
        self.error: HostError | None = None  # once it has ended
        self.was_refused = False  # the server was reached, and the login failed
        self.decided = trio.Event()  # `login` or `error` has been set
        self._name = name
        self._on_decided = on_decided
        self._lifetime = trio.CancelScope()
        self._outbox, self._unsent = trio.open_memory_channel[str](math.inf)
        self._loaded = {relay.__name__}
        self._numbers = itertools.count(relay.GREETING + 1)
        self._waiting: dict[int, trio.Event] = {}
        self._answers: dict[int, bytes] = {}
        self._last_heard = 0.0
        self._words = b""  # the last that ssh or the login has printed, other than answers

    async def run(self, command: Command) -> None:
        """Log in, and carry calls until the connection is lost or has long been idle."""
        try:
            program = relay.program(shipping.source_of(relay.__name__), then="relay.serve()")
            process = await in_thread(Child, command, abandon=False)
        except (OSError, ValueError) as error:
            self._end(self._cannot_run(command, error))
            return
        self._outbox.send_nowait(program)
        self._lifetime.deadline = trio.current_time() + _FOR_A_LOGIN
        try:
            with self._lifetime:
                await self._converse(process)
            self._end(self._why_ended(process.poll()))
        finally:
            await process.close()

    async def call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        """As `Link.call`."""
        if self.error:
            raise HostError(str(self.error))
        self._load(function.__module__)
        number = next(self._numbers)
        began = trio.current_time()
        self._lifetime.deadline = began + _LONGEST_IDLE
        self._send("call", number, function.__module__, function.__name__, arguments)

        line = await self._await_answer(number)
        if line is None:
            if self._last_heard < began:  # nor has any other call been answered
                self._lifetime.cancel()
            silence = f"{self._name} has not answered for {_FOR_AN_ANSWER:.0f}s"
            raise HostError(str(self.error or silence))
        answer = json.loads(line)
        if "error" not in answer:
            return answer["value"]
        if answer.get("errno") in SHORTAGES:
            raise HostShortage(f"{self._name}: {answer['error']}")
        raise HostFault(f"{self._name}: {answer['error']}")

    def _load(self, module: str) -> None:
        try:
            needed = shipping.with_imports(module)
        except OSError as error:
            raise HostShortage(f"cannot read jobnet's own code: {error}") from None
        for name in needed:
            if name not in self._loaded:
                self._loaded.add(name)
                self._send("load", name, shipping.source_of(name))

    def _send(self, *message: object) -> None:
        self._outbox.send_nowait(encode(message))

    async def _await_answer(self, number: int) -> bytes | None:
        self._waiting[number] = trio.Event()
        try:
            with trio.move_on_after(_FOR_AN_ANSWER):
                await self._waiting[number].wait()
        finally:
            del self._waiting[number]
            line = self._answers.pop(number, None)
            if line is None:
                self._send("cancel", number)
        return line

    async def _converse(self, process: Child) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._write, process.stdin)
            nursery.start_soon(self._read_words, process.stderr)
            await self._read_answers(process.stdout)
            await process.wait_briefly()
            nursery.cancel_scope.deadline = trio.current_time() + _FOR_LAST_WORDS

    async def _write(self, stdin: trio.abc.SendStream) -> None:
        with suppress(trio.BrokenResourceError):
            async for line in self._unsent:
                await stdin.send_all(line.encode() + b"\n")

    async def _read_words(self, stderr: trio.abc.ReceiveStream) -> None:
        async for data in stderr:
            self._keep_words(bytes(data))

    async def _read_answers(self, stdout: trio.abc.ReceiveStream) -> None:
        unread = bytearray()
        async for data in stdout:
            self._last_heard = trio.current_time()
            unread += data
            if b"\n" in data:
                *lines, unread = unread.split(b"\n")
                for line in lines:
                    self._take_line(bytes(line))

    def _take_line(self, line: bytes) -> None:
        prefix = _ANSWER.match(line)
        if prefix is None:
            if line and self.login is None:  # such as "This account is currently not available"
                self._keep_words(line + b"\n")
            return
        number = int(prefix[1])
        answer = line[prefix.end() :]
        if number == relay.GREETING:
            self.login = json.loads(answer)["value"]
            self._words = b""
            self._lifetime.deadline = trio.current_time() + _LONGEST_IDLE
            self._decide()
        elif number in self._waiting:
            self._answers[number] = answer
            self._waiting[number].set()

    def _keep_words(self, data: bytes) -> None:
        self._words = (self._words + data)[-_KEPT_WORDS:]

    def _cannot_run(self, command: Command, error: OSError | ValueError) -> HostError:
        message = f"cannot reach {self._name}: cannot run {command.argv[0]}: {error}"
        if isinstance(error, OSError) and is_shortage(error):
            return HostShortage(message)
        return HostError(message, lasting=isinstance(error, FileNotFoundError | ValueError))

    def _why_ended(self, code: int | None) -> HostError:
        prefix = f"cannot reach {self._name}: "
        if code is None:
            return HostError(prefix + "it does not answer")
        words = self._words.decode(errors="replace").replace("\r", "")
        if self.login is not None:
            return HostError(prefix + (_last_lines(words) or "the connection was lost"))

        lasting = bool(_LASTING.search(words)) or 0 <= code < _LOWEST_SIGNAL_CODE
        hung_up = bool(_HUNG_UP.search(words)) and _BEFORE_GREETING not in words
        self.was_refused = lasting or hung_up
        cause = _last_lines(words) or f"the login ended with exit {code}"
        return HostError(prefix + cause, lasting)

    def _decide(self) -> None:
        if not self.decided.is_set():
            self._on_decided(self)
            self.decided.set()

    def _end(self, error: HostError) -> None:
        self.error = error
        self._decide()
        for event in self._waiting.values():
            event.set()


def _last_lines(words: str) -> str:
    lines = [line.strip() for line in words.splitlines() if line.strip()]
    return " ".join(lines[-2:])[:_LONGEST_CAUSE].removeprefix("ssh: ")
