"""Everything that is stored. A field's name and default are part of the state format.

Times are seconds since the epoch. Units are named by their index in the generation's definition.
"""

from datetime import date as Date
from enum import StrEnum
from typing import Any

from msgspec import Struct, field

from engine.model.events import Occurrence
from engine.model.jobnet import Receiver, Settings
from engine.model.status import ENDED, PROBLEMS, Status


class Stored(Struct, omit_defaults=True):
    pass


class Ruling(Struct, frozen=True):
    """A result that is settled before the unit has ended."""

    status: Status
    reason: str


class HoldFlag(Struct, frozen=True, omit_defaults=True):
    reason: str
    group: bool = False  # set on several at once, so releasing what is around them lifts it too


class Process(Stored):
    """A job's attempt that may be alive. It is committed before anything is launched."""

    token: str
    boot: str
    hosts: tuple[str, ...] = ()  # empty for this machine


class UnitState(Stored):
    status: Status = Status.WAITING
    reason: str = ""
    code: int | None = None
    revision: int = 0  # lets a client ask for what has changed
    turn: float | None = None  # when nothing before it was left to wait for
    started: float | None = None
    ended: float | None = None
    attempts: int = 0
    attempt_started: float | None = None
    retries: int = 0
    restarting: bool = False
    step: str = "0"
    writes: dict[str, str] = {}
    process: Process | None = None
    host: str = ""
    cursor: Any = None
    verdict: bool | None = None

    hold: HoldFlag | None = None
    preset: Ruling | None = None  # a skip or a mark, which takes effect in the unit's turn
    stop: Ruling | None = None  # a kill, timeout or interruption, which decides the result
    not_before: float | None = None  # a retry's delay, or an operator's
    expires: float | None = None
    behind: tuple[int, ...] = ()  # rerun units upstream, which it must not overtake

    unused: bool = False  # bypassed because there was nothing to recover
    no_recovery: bool = False
    reopened: int = 0  # of a jobnet: the revision at which a rerun opened it again
    overdue: bool = False  # ended outside its execution window
    took_effect: bool = False  # a `once` job that has, or may have, done its work
    late: tuple[str, ...] = ()  # the keys of the deadlines that it has missed
    at_risk: bool = False

    at: int | None = None  # of a chain: the node where the order stands
    moves: int = 0  # of a chain: how often the order has moved
    end_state: str | None = None
    visit: int = 0  # of a node: the chain's move that last brought the order here
    visits: int = 0
    carried: dict[str, str] = {}  # of a node: the variables that the order brought
    suspended: bool = False
    solo: bool = False  # of a node: it is rerun alone, and the order does not travel on


class Attempt(Stored):
    """An attempt that has ended."""

    number: int
    status: Status
    started: float
    ended: float
    code: int | None = None
    reason: str = ""
    host: str = ""


class Reset(Stored):
    """What a rerun does to a generation."""

    units: list[int] = []  # run again from nothing
    reopened: list[int] = []  # the jobnets around them
    asked: list[int] = []  # the unit that was named, if one was
    resumed: list[int] = []  # failed jobs that may go on from their step
    passed: list[int] = []  # failures that become warnings
    orders: list[tuple[int, int]] = []  # a chain, and the node where its order is put
    solo: list[int] = []
    hold: HoldFlag | None = None
    by: str = ""


class Origin(StrEnum):
    HAND = "hand"
    SCHEDULE = "schedule"
    CONDITION = "condition"
    SET = "set"
    BACKFILL = "backfill"


class JobSet(Stored):
    id: int = 0
    first: int = 0  # the id of its first generation, since set ids come round again
    tag: str = ""
    parameter: str = ""
    handed_on: str | None = None  # the parameter as this member left it


class MonitorState(Stored):
    """One event of a start condition, in a monitoring generation."""

    source: str = ""  # the kind and host of what is watched: a cursor means nothing to another
    cursor: Any = None
    keys: str = ""  # a digest of the source, to notice an edit
    since: float = 0.0  # when watching for it, as it is now defined, began
    trouble: str = ""


class Monitoring(Stored):
    starts: int = 0
    last_start: float | None = None
    ignored: int = 0  # occurrences within the cooldown, or past `max_age`
    until: float | None = None


class Unpaired(Stored):
    """An occurrence that has not started a generation yet."""

    id: int
    event: str
    occurrence: Occurrence


class Generation(Stored, kw_only=True):
    id: int  # ids leave room for each unit, so that id + index is a unit's SCHEDULE_ENTRY
    entry: int = 0  # stands in for the id in that sum, if a new definition has outgrown the room
    jobnet: str
    number: int
    definition: str  # its digest
    origin: Origin
    created: float
    planned: float
    date: Date
    nominal_date: Date
    timezone: str = ""
    scheduled: bool = False  # planned for a time, rather than for when it was asked
    by: str = ""
    params: dict[str, str] = {}  # only those that were given
    passed: dict[str, str] = {}  # by the start condition
    set: JobSet = field(default_factory=JobSet)
    root: UnitState = field(default_factory=UnitState)
    due: bool = False  # its time has come
    admitted: bool = False  # it has one of the `max_running` places
    started: float | None = None
    reruns: int = 0
    self_reruns: int = 0
    deferred: Reset | None = None
    no_initiates: bool = False
    initiated: list[int] = []  # positions in `initiates`
    remark: str = ""  # something to say that is not the reason for the status
    failure: str = ""  # the first failure since the last rerun, which has been notified
    acknowledged: bool = False
    steered: bool = False  # an operator has changed it, so no later start replaces it
    stands_for: int = 1  # a skipped row may account for many planned times
    monitor: Monitoring | None = None
    backfill: int = 0  # the id of the first generation of its backfill
    parallel: int = 0  # how many of that backfill may run at once

    @property
    def is_problem(self) -> bool:
        if self.root.status in ENDED:
            return self.root.status in PROBLEMS and not self.acknowledged
        return bool(self.failure or self.root.late) and not self.acknowledged


class JobnetState(Stored):
    """What is known of a root jobnet, whichever definition it has."""

    name: str
    definition: str = ""  # the digest of the last good one
    error: str = ""
    missing: bool = False
    paused: str = ""  # by whom
    numbers: int = 0  # the last generation number given
    hold_next: str = ""
    accounted: list[
        tuple[float, float]
    ] = []  # spans in which every scheduled time is accounted for
    planned_by: str = ""  # the digest of the definition whose schedules those are
    monitor_ended: str = ""  # the digest of a start condition that has had its count or period
    calendar_warned: Date | None = None
    watching: dict[str, MonitorState] = {}


class EngineState(Stored):
    """What belongs to no jobnet."""

    next_id: int = 1
    last_set_id: int = 0
    frozen: str = ""  # by whom
    settings: Settings = Settings()
    settings_text: str | None = None  # of the last good `_settings.toml`
    settings_error: str = ""


class Notice(Stored):
    word: str
    target: str
    reason: str
    time: float
    receiver: Receiver
    peers: tuple[
        Receiver, ...
    ] = ()  # all receivers that there were, so that an edit of this one can be recognised


class AuditRecord(Struct):
    time: float
    user: str
    action: str
    target: str
    detail: str
    note: str
