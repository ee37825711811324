"""What one input has changed: the rows to store, and the effects to carry out once they are."""

from dataclasses import dataclass, field
from typing import NamedTuple

from engine.model.commands import CommandResult
from engine.model.effects import Effect
from engine.model.events import Event
from engine.model.jobnet import Jobnet
from engine.model.ledger import Outcome, Spent, TakenFile, Work
from engine.model.problems import Notice, Problem, Repeats
from engine.model.state import AuditRecord, EngineState, Generation, JobnetState, Unpaired
from engine.model.unit_state import Attempt, Context, UnitId, UnitState


class UnitKey(NamedTuple):
    generation: int  # its id
    unit: UnitId


class EndedAttempt(NamedTuple):
    generation: int  # its id
    unit: UnitId
    attempt: Attempt


class Audited(NamedTuple):
    """A line of the audit trail. A command that is sent again is answered from it."""

    record: AuditRecord
    request_id: str = ""
    result: CommandResult | None = None


class Housekeeping(NamedTuple):
    """Asks the store to remove a bounded portion of the records that have had their time."""

    now: float
    events_before: float
    audit_before: float
    definitions_in_use: frozenset[str]  # beside those that generations have


@dataclass(slots=True)
class Changes:
    """To be stored in one transaction. Where a value is None, the row of that key is removed."""

    engine: EngineState | None = None
    jobnets: dict[str, JobnetState] = field(default_factory=dict)
    renamed: list[tuple[str, str]] = field(default_factory=list)  # the old name and the new
    definitions: dict[str, Jobnet] = field(default_factory=dict)  # by digest

    generations: dict[int, Generation] = field(default_factory=dict)
    cleared: list[int] = field(default_factory=list)  # generations whose stored units are void
    units: dict[UnitKey, UnitState] = field(default_factory=dict)
    attempts: list[EndedAttempt] = field(default_factory=list)
    contexts: list[tuple[int, Context]] = field(default_factory=list)  # with the generation's id
    unpaired: dict[int, tuple[str, Unpaired] | None] = field(default_factory=dict)  # and jobnet
    events: list[Event] = field(default_factory=list)

    work: dict[int, Work | None] = field(default_factory=dict)
    outcomes: list[Outcome] = field(default_factory=list)
    spent: dict[tuple[int, str], Spent | None] = field(default_factory=dict)  # by work and path
    taken: dict[tuple[str, str, str], TakenFile] = field(default_factory=dict)

    problems: dict[tuple[str, str], Problem | None] = field(default_factory=dict)  # by jobnet, key
    repeats: dict[str, Repeats | None] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    delivered: list[int] = field(default_factory=list)  # notices that leave the outbox
    audit: list[Audited] = field(default_factory=list)

    pruned: list[int] = field(default_factory=list)  # generations to remove
    logs_removed: list[int] = field(default_factory=list)  # pruned ones, whose last rows may go
    housekeeping: Housekeeping | None = None

    effects: list[Effect] = field(default_factory=list)
    touched: set[str] = field(default_factory=set)  # the jobnets whose views are out of date

    @property
    def is_news(self) -> bool:
        """Whether any listener or view could care."""
        for_views = self.touched or self.engine or self.problems or self.audit or self.delivered
        return bool(for_views or self.effects or self.events or self.notices)
