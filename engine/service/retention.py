"""Has old history removed, a portion at a time. `core.retention` decides what is old."""

import time

import trio

from engine.core.changes import Changes
from engine.core.inputs import LogsRemoved, PruneJobnet, PruneRecords
from engine.core.retention import Pruned
from engine.model.durations import DAY, HOUR
from engine.model.limits import MIN_GENERATIONS_KEPT
from engine.service.loop import Loop
from engine.store.log_files import remove_logs
from engine.store.writer import RETENTION_CLOCK

_EVERY = 2.0
_LOGS_AT_ONCE = 100
_TRUSTED_LEAP = 90 * DAY


class _WaryClock:
    """The wall clock, unless it has leapt far ahead: that may be a mistake, and purge everything.

    After such a leap it runs at twice the speed, and so catches up if the leap was true.
    """

    def __init__(self, last_trusted: float | None) -> None:
        self._trusted = last_trusted or time.time()
        self._read_at = time.monotonic()

    def now(self) -> float:
        wall = time.time()
        elapsed = time.monotonic() - self._read_at
        self._read_at += elapsed
        if abs(wall - self._trusted) <= _TRUSTED_LEAP:
            self._trusted = wall
        elif wall > self._trusted:
            self._trusted = min(self._trusted + 2 * elapsed, wall)
        return min(wall, self._trusted)


class Retention:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._clock = _WaryClock(loop.store.setting(RETENTION_CLOCK))
        self._due: dict[str, float] = {}  # when a jobnet may next have something to remove
        loop.listeners.committed.append(self._committed)

    def _committed(self, changes: Changes) -> None:
        for generation in changes.generations.values():
            if generation.has_ended and generation.number > MIN_GENERATIONS_KEPT:
                self._due[generation.jobnet] = 0.0
        if changes.definitions:  # `keep` may be shorter now
            self._due.update(dict.fromkeys(changes.jobnets, 0.0))

    async def run(self) -> None:
        next_housekeeping = 0.0
        while True:
            await trio.sleep(_EVERY)
            now = self._clock.now()
            if trio.current_time() >= next_housekeeping:
                next_housekeeping = trio.current_time() + HOUR
                await self._keep_house(now)
            for name in [name for name, due in self._due.items() if due <= now]:
                del self._due[name]
                await self._prune(name, now)

    async def _keep_house(self, now: float) -> None:
        self._due.update(dict.fromkeys(self._loop.lookup.names_with_history(), 0.0))
        await self._loop.submit(PruneRecords(now))
        while self._loop.store.has_more_to_prune:
            await self._loop.submit(PruneRecords(now))
        await self._remove_logs()

    async def _prune(self, name: str, now: float) -> None:
        after_number: int | None = 0
        while after_number is not None:
            pruned = await self._loop.submit(PruneJobnet(name, now, after_number))
            assert isinstance(pruned, Pruned)
            if pruned.next_due is not None:
                self._due[name] = min(pruned.next_due, self._due.get(name, pruned.next_due))
            after_number = pruned.after_number
            await self._remove_logs()

    async def _remove_logs(self) -> None:
        while generations := self._loop.reader.pruned(_LOGS_AT_ONCE):
            await trio.to_thread.run_sync(remove_logs, self._loop.folders.state, generations)
            await self._loop.sharing.remove_logs(generations)
            await self._loop.submit(LogsRemoved(tuple(generations)))
