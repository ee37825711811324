"""What one input has changed: the rows to store, and the effects to carry out once they are."""

from typing import NamedTuple

from msgspec import Struct

from engine.model.commands import CommandResult
from engine.model.editions import Authorship, PutInForce
from engine.model.effects import Effect
from engine.model.events import CursorParts, Event
from engine.model.jobnet import Jobnet
from engine.model.ledger import Outcome, Spent, TakenFile, Work
from engine.model.problems import Notice, Problem, Repeats
from engine.model.state import AuditRecord, EngineState, Generation, JobnetState, Outgoing, Unpaired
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


class Changes(Struct):
    """To be stored in one transaction. Where a value is None, the row of that key is removed."""

    engine: EngineState | None = None
    jobnets: dict[str, JobnetState] = {}
    renamed: list[tuple[str, str]] = []  # the old name and the new
    definitions: dict[str, Jobnet] = {}  # by digest

    generations: dict[int, Generation] = {}
    cleared: list[int] = []  # generations whose stored units are void
    units: dict[UnitKey, UnitState] = {}
    attempts: list[EndedAttempt] = []
    contexts: list[tuple[int, Context]] = []  # with the generation's id
    unpaired: dict[int, tuple[str, Unpaired] | None] = {}  # and jobnet
    outgoing: dict[str, Outgoing | None] = {}  # by request id
    events: list[Event] = []
    cursor_parts: tuple[CursorParts, ...] = ()
    tickets: dict[str, str | None] = {}  # their JSON, by name

    work: dict[int, Work | None] = {}
    outcomes: list[Outcome] = []
    spent: dict[tuple[int, str], Spent | None] = {}  # by work and path
    taken: dict[tuple[str, str, str], TakenFile] = {}

    problems: dict[tuple[str, str], Problem | None] = {}  # by jobnet, key
    repeats: dict[str, Repeats | None] = {}
    notices: list[Notice] = []
    delivered: list[int] = []  # notices that leave the outbox
    audit: list[Audited] = []
    put_in_force: tuple[PutInForce, ...] = ()
    authorships: tuple[tuple[int, Authorship], ...] = ()  # with the edition's id

    pruned: list[int] = []  # generations to remove
    logs_removed: list[int] = []  # pruned ones, whose last rows may go
    housekeeping: Housekeeping | None = None

    effects: list[Effect] = []
    touched: set[str] = set()  # the jobnets whose views are out of date

    @property
    def is_news(self) -> bool:
        """Whether any listener or view could care."""
        for_views = self.touched or self.engine or self.problems or self.audit or self.delivered
        return bool(for_views or self.effects or self.events or self.notices)
