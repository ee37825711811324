"""What the rules may ask of the store. They keep in memory only what has not ended.

The answers include all that earlier inputs have changed, committed or not, but nothing of the
input that is being handled. Every question has an answer here, that of an empty state, which is
what a rehearsal needs. A store overrides them all.
"""

from datetime import date

from engine.model.commands import CommandResult
from engine.model.errors import Refusal
from engine.model.jobnet import Jobnet
from engine.model.ledger import Spent, TakenFile, Work, WorkKind
from engine.model.problems import Problem, Repeats
from engine.model.state import EngineState, Generation, JobnetState, Outgoing, Unpaired
from engine.model.unit_state import UnitId, UnitState


class StoreError(Refusal):
    """The store cannot be read or written. Unlike other refusals, it may leave a rule half done."""


class StoreDamaged(StoreError):
    """It is not as it was written, so trying again will not help."""


class History:
    def engine_state(self) -> EngineState:
        return EngineState()

    def jobnet_states(self) -> list[JobnetState]:
        return []

    def definition(self, digest: str) -> Jobnet:
        raise KeyError(digest)

    def unpaired(self) -> list[tuple[str, Unpaired]]:
        """With their jobnets' names, oldest first."""
        return []

    def outgoing(self) -> dict[str, Outgoing]:
        """By their request ids."""
        return {}

    def result_of(self, request_id: str) -> CommandResult | None:
        """The answer that a command was given, if it has been carried out."""
        return None

    def last_event(self) -> int:
        """The position of the newest stored event."""
        return 0

    # Generations.

    def active(self) -> list[int]:
        """The ids of the generations that have not ended, oldest first."""
        return []

    def generation(self, generation_id: int) -> Generation | None:
        return None

    def units(self, generation_id: int) -> dict[UnitId, UnitState]:
        """The states of the units that something has happened to, but for the root's."""
        return {}

    def numbered(self, jobnet: str, number: int) -> Generation | None:
        return None

    def last_started(self, jobnet: str, count: int) -> list[Generation]:
        """Newest first."""
        return []

    def on_date(self, jobnet: str, day: date) -> list[Generation]:
        return []

    def planned_between(self, jobnet: str, first: float, last: float) -> list[Generation]:
        return []

    def in_set(self, set_id: int, jobnet: str = "") -> list[Generation]:
        """Oldest first: all its members, or those of one jobnet."""
        return []

    def prunable(self, jobnet: str, after_number: int, count: int) -> list[Generation]:
        """Oldest first, those that only their age keeps: no problem, and not among the last ten."""
        return []

    # Problems.

    def problem_generations(self, jobnet: str, count: int) -> list[Generation]:
        """The newest so many that have an open problem, oldest first."""
        return []

    def problems_of_work(self, work_id: int) -> list[Generation]:
        """The generations of a piece of work that have an open problem."""
        return []

    def standalone_problems(self) -> list[Problem]:
        """Those that belong to no generation."""
        return []

    def repeats(self) -> dict[str, Repeats]:
        return {}

    # The ledger.

    def work(self, work_id: int) -> Work | None:
        return None

    def work_among(self, jobnet: str, ids: list[int]) -> list[Work]:
        return []

    def work_on(self, jobnet: str, day: date) -> list[Work]:
        return []

    def work_like(
        self, jobnet: str, day: date, params: dict[str, str], kind: WorkKind, planned: float
    ) -> list[Work]:
        """The two newest with exactly these distinguishing parameters, this kind and this time."""
        return []

    def work_on_other_terms(self, jobnet: str, day: date, terms: int) -> list[Work]:
        """The date's work that was recorded under another plan, or other defaults."""
        return []

    def work_moved_from(self, jobnet: str, nominal_date: date) -> list[Work]:
        """The work of that nominal date whose business date is another."""
        return []

    def spans_on(self, jobnet: str, day: date) -> list[Work]:
        return []

    def last_work_date(self, jobnet: str, before: date) -> date | None:
        return None

    def prunable_work(self, jobnet: str, before: date, unchanged: float, count: int) -> list[Work]:
        """Work of earlier dates, `unchanged` since then, with no spent job and no generation."""
        return []

    def spent(self, work_id: int, unit: str) -> Spent | None:
        return None

    def first_spent_under(self, work_id: int, prefix: str) -> Spent | None:
        """Of the jobs whose paths begin so."""
        return None

    def taken_file(self, jobnet: str, taker: str, subject: str) -> TakenFile | None:
        return None

    def taken_files(self, jobnet: str, taker: str, count: int) -> list[TakenFile]:
        """The newest so many."""
        return []
