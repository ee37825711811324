"""What the rules know of the outside, and what they leave for one another while an input lasts."""

import heapq
from collections import OrderedDict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from engine.core.changes import Changes
from engine.model.jobnet import Settings
from engine.model.unit_state import UnitId

FIRST_LOOK = 5.0  # seconds that monitors are given to report what came while they could not look
_BLIND_SPANS_KEPT = 16


@dataclass(frozen=True, slots=True)
class Identity:
    """Which engine this is. None of it changes while the engine serves a folder."""

    epoch: str = ""  # differs between engine starts, so that no attempt's token is made twice
    boot: str = ""  # the machine's boot id
    machine: str = ""  # its host name
    given_name: str = ""  # JOBNET_HOST_NAME, which beats `host_name`
    # Where engines share the state: this one's name, and the id of its state folder.
    engine: str = ""
    home: str = ""
    folder: str = ""  # of the definitions
    state: str = ""  # the state folder
    environ: dict[str, str] = field(default_factory=dict)  # all of it, secrets included
    profile: str = ""


class Timer(NamedTuple):
    """Asks for a unit to be looked at. It is never cancelled: when it fires, the state decides."""

    time: float
    generation: int  # its id
    unit: UnitId


class BlindSpan(NamedTuple):
    """A stretch of time in which the engine saw nothing: it was down, stopped or held up."""

    start: float
    end: float


@dataclass(slots=True)
class World:
    now: float
    identity: Identity = field(default_factory=Identity)
    settings: Settings = field(default_factory=Settings)
    environ: dict[str, str] = field(default_factory=dict)  # the engine's, less its secrets
    blind: list[BlindSpan] = field(default_factory=list)  # oldest first
    monitor_lag: float = 0.0  # seconds that monitors may take to report, when all goes well

    changes: Changes = field(default_factory=Changes)
    timers: list[Timer] = field(default_factory=list)  # a heap
    dirty: OrderedDict[int, None] = field(default_factory=OrderedDict)  # generations to review

    @property
    def host_name(self) -> str:
        """The origin of this engine's events."""
        return self.identity.given_name or self.settings.host_name or self.identity.machine

    @property
    def constants(self) -> dict[str, str]:
        """The variables by which `jobnet` in a job or a receiver reaches its own engine."""
        if not self.identity.state:  # as in a rehearsal
            return {"JOBNET_PROFILE": self.settings.profile} if self.settings.profile else {}
        return {
            "JOBNET_DIR": self.identity.folder,
            "JOBNET_STATE": self.identity.state,
            "JOBNET_PROFILE": self.identity.profile,
        }

    def blank_copy(self) -> "World":
        """The same outside, with nothing changed and nothing pending."""
        return replace(self, blind=[*self.blind], changes=Changes(), timers=[], dirty=OrderedDict())

    def wake_at(self, time: float, generation: int, unit: UnitId) -> None:
        heapq.heappush(self.timers, Timer(time, generation, unit))

    def was_blind_since(self, start: float) -> None:
        """Note that the engine has seen nothing from then until now."""
        self.blind = [*self.blind[-_BLIND_SPANS_KEPT:], BlindSpan(start, self.now)]

    def extend_blind_span(self) -> None:
        """The last blind span has lasted until now."""
        if self.blind:
            self.was_blind_since(self.blind.pop().start)

    def was_blind_at(self, time: float) -> bool:
        return any(span.start <= time < span.end <= self.now for span in self.blind)

    def once_seen(self, time: float, lag: float = 0.0) -> float:
        """When all that had happened by that time will be known, if reports take `lag` seconds.

        If the engine went blind before then, the monitors get `FIRST_LOOK` seconds, which count
        only while it sees. A span that ends in the future is from before the clock stepped back,
        and says nothing of today's times.
        """
        seen_at = time + lag
        seeing_since = None
        for span in self.blind:
            if span.start > seen_at or not time < span.end <= self.now:
                continue
            if seeing_since is None:
                seen_at = span.end + FIRST_LOOK
            else:
                seen_at += max(0.0, span.end - max(span.start, seeing_since))
            seeing_since = span.end
        return seen_at

    def once_deserved(self, limit: float) -> float:
        """When it is sure that no monitor has anything to report from before a time limit."""
        return self.once_seen(limit, self.monitor_lag)
