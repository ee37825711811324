"""Everything that a keeper waits for: its asker's messages, signals, and a job's output.

The asker is the engine, or on another host a call that the engine made. Messages are lines of JSON
on a socket. The asker sends:

    a request, or for any but the first what differs from the last
    {"kill": token}

and the keeper answers each request with any number of notes, and then one of the other two:

    {"note": text}                        why the job cannot be stopped; empty if all is well
    {"result": result, "reusable": bool}
    {"errno": number, "cause": text}      it could not be served; asking again is safe

The asker may go away at any time, and the keeper then goes on alone.
"""

from __future__ import annotations

import json
import os
import select
import signal
import socket
from contextlib import suppress
from typing import Any, Container, Iterable

from engine.executors.agent.request import Request

# With this signal another process asks a keeper to kill its job.
KILL_SIGNAL = signal.SIGUSR1

# A shutdown's TERM is for the job, and the keeper stays to record its end. These get handlers that
# do nothing, since a job would inherit SIG_IGN. SIGCHLD's handler is what wakes `wait`.
_SURVIVED = (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)


def refusal(error: OSError) -> dict[str, Any]:
    """The answer to a request that met this error."""
    return {"errno": error.errno, "cause": error.strerror or str(error)}


def as_line(message: dict[str, Any]) -> bytes:
    return json.dumps(message).encode() + b"\n"


class Inbox:
    """It takes over the signal handling of its process. `passed_on` are signals for the job."""

    def __init__(
        self,
        asker: socket.socket | None,
        kill_signal: int = KILL_SIGNAL,
        passed_on: Iterable[int] = (),
    ) -> None:
        self.kill_asked = False
        self.signals_for_job: list[int] = []
        self._asker = asker
        self._unread = b""
        self._request = Request(token="")
        self._last_note: str | None = ""

        self._wakeup, wakeup_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup_writer, warn_on_full_buffer=False)
        for survived in _SURVIVED:
            signal.signal(survived, lambda *_: None)
        for number in passed_on:
            signal.signal(number, lambda received, _: self.signals_for_job.append(received))
        signal.signal(kill_signal, self._on_kill_signal)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])

    @property
    def has_asker(self) -> bool:
        return self._asker is not None

    def next_request(self) -> Request | None:
        """Wait for a request. Returns None once the asker has gone."""
        while True:
            message = self._receive()
            if message is None:
                return None
            if "kill" not in message:  # else it came after its job had ended
                self.kill_asked = False
                return self._request.with_changes(message)

    def begin(self, request: Request) -> None:
        """From now on, kills and notes concern this request."""
        self._request = request
        self._last_note = None if request.has_report else ""
        if request.killed:
            self.kill_asked = True

    def wait(self, seconds: float, *pipes: int | None) -> Container[int | None]:
        """Wait for a signal, a message or output. The result has the `pipes` that can be read."""
        poll = select.poll()
        poll.register(self._wakeup, select.POLLIN)
        if self._asker:
            poll.register(self._asker, select.POLLIN)
        for pipe in pipes:
            if pipe is not None:
                poll.register(pipe, select.POLLIN)
        if self._unread:
            seconds = 0
        ready = dict(poll.poll(seconds * 1000))

        if self._wakeup in ready:
            os.read(self._wakeup, 4096)
        if self._unread or (self._asker and self._asker.fileno() in ready):
            message = self._receive()
            if message and message.get("kill") == self._request.token:
                self.kill_asked = True
        return ready

    def note(self, text: str) -> None:
        """Tell the asker why the job cannot be stopped, unless it knows."""
        if self._request.wants_notes and text != self._last_note:
            self._last_note = text
            self.send({"note": text})

    def send(self, message: dict[str, Any]) -> None:
        if self._asker:
            with suppress(OSError):
                self._asker.sendall(as_line(message))

    def hang_up(self) -> None:
        if self._asker:
            self._asker.close()
            self._asker = None

    def _on_kill_signal(self, *_: object) -> None:
        self.kill_asked = True

    def _receive(self) -> dict[str, Any] | None:
        while self._asker and b"\n" not in self._unread:
            try:
                data = self._asker.recv(65536)
            except OSError:
                data = b""
            if not data:
                self.hang_up()
            self._unread += data
        line, newline, self._unread = self._unread.partition(b"\n")
        if not newline:
            return None
        message: dict[str, Any] = json.loads(line)
        return message
