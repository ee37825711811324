"""What an operator can ask the engine to do. These travel over the socket, and are audited."""

from datetime import date as Date
from enum import StrEnum
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from engine.model.durations import TimeOfDay
from engine.model.status import Status
from engine.model.target import Target


class Caller(Struct, frozen=True):
    """The job from inside which a command was given."""

    jobnet: str
    generation: int
    unit: str


class Operator(Struct, frozen=True):
    """Who gives a command, as the kernel has told the engine."""

    name: str
    groups: frozenset[str] = frozenset()
    caller: Caller | None = None

    def among(self, names: tuple[str, ...]) -> bool:
        """Whether a list of users and `@groups` takes this operator in."""
        users = {name for name in names if not name.startswith("@")}
        groups = {name[1:] for name in names if name.startswith("@")}
        return self.name in users or not self.groups.isdisjoint(groups)


class Command(Struct, frozen=True, omit_defaults=True, tag=str.lower, tag_field="do"):
    """The base of all commands. The tag is the action's name in the audit trail."""


class Targeted(Command, frozen=True, kw_only=True):
    """A command to a generation or a unit."""

    target: str
    seen: int | None = None  # the view's `stamp`; it is refused if the target has run again since


class Start(Command, frozen=True):
    jobnet: str
    params: dict[str, str] = {}
    at: str = ""  # the path of the unit to begin at
    date: Date | None = None
    when: str = ""
    hold: bool = False
    no_initiates: bool = False
    set_id: int | None = None
    set_tag: str | None = None
    set_parameter: str | None = None
    fresh: bool = False  # read the file first, as `run` does
    time: TimeOfDay | None = None  # which of the date's planned starts this is
    force: bool = False  # even if that repeats a `once` job


class Hold(Targeted, frozen=True):
    pass


class Release(Targeted, frozen=True):
    pass


class Kill(Targeted, frozen=True):
    pass


class Interrupt(Targeted, frozen=True):
    pass


class RerunMode(StrEnum):
    """Which units a rerun takes. The values are the options' names."""

    USUAL = "usual"
    AFTER_FAILED = "after-failed"
    FAILED_JOBNET = "failed-jobnet"
    ALL = "all"
    WARNINGS = "warnings"
    ONLY = "only"
    NEXT = "next"


class Rerun(Targeted, frozen=True):
    mode: RerunMode = RerunMode.USUAL
    unknown: bool = False  # also the jobs whose result was lost
    hold: bool = False
    current: bool = False  # with the job keys that the file has now
    force: bool = False  # even if that repeats a `once` job
    params: dict[str, str] = {}  # new values, for what runs from now on


class Mark(Targeted, frozen=True):
    status: Status


class Skip(Targeted, frozen=True):
    undo: bool = False


class Delay(Targeted, frozen=True):
    seconds: float | None  # None takes a delay back


class Prioritize(Targeted, frozen=True, tag="priority"):
    priority: int


class LeaveNote(Targeted, frozen=True, tag="note"):
    text: str


class Approve(Targeted, frozen=True):
    pass


class Reject(Targeted, frozen=True):
    pass


class Ack(Targeted, frozen=True):
    """With an empty target, it takes the problems of the engine itself."""

    all: bool = False  # every problem of the jobnet


class Pause(Command, frozen=True):
    jobnet: str
    until: str = ""  # a time as it was typed, in the jobnet's zone


class Resume(Command, frozen=True):
    jobnet: str


class Freeze(Command, frozen=True):
    """The times are as they were typed, in the zone of the settings. Without `start` it is now."""

    start: str = ""
    until: str = ""


class Thaw(Command, frozen=True):
    pass


class Rename(Command, frozen=True):
    jobnet: str
    new_name: str


class Backfill(Command, frozen=True):
    jobnet: str
    first: Date
    last: Date
    parallel: int = 1
    force: bool = False  # also spent `once` jobs, and dates that the ledger no longer has


class SetOrigin(Struct, frozen=True):
    """Where a job set began. The numbers are that engine's, as in its `JobSet`."""

    engine: str  # its id
    first: int
    start: int
    start_work: int

    @property
    def work_id(self) -> str:
        """Names, among all engines, the piece of work that began the set."""
        return f"{self.engine}/{self.start_work}"


class Initiate(Command, frozen=True, kw_only=True):
    """Sent by another engine, for an entry of `initiates` that names this host."""

    jobnet: str
    by: str  # the member that has ended, and its host
    origin: SetOrigin
    date: Date
    nominal_date: Date
    set_id: int
    set_tag: str = ""
    set_parameter: str = ""


class PostEvent(Command, frozen=True, tag="event"):
    id: str
    severity: str = "notice"
    message: str = ""
    attributes: dict[str, str] = {}
    origin: str = ""  # the sending engine's host name, if it is not this one


class Reload(Command, frozen=True):
    pass


class Switch(Command, frozen=True):
    to: str = ""  # the standby that is to take over; by default any


class Backup(Command, frozen=True):
    """Only for the audit trail: the client has made the backup."""

    file: str


class Stop(Command, frozen=True):
    pass


UnitCommand = (
    Hold | Release | Kill | Interrupt | Mark | Skip | Delay | Prioritize | Approve | Reject
)
JobnetCommand = Start | Initiate | Backfill | Pause | Resume | Rename
EngineCommand = Freeze | Thaw | PostEvent | Reload | Switch | Backup | Stop
AnyCommand = UnitCommand | Rerun | Ack | LeaveNote | JobnetCommand | EngineCommand
BulkCommand = UnitCommand | Rerun | Ack | LeaveNote | Start | Backfill | Pause | Resume
"""Those that an operator may give to several targets at once."""

_Aimed = TypeVar("_Aimed", bound=BulkCommand)


def aimed_at(command: _Aimed, target: str) -> _Aimed:
    """The same command for another target, or for another jobnet if it takes only a name."""
    field = "target" if isinstance(command, Targeted) else "jobnet"
    return replace(command, **{field: target})


class CommandResult(Struct, frozen=True, omit_defaults=True):
    """The answer to a command that was carried out."""

    message: str
    jobnet: str = ""
    generation: int | None = None
    unit: str = ""
    warning: str = ""
    detail: str = ""  # for the audit trail: what was decided on, such as an approval's message

    @property
    def target(self) -> str:
        return str(Target(self.jobnet, self.generation, self.unit))
