"""A root jobnet and the shared settings, as definitions give them."""

from typing import Literal

from engine.model.durations import DAY, Limit
from engine.model.status import Status
from engine.model.timing import Timing
from engine.model.units import EventJob, Part, Unit

DEFAULT_NOTICES = ("failed", "unknown", "late", "at_risk", "skipped", "approval", "error")


class Receiver(Part, frozen=True):
    on: tuple[str, ...] = DEFAULT_NOTICES
    run: str | tuple[str, ...] = ""
    url_env: str = ""


class Initiation(Part, frozen=True):
    jobnet: str
    on: tuple[Status, ...] = (Status.SUCCEEDED, Status.WARNING)


class StartCondition(Part, frozen=True):
    events: dict[str, EventJob]
    when: Literal["all", "any"] = "all"
    count: int | None = None
    period: Limit | None = None
    cooldown: float = 0.0
    max_age: float | None = None


class Jobnet(Part, frozen=True):
    """A definition. It has no name: that is its file's, and `rename` changes it."""

    units: tuple[Unit, ...]  # in file order, each jobnet before its contents; the first is the root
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
    initiates: tuple[Initiation, ...] = ()
    execution_window: float | None = None
    notify: tuple[Receiver, ...] = ()


class Host(Part, frozen=True):
    """Another machine, which the engine reaches with its user's own ssh."""

    ssh: str
    ssh_options: tuple[str, ...] = ()
    max_jobs: int = 8
    dir: str = ""  # the definitions folder of that machine's own engine, for `send_event`
    python: str = "python3"  # the program that runs the agent there


class Workgroup(Part, frozen=True):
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
    read: tuple[str, ...] = ()
    operate: tuple[str, ...] = ()


class Settings(Part, frozen=True):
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
