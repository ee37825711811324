"""What the core asks the world to do once its state is committed, and how a job's end comes back."""

from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct

from engine.model.events import Event, PathSpec
from engine.model.state import Process
from engine.model.units import EventJob, Job


class AttemptKey(NamedTuple):
    """Names one attempt, so that an answer to an earlier one is known for stale."""

    generation: int  # its id
    unit: int
    attempt: int


class ConditionKey(NamedTuple):
    jobnet: str
    event: str
    serial: int  # tells a watch from the one that it replaced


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


class KillJob(Struct, frozen=True):
    token: str


class StartMonitor(Struct, frozen=True):
    key: MonitorKey
    job: EventJob
    variables: dict[str, str]
    since: float  # when the wait began, which may be before this engine did
    cursor: Any
    # The fingerprints of the files that this event job took for other business dates.
    taken: frozenset[str] = frozenset()


class StopMonitor(Struct, frozen=True):
    key: MonitorKey


class Probe(Struct, frozen=True):
    """Look whether a file exists, for a judgment."""

    key: AttemptKey
    place: PathSpec  # a pattern, already expanded


class Deliver(Struct, frozen=True):
    """Have an event stored, by this engine or by that of `host`."""

    key: AttemptKey
    event: Event
    host: str


Effect = Launch | KillJob | StartMonitor | StopMonitor | Probe | Deliver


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


class ReportKind(StrEnum):
    """Why there is something to say of an attempt that has not ended."""

    HOST_SILENT = "host_silent"  # its host, or Slurm's controller, gives no usable answer
    KILL_STUCK = "kill_stuck"  # a kill or a timeout cannot end one of its processes
    PENDING = "pending"  # it waits in Slurm's queue, or is suspended there
    NO_RESOURCES = "no_resources"  # it waits for a process, a descriptor, memory or disk space
    PROGRESS = "progress"  # nothing is wrong: Slurm runs it, on the nodes that the text names


class Report(Struct, frozen=True):
    """What an executor says of an attempt that goes on. The text is for people only."""

    kind: ReportKind
    text: str
