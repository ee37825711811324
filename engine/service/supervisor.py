"""Runs the engine's background tasks, so that an exception in one ends neither it nor the engine.

A task that raises is started again after a pause, and is an `error` problem until it has run for a
while without. Every task is safe to start again, since the engine itself may be at any moment.
"""

import logging
from collections.abc import Awaitable, Callable
from functools import partial

import trio

from engine.core.inputs import PartReported
from engine.model.backoff import Backoff
from engine.model.errors import JobnetError
from engine.model.reasons import NO_REASON, Because, Reason, verbatim
from engine.service.base_loop import BaseLoop
from engine.shortages import is_shortage

log = logging.getLogger("jobnet")

Task = Callable[[], Awaitable[object]]

_WELL_AFTER = 60.0  # seconds for which a bug stays a problem, unless it comes again
_WELL_AFTER_SHORTAGE = 2.0


class Supervisor:
    def __init__(self, loop: BaseLoop, nursery: trio.Nursery) -> None:
        self._loop = loop
        self._nursery = nursery
        self._trouble: dict[str, Reason] = {}  # by part
        self._failures: dict[str, int] = {}

    @property
    def has_failed(self) -> bool:
        """Whether any task has ever raised."""
        return bool(self._failures)

    def start(self, part: str, task: Task, scope: trio.CancelScope | None = None) -> None:
        """Run a task until it returns, or its scope is cancelled. `part` names it to operators."""
        if scope is None:
            self._nursery.start_soon(self._run, part, task, name=part)
        else:
            self._nursery.start_soon(self._run_within, scope, part, task, name=part)

    def start_soon(self, function: Callable[..., Awaitable[object]], *arguments: object) -> None:
        """For libraries of ours that want a nursery. Their tasks are not started again."""
        self._nursery.start_soon(self._run_once, "a connection", partial(function, *arguments))

    def report(self, part: str, trouble: str, *, tell: bool = True) -> None:
        """Say that a part is in trouble; or, with none, that it is well."""
        self._report(part, verbatim(trouble), tell)

    def report_again(self) -> None:
        """An engine's start closes the problems of all parts, even those that have just arisen."""
        for part, trouble in self._trouble.items():
            self._loop.post(PartReported(part, trouble))

    def _report(self, part: str, trouble: Reason, tell: bool = True) -> None:
        if trouble == self._trouble.get(part, NO_REASON):
            return
        if trouble:
            log.warning("%s", trouble)
            self._trouble[part] = trouble
        else:
            del self._trouble[part]
        self._loop.post(PartReported(part, trouble, is_told_elsewhere=not tell))

    async def _run_within(self, scope: trio.CancelScope, part: str, task: Task) -> None:
        with scope:
            await self._run(part, task)

    async def _run(self, part: str, task: Task) -> None:
        backoff = Backoff(0.1, 10.0)
        while not await self._run_once(part, task):
            await trio.sleep(backoff.next_pause())

    async def _run_once(self, part: str, task: Task) -> bool:
        """Returns whether it has ended by itself."""
        try:
            await task()
        except Exception as error:
            self._note_failure(part, error)
            return False
        return True

    def _note_failure(self, part: str, error: Exception) -> None:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        key = f"task {part}"
        lasts = _WELL_AFTER
        if is_shortage(error):
            trouble = verbatim(f"{part} waits, as the engine is at a limit of the system: {error}")
            lasts = _WELL_AFTER_SHORTAGE
        elif isinstance(error, JobnetError):
            trouble = verbatim(f"{part} cannot go on: {error}")
        else:
            trouble = Because.BUG(part=part, error=repr(error))
            if trouble != self._trouble.get(key):
                log.error("%s met a bug, and is started again", part, exc_info=error)
        self._report(key, trouble)
        self._failures[key] = self._failures.get(key, 0) + 1
        self._nursery.start_soon(self._declare_well, key, self._failures[key], lasts)

    async def _declare_well(self, key: str, failure: int, after: float) -> None:
        await trio.sleep(after)
        if self._failures[key] == failure:
            self._report(key, NO_REASON)
