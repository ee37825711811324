"""The units of a jobnet, and the kinds that a unit can be of.

Defaults, templates and includes have been applied by the time these are made, so each unit is
complete in itself. Most fields are named after the key that sets them, and docs/reference.md says
what those mean. Units are stored with each generation, so a field's name, position and default are
part of the state format.
"""

from typing import Final, Literal

from msgspec import Struct

from engine.model.durations import Limit
from engine.model.events import PathSpec, Prerequisite, Source
from engine.model.status import Status
from engine.model.timing import DayRule, IfShort


class Part(Struct, frozen=True, omit_defaults=True):
    """Any part of a definition. Defaults are not stored, so a new field changes no digest."""


Comparison = Literal["==", "!=", ">", ">=", "<", "<=", "in", "not in"]


class Numbers(Part, frozen=True):
    """A test of a number: a comparison with `low`, or the range from `low` to `high`."""

    op: Comparison
    low: str  # decimal text, so that no digit is lost
    high: str = ""

    def __str__(self) -> str:
        if self.high:
            return f"{self.op} {self.low}..{self.high}"
        return f"{self.op} {self.low}"


class Retry(Part, frozen=True):
    """When a failed job is tried again by itself. No `codes` means after any code."""

    count: int = 0
    delay: float = 10.0
    backoff: float = 1.0
    codes: tuple[int, ...] = ()
    on_unknown: bool = False


class Secret(Part, frozen=True):
    """Where a secret is found at launch. Its value is never part of a definition."""

    file: PathSpec | None = None
    env: str = ""


class Codes(Part, frozen=True):
    """The exit codes, beside 0, that are no failure."""

    warning: tuple[int, ...] = ()
    succeeded: tuple[int, ...] = ()


ALL: Final = "all"
Weight = int | Literal["all"]
"""How many of a pool's slots a unit takes. With `ALL` it has the pool to itself."""


class Job(Part, frozen=True, tag=True):
    """A unit that runs a command. The fields are the job's keys, which the manual explains."""

    run: str | tuple[str, ...]
    shell: tuple[str, ...] = ("bash", "-e", "-u", "-o", "pipefail", "-c")
    cwd: PathSpec = PathSpec("")
    env: dict[str, str] = {}
    stdin: PathSpec | None = None
    user: str = ""
    fail_above: int = 0
    warn_above: int | None = None
    require_file: PathSpec | None = None
    kill_grace: float = 10.0
    retry: Retry = Retry()
    pre: str = ""
    post: str = ""
    capture: dict[str, str] = {}
    secrets: dict[str, Secret] = {}
    pools: dict[str, Weight] = {}
    once: bool = False
    execution_window: float | None = None
    max_log: int = 10**9
    on: str = ""
    files: tuple[PathSpec, ...] = ()
    sets: tuple[str, ...] = ()  # the guarded names that it may write to $JOBNET_OUTPUT
    # Only in definitions stored in format 1, whose output file keeps the meaning that it had then.
    any_output: bool = False
    codes: Codes | None = None  # in place of the thresholds
    max_memory: int | None = None  # in bytes
    max_silence: float | None = None
    min_duration: float | None = None

    def status_by(self, code: int) -> Status:
        """Tell what an exit code means for this job: succeeded, warning or failed."""
        if self.codes is None:
            is_failure = code > self.fail_above
            is_warning = self.warn_above is not None and code > self.warn_above
        else:
            is_warning = code in self.codes.warning
            is_failure = code != 0 and not is_warning and code not in self.codes.succeeded
        if is_failure:
            return Status.FAILED
        return Status.WARNING if is_warning else Status.SUCCEEDED


class WrittenList(Part, frozen=True, tag=True):
    """The values of a `for_each`, as the file gives them."""

    values: tuple[str, ...]


class LineList(Part, frozen=True, tag=True):
    """The lines of a variable, read in the unit's turn."""

    variable: str


class FileList(Part, frozen=True, tag=True):
    """The files that fit a pattern, listed in the unit's turn."""

    pattern: PathSpec


class Share(Part, frozen=True):
    """A `need` such as "90%"."""

    percent: float


class ForEach(Part, frozen=True):
    """Makes a jobnet a *fan-out*: it holds one unit, the *original*, and runs copies of that."""

    variable: str
    source: WrittenList | LineList | FileList
    max_parallel: int | None = None
    need: int | Share | None = None  # None for all


ORIGINAL = "*"
"""The name of a fan-out's original in a definition. Each copy has a name of its own instead."""


class Nest(Part, frozen=True, tag=True):
    """A root or nested jobnet."""

    chain: bool = False
    pools: dict[str, Weight] = {}
    for_each: ForEach | None = None


class CodeTest(Part, frozen=True, tag=True):
    """Tests the exit code of the unit before the judgment."""

    subject: str  # the sibling whose code is tested
    numbers: Numbers


class FileTest(Part, frozen=True, tag=True):
    """Tests whether a file is there."""

    place: PathSpec
    present: bool


class VariableTest(Part, frozen=True, tag=True):
    """Tests a variable. The type of `operand` follows from `how`."""

    name: str
    how: Literal["number", "equals", "differs", "contains", "lacks", "set"]
    operand: Numbers | str | bool


class Judgment(Part, frozen=True, tag=True):
    """Chooses between its dependents: `then` runs if the test holds, or else `otherwise`."""

    test: CodeTest | FileTest | VariableTest
    then: str
    otherwise: str = ""


class EventJob(Part, frozen=True, tag=True):
    """Waits for something to happen. A start condition is made of these too."""

    source: Source
    passes: dict[str, str] = {}  # variable name to the name of what is passed
    on_timeout: Status = Status.FAILED
    interval: float | None = None


class AnyOf(Part, frozen=True, tag=True):
    """An OR job: it ends with the first of these event jobs, and the others are called off."""

    members: tuple[str, ...]


class SendEvent(Part, frozen=True, tag=True):
    """Stores an event with this engine, or with the engine of another host."""

    id: str
    severity: str = "notice"
    message: str = ""
    attributes: dict[str, str] = {}
    host: str = ""


class Approval(Part, frozen=True, tag=True):
    """Waits for a person to approve or reject. With no `by`, any operator may."""

    message: str
    by: tuple[str, ...] = ()
    not_starter: bool = False  # whoever started the generation may not decide


class End(Part, frozen=True, tag=True):
    """An end node: an order that arrives here ends its chain with this status."""

    status: Status


class Route(Part, frozen=True):
    """Where an order goes from a chain's node. An empty name means that the chain ends there."""

    next: str = ""
    on_error: str = ""
    suspend: bool = False
    on_code: tuple[tuple[int, int, str], ...] = ()  # lowest code, highest code, node

    def by_code(self, code: int | None) -> str:
        """Find the node that `on_code` names for this exit code; empty if it names none."""
        if code is None:
            return ""
        for lowest, highest, node in self.on_code:
            if lowest <= code <= highest:
                return node
        return ""


Kind = Job | Nest | Judgment | EventJob | AnyOf | SendEvent | Approval | End


class Unit(Part, frozen=True):
    """One node of a jobnet's tree, with what all kinds share. Siblings go by their names."""

    path: str  # empty for the root jobnet
    kind: Kind
    description: str = ""
    after: tuple[str, ...] = ()
    recovers: tuple[str, ...] = ()
    recovery: bool = False  # it has `recovers`, or follows a unit that is a recovery unit
    hold: bool = False
    timeout: Limit | None = None
    deadline: Limit | None = None
    start_deadline: Limit | None = None
    days: tuple[DayRule, ...] = ()
    route: Route | None = None
    params: dict[str, str] = {}  # of a nested jobnet, for all inside it; they may hold `${NAME}`
    each: dict[str, str] = {}  # only in a graph: what makes it one copy of a `for_each`
    # What becomes of one of its `days` on which the jobnet is not planned, or which a month lacks.
    if_closed: Literal["skip", "before", "after"] = "skip"
    if_short: IfShort = "skip"
    # Where these are not given, a unit has those of the jobnet around it.
    priority: int | None = None
    owner: str = ""
    runbook: str = ""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def pools_of(unit: Unit) -> dict[str, Weight]:
    """Give the slots that a unit takes, which only a job or a nested jobnet can."""
    return unit.kind.pools if isinstance(unit.kind, Job | Nest) else {}


def prerequisite_of(unit: Unit) -> Prerequisite | None:
    """Give what a `wait_jobnet` waits for, and None for any other unit."""
    if isinstance(unit.kind, EventJob) and isinstance(unit.kind.source, Prerequisite):
        return unit.kind.source
    return None
