"""What the rules know of the outside, and what they leave for it."""

import heapq
from collections import OrderedDict
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Protocol

from engine.model.effects import Effect
from engine.model.events import Event
from engine.model.jobnet import Jobnet, Receiver, Settings
from engine.model.state import (
    Attempt,
    EngineState,
    Generation,
    JobnetState,
    Notice,
    UnitState,
    Unpaired,
)

if TYPE_CHECKING:
    from engine.core.flow import Flow

_FIRST_LOOK = 5.0


@dataclass(slots=True)
class Changes:
    """To be stored in one transaction. The effects happen only once it is committed."""

    shared: EngineState | None = None
    entries: dict[str, JobnetState] = field(default_factory=dict)
    renamed: list[tuple[str, str]] = field(default_factory=list)
    definitions: dict[str, Jobnet] = field(default_factory=dict)
    generations: dict[int, Generation] = field(default_factory=dict)
    cleared: list[int] = field(default_factory=list)  # generations whose stored units are void
    units: dict[tuple[int, int], UnitState] = field(default_factory=dict)
    attempts: list[tuple[int, int, Attempt]] = field(default_factory=list)
    unpaired: dict[int, tuple[str, Unpaired] | None] = field(default_factory=dict)  # None removes
    events: list[Event] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    touched: set[str] = field(default_factory=set)  # the jobnets whose views are outdated


class History(Protocol):
    """The stored state, up to the last input. The core keeps in memory only what has not ended."""

    def shared(self) -> EngineState: ...
    def entries(self) -> list[JobnetState]: ...
    def definition(self, digest: str) -> Jobnet: ...
    def active(self) -> list[Generation]: ...
    def unpaired(self) -> list[tuple[str, Unpaired]]: ...
    def units(self, generation: int) -> dict[int, UnitState]: ...
    def numbered(self, jobnet: str, number: int) -> Generation | None: ...
    def newest_started(self, jobnet: str) -> Generation | None: ...
    def on_date(self, jobnet: str, day: date) -> list[Generation]: ...
    def planned_between(self, jobnet: str, first: float, last: float) -> list[Generation]: ...
    def newest_in_set(self, set_id: int) -> Generation | None: ...


@dataclass(slots=True)
class World:
    now: float
    epoch: str = ""  # differs between engine starts, so that no token is ever made twice
    boot: str = ""
    began: float = 0.0  # when this engine started
    environ: dict[str, str] = field(default_factory=dict)  # the engine's, less its secrets
    constants: dict[str, str] = field(default_factory=dict)  # JOBNET_DIR and JOBNET_STATE
    host_name: str = ""
    settings: Settings = field(default_factory=Settings)
    changes: Changes = field(default_factory=Changes)
    timers: list[tuple[float, int, int]] = field(default_factory=list)  # when, generation id, unit

    # Left by the rules within a generation for those across generations.
    queued: list[tuple["Flow", int]] = field(default_factory=list)
    stirred: OrderedDict[int, "Flow"] = field(default_factory=OrderedDict)
    opening: list["Flow"] = field(default_factory=list)  # scheduled starts that are to monitor

    def once_seen(self, time: float) -> float:
        """When all that happened up to then is known. After an outage, monitors need a first look."""
        return self.began + _FIRST_LOOK if time < self.began else time

    def wake_at(self, time: float, generation: int, unit: int) -> None:
        heapq.heappush(self.timers, (time, generation, unit))

    def notify(
        self, word: str, target: str, reason: str, receivers: tuple[Receiver, ...] = ()
    ) -> None:
        # An unknown result fails its generation, so it also concerns those who ask only for failures.
        words = (word, "failed") if word == "unknown" else (word,)
        peers = tuple(dict.fromkeys((*self.settings.notify, *receivers)))
        for receiver in peers:
            if wanted := next((one for one in words if one in receiver.on), None):
                self.changes.notices.append(
                    Notice(wanted, target, reason, self.now, receiver, peers)
                )
