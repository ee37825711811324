"""The engine's own log: a line for each thing that has happened, and the handler that writes it."""

import logging
import os
import queue
import threading
from contextlib import suppress

import trio

from engine.api.suggestions import addressed
from engine.core.changes import Changes
from engine.core.flow.graph import ROOT
from engine.model.effects import Launch
from engine.model.problems import Topic
from engine.model.status import Status
from engine.model.target import Target
from engine.model.text import printable
from engine.model.unit_state import UnitId
from engine.service.loop import Loop

log = logging.getLogger("jobnet")

_GATHERING = 0.1  # lines are written in batches, and not between a commit and its launches
_MOST_LINES_WAITING = 10_000


class CommitLog:
    """Turns each commit into lines."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._statuses: dict[int, Status] = {}  # of active generations, as last logged
        self._problems: dict[int, set[str]] = {}  # likewise, their keys
        self._lines: list[str] = []
        self._has_lines = trio.Event()
        loop.listeners.committed.append(self._committed)

    async def run(self) -> None:
        while True:
            try:
                await self._has_lines.wait()
                await trio.sleep(_GATHERING)
            finally:
                self._flush()

    def _flush(self) -> None:
        self._has_lines = trio.Event()
        lines = self._lines
        self._lines = []
        for line in lines:
            log.info("%s", addressed(line, self._loop.folders))

    def _committed(self, changes: Changes) -> None:
        self._log_standalone_problems(changes)
        if not log.isEnabledFor(logging.INFO):
            return
        for ended in changes.attempts:
            self._say(
                changes, ended.generation, ended.unit, ended.attempt.status, ended.attempt.reason
            )
        for generation_id in changes.generations:
            self._log_generation(changes, generation_id)
        for effect in changes.effects:
            if isinstance(effect, Launch):
                self._say(changes, effect.key.generation, effect.key.unit, Status.RUNNING, "")

    def _log_standalone_problems(self, changes: Changes) -> None:
        for (jobnet, key), problem in changes.problems.items():
            subject = jobnet or key
            if problem is None and key in (Topic.FILE, Topic.SETTINGS):
                log.info("%s: good again", subject)
            elif problem and problem.topic is not Topic.PART and not problem.acknowledged:
                for line in str(problem.reason).splitlines():  # a file may have several mistakes
                    log.error("%s: %s", subject, addressed(line, self._loop.folders))

    def _log_generation(self, changes: Changes, generation_id: int) -> None:
        generation = changes.generations[generation_id]
        root = generation.root
        if root.status is not Status.WAITING and self._statuses.get(generation_id) != root.status:
            self._say(changes, generation_id, ROOT, root.status, str(root.reason))
        known = self._problems.get(generation_id, ())
        for key, problem in generation.problems.items():
            if key not in known and problem.topic is not Topic.FAILURE and not generation.has_ended:
                self._say(changes, generation_id, ROOT, problem.kind, str(problem.reason))
        self._statuses[generation_id] = root.status
        self._problems[generation_id] = set(generation.problems)
        if generation.has_ended:
            del self._statuses[generation_id], self._problems[generation_id]

    def _say(self, changes: Changes, generation_id: int, unit: UnitId, word: str, why: str) -> None:
        lookup = self._loop.lookup
        generation = changes.generations.get(generation_id) or lookup.generation(generation_id)
        if generation:
            target = Target(generation.jobnet, generation.number, lookup.path(generation, unit))
            self._lines.append(f"{target} {word}: {why}" if why else f"{target} {word}")
            self._has_lines.set()


class _Formatter(logging.Formatter):
    """A message may hold what a job wrote, so it is kept to one line. A traceback has its own."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        return "".join(f"{printable(line)}\n" for line in super().format(record).split("\n"))


class LineHandler(logging.Handler):
    """Writes from a thread, and drops lines rather than wait: a frozen terminal slows no job."""

    def __init__(self, fd: int) -> None:
        super().__init__()
        self.setFormatter(_Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
        self._fd = fd
        self._dropped = 0
        self._lines: queue.Queue[str | None] = queue.Queue(_MOST_LINES_WAITING)
        self._writer = threading.Thread(target=self._write_queued, daemon=True, name="log")
        with suppress(RuntimeError):  # no thread is to be had, so `emit` writes itself
            self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)
        if self._dropped:
            text = f"({self._dropped} lines were dropped here)\n{text}"
        if not self._writer.is_alive():
            self._write(text)
            return
        try:
            self._lines.put_nowait(text)
            self._dropped = 0
        except queue.Full:
            self._dropped += 1

    def _write_queued(self) -> None:
        while (text := self._lines.get()) is not None:
            self._write(text)

    def _write(self, text: str) -> None:
        with suppress(OSError):
            os.write(self._fd, text.encode())

    def close(self) -> None:
        if self._writer.is_alive():
            with suppress(queue.Full):
                self._lines.put_nowait(None)
                self._writer.join(0.5)
        super().close()


def log_to(fd: int, level: int = logging.INFO) -> LineHandler:
    handler = LineHandler(fd)
    log.addHandler(handler)
    log.setLevel(level)
    log.propagate = False
    return handler
