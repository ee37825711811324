"""What an operator can ask the engine to do."""

from datetime import date as Date
from enum import StrEnum

from msgspec import Struct

from engine.model.status import Status
from engine.model.target import Target


class Caller(Struct, frozen=True):
    """The job from inside which a command was given."""

    jobnet: str
    generation: int
    unit: str


class Operator(Struct, frozen=True):
    name: str
    groups: frozenset[str] = frozenset()
    caller: Caller | None = None

    def among(self, names: tuple[str, ...]) -> bool:
        return any(
            name[1:] in self.groups if name.startswith("@") else name == self.name for name in names
        )


class Command(Struct, frozen=True, omit_defaults=True, tag=str.lower, tag_field="do"):
    pass


class Targeted(Command, frozen=True, kw_only=True):
    target: str
    seen: int | None = None  # the view's `stamp`; refused if the target has run again since


class Start(Command, frozen=True):
    jobnet: str
    params: dict[str, str] = {}
    at: str = ""
    date: Date | None = None
    when: str = ""
    hold: bool = False
    no_initiates: bool = False
    set_id: int | None = None
    set_tag: str | None = None
    set_parameter: str | None = None
    fresh: bool = False  # read the file first, as `run` does


class Hold(Targeted, frozen=True):
    pass


class Release(Targeted, frozen=True):
    pass


class Kill(Targeted, frozen=True):
    pass


class Interrupt(Targeted, frozen=True):
    pass


class RerunMode(StrEnum):
    USUAL = "usual"
    AFTER_FAILED = "after-failed"
    FAILED_JOBNET = "failed-jobnet"
    ALL = "all"
    WARNINGS = "warnings"
    ONLY = "only"
    NEXT = "next"


class Rerun(Targeted, frozen=True):
    way: RerunMode = RerunMode.USUAL
    unknown: bool = False
    hold: bool = False
    current: bool = False
    force: bool = False


class Mark(Targeted, frozen=True):
    status: Status


class Skip(Targeted, frozen=True):
    undo: bool = False


class Delay(Targeted, frozen=True):
    seconds: float | None  # None takes a delay back


class Approve(Targeted, frozen=True):
    pass


class Reject(Targeted, frozen=True):
    pass


class Ack(Targeted, frozen=True):
    pass


class Pause(Command, frozen=True):
    jobnet: str


class Resume(Command, frozen=True):
    jobnet: str


class Freeze(Command, frozen=True):
    pass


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


class PostEvent(Command, frozen=True, tag="event"):
    id: str
    severity: str = "notice"
    message: str = ""
    attributes: dict[str, str] = {}
    origin: str = ""  # the sending engine's host name, if it is not this one


class Reload(Command, frozen=True):
    pass


class Backup(Command, frozen=True):
    """Only for the audit trail: the client has made it."""

    file: str


class Stop(Command, frozen=True):
    pass


AnyCommand = (
    Start | Hold | Release | Kill | Interrupt | Rerun | Mark | Skip | Delay | Approve | Reject | Ack
) | (Pause | Resume | Freeze | Thaw | Rename | Backfill | PostEvent | Reload | Backup | Stop)


class CommandResult(Struct, frozen=True, omit_defaults=True):
    """The answer to a command that was carried out."""

    message: str
    jobnet: str = ""
    generation: int | None = None
    unit: str = ""
    warning: str = ""

    @property
    def target(self) -> str:
        return str(Target(self.jobnet, self.generation, self.unit))
