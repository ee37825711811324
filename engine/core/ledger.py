"""The ledger: which work has been done for which business date, and which `once` jobs are spent.

Users think in dates, and one date's work may be tried by several generations: on schedule, by hand,
by a backfill. Every guarantee that spans them rests on these records, and on nothing else. They are
written in the same commit as what causes them.

This module keeps the records. `triggers.work` decides which piece of work a start is.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from engine.core.history import History
from engine.core.world import World
from engine.model.ledger import Outcome, Run, Spent, TakenFile, Work, WorkKind
from engine.model.state import Generation
from engine.model.status import SUCCESSFUL, Status

_TAKEN_FILES_PASSED_OVER = 1000


class Ledger:
    """The stored records, overlaid with what the current input has changed."""

    def __init__(self, history: History, world: World) -> None:
        self._history = history
        self._world = world
        # The store does not have these yet. They are filed by date, as a backfill adds thousands.
        self._unstored: defaultdict[tuple[str, date], list[Work]] = defaultdict(list)

    def input_ended(self) -> None:
        """The changes so far are about to be stored."""
        self._unstored.clear()

    def work(self, work_id: int) -> Work | None:
        changed = self._world.changes.work
        if work_id in changed:
            return changed[work_id]
        return self._history.work(work_id)

    def first_of(self, jobnet: str, ids: list[int]) -> Work | None:
        """The first of these records that is that jobnet's. A large set has one for each member."""
        stored = {work.id: work for work in self._history.work_among(jobnet, ids)}
        changed = self._world.changes.work
        known = stored.keys() | (changed.keys() & ids)
        for work_id in filter(known.__contains__, ids):
            work = changed.get(work_id, stored.get(work_id))
            if work and work.jobnet == jobnet:
                return work
        return None

    def add(self, work: Work) -> None:
        self._unstored[work.jobnet, work.date].append(work)
        self.save(work)

    def save(self, work: Work) -> None:
        """Have a changed record stored."""
        work.changed = self._world.now
        self._world.changes.work[work.id] = work
        self._world.changes.touched.add(work.jobnet)

    def _current(self, stored: Iterable[Work]) -> list[Work]:
        changed = self._world.changes.work
        current = (changed.get(work.id, work) for work in stored)
        return [work for work in current if work is not None]

    def _added(self, jobnet: str, day: date) -> list[Work]:
        return self._unstored.get((jobnet, day), [])

    def on_date(self, jobnet: str, day: date) -> list[Work]:
        return self._current(self._history.work_on(jobnet, day)) + self._added(jobnet, day)

    def like(
        self, jobnet: str, day: date, params: dict[str, str], kind: WorkKind, planned: float
    ) -> list[Work]:
        """The newest few with exactly these parameters, this kind and this planned time."""
        stored = self._history.work_like(jobnet, day, params, kind, planned)
        return [
            work
            for work in (*reversed(self._added(jobnet, day)), *self._current(stored))
            if work.planned == planned and work.kind is kind and work.params == params
        ]

    def on_other_terms(self, jobnet: str, day: date, terms: int) -> list[Work]:
        """The date's work that was recorded before an edit of the schedules or the defaults."""
        stored = self._history.work_on_other_terms(jobnet, day, terms)
        return [work for work in self._current(stored) if work.terms != terms]

    def moved_from(self, jobnet: str, nominal_date: date) -> list[Work]:
        """The work that a closed day or an offset has moved off this date."""
        return self._current(self._history.work_moved_from(jobnet, nominal_date))

    def spans_on(self, jobnet: str, day: date) -> list[Work]:
        added = [work for work in self._added(jobnet, day) if work.kind is WorkKind.SPAN]
        return self._history.spans_on(jobnet, day) + added

    def last_date(self, jobnet: str, before: date) -> date | None:
        """The last earlier date that has any work."""
        dates = [day for name, day in self._unstored if name == jobnet and day < before]
        if stored := self._history.last_work_date(jobnet, before):
            dates.append(stored)
        return max(dates, default=None)

    # Outcomes.

    def is_done(self, work_id: int) -> bool:
        work = self.work(work_id)
        return work is not None and work.success is not None

    def record_end(self, generation: Generation) -> Work | None:
        """Enter how a generation has ended. Returns its work, if that is now done by it."""
        status = generation.root.status
        ended = generation.root.ended or self._world.now
        if generation.started:
            took = generation.took
            outcome = Outcome(generation.jobnet, generation.id, status, ended, took)
            outcome.failures = generation.failures
            self._world.changes.outcomes.append(outcome)
        work = self.work(generation.work)
        if work is None:
            return None
        run = Run(generation.id, generation.number, status, ended, generation.started)
        self.save(work)
        if status is Status.SKIPPED:  # which undoes nothing: after a restore, it may have succeeded
            if work.last is None or work.last.status is Status.SKIPPED:
                work.last = run
            return None
        self._withdraw(work, generation)
        if generation.partial and (work.last or work.kind is WorkKind.PLANNED):
            return None  # it has done a part, which neither mends nor spoils the whole
        work.last = run
        if status not in SUCCESSFUL:
            work.failures += 1
            return None
        work.success = run
        return work

    def record_reopening(self, generation: Generation) -> None:
        """A generation that had ended runs again, so its success no longer stands."""
        if work := self.work(generation.work):
            self._withdraw(work, generation)
            self.save(work)

    @staticmethod
    def _withdraw(work: Work, generation: Generation) -> None:
        if work.success and work.success.generation == generation.id:
            work.success = None

    # `once` jobs.

    def spent(self, work_id: int, key: str) -> Spent | None:
        changed = self._world.changes.spent
        if (work_id, key) in changed:
            return changed[work_id, key]
        return self._history.spent(work_id, key)

    def spend(self, record: Spent) -> None:
        """An earlier record stays, so that a forced repeat that fails frees nothing."""
        if self.spent(record.work, record.unit) is None:
            self._world.changes.spent[record.work, record.unit] = record

    def refund(self, record: Spent) -> None:
        """Take back this very record, and no earlier one."""
        if self.spent(record.work, record.unit) == record:
            self._world.changes.spent[record.work, record.unit] = None

    # Files.

    def taken_file(self, jobnet: str, taker: str, subject: str) -> TakenFile | None:
        changed = self._world.changes.taken.get((jobnet, taker, subject))
        return changed or self._history.taken_file(jobnet, taker, subject)

    def take_file(self, generation: Generation, taker: str, subject: str, fingerprint: str) -> None:
        self._world.changes.taken[generation.jobnet, taker, subject] = TakenFile(
            jobnet=generation.jobnet,
            taker=taker,
            subject=subject,
            fingerprint=fingerprint,
            date=generation.date,
            generation=generation.id,
            time=self._world.now,
        )

    def taken_for_other_dates(self, generation: Generation, taker: str) -> frozenset[str]:
        """The fingerprints of the files that an event job must not take for this date."""
        stored = self._history.taken_files(generation.jobnet, taker, _TAKEN_FILES_PASSED_OVER)
        return frozenset(file.fingerprint for file in stored if file.date != generation.date)
