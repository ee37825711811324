"""The ledger's records: each piece of work, each spent `once` job, and each file that was taken.

A generation is one try at a piece of work, and is removed after `keep`. These records outlive it.
`engine.core.ledger` keeps them, and `engine.core.triggers.work` finds the record of a start.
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
    HAND = "hand"  # it was started by hand, and matches no work of the kinds above
    SPAN = "span"  # one record for many planned starts that were skipped together


class Run(Stored):
    """How one generation ended."""

    generation: int  # its id, which is unique among all jobnets
    number: int  # what operators call it, as in payroll@7
    status: Status
    ended: float
    started: float | None = None


class Outcome(Stored):
    """How one generation that ran has ended, for statistics. A rerun writes it anew."""

    jobnet: str
    generation: int  # its id
    status: Status
    ended: float
    took: float  # without the waits for a rerun
    failures: int = 0  # the mended ones too


class Work(Stored, kw_only=True):
    id: int
    jobnet: str
    kind: WorkKind
    date: Date  # its business date
    nominal_date: Date  # what that would have been, had no closed day or offset moved it
    created: float
    changed: float

    given: dict[str, str] = {}  # the parameters as they were given
    params: dict[str, str] = {}  # those of them that differed from their defaults
    planned: float = 0.0  # 0 unless its kind is `PLANNED` or `SPAN`
    until: float = 0.0  # the last planned time of a span

    # An edit must not make done work new. `terms` is a checksum of the date's plan and the
    # defaults. Once it no longer fits, the record is matched to a start of the new plan, by its
    # time or else by its position.
    terms: int = 0
    position: int = 0  # among the date's starts, from 0
    starts: int = 0  # how many starts the date had

    # The starts of a span share one skipped generation, whose problem is mended when all of them
    # have been done. This is that generation's id, on the span and on each start that is made up.
    dropped_in: int = 0

    last: Run | None = None  # the last generation to end; one that was skipped only if none ran
    success: Run | None = None  # the last that succeeded, or ended with a warning
    failures: int = 0  # how many ends were neither, skips aside

    # By `initiates`, one jobnet's end starts others, and they form a *set*. These two let a repeat
    # of any member find the work that the set has already initiated, rather than make it anew.
    initiated: list[int] = []  # the ids of the work that it, or the set that it began, initiated
    set_began_with: int = 0  # of initiated work: the id of the work that began its set
    initiated_from: str = ""  # the same, if the set began on another host


class Spent(Stored):
    """A `once` job that must not run again for a piece of work.

    It is written before the launch, and removed only if the job surely did nothing.
    """

    work: int
    unit: str  # its path, or else a digest of its command
    number: int  # of the generation
    attempt: int
    path: str = ""  # with a digest: the path that the job had


class TakenFile(Stored):
    """The last file of one name that an event job took, or that started a generation."""

    jobnet: str
    taker: str  # an event job's path; or, for a start condition, "@" and the event's name
    subject: str  # which file
    fingerprint: str  # with which content
    date: Date
    generation: int  # its id
    time: float
