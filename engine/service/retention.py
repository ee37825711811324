"""Removes history that is older than `keep`, in steps too small to delay a job."""

import shutil
import time
from functools import partial

import trio

from engine.core.scheduler import Scheduler
from engine.core.world import Changes
from engine.model.durations import DAY
from engine.model.events import Prerequisite
from engine.model.units import EventJob
from engine.service.loop import Loop
from engine.store import pruning
from engine.store.database import log_folder

_STEP = 100
_EVERY = 2.0
_HOUSEKEEPING = 3600.0
_TRUSTED_LEAP = 90 * DAY
_EVENTS_KEPT = 35 * DAY
_AUDIT_KEPT = 400 * DAY


class Retention:
    def __init__(self, loop: Loop) -> None:
        self._loop, self._store = loop, loop.store
        self._due: dict[str, float] = {}  # when a jobnet may next have something to remove
        self._clock = (self._store.mark("retention clock") or time.time(), time.monotonic())
        loop.on_commit.append(self._committed)

    def _committed(self, changes: Changes) -> None:
        self._due.update(dict.fromkeys(changes.touched, 0.0))

    def _now(self) -> float:
        """The wall clock, unless it has leapt far ahead: that may be a mistake, and purge everything."""
        (trusted, then), elapsed, wall = self._clock, time.monotonic(), time.time()
        if abs(wall - trusted) > _TRUSTED_LEAP:
            self._clock = (min(trusted + 2 * (elapsed - then), max(wall, trusted)), elapsed)
            return float(min(wall, self._clock[0]))
        self._clock = (wall, elapsed)
        return wall

    async def run(self) -> None:
        housekeeping = 0.0
        while True:
            await trio.sleep(_EVERY)
            now = self._now()
            if trio.current_time() >= housekeeping:
                housekeeping = trio.current_time() + _HOUSEKEEPING
                self._due.update(dict.fromkeys(self._loop.scheduler.roster.entries, 0.0))
                while await self._loop.submit(partial(self._tidy, now)):
                    pass
                await self._remove_remains()
            for name in [name for name, due in self._due.items() if due <= now]:
                del self._due[name]
                await self._prune(name, now)

    def _tidy(self, now: float, scheduler: Scheduler) -> bool:
        store, entries = self._store, scheduler.roster.entries.values()
        store.set_mark("retention clock", self._clock[0])
        pruning.drop_unused_definitions(
            store, {key for one in entries for key in (one.definition, one.planned_by)}
        )
        more_events = pruning.drop_records(store, "events", now - _EVENTS_KEPT)
        return pruning.drop_records(store, "audit", now - _AUDIT_KEPT) or more_events

    async def _prune(self, name: str, now: float) -> None:
        after = 0
        while (
            (entry := self._loop.scheduler.roster.entries.get(name))
            and entry.definition
            and entry.numbers > 10
        ):
            keep = self._loop.scheduler.roster.graph(entry.definition).jobnet.keep
            rows = pruning.oldest(self._store, name, after, _STEP)
            expired = [row for row in rows if row.ended + keep <= now]
            if young := [row.ended + keep for row in rows if row.ended + keep > now]:
                self._due[name] = min(*young, self._due.get(name, young[0]))
            if not expired:
                return
            await self._loop.submit(partial(self._drop, name, expired, now, keep))
            await self._remove_remains()
            after = rows[-1].number

    def _drop(
        self, name: str, expired: list[pruning.Old], now: float, keep: float, scheduler: Scheduler
    ) -> None:
        flows = scheduler.roster.flows.values()
        waits = {
            graph: any(
                isinstance(unit.kind, EventJob)
                and isinstance(unit.kind.source, Prerequisite)
                and unit.kind.source.jobnet == name
                for unit in graph.units
            )
            for graph in {flow.graph for flow in flows}
        }
        waiting = [flow.generation for flow in flows if waits[flow.graph]]
        dates, sets = {one.date.isoformat() for one in waiting}, {one.set.id for one in waiting}
        for row in expired:
            if row.date in dates or row.set_id in sets:
                self._due[name] = now + min(_HOUSEKEEPING, keep)
            elif row.id not in scheduler.roster.flows:
                pruning.drop_generation(self._store, row.id)
                scheduler.roster.forget_ended(row.id)
                scheduler.world.changes.touched.add(name)

    async def _remove_remains(self) -> None:
        while generations := pruning.pruned(self._store, _STEP):
            await trio.to_thread.run_sync(self._remove_logs, generations)
            await self._loop.submit(lambda _: pruning.drop_remains(self._store, generations))

    def _remove_logs(self, generations: list[int]) -> None:
        for generation in generations:
            shutil.rmtree(log_folder(self._loop.folders.state, generation), ignore_errors=True)
