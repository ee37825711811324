"""A root jobnet and the shared settings, as definitions give them.

Most fields are named after the key that sets them, and docs/reference.md says what those mean.
All of this is stored, so a field's name, position and default are part of the state format.
"""

from typing import Literal

from engine.model.durations import DAY, HOUR, MINUTE, Limit
from engine.model.status import Status
from engine.model.timing import Timing
from engine.model.units import EventJob, Part, Unit

DEFAULT_NOTICES = (
    "failed",
    "unknown",
    "late",
    "at_risk",
    "skipped",
    "approval",
    "error",
    "stalled",
    "recovered",
    "takeover",
)


class Receiver(Part, frozen=True):
    """Where notices go: to a command, or to the URL in an environment variable."""

    on: tuple[str, ...] = DEFAULT_NOTICES
    run: str | tuple[str, ...] = ""
    url_env: str = ""
    repeat: float = 1.0 * HOUR  # repeats of one cause are sent at most this often, as a count
    folder: str = ""  # the group in which `run` starts


class Initiation(Part, frozen=True):
    """Starts another jobnet, in the same set, when this one ends with one of these statuses."""

    jobnet: str
    on: tuple[Status, ...] = (Status.SUCCEEDED, Status.WARNING)
    host: str = ""  # whose engine has the jobnet, if it is not this one

    def __str__(self) -> str:
        return member_name(self.jobnet, self.host)


def member_name(jobnet: str, host: str) -> str:
    return f"{jobnet} on {host}" if host else jobnet


class StartCondition(Part, frozen=True):
    """Starts a generation each time that all of its events, or any of them, have occurred."""

    events: dict[str, EventJob]
    when: Literal["all", "any"] = "all"
    count: int | None = None
    period: Limit | None = None
    cooldown: float = 0.0
    max_age: float | None = None


class Heading(Part, frozen=True, kw_only=True):
    """What a definition says of the root jobnet as a whole."""

    params: dict[str, str] = {}
    timing: Timing = Timing()
    start: StartCondition | None = None
    max_running: int = 1
    overlap: Literal["queue", "skip"] = "queue"
    catch_up: Literal["daily", "latest", "all"] = "daily"
    startup_window: float | None = None
    keep: float = 35.0 * DAY
    hold_after_failure: bool = False
    tag: str = ""
    initiates: tuple[Initiation, ...] = ()  # of this folder's jobnets
    initiates_elsewhere: tuple[Initiation, ...] = ()
    execution_window: float | None = None
    notify: tuple[Receiver, ...] = ()
    stall_after: float | None = None  # None for that of the settings
    # Those of `catch_up`, `overlap` and `startup_window` that the file writes out. A start that
    # such a key drops was meant to be dropped, while one that a default drops is a problem.
    written: tuple[str, ...] = ()

    @property
    def all_initiations(self) -> tuple[Initiation, ...]:
        return (*self.initiates, *self.initiates_elsewhere)


class Jobnet(Heading, frozen=True):
    """A definition. It has no name: that is its file's, and `rename` changes it."""

    units: tuple[Unit, ...]  # in file order, each jobnet before its contents; the first is the root


class Host(Part, frozen=True):
    """Another machine, which the engine reaches with its user's own ssh."""

    ssh: str
    ssh_options: tuple[str, ...] = ()
    max_jobs: int = 8
    dir: str = ""  # the definitions folder of that machine's own engine, for `send_event`
    python: str = "python3"  # the program that runs the agent there
    profile: str = ""  # of the engine that serves `dir`


class Workgroup(Part, frozen=True):
    """Hosts that share jobs. `mode` decides which of them gets each."""

    hosts: tuple[str, ...]
    mode: Literal["least_busy", "first", "round_robin", "all", "none"] = "least_busy"
    weights: dict[str, float] = {}
    replicate: str = ""


class Cluster(Part, frozen=True):
    """A Slurm cluster."""

    partition: str = ""
    via: str = ""  # the host that submits; empty for the engine's machine
    options: tuple[str, ...] = ()  # for sbatch


class Access(Part, frozen=True):
    """The users and `@groups` who may use the engine besides its owner."""

    read: tuple[str, ...] = ()
    operate: tuple[str, ...] = ()


class Settings(Part, frozen=True):
    """What the engine needs of `_settings.toml`. Its other keys are built into each jobnet."""

    max_jobs: int = 16
    pools: dict[str, int] = {}
    reload: Literal["auto", "manual"] = "auto"
    host_name: str = ""
    timezone: str = ""
    notify: tuple[Receiver, ...] = ()
    access: Access = Access()
    hosts: dict[str, Host] = {}
    workgroups: dict[str, Workgroup] = {}
    clusters: dict[str, Cluster] = {}
    stall_after: float = 15.0 * MINUTE
    triggers: bool = True  # whether schedules and start conditions fire
    groups: tuple[str, ...] = ()  # patterns of subfolders
    profile: str = ""  # the one under which they were read
