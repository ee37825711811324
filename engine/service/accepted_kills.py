"""Kills that are carried out while the state cannot be written, and are stored afterwards.

A kill is tried out in memory alone, as it will be when it is stored. What ends its jobs is done at
once. The command waits in the `Reserve`, and goes before all other inputs, so that it counts before
the exits that it has caused.
"""

import os
import time
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from engine.core.history import StoreError
from engine.core.inputs import CommandGiven, Resumed
from engine.core.scheduler import Scheduler
from engine.model.commands import CommandResult, Kill
from engine.model.effects import Launch
from engine.model.errors import JobnetError
from engine.store.reserve import Reserve


class TriedKill(NamedTuple):
    result: CommandResult
    # Marked as killed, so they start nothing. The engine may not have adopted those jobs yet.
    launches: list[Launch]


class AcceptedKills:
    def __init__(self, state: Path) -> None:
        self._reserve = Reserve(state)
        self.pending = self._reserve.read()
        self._reserve.write(self.pending)

    def try_out(self, scheduler: Scheduler, given: CommandGiven) -> TriedKill:
        """The scheduler is then ahead of the store. Raises what the command would."""
        for earlier in self.pending:
            if earlier.request_id == given.request_id:  # its answer was lost
                return TriedKill(_result_of(scheduler, earlier), [])
            try:
                scheduler.handle(earlier, time.time())
            except StoreError:
                raise
            except JobnetError:
                continue
        result = _result_of(scheduler, given)
        under_way, _ = scheduler.handle(Resumed(), time.time())
        launches = [effect for effect in under_way.effects if isinstance(effect, Launch)]
        return TriedKill(result, [launch for launch in launches if launch.killed])

    def accept(self, given: CommandGiven, result: CommandResult) -> None:
        if any(earlier.request_id == given.request_id for earlier in self.pending):
            return
        pinned = Kill(target=result.target)  # a bare name may mean another by then
        request_id = given.request_id or os.urandom(16).hex()
        self.pending.append(replace(given, command=pinned, request_id=request_id))
        self._reserve.write(self.pending)

    def remove(self, stored: list[object]) -> None:
        self.pending = [kill for kill in self.pending if kill not in stored]
        self._reserve.write(self.pending)


def _result_of(scheduler: Scheduler, given: CommandGiven) -> CommandResult:
    _, result = scheduler.handle(given, time.time())
    assert isinstance(result, CommandResult)
    return result
