"""A child process with a pipe for each of its standard streams.

trio's own `Process` waits in a thread when it can get no descriptor, and brings the whole loop down
if it can get no thread either. This one needs neither, once it has been started.
"""

import os
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import trio

_FOR_THE_EXIT = 1.0
_BETWEEN_LOOKS = 0.005


class Command(NamedTuple):
    argv: list[str]
    env: Mapping[str, str]
    cwd: Path


class Child:
    """To make one starts the process, which may block, or raise `OSError` or `ValueError`."""

    def __init__(self, command: Command) -> None:
        with ExitStack() as theirs, ExitStack() as ours:
            their_stdin, our_stdin = _pipe(reader_owner=theirs, writer_owner=ours)
            our_stdout, their_stdout = _pipe(reader_owner=ours, writer_owner=theirs)
            our_stderr, their_stderr = _pipe(reader_owner=ours, writer_owner=theirs)
            self._process = subprocess.Popen(
                command.argv,
                env=command.env,
                cwd=command.cwd,
                stdin=their_stdin,
                stdout=their_stdout,
                stderr=their_stderr,
                start_new_session=True,
            )
            ours.pop_all()
        self.stdin = trio.lowlevel.FdStream(our_stdin)
        self.stdout = trio.lowlevel.FdStream(our_stdout)
        self.stderr = trio.lowlevel.FdStream(our_stderr)

    def poll(self) -> int | None:
        """Its exit code, if it has ended."""
        return self._process.poll()

    async def wait_briefly(self) -> None:
        """Wait for an exit that is about to come, as when its output has ended."""
        with trio.move_on_after(_FOR_THE_EXIT):
            while self.poll() is None:
                await trio.sleep(_BETWEEN_LOOKS)

    async def close(self) -> None:
        """End it, even if the caller has been cancelled."""
        self._process.terminate()
        for stream in (self.stdin, self.stdout, self.stderr):
            stream.close()
        with trio.CancelScope(shield=True):
            await self.wait_briefly()


def _pipe(reader_owner: ExitStack, writer_owner: ExitStack) -> tuple[int, int]:
    reader, writer = os.pipe()
    reader_owner.callback(os.close, reader)
    writer_owner.callback(os.close, writer)
    return reader, writer
