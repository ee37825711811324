"""What an engine's parts are given in either role: a way to hand in inputs, and to hear of commits.

In the active engine that is the `Loop`, which applies the rules. In a standby it is the `Follower`,
which passes its inputs on, and follows what the active engine commits.
"""

import logging
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

from engine.api.folders import Folders
from engine.core.changes import Changes
from engine.core.inputs import Input, PartReported
from engine.core.lookup import Lookup
from engine.core.scheduler import Answer
from engine.core.triggers.compiled import Compiled
from engine.model.reasons import Because
from engine.queries.snapshot import EngineStatus
from engine.service.sharing import Sharing
from engine.store.reader import Reader

log = logging.getLogger("jobnet")


@dataclass
class Listeners:
    """They are called within a step, and must not block."""

    committed: list[Callable[[Changes], None]] = field(default_factory=list)
    reloaded: list[Callable[[], None]] = field(default_factory=list)  # all may be otherwise now
    stalled: list[Callable[[str], None]] = field(default_factory=list)
    # It must answer with `CaughtUp`. It is told whether a timer has run out meanwhile.
    fell_behind: list[Callable[[bool], None]] = field(default_factory=list)


class BaseLoop(ABC):
    lookup: Lookup

    def __init__(self, reader: Reader, folders: Folders, triggers: bool, sharing: Sharing) -> None:
        self.reader = reader  # it sees only what is committed
        self.folders = folders
        self.triggers = triggers
        self.sharing = sharing
        self.listeners = Listeners()
        self.compiled = Compiled()
        self.stall_cause = ""
        self._stalled_since = 0.0
        self._is_in_step = False
        self._burst_ends = 0.0
        self._instance = os.urandom(6).hex()
        self._revision = 1

    @abstractmethod
    async def submit(self, input: Input) -> Answer:
        """Returns once what the input has changed is committed, and its effects are under way."""

    @abstractmethod
    def post(self, input: Input) -> None:
        """Hand in an input, and do not wait."""

    @abstractmethod
    def stall(self, cause: str) -> None:
        """Start nothing until the state can be written again."""

    @property
    @abstractmethod
    def seconds_since_tick(self) -> float: ...

    @property
    def is_busy(self) -> bool:
        """Whether it is in a step, or amid a burst of launches. Any thread may ask."""
        return self._is_in_step or time.monotonic() < self._burst_ends

    def status(self) -> EngineStatus:
        is_untold = self.sharing.trouble and not self.stall_cause
        return EngineStatus(
            own_faults=(self.sharing.trouble,) if is_untold else (),
            pid=os.getpid(),
            instance=self._instance,
            revision=self._revision,
            is_transient=not self.triggers,
            stall=self.stall_cause,
            stalled_since=self._stalled_since,
            seconds_since_tick=self.seconds_since_tick,
            unreachable=self.lookup.unreachable_hosts,
            name=self.sharing.name,
            engines=self.sharing.engines(),
            has_database=self.sharing.has_database,
        )

    def _publish(self, changes: Changes) -> None:
        self._revision += 1
        self._tell(self.listeners.committed, changes)

    def _tell(self, listeners: list[Callable[..., None]], *news: object) -> None:
        for listener in listeners:
            try:
                listener(*news)
            except Exception as error:
                log.exception("a part of the engine met a bug")
                part = getattr(listener, "__qualname__", "a listener")
                self.post(PartReported(part, Because.BUG(part=part, error=repr(error))))
                self._effect_may_be_lost()

    @abstractmethod
    def _effect_may_be_lost(self) -> None:
        """Ask again, soon, for all that is under way."""
