"""The engine's own log: a line for each thing that has happened."""

import logging
import os
import queue
import threading
from contextlib import suppress

import trio

from engine.core.world import Changes
from engine.model.effects import Launch
from engine.model.status import ENDED, Status
from engine.model.text import printable
from engine.service.loop import Loop

log = logging.getLogger("jobnet")

_GATHERING = 0.1  # lines are written in batches, and not between a commit and its launches


class Narrator:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._told: dict[int, Status] = {}
        self._errors: dict[str, str] = {}
        self._untold: list[str] = []
        self._has_news = trio.Event()

    async def run(self) -> None:
        while True:
            try:
                await self._has_news.wait()
                await trio.sleep(_GATHERING)
            finally:
                lines, self._untold, self._has_news = self._untold, [], trio.Event()
                for line in lines:
                    log.info("%s", line)

    def tell(self, changes: Changes) -> None:
        if not log.isEnabledFor(logging.INFO):
            return
        errors = {name: entry.error for name, entry in changes.entries.items()}
        for name, error in (
            errors | ({"": changes.shared.settings_error} if changes.shared else {})
        ).items():
            if error != self._errors.get(name, ""):
                self._errors[name] = error
                log.log(
                    logging.ERROR if error else logging.INFO,
                    "%s: %s",
                    name or "settings",
                    error or "good again",
                )
        for generation_id, unit, attempt in changes.attempts:
            self._say(changes, generation_id, unit, attempt.status, attempt.reason)
        for key, generation in changes.generations.items():
            status = generation.root.status
            if status is not Status.WAITING and self._told.get(key) != status:
                self._say(changes, key, 0, status, generation.root.reason)
                self._told[key] = status
            if status in ENDED:
                del self._told[key]
        for effect in changes.effects:
            if isinstance(effect, Launch):
                self._say(changes, *effect.key[:2], Status.RUNNING, "")

    def _say(
        self, changes: Changes, generation_id: int, unit: int, status: Status, reason: str
    ) -> None:
        roster = self._loop.scheduler.roster
        flow = roster.flows.get(generation_id)
        if generation := flow.generation if flow else changes.generations.get(generation_id):
            path = roster.graph(generation.definition).units[unit].path
            target = f"{generation.jobnet}@{generation.number}{'/' * bool(path)}{path}"
            self._untold.append(f"{target} {status}" + f": {reason}" * bool(reason))
            self._has_news.set()


class LineHandler(logging.Handler):
    """Writes from a thread of its own, and drops lines rather than wait: a frozen terminal slows no job."""

    def __init__(self, fd: int) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
        self._fd, self._dropped = fd, 0
        self._lines: queue.Queue[str | None] = queue.Queue(10_000)
        self._writer = threading.Thread(target=self._write, daemon=True, name="log")
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        lost = f"({self._dropped} lines were dropped here)\n" if self._dropped else ""
        try:
            self._lines.put_nowait(
                lost + "".join(f"{printable(line)}\n" for line in self.format(record).split("\n"))
            )
            self._dropped = 0
        except queue.Full:
            self._dropped += 1

    def _write(self) -> None:
        while (line := self._lines.get()) is not None:
            with suppress(OSError):
                os.write(self._fd, line.encode())

    def close(self) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(None)
            self._writer.join(0.5)
        super().close()


def log_to(fd: int, level: int = logging.INFO) -> LineHandler:
    log.addHandler(handler := LineHandler(fd))
    log.setLevel(level)
    log.propagate = False
    return handler
