"""What the core asks the outside to do once its state is committed, and how a job's end comes back.

Every effect is safe to ask for again, since a restarted engine asks for all that was under way.
"""

from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct

from engine.model.commands import Initiate
from engine.model.events import Event, PathSpec
from engine.model.unit_state import Process, UnitId
from engine.model.units import EventJob, Job


class AttemptKey(NamedTuple):
    """Names one attempt, so that an answer to an earlier one is known for stale."""

    generation: int  # its id
    unit: UnitId
    attempt: int


class ConditionKey(NamedTuple):
    """Names the monitor of one event of a start condition."""

    jobnet: str
    event: str
    serial: int  # tells a monitor from the one that it replaced


class InitiationKey(NamedTuple):
    request_id: str


MonitorKey = AttemptKey | ConditionKey


class Launch(Struct, frozen=True):
    """Run this attempt, or adopt it if it has been launched before."""

    key: AttemptKey
    process: Process
    job: Job
    # All that is below the job's `env` in precedence, less the engine's environment.
    variables: dict[str, str]
    built_ins: dict[str, str]
    timeout: float | None
    killed: bool = False
    error: str = ""  # why it cannot start
    folder: str = ""  # where its relative paths start; empty for the engine's definitions folder
    expires: float | None = None  # the instant at which `timeout` runs out
    lists: tuple[str, ...] = ()  # the variables that a `for_each` reads, which may be long


class KillJob(Struct, frozen=True):
    """Stop the attempt with this token. Its exit follows as usual."""

    token: str


class StartMonitor(Struct, frozen=True):
    """Report occurrences from the cursor on. It takes the place of any monitor with this key."""

    key: MonitorKey
    job: EventJob
    variables: dict[str, str]
    since: float  # when the wait began, which may be before this engine did
    cursor: Any
    # The fingerprints of the files that this event job took for other business dates.
    taken: frozenset[str] = frozenset()
    folder: str = ""  # as in `Launch`


class StopMonitor(Struct, frozen=True):
    """Also calls off a `Deliver` with this key."""

    key: MonitorKey


class Probe(Struct, frozen=True):
    """Look whether a file exists, for a judgment."""

    key: AttemptKey
    place: PathSpec  # a pattern, already expanded
    folder: str = ""  # as in `Launch`


class ListFiles(Struct, frozen=True):
    """List the files that fit a pattern, for a `for_each`."""

    key: AttemptKey
    pattern: PathSpec  # already expanded
    limit: int  # once more than so many are found, the rest need not be looked for
    folder: str = ""  # as in `Launch`


class Deliver(Struct, frozen=True):
    """Have an event stored, by this engine or by that of `host`."""

    key: AttemptKey
    event: Event
    host: str
    began: float  # with the key, it tells the other engine that this is one and the same event
    may_have_arrived: bool = False  # an earlier engine has tried already


class SendInitiation(Struct, frozen=True):
    """Have the engine of `host` start a member of a job set."""

    key: InitiationKey
    host: str
    command: Initiate


Errand = StartMonitor | StopMonitor | Probe | ListFiles | Deliver | SendInitiation
"""What is done without a job's process."""

Effect = Launch | KillJob | Errand


class Runaway(StrEnum):
    """The key whose limit a job has passed."""

    MEMORY = "max_memory"
    SILENCE = "max_silence"


class Exit(Struct, frozen=True):
    """How an attempt ended, as its keeper saw it."""

    ended: float
    code: int | None = None
    signal: str = ""  # the name of the signal that it died of
    killed: bool = False
    timed_out: bool = False
    lost: str = ""  # why the result is unknown
    error: str = ""  # why it failed whatever its code: no start, `pre` failed, the node died
    unmet: str = ""  # why it cannot count as a success: `require_file`, `capture`, unusable output
    caveat: str = ""  # why it is a warning at best: `post` failed
    remark: str = ""  # worth saying, and no part of the result: the log is incomplete
    host_unreached: bool = False  # its host surely never got it, so another may take it
    writes: dict[str, str] = {}
    never_ran: bool = False  # its `run` surely never began, so a `once` job is not spent
    bad_output: bool = False  # `unmet` refuses its $JOBNET_OUTPUT, which no retry would mend
    runaway: Runaway | None = None  # why its keeper stopped it
    took: float | None = None  # seconds that its `run` lasted, by the clock of its own host
    cpu_seconds: float | None = None  # of all its processes
    peak_memory: int | None = None  # in bytes, of all its processes together


class ReportKind(StrEnum):
    """Why there is something to say of an attempt that has not ended."""

    HOST_SILENT = "host_silent"  # its host, or Slurm's controller, gives no usable answer
    ENGINE_AWAY = "engine_away"  # it began on another engine's machine, where none runs now
    KILL_STUCK = "kill_stuck"  # a kill or a timeout cannot end one of its processes
    PENDING = "pending"  # it waits in Slurm's queue, or is suspended there
    NO_RESOURCES = "no_resources"  # it waits for a process, a descriptor, memory or disk space
    PROGRESS = "progress"  # nothing is wrong: Slurm runs it, on the nodes that the text names


class Report(Struct, frozen=True):
    """What an executor says of an attempt that goes on. The text is for people only."""

    kind: ReportKind
    text: str
