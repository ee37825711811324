"""Everything that can happen to the scheduler, as data.

Inputs are plain records, so they can be logged, played again and made up by a simulation.
`Scheduler.handle` takes one at a time.
"""

from msgspec import Struct

from engine.model.commands import AnyCommand, Operator
from engine.model.editions import Authorship, Sources
from engine.model.effects import AttemptKey, Exit, MonitorKey, Report
from engine.model.events import Sighting
from engine.model.jobnet import Jobnet, Settings
from engine.model.ledger import Spent, Work
from engine.model.problems import Notice
from engine.model.reasons import Reason
from engine.model.unit_state import UnitId


class _Input(Struct, frozen=True, repr_omit_defaults=True):
    pass


# The engine's own life. It starts with these three, in this order.


class EngineStarted(_Input, frozen=True):
    """What an earlier engine had set aside gets another chance."""

    was_handed_over: bool = False  # if another engine was active, it has given that up itself


class Resumed(_Input, frozen=True):
    """Ask again for every effect that was under way when the state was stored."""


class CaughtUp(_Input, frozen=True):
    """The exits that came while the engine was blind are in, so timers may fire and jobs start."""

    skip_missed_because: str = ""  # the operator has chosen not to catch up on missed starts


class FellBehind(_Input, frozen=True):
    """The engine was held up. Nothing fires or starts until it has `CaughtUp` again."""

    since: float
    has_timers: bool = False  # one has run out meanwhile


class EngineStopping(_Input, frozen=True):
    """Nothing more starts."""


class Tick(_Input, frozen=True):
    """Time has passed."""

    until: float | None = None  # later timers wait, since older facts are still to be handled


class ZonesChanged(_Input, frozen=True):
    """The machine's time zone, or the data of the zones, is not what it was."""


class StateRestored(_Input, frozen=True):
    """The state is older than what may have happened, with what is known of the time since."""

    by: str
    source: str  # the backup's file; empty if the state has gone back by damage
    damage: str = ""
    note: str = ""
    next_id: int = 0
    numbers: dict[str, int] = {}  # the last generation number of each jobnet
    work: list[Work] = []
    spent: list[Spent] = []


# Operators and their files.


class CommandGiven(_Input, frozen=True):
    command: AnyCommand
    operator: Operator
    request_id: str = ""  # a command that is sent again with the same id acts once
    note: str = ""
    sent: float | None = None  # by its client


class FilesRead(_Input, frozen=True):
    """What one look at the definitions folder has found to be new."""

    settings: Settings | None = None
    settings_text: str = ""
    overlay_text: str = ""
    settings_error: str = ""
    jobnets: dict[str, Jobnet] = {}
    groups: dict[str, str] = {}  # of those jobnets and of those with errors; by default none
    errors: dict[str, str] = {}  # the mistakes in a jobnet's files, by its name
    missing: tuple[str, ...] = ()
    present: frozenset[str] | None = None  # if it is given, all other jobnets are missing too
    secret_names: frozenset[str] = frozenset()  # named by templates, or perhaps by broken files
    sources: dict[str, Sources] = {}  # of those jobnets, and of the settings if they are given
    digests: dict[str, str] = {}  # of those jobnets, where they have been worked out already
    follows_first: bool = False  # it is a further portion of the first definitions ever read


# Answers to effects. One that concerns an earlier attempt is stale, and is passed over.


class JobExited(_Input, frozen=True):
    key: AttemptKey
    exit: Exit


class AttemptReported(_Input, frozen=True):
    """There is something to say of an attempt that goes on; or, with None, no longer."""

    key: AttemptKey
    report: Report | None


class FileProbed(_Input, frozen=True):
    key: AttemptKey
    exists: bool
    error: str = ""


class FilesListed(_Input, frozen=True):
    key: AttemptKey
    paths: tuple[str, ...]  # absolute, and sorted
    error: str = ""


class EventSent(_Input, frozen=True):
    """A `send_event` has reached another host's engine, or may now be stored by this one."""

    key: AttemptKey


class AttemptFailed(_Input, frozen=True):
    """A unit without a process cannot do what it is for."""

    key: AttemptKey
    cause: str


class Sighted(_Input, frozen=True):
    key: MonitorKey
    sighting: Sighting


class DeadlineAtRisk(_Input, frozen=True):
    """The forecast says that a unit will miss a deadline."""

    generation: int  # its id
    unit: UnitId
    reason: Reason


# The engine's other parts.


class NoticeHandled(_Input, frozen=True):
    """A notice leaves the outbox: it was delivered, or else given up for the stated cause."""

    id: int | None  # None if it could not be stored in the first place
    notice: Notice
    given_up: str = ""


class PartReported(_Input, frozen=True):
    """A part of the engine, such as a receiver, is in trouble; or, with none, is well again."""

    part: str
    trouble: Reason
    is_told_elsewhere: bool = False  # or a notice of it would only add to the trouble


class TicketNoted(_Input, frozen=True):
    """Where engines share the state, an executor has its ticket stored; or, with None, removed."""

    name: str
    body: str | None  # the rules never read it


class BugMet(_Input, frozen=True):
    """An input was undone after an exception, which came from these rules."""

    error: str
    jobnet: str = ""  # empty if no culprit is known
    generation: int = 0  # its id; 0 for the jobnet's triggers
    spares_jobnet: bool = False  # only a stored generation may be set aside


class PruneJobnet(_Input, frozen=True):
    """Remove a portion of a jobnet's history that has had its time. The answer is a `Pruned`."""

    name: str
    now: float  # by a clock that does not follow a leap
    after_number: int = 0


class PruneRecords(_Input, frozen=True):
    """Remove a portion of the old events, audit trail and definitions."""

    now: float


class EditionsAttributed(_Input, frozen=True):
    """Git has been asked about these editions."""

    authorships: dict[int, Authorship]  # by their ids


class InitiationAnswered(_Input, frozen=True):
    """Another host's engine has started a member of a set, or never will."""

    request_id: str
    target: str = ""
    refusal: str = ""


class LogsRemoved(_Input, frozen=True):
    generations: tuple[int, ...]  # their ids


LifeInput = (
    EngineStarted | Resumed | CaughtUp | FellBehind | EngineStopping | Tick | ZonesChanged
) | StateRestored
AttemptInput = JobExited | AttemptReported | FileProbed | EventSent | AttemptFailed
UpkeepInput = (
    NoticeHandled | PartReported | BugMet | PruneJobnet | PruneRecords | LogsRemoved | TicketNoted
) | (EditionsAttributed | InitiationAnswered)
FlowInput = AttemptInput | Sighted | FilesListed | DeadlineAtRisk
Input = LifeInput | CommandGiven | FilesRead | FlowInput | UpkeepInput
