"""Keeps an eye on the jobs that other engines' machines have, as after a take-over.

Such a job's own engine hands in its result. While that engine does not run, nobody can, so the job
is reported as stuck, and an operator may decide it.
"""

from collections.abc import Callable

import trio

from engine.core.inputs import AttemptReported
from engine.model.effects import Launch, Report, ReportKind
from engine.service.base_loop import BaseLoop

_LOOK_EVERY = 0.25


class JobsElsewhere:
    def __init__(self, loop: BaseLoop, attend: Callable[[Launch], None]) -> None:
        self._loop = loop
        self._attend = attend
        self._launches: dict[str, Launch] = {}  # by token
        self._is_away: dict[str, bool] = {}  # as last reported
        self._has_any = trio.Event()

    def __contains__(self, token: str) -> bool:
        return token in self._launches

    def add(self, launch: Launch) -> None:
        self._launches[launch.process.token] = launch
        self._look_at(launch)
        self._has_any.set()

    async def run(self) -> None:
        while True:
            await self._has_any.wait()
            await trio.sleep(_LOOK_EVERY)
            for launch in list(self._launches.values()):
                self._look_at(launch)
            if not self._launches:
                self._has_any = trio.Event()

    def _look_at(self, launch: Launch) -> None:
        process = launch.process
        sharing = self._loop.sharing
        is_under_way = self._loop.lookup.process(launch.key) == process
        if not is_under_way or sharing.attends(process):
            del self._launches[process.token]
            self._is_away.pop(process.token, None)
            if is_under_way:
                self._attend(launch)
            return
        is_away = sharing.is_away(process)
        if is_away != self._is_away.get(process.token):
            self._is_away[process.token] = is_away
            text = f"it began on {process.engine}, where no engine runs"
            report = Report(ReportKind.ENGINE_AWAY, text) if is_away else None
            self._loop.post(AttemptReported(launch.key, report))
