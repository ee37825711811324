"""Whatever needs a person is a problem. These are the records; `core.problems` has the rules."""

from datetime import date as Date
from enum import StrEnum

from msgspec import Struct

from engine.model.jobnet import Receiver
from engine.model.reasons import Reason
from engine.model.unit_state import Stored


class ProblemKind(StrEnum):
    """In the order of urgency: a generation with several is listed under the first."""

    UNKNOWN = "unknown"
    FAILED = "failed"
    ERROR = "error"
    STALLED = "stalled"
    APPROVAL = "approval"
    LATE = "late"
    DROPPED = "dropped"
    GAP = "gap"


_URGENCIES = {kind: position for position, kind in enumerate(ProblemKind)}


class Topic(StrEnum):
    """What a problem is about. Its subject has at most one problem for a topic and detail."""

    # Of a generation.
    FAILURE = "failure"
    DEADLINE = "deadline"
    STALL = "stall"
    APPROVAL = "approval"  # the detail is the unit's path
    MONITOR = "monitor"  # the detail is the unit's path, or the start condition's event
    GAP = "gap"
    DROP = "drop"
    INITIATION = "initiation"
    HOLD = "hold"  # the engine has held it, since it cannot tell whether it should run

    # Of a generation, a jobnet or the engine.
    BUG = "bug"

    # Of a jobnet.
    FILE = "file"
    COPY = "copy"
    PAUSE = "pause"
    CALENDAR = "calendar"

    # Of the engine.
    SETTINGS = "settings"
    FREEZE = "freeze"
    RESTORE = "restore"
    STORE = "store"
    PART = "part"  # the detail names a part of the running engine, such as a receiver


class Problem(Stored):
    kind: ProblemKind
    topic: Topic
    reason: Reason
    since: float
    detail: str = ""
    unit: str = ""  # the path of the unit where it arose
    jobnet: str = ""  # of a problem that belongs to no generation; empty for the engine's own
    acknowledged: bool = False
    # An operator caused it, or it is older than the format, so nobody is told.
    excused: bool = False

    @property
    def key(self) -> str:
        return problem_key(self.topic, self.detail)

    @property
    def must_be_told(self) -> bool:
        """Whether the engine is unhealthy while this is open and there is no receiver to tell."""
        alarming = (ProblemKind.FAILED, ProblemKind.UNKNOWN, ProblemKind.STALLED)
        return self.kind in alarming and not self.acknowledged and not self.excused

    @property
    def urgency(self) -> int:
        """Lower is more urgent."""
        return _URGENCIES[self.kind]


def problem_key(topic: Topic, detail: str = "") -> str:
    return f"{topic} {detail}" if detail else topic.value


class About(Struct, frozen=True, omit_defaults=True):
    """What helps whoever gets a notice to act on it."""

    date: Date | None = None  # the business date
    owner: str = ""
    runbook: str = ""
    log: tuple[int, int, int] | None = None  # the generation's id, the unit and the attempt


class Notice(Stored):
    """A message in the outbox. It is stored with its cause, and removed once it is delivered."""

    word: str
    target: str
    reason: str
    time: float
    receiver: Receiver
    # All receivers at that time, so that an edit of this one is recognised.
    peers: tuple[Receiver, ...] = ()
    about: About = About()


class Repeats(Stored):
    """Counts the notices of one cause in one jobnet that one receiver was spared."""

    jobnet: str
    last: Notice  # the newest, whether it was sent or only counted
    sent: float  # when the receiver was last told
    count: int = 0  # how many have only been counted since
    is_awaited: bool = False  # an operator has tried a repair, so the next repeat is sent at once
