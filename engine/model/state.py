"""What is stored of generations, of jobnets and of the engine as a whole.

Times are seconds since the epoch. A field's name and default are part of the state format.
"""

from copy import copy
from datetime import date as Date
from enum import StrEnum
from typing import Any

from msgspec import Struct, field

from engine.model.commands import Initiate, SetOrigin
from engine.model.events import Occurrence
from engine.model.jobnet import Settings, member_name
from engine.model.problems import Problem
from engine.model.profiles import SettingsText
from engine.model.reasons import NO_REASON, Reason
from engine.model.status import ENDED
from engine.model.unit_state import HoldFlag, Stored, UnitId, UnitState


class Reset(Stored):
    """What a rerun does to a generation."""

    units: list[UnitId] = []  # these run again from nothing
    reopened: list[UnitId] = []  # the jobnets around them
    asked: list[UnitId] = []  # the unit that was named, if one was
    resumed: list[UnitId] = []  # failed jobs that may go on from their step
    passed: list[UnitId] = []  # failures that become warnings
    orders: list[tuple[UnitId, UnitId]] = []  # a chain, and the node where its order is put
    solo: list[UnitId] = []  # nodes that run alone
    voided: list[UnitId] = []  # approvals that are asked again if something behind them is to run
    hold: HoldFlag | None = None  # for the first units to run
    by: str = ""
    force: bool = False  # `once` jobs may be repeated
    params: dict[str, str] = {}  # those that it changes


class Origin(StrEnum):
    """What brought a generation about."""

    HAND = "hand"
    SCHEDULE = "schedule"
    REPEAT = "repeat"
    CONDITION = "condition"
    SET = "set"
    BACKFILL = "backfill"

    @property
    def is_timed(self) -> bool:
        """Whether a `[[schedule]]` made it."""
        return self in (Origin.SCHEDULE, Origin.REPEAT)


class JobSet(Stored):
    """A generation's membership of a job set."""

    id: int = 0
    first: int = 0  # the id of its first generation, since set ids come round again
    tag: str = ""
    parameter: str = ""
    handed_on: str | None = None  # the parameter as this member left it
    start: int = 0  # the id of the generation that began this start of the set, or rejoined it
    start_work: int = 0  # the id of that generation's piece of work
    origin: SetOrigin | None = None  # if the set began on another host


class Outgoing(Stored):
    """The initiation of a jobnet on another host, until its engine has answered."""

    host: str
    command: Initiate
    set_start: int
    initiators: list[int]  # the ids of their generations
    joining: bool = True  # it is not sent yet, since another member may initiate the same
    turn: int = 0  # gives the order of sending, once it is joining no more

    @property
    def member(self) -> str:
        return member_name(self.command.jobnet, self.host)


class MonitorState(Stored):
    """Where the monitor of one event of a start condition stands."""

    source: str = ""  # the kind and host of what is monitored: a cursor means nothing to another
    cursor: Any = None
    keys: str = ""  # a digest of the source, to notice an edit
    since: float = 0.0  # when monitoring for it, as it is now defined, began
    values: str = ""  # a digest of the parameters that the source names, to notice their edit


class Monitoring(Stored):
    """Of a generation that only monitors a start condition."""

    starts: int = 0
    last_start: float | None = None
    ignored: int = 0  # occurrences within the cooldown, or past `max_age`
    until: float | None = None
    notes: dict[str, str] = {}  # by event: what its monitor has last said for the row


class Unpaired(Stored):
    """An occurrence that has not started a generation yet."""

    id: int
    event: str
    occurrence: Occurrence


class Note(Struct, frozen=True, omit_defaults=True):
    """A word that an operator has left for the next shift."""

    time: float
    user: str
    text: str
    action: str = ""  # the command that it came with; empty for `jobnet note`
    unit: str = ""  # its path


class Generation(Stored, kw_only=True):
    """One execution of a root jobnet. Its units' states, but the root's, are stored apart."""

    # Which one it is.
    id: int  # ids leave room for each unit, so that id + unit is that unit's SCHEDULE_ENTRY
    entry: int = 0  # stands in for the id in that sum, if a new definition has outgrown the room
    jobnet: str
    number: int
    definition: str  # its digest
    work: int = 0  # the id of its piece of work in the ledger; 0 until its time has come

    # Why and for when it was made.
    origin: Origin
    by: str = ""  # a user, the initiating generation, or the start condition's events
    starter: str = ""  # the user who started it, or began its set
    created: float
    planned: float
    scheduled: bool = False  # it was planned for a time, rather than for when it was asked
    stands_in_for: float | None = None  # the planned start that a start by hand has named
    listed: bool = False  # as in `PlannedStart`
    polling: bool = False
    missed: bool = False  # no engine could start it at its time
    partial: bool = False  # it entered a chain midway, so it does not do the whole work
    date: Date
    nominal_date: Date
    timezone: str = ""
    params: dict[str, str] = {}  # only those that were given
    amended: dict[str, str] = {}  # by reruns; they do not change which work it is
    passed: dict[str, str] = {}  # by the start condition
    unusable: bool = False  # what its start condition passed is no value, so nothing may run
    folder: str = ""  # the definitions folder that it began in
    set: JobSet = field(default_factory=JobSet)
    no_initiates: bool = False
    backfill: int = 0  # the id of the first generation of its backfill
    parallel: int = 0  # how many of that backfill may run at once
    stands_for: int = 1  # a skipped row may account for many planned times
    made_up: int = 0  # how many of those have been done since
    monitor: Monitoring | None = None

    # How far it has come.
    root: UnitState = field(default_factory=UnitState)
    joining: bool = False  # it waits for the other members of its set that may initiate it
    due: bool = False  # its time has come
    queued_since: float | None = None  # or since when the starts that it replaced have waited
    behind_failure: bool = False  # `hold_after_failure` keeps it out of the queue
    admitted: bool = False  # it counts for `max_running`
    started: float | None = None
    steered: bool = False  # an operator has changed it, so no later start replaces it
    reruns: int = 0
    self_reruns: int = 0
    deferred: Reset | None = None  # a rerun that waits for the job that asked for it
    initiated: list[int] = []  # positions in the definition's `all_initiations`
    remark: Reason = NO_REASON  # something to say that is not the reason for the status
    problems: dict[str, Problem] = {}  # by their keys
    set_aside: bool = False  # its rules met a bug, and are not applied until it is released

    # What is asked of it afterwards.
    took: float = 0.0  # seconds from each admission to the end that followed
    running_since: float | None = None  # its first admission since it last ended
    failures: int = 0  # how often it has become a problem by a failure
    first_failure: Problem | None = None  # which stays when that is mended
    notes: tuple[Note, ...] = ()

    @property
    def has_ended(self) -> bool:
        return self.root.status in ENDED

    @property
    def problem(self) -> Problem | None:
        """The most urgent of its problems that nobody has acknowledged."""
        if not self.problems:
            return None
        open_ones = [problem for problem in self.problems.values() if not problem.acknowledged]
        return min(open_ones, key=lambda problem: problem.urgency, default=None)

    def clone(self) -> "Generation":
        """A copy that can be changed without changing this one."""
        twin = copy(self)
        twin.root = self.root.clone()
        twin.set = copy(self.set)
        twin.monitor = copy(self.monitor)
        twin.problems = {key: copy(problem) for key, problem in self.problems.items()}
        return twin


class JobnetState(Stored):
    """What is known of a root jobnet, whichever definition it has."""

    name: str
    definition: str = ""  # the digest of the last good one
    error: str = ""  # the mistakes in its file
    missing: bool = False
    missing_since: float = 0.0
    set_aside: bool = False  # its triggers met a bug, and rest until it is resumed or edited
    group: str = ""  # the subfolder that holds its file
    paused: str = ""  # by whom
    paused_until: float | None = None
    notes: tuple[Note, ...] = ()  # those of no generation, such as a pause's
    numbers: int = 0  # the last generation number given
    # The failures for which `hold_after_failure` holds others: generation numbers, by work id.
    unmended: dict[int, int] = {}
    reported_failing: bool = False  # so that its next good end is told as `recovered`

    known_since: float = 0.0  # when it first came into force
    ledger_from: Date | None = None  # the records of earlier dates have been pruned

    accounted: list[tuple[float, float]] = []  # spans in which every planned time is accounted for
    planned_by: str = ""  # the digest of the definition whose schedules those are
    planned_since: float = 0.0  # when those schedules came into force
    repeat_ends: dict[str, float] = {}  # when the last run of each `repeat` series ended

    monitor_ended: str = ""  # the digest of a start condition that has had its count or period
    monitors: dict[str, MonitorState] = {}  # by the start condition's events


class PlannedFreeze(Struct, frozen=True, omit_defaults=True):
    """A freeze that has not begun."""

    by: str
    start: float
    until: float | None = None
    note: str = ""


class EngineState(Stored):
    """What belongs to no jobnet."""

    next_id: int = 1
    last_set_id: int = 0
    id: str = ""  # tells its sets from those of other hosts; made when it first sends one
    frozen: str = ""  # by whom
    frozen_until: float | None = None
    freeze_note: str = ""
    planned_freezes: tuple[PlannedFreeze, ...] = ()  # by their starts
    thawed: float = 0.0  # when the last freeze ended
    restored: float = 0.0  # when the state was last restored; earlier starts may have run
    settings: Settings = Settings()
    settings_text: str | None = None  # of the last good `_settings.toml`
    settings_error: str = ""
    active: str = ""  # where engines share the state: the name of the last that was active
    awaits_reload: bool = False  # the definitions in force are from another engine's files
    has_served: bool = False  # an engine that fires triggers has had this state
    renamed: dict[str, str] = {}  # each jobnet's name now, by a name that it has had
    overlay_text: str = ""  # of the profile's file that goes with `settings_text`
    # Where engines share the state: the last definitions folders that each has been active in.
    folders: dict[str, tuple[str, ...]] = {}
    # The variables that templates or broken files name as secrets. An engine that takes over starts
    # jobs before it has read any file.
    other_secrets: tuple[str, ...] = ()

    @property
    def last_good_settings(self) -> SettingsText | None:
        if self.settings_text is None:
            return None
        return SettingsText(self.settings_text, self.settings.profile, self.overlay_text)


class AuditRecord(Struct):
    """Who did what."""

    time: float
    user: str
    action: str
    target: str
    detail: str
    note: str
