"""What the engine keeps in memory of each definition in force: all but the units inside it.

Ten thousand whole definitions would take hundreds of megabytes. So each question that is asked of
all jobnets, such as which starts next, is answered from their outlines. Outlines are not stored.
"""

from typing import TypeVar

from engine.model.events import Mail, PathSpec
from engine.model.jobnet import Heading, Jobnet
from engine.model.units import EventJob, Job, Unit

_Kind = TypeVar("_Kind")
_NO_NAMES: frozenset[str] = frozenset()


class Outline(Heading, frozen=True, kw_only=True):
    digest: str  # of the whole definition
    root: Unit
    secret_names: frozenset[str]
    secret_files: tuple[PathSpec, ...]
    likeness: int  # it is equal for a jobnet and its copies, and seldom for others


def outline_of(jobnet: Jobnet, digest: str) -> Outline:
    return Outline(
        **{field: getattr(jobnet, field) for field in Heading.__struct_fields__},
        digest=digest,
        root=jobnet.units[0],
        secret_names=secret_names(jobnet),
        secret_files=secret_files(jobnet),
        likeness=likeness(jobnet),
    )


def kinds_in(jobnet: Jobnet, kind: type[_Kind]) -> list[_Kind]:
    """All that a definition has of one kind of unit, also in originals that have no copy yet."""
    return [unit.kind for unit in jobnet.units if isinstance(unit.kind, kind)]


def secret_names(jobnet: Jobnet) -> frozenset[str]:
    """The engine's variables that a definition names as secrets."""
    names = [receiver.url_env for receiver in jobnet.notify]
    names += [secret.env for job in kinds_in(jobnet, Job) for secret in job.secrets.values()]
    event_jobs = kinds_in(jobnet, EventJob)
    if jobnet.start:
        event_jobs += jobnet.start.events.values()
    sources = (event_job.source for event_job in event_jobs)
    names += [source.password_env for source in sources if isinstance(source, Mail)]
    return frozenset(names) or _NO_NAMES


def secret_files(jobnet: Jobnet) -> tuple[PathSpec, ...]:
    secrets = [secret for job in kinds_in(jobnet, Job) for secret in job.secrets.values()]
    return tuple({secret.file for secret in secrets if secret.file})


def likeness(jobnet: Jobnet) -> int:
    """It leaves out the paths of files, since a copy may spell those otherwise."""
    unit_paths = [unit.path for unit in jobnet.units]
    commands = [job.run for job in kinds_in(jobnet, Job)]
    params = frozenset(jobnet.params.items())
    return hash((jobnet.units[0].description, params, *unit_paths, *commands))
