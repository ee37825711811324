"""What is stored of one unit in one generation.

Times are seconds since the epoch. A field's name and default are part of the state format.
`engine.core.transitions` says how the status may change.
"""

from copy import copy
from typing import Any

from msgspec import Struct, field

from engine.model.reasons import NO_REASON, Reason
from engine.model.status import Status

UnitId = int
"""Names a unit within its generation: in rows, log paths, timers and messages.

It is the unit's position in the generation's graph, where the root jobnet is 0. Copies that a
`for_each` makes at run time take the ids past all others. States and tallies are kept by id, and
only for the units that something has happened to.
"""


class Stored(Struct, omit_defaults=True):
    """The base of all that is stored as a row's JSON."""


class Ruling(Struct, frozen=True):
    """A result that is decided before the unit has ended, or by someone other than the unit."""

    status: Status
    reason: Reason


class HoldFlag(Struct, frozen=True, omit_defaults=True):
    """Keeps a unit, and all inside it, from starting."""

    reason: Reason
    group: bool = False  # it was set on several at once, so releasing what is around lifts it too


class Process(Stored):
    """A job's attempt that may be alive. It is committed before anything is launched."""

    token: str
    boot: str
    hosts: tuple[str, ...] = ()  # empty for the machine of an engine
    # Where engines share the state: the name of that engine, and the id of its state folder.
    engine: str = ""
    home: str = ""


class Attempts(Stored):
    """The unit's tries: how many there were, and the one that is under way."""

    count: int = 0
    started: float | None = None  # of the attempt under way
    process: Process | None = None
    host: str = ""
    cursor: Any = None  # of an event job's monitor
    stuck_since: float | None = None  # since when its host is silent, or a kill has no effect
    is_unattended: bool = False  # no engine runs on its machine, so nobody can tell its result
    retries: int = 0  # since the last rerun
    restarting: bool = False  # it may go on from `step`
    step: str = "0"
    context: int = 0  # the serial number of the `Context` in which the latest began
    cpu_seconds: float | None = None  # of the last that has ended
    peak_memory: int | None = None


class Steering(Stored):
    """What operators, and the rules on their behalf, have decided for the unit."""

    hold: HoldFlag | None = None
    preset: Ruling | None = None  # a skip or a mark, which takes effect in the unit's turn
    stop: Ruling | None = None  # a kill, timeout or interruption, which decides the result
    not_before: float | None = None  # an operator's delay, or a retry's
    overruled: bool = False  # its result is an operator's, so its times say nothing of the work
    may_repeat: bool = False  # --force lets this `once` job do its work one more time
    priority: int | None = None  # an operator's, which beats those in the definition


class Punctuality(Stored):
    """How the unit stands to its timeout, execution window and deadlines."""

    expires: float | None = None
    overdue: bool = False  # it ended outside its execution window
    late: tuple[str, ...] = ()  # the keys of the deadlines that it has missed
    at_risk: bool = False


class Repair(Stored):
    """What recovery units and reruns need to know."""

    recovery_unused: bool = False  # it was bypassed because there was nothing to recover
    recovery_waived: bool = False  # its failure calls for no recovery unit and no error route
    reopened_at: int = 0  # of a jobnet: the revision at which a rerun opened it again
    behind: tuple[UnitId, ...] = ()  # units upstream that run again, which it must not overtake
    awaited_rerun: float = 0.0  # of a jobnet: seconds from each end to the rerun that reopened it


class Order(Stored):
    """Of a chain: where its order is."""

    at: UnitId | None = None
    moves: int = 0
    end_state: str | None = None


class Visit(Stored):
    """Of a chain's node: the order's last visit."""

    move: int = 0  # which of the order's moves brought it here; 0 if none has
    count: int = 0
    carried: dict[str, str] = {}  # the variables that the order brought
    suspended: bool = False
    solo: bool = False  # the node is rerun alone, and the order does not travel on


class Question(Struct, frozen=True, omit_defaults=True):
    """What an approval asked, with its variables expanded. A decision is of these values."""

    message: str
    void: bool = False  # something before it was rerun, so the values may be others now


class Batch(Struct, frozen=True):
    """Copies that were made together. They take consecutive ids, each with all inside it."""

    first: UnitId
    entry: int  # the SCHEDULE_ENTRY of that first unit
    values: tuple[str, ...]


class Listing(Struct, frozen=True, omit_defaults=True):
    """Of a fan-out at run time: its list, and the copies that it has made.

    A value keeps its copy if the list is read afresh, so its attempts and logs stay with it.
    """

    batches: tuple[Batch, ...] = ()
    values: tuple[str, ...] = ()  # the list as it was last read
    readings: int = 0  # how often it has been read
    is_outdated: bool = False  # the unit is to run again, and will read it afresh


class UnitState(Stored):
    status: Status = Status.WAITING
    reason: Reason = NO_REASON
    revision: int = 0  # lets a client ask for what has changed
    turn: float | None = None  # when nothing before it was left to wait for
    started: float | None = None
    ended: float | None = None

    code: int | None = None
    writes: dict[str, str] = {}
    verdict: bool | None = None  # of a judgment
    question: Question | None = None  # of an approval
    listing: Listing | None = None

    attempts: Attempts = field(default_factory=Attempts)
    steering: Steering = field(default_factory=Steering)
    punctuality: Punctuality = field(default_factory=Punctuality)
    repair: Repair = field(default_factory=Repair)
    order: Order = field(default_factory=Order)
    visit: Visit = field(default_factory=Visit)

    def clone(self) -> "UnitState":
        """A copy that can be changed without changing this one."""
        twin = copy(self)
        twin.attempts = copy(self.attempts)
        twin.steering = copy(self.steering)
        twin.punctuality = copy(self.punctuality)
        twin.repair = copy(self.repair)
        twin.order = copy(self.order)
        twin.visit = copy(self.visit)
        return twin


class Attempt(Stored):
    """The record of an attempt that has ended. It never changes, so its reason is in words."""

    number: int
    status: Status
    started: float
    ended: float
    code: int | None = None
    reason: str = ""
    host: str = ""
    context: int = 0  # 0 if that was not recorded
    cpu_seconds: float | None = None
    peak_memory: int | None = None


class Context(Stored):
    """The definition, folder and variables with which attempts began. It never changes.

    Most attempts of a generation share one. A new one holds only how its variables differ from
    those of the one before, since a value may have 64 KB and a fan-out 100,000 copies.
    """

    serial: int
    jobnet: str  # its name at that time
    definition: str  # its digest
    folder: str = ""
    variables: dict[str, str] = {}
    unset: tuple[str, ...] = ()
    is_whole: bool = False  # it does not build on the one before
