"""Reads the past in bulk, for reports, statistics and searches.

Each statement reads a bounded stretch of an index, and leaves the filtering to the database, which
works without Python's interpreter lock. Rows come as plain columns wherever that is enough, since
a year of them may be wanted.
"""

from typing import Any, NamedTuple

from engine.model.state import AuditRecord, Generation
from engine.model.status import Status
from engine.store.reader import NEWEST, Reader

_ROWS_SCANNED_AT_ONCE = 5000

# All that is read from inside a row's JSON.
_STATUS = "json_extract(generations.body, '$.root.status')"
_IS_LATE = "json_extract(generations.body, '$.root.punctuality.late') IS NOT NULL"
_WORK_HAS_FAILED = "json_extract(work.body, '$.failures') IS NOT NULL"

# A generation that ran has an outcome, which outlives it, and which a rerun makes stale.
_ENDINGS = f"""
    SELECT outcomes.time AS ended, outcomes.id AS id, outcomes.status,
        coalesce(generations.started, outcomes.time - outcomes.took),
        outcomes.took, outcomes.failures, generations.number, generations.date,
        generations.problem, {_IS_LATE}, {_WORK_HAS_FAILED}
    FROM outcomes
        LEFT JOIN generations ON generations.id = outcomes.id
        LEFT JOIN work ON work.id = generations.work
    WHERE outcomes.jobnet = ?1 AND (outcomes.time, outcomes.id) > (?2, ?3)
        AND coalesce(generations.started, outcomes.time - outcomes.took) <= ?4
        AND (generations.id IS NULL OR generations.ended IS NOT NULL)
    UNION ALL
    SELECT ended, id, {_STATUS}, NULL, 0, 0, number, date, problem, {_IS_LATE}, FALSE
    FROM generations
    WHERE jobnet = ?1 AND (ended, id) > (?2, ?3) AND (ended <= ?4 OR planned <= ?4)
        AND started IS NULL AND ended IS NOT NULL
    ORDER BY ended, id LIMIT ?5"""


class Ending(NamedTuple):
    """How a generation has ended, without its JSON."""

    ended: float
    id: int
    status: str
    started: float | None
    took: float
    failures: int
    number: int | None  # None once it has been pruned, as are the next two
    date: str | None
    has_problem: bool | None
    is_late: bool
    work_has_failed: bool  # in this generation or in another


class OutcomeColumns(NamedTuple):
    """The outcomes of one jobnet, oldest first, a column at a time."""

    ended: tuple[float, ...] = ()
    ids: tuple[int, ...] = ()
    statuses: tuple[str, ...] = ()
    took: tuple[float, ...] = ()
    failures: tuple[int, ...] = ()


class Filter(NamedTuple):
    """Which generations are wanted. One that has not ended passes for any status."""

    jobnet: str = ""
    since: float | None = None
    until: float | None = None
    statuses: tuple[Status, ...] = ()
    late: bool = False
    set_id: int | None = None

    def key_of(self, generation: Generation) -> int:
        """What they are ordered and paged by."""
        return generation.number if self.jobnet else generation.id


class Stretch(NamedTuple):
    generations: list[Generation]  # newest first
    before: int | None  # where to go on; None at the oldest


class PastReader(Reader):
    def endings(
        self, jobnet: str, after: tuple[float, int], until: float, count: int
    ) -> list[Ending]:
        """Those past this end and id, which had begun by `until`, in the order of their ends."""
        return list(map(Ending._make, self._rows(_ENDINGS, jobnet, *after, until, count)))

    def outcomes(self, jobnet: str, after: tuple[float, int], count: int) -> OutcomeColumns:
        sql = """
            SELECT time, id, status, took, failures FROM outcomes
            WHERE jobnet = ? AND (time, id) > (?, ?) ORDER BY time, id LIMIT ?"""
        return OutcomeColumns(*zip(*self._rows(sql, jobnet, *after, count), strict=True))

    def started_before(self, jobnet: str, number: int | None, count: int) -> list[Generation]:
        """Newest first."""
        condition = "jobnet = ? AND started IS NOT NULL AND number < ? ORDER BY number DESC LIMIT ?"
        return self._generations(condition, jobnet, number or NEWEST, count)

    def started_after(self, jobnet: str, number: int, since: float, count: int) -> list[Generation]:
        """Oldest first, without those that had ended by `since`."""
        condition = """
            jobnet = ? AND started IS NOT NULL AND number > ? AND (ended IS NULL OR ended >= ?)
            ORDER BY number LIMIT ?"""
        return self._generations(condition, jobnet, number, since, count)

    def matching(self, wanted: Filter, before: int | None, count: int) -> Stretch:
        """At most so many, from a stretch of the history that takes little time to look through."""
        key = "number" if wanted.jobnet else "id"
        scope = _Conditions()
        scope.add(f"{key} < ?", before or NEWEST)
        if wanted.jobnet:
            scope.add("jobnet = ?", wanted.jobnet)
        if wanted.set_id is not None:
            scope.add("set_id = ?", wanted.set_id)
        sql = f"SELECT {key} FROM generations WHERE {scope} ORDER BY {key} DESC LIMIT 1 OFFSET ?"
        floor = self._value(sql, *scope.values, _ROWS_SCANNED_AT_ONCE)

        scope.add(f"{key} >= ?", floor or 0)
        _narrow(scope, wanted)
        found = self._generations(f"{scope} ORDER BY {key} DESC LIMIT ?", *scope.values, count)
        if len(found) == count:
            return Stretch(found, wanted.key_of(found[-1]))
        return Stretch(found, floor)

    def actions(
        self, since: float, until: float, after: int, count: int
    ) -> list[tuple[int, str, AuditRecord]]:
        """Oldest first, each with its id and with its jobnet's present name."""
        condition = "id > ? AND time BETWEEN ? AND ? ORDER BY id LIMIT ?"
        values = (after, since, until, count)
        jobnets = dict(self._rows(f"SELECT id, jobnet FROM audit WHERE {condition}", *values))
        sql = "SELECT id, body FROM audit WHERE id BETWEEN ? AND ? ORDER BY id"
        records = self._keyed(AuditRecord, sql, min(jobnets, default=0), max(jobnets, default=0))
        return [(key, jobnets[key], record) for key, record in records if key in jobnets]


class _Conditions:
    """A WHERE clause that is built in steps, with the values for its placeholders."""

    def __init__(self) -> None:
        self._clauses: list[str] = []
        self.values: list[Any] = []

    def add(self, clause: str, *values: Any) -> None:
        self._clauses.append(f"({clause})")
        self.values += values

    def __str__(self) -> str:
        return " AND ".join(self._clauses)


def _narrow(conditions: _Conditions, wanted: Filter) -> None:
    if wanted.since is not None:
        conditions.add("ended IS NULL OR ended >= ? OR planned >= ?", wanted.since, wanted.since)
    if wanted.until is not None:
        conditions.add("coalesce(started, planned) < ?", wanted.until)
    if wanted.statuses:
        placeholders = ", ".join("?" * len(wanted.statuses))
        conditions.add(f"ended IS NULL OR {_STATUS} IN ({placeholders})", *wanted.statuses)
    if wanted.late:
        conditions.add(_IS_LATE)
