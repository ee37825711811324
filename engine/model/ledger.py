"""The ledger's records: one for each piece of work, and one for each `once` job that is spent.

A generation is one try at a piece of work, and is removed after `keep`. These records outlive it.
"""

from datetime import date as Date
from enum import StrEnum

from engine.model.status import Status
from engine.model.unit_state import Stored


class WorkKind(StrEnum):
    """What tells a piece of work from others with the same jobnet, date and parameters."""

    PLANNED = "planned"  # its planned time
    OCCURRENCE = "occurrence"  # the occurrence that met the start condition
    INITIATED = "initiated"  # the work that initiated it
    HAND = "hand"  # nothing: it was started by hand, and is no other work
    SPAN = "span"  # it stands for all planned starts in a stretch of time that were skipped at once


class Run(Stored):
    """How one generation ended."""

    generation: int  # its id
    number: int
    status: Status
    ended: float
    started: float | None = None


class Work(Stored, kw_only=True):
    id: int
    jobnet: str
    kind: WorkKind
    date: Date
    nominal_date: Date
    created: float
    changed: float

    given: dict[str, str] = {}  # the parameters as they were given
    params: dict[str, str] = {}  # those of them that differed from their defaults
    terms: int = 0  # a checksum of the date's plan and the defaults under which this was recorded

    planned: float = 0.0  # 0 unless its kind is `PLANNED` or `SPAN`
    until: float = 0.0  # the last planned time of a span
    position: int = 0  # which of the date's starts it was,
    starts: int = 0  # and of how many
    dropped_in: int = 0  # the id of the generation whose span it was skipped in

    last: Run | None = None  # the last generation to end; one that was skipped only if none ran
    success: Run | None = None  # the last that did the work
    failures: int = 0  # how often a generation of it has not ended well
    initiated: list[int] = []  # the ids of the work that it, or a set that it began, has initiated
    set_began_with: int = 0  # of initiated work: the id of the work that began its set


class Spent(Stored):
    """A `once` job that has, or may have, done its part of a piece of work."""

    work: int
    unit: str  # its path
    number: int  # of the generation
    attempt: int


class TakenFile(Stored):
    """The last file of one name that an event job took, or that started a generation."""

    jobnet: str
    taker: str  # an event job's path; or, for a start condition, "@" and the event's name
    subject: str  # which file
    fingerprint: str  # with which content
    date: Date
    generation: int  # its id
    time: float
