"""What an operator is shown: the answers to queries.

Times are seconds since the epoch, and an empty time zone is the machine's. A reason comes in words,
with the codes that it was made of. A client that treats some reasons specially tests those codes.
"""

from datetime import date as Date
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from engine.model.actions import Action
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import Because
from engine.model.state import AuditRecord, Note, PlannedFreeze
from engine.model.status import Status
from engine.model.target import Target
from engine.model.unit_state import Attempt


class View(Struct, omit_defaults=True, kw_only=True, gc=False):
    """The base of all views. A field at its default is not sent.

    No view refers back to one that holds it, so the garbage collector need not walk them.
    """


class Row(View, kw_only=True):
    """A view of something that has a reason, and that an operator can act on."""

    reason: str = ""
    codes: tuple[str, ...] = ()  # the names of the reason's codes, outermost first
    actions: int = 0  # the bits of `Action` that the engine would not refuse

    def reason_is(self, *codes: Because) -> bool:
        return bool(self.codes) and any(self.codes[0] == code.name for code in codes)

    def reason_has(self, *codes: Because) -> bool:
        """Whether any part of the reason has one of these codes."""
        return any(code.name in self.codes for code in codes)

    def allows(self, action: Action) -> bool:
        return bool(self.actions & action)


class Advice(NamedTuple):
    """A command that may help, and what it would do."""

    command: str
    effect: str


class ProblemView(View, kw_only=True):
    """The most urgent problem of a generation, or one that belongs to no generation."""

    kind: ProblemKind
    topic: Topic
    jobnet: str = ""  # empty for a problem of the engine itself
    target: str = ""  # the generation, or else the jobnet
    unit: str = ""  # the path of the unit where it arose
    since: float
    reason: str
    cause: str = ""  # equal for repeats of one cause in one jobnet
    timezone: str = ""
    advice: list[Advice] = []


class UnitView(Row, kw_only=True):
    index: int  # its id; copies that are made at run time have the highest, wherever they stand
    path: str
    kind: str  # job, jobnet, chain, judgment, event, or, send, approval or end
    status: Status
    code: int | None = None
    attempts: int = 0
    started: float | None = None
    ended: float | None = None
    verdict: bool | None = None
    end_state: str | None = None
    host: str = ""
    held: bool = False  # it has the flag itself
    hold: str = ""  # that flag's reason, which its own reason may end with
    skipped: bool = False  # a skip or mark waits for its turn
    delayed: bool = False
    late: bool = False
    at_risk: bool = False
    stalled: bool = False
    recovery: bool = False
    problem: bool = False  # it has failed, stalled or is suspended, or is or will be late
    has_order: bool = False  # it is the node where its chain's order stands
    to_approve: bool = False
    event: str = ""  # the id of an event that it waits for
    usual: float | None = None  # how long it has taken before
    stamp: int = 0  # for a command's `seen`
    value: str | None = None  # of a copy of a `for_each`
    priority: int = 0
    cpu_seconds: float | None = None  # of its last attempt that has ended
    peak_memory: int | None = None  # in bytes
    owner: str = ""  # only its own, and not that of a jobnet around it
    runbook: str = ""


class GenerationView(Row, kw_only=True):
    jobnet: str
    generation: int  # 0 for a coming one that does not exist yet
    id: int = 0
    definition: str = ""  # its digest
    shape: str = ""  # its units, with their indexes and paths, are the same for as long as this is
    group: str = ""
    status: Status
    date: Date
    nominal_date: Date
    timezone: str = ""
    origin: str
    by: str = ""
    planned: float
    scheduled: float | None = None
    started: float | None = None
    ended: float | None = None
    has_ended: bool = False  # a coming one may show as skipped before it has
    end_state: str | None = None
    held: bool = False
    delayed: bool = False
    late: bool = False
    at_risk: bool = False
    problem: ProblemView | None = None  # unless it has been acknowledged
    failing: bool = False  # a unit has failed, and the generation has not ended
    monitor: bool = False
    remark: str = ""
    is_initiating: bool = False  # another host's engine has yet to hear of its end
    count: int = 1  # of the planned times that a skipped row stands for
    params: dict[str, str] = {}
    set_id: int = 0
    set_tag: str = ""
    set_parameter: str = ""
    forecast: float | None = None  # when it will end, if all takes as long as usual
    usual: float | None = None
    stamp: int = 0
    revision: int = 0
    priority: int = 0
    took: float | None = None  # once it has ended: seconds, without the waits for a rerun
    failures: int = 0  # the mended ones too
    reruns: int = 0
    acknowledged: bool = False  # it has problems, and an operator has accepted them all
    notes: tuple[Note, ...] = ()
    owner: str = ""  # this and the rest are only given when one generation is asked for
    runbook: str = ""
    jobnet_notes: tuple[Note, ...] = ()
    size: int = 0  # how many units it has
    units: list[UnitView] = []  # in the order of the tree, without the root jobnet

    def target(self, unit: str = "") -> str:
        return str(Target(self.jobnet, self.generation or self.date, unit))


class JobnetView(Row, kw_only=True):
    name: str
    description: str = ""
    timezone: str = ""
    next: float | None = None
    has_schedule: bool = False
    group: str = ""
    owner: str = ""
    runbook: str = ""
    paused: bool = False
    paused_until: float | None = None
    notes: tuple[Note, ...] = ()  # those of no generation
    error: str = ""
    missing: bool = False
    note: str = ""  # why nothing will start, where that is not plain
    params: dict[str, str] = {}
    problems: int = 0  # of its generations, and its own
    own_problems: list[ProblemView] = []  # those that belong to no generation
    running: int = 0
    queued: int = 0
    held: int = 0  # holds on what has not ended, in the generations that are listed
    to_approve: int = 0  # likewise
    event: str = ""  # the id of an event in its start condition
    latest: GenerationView | None = None  # what the bare name means as a target
    coming: GenerationView | None = None  # what `@next` means
    monitor: GenerationView | None = None
    generations: list[GenerationView] = []  # newest first: some that are active, problems or recent
    more: bool = False  # there are older ones


class Role(StrEnum):
    ACTIVE = "active"
    STANDBY = "standby"


class EngineView(Struct, frozen=True):
    """One of the live engines that share a state."""

    name: str
    role: Role


class Board(View, kw_only=True):
    """All jobnets at a glance."""

    pid: int | None  # of the engine; None if this was read from the state
    folder: str
    now: float
    timezone: str = ""
    engine: str = ""  # the name of the one that answers, if several may share the state
    engines: tuple[EngineView, ...] = ()
    transient: bool = False  # the engine is only that of a `jobnet run`
    frozen: str = ""  # by whom
    frozen_until: float | None = None
    freeze_note: str = ""
    planned_freezes: tuple[PlannedFreeze, ...] = ()
    triggers: bool = True  # the key of the settings
    profile: str = ""
    problems: list[ProblemView] = []  # of the engine itself
    may_operate: bool = False
    recent: int = 0
    instance: str = ""
    revision: int = 0
    names: list[str] | None = None  # None if unchanged since the revision that was asked about
    jobnets: list[JobnetView] = []  # those that may have changed since then

    @property
    def trouble(self) -> list[str]:
        """The engine's own errors, a line for each."""
        errors = (problem for problem in self.problems if problem.kind is ProblemKind.ERROR)
        return [problem.reason.partition("\n")[0] for problem in errors]


class Detail(View, kw_only=True):
    """One unit, or a generation as a whole, in full."""

    generation: GenerationView
    unit: UnitView
    owner: str = ""
    runbook: str = ""
    facts: list[tuple[str, str]] = []  # its definition, as keys and values
    variables: dict[str, str] = {}
    attempts: list[Attempt] = []


class Edge(Struct, array_like=True):
    source: int
    target: int
    kind: str  # after, then, else, recovers, any_of, next, on_error or on_code
    label: str = ""


class Timeline(View, kw_only=True):
    attempts: dict[int, list[Attempt]] = {}  # by unit; those that have ended
    running: dict[int, float] = {}  # when the attempt under way began
    forecast: dict[int, tuple[float, float]] = {}  # start and end, for units that have not ended
    critical: list[int] = []  # the units that decide when the generation ends, in order
    note: str = ""  # why there is no forecast


class ProblemRow(View, kw_only=True):
    problem: ProblemView
    group: str = ""
    generation: GenerationView | None = None
    stands_for: int = 1  # with the repeats after it that a folded list leaves out


class Cause(Row, kw_only=True):
    target: str
    status: Status
    depth: int = 0


class Why(View, kw_only=True):
    causes: list[Cause]  # from the target to the root causes
    owner: str = ""  # of the first root cause
    runbook: str = ""
    notes: tuple[Note, ...] = ()
    timezone: str = ""
    advice: list[Advice] = []


class Tie(StrEnum):
    """How something depends on what is before it."""

    AFTER = "after"  # in one generation
    WAIT_JOBNET = "wait_jobnet"
    INITIATES = "initiates"
    EVENT = "event"  # by `wait_event` or a start condition
    BEHIND = "behind"  # by `max_running` or `hold_after_failure`
    INSIDE = "inside"  # this and the next are listed only for a deadline
    AROUND = "around"


class Dependent(View, kw_only=True):
    """A generation or a unit that depends on the target of an `impact`."""

    target: str  # without @ if no generation exists or is planned
    jobnet: str
    generation: int = 0  # 0 if it does not exist yet
    group: str = ""
    date: Date
    timezone: str = ""
    status: Status | None = None  # None if no generation exists or is planned
    tie: Tie
    via: str = ""  # the target that it depends on directly
    reason: str = ""  # those two in words
    depth: int = 0
    has_used: bool = False  # it has already gone on with the result
    deadline: float | None = None  # the first that it still has to keep
    is_start_deadline: bool = False
    expected: float | None = None  # its end or start, at the earliest, by the usual times
    at_risk: bool = False
    late: bool = False


class Impact(View, kw_only=True):
    target: str
    is_stuck: bool = False  # it needs a person, so every deadline behind it is at risk
    dependents: list[Dependent] = []  # the nearest first
    more: bool = False  # the list, or the search for it, was cut short


class LogChunk(View, kw_only=True):
    target: str  # with its generation's number
    attempt: int  # 0 if there is none yet
    attempts: int
    offset: int = 0
    data: bytes = b""
    size: int = 0
    growing: bool = False  # this attempt has not ended
    pending: bool = False  # the unit has not ended, so another attempt may come
    result: Attempt | None = None  # of this attempt


class LogMatch(View, kw_only=True):
    offset: int | None  # None if there is no match in this piece
    reached: int  # where the search goes on
    size: int


class Fold(View, kw_only=True):
    """The starts that one row of a plan stands for, its own included."""

    interval: float | None = None  # the usual time from one to the next
    count: int | None = None  # None if the plan has no end
    last: float | None = None


class PlanRow(View, kw_only=True):
    jobnet: str
    group: str = ""
    time: float
    date: Date
    nominal_date: Date
    timezone: str = ""
    params: dict[str, str] = {}
    moved: str = ""  # why the date is not the nominal one
    change: str = ""  # what an operator has arranged for it, a pause or a freeze too
    skipped: bool = False
    delayed_until: float | None = None  # the end of a freeze in which it falls
    fold: Fold | None = None


class Selected(View, kw_only=True):
    """One target of a command that is given several."""

    target: str
    message: str = ""  # why it is not to be sent; or, if it was tried, what the answer was
    code: int = 0  # the exit code of a refusal
    is_covered: bool = False  # another target's rerun takes it in
    units: list[str] = []  # those that a rerun would run

    @property
    def is_to_send(self) -> bool:
        return not self.code and not self.is_covered


class Selection(View, kw_only=True):
    targets: list[Selected] = []
    left: list[Selected] = []  # the problems that the command cannot act on
    to_hold: list[str] = []  # generations that must start nothing until all have been sent


class AuditRow(Struct):
    id: int
    record: AuditRecord


class Health(View, kw_only=True):
    faults: list[str]
    metrics: str  # in Prometheus' text format


class HostLoad(View, kw_only=True):
    running: dict[str, int] = {}  # by host or cluster; the empty name is this machine
