"""Format 2: the ledger, problems, reasons as codes, and a unit's state in parts.

The ledger is filled from the history that is still kept. Its records get no terms, so the core
treats them as it does any from before an edit, and finds today's start for each.
"""

import json
import sqlite3
import time
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from typing import Any

from engine.store.migrations import format_2_rows as rows
from engine.store.migrations.format_2_rows import Json

_TABLES = """
ALTER TABLE generations ADD COLUMN work INTEGER NOT NULL DEFAULT 0;
ALTER TABLE generations ADD COLUMN must_be_told INTEGER NOT NULL DEFAULT 0;
ALTER TABLE generations ADD COLUMN problem_kind TEXT;
CREATE INDEX problems_by_id ON generations (id) WHERE problem;
CREATE INDEX problems_by_kind ON generations (problem_kind) WHERE problem;
CREATE INDEX prunable ON generations (jobnet, number) WHERE ended IS NOT NULL AND NOT problem;
CREATE INDEX problems_by_work ON generations (work) WHERE problem;
CREATE INDEX by_definition ON generations (definition);
CREATE INDEX never_started ON generations (jobnet, ended, id)
    WHERE started IS NULL AND ended IS NOT NULL;
CREATE TABLE work (
    id INTEGER PRIMARY KEY, jobnet TEXT NOT NULL, date TEXT NOT NULL, nominal_date TEXT NOT NULL,
    params TEXT NOT NULL, kind TEXT NOT NULL, planned REAL NOT NULL, terms INTEGER NOT NULL,
    changed REAL NOT NULL, succeeded REAL, body TEXT NOT NULL);
CREATE INDEX work_by_start ON work (jobnet, date, params, kind, planned);
CREATE INDEX work_by_terms ON work (jobnet, date, terms);
CREATE INDEX work_moved ON work (jobnet, nominal_date) WHERE nominal_date != date;
CREATE INDEX work_spans ON work (jobnet, date) WHERE kind = 'span';
CREATE INDEX work_succeeded ON work (jobnet, succeeded) WHERE succeeded IS NOT NULL;
CREATE TABLE spent (
    work INTEGER, unit TEXT, body TEXT NOT NULL, PRIMARY KEY (work, unit)) WITHOUT ROWID;
CREATE TABLE taken (
    jobnet TEXT, taker TEXT, subject TEXT, time REAL NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (jobnet, taker, subject)) WITHOUT ROWID;
CREATE INDEX taken_by_time ON taken (jobnet, taker, time);
CREATE TABLE outcomes (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, jobnet TEXT NOT NULL, status TEXT NOT NULL,
    took REAL NOT NULL, failures INTEGER NOT NULL);
CREATE INDEX outcomes_by_jobnet ON outcomes (jobnet, time, id, status, took, failures);
CREATE TABLE contexts (
    generation INTEGER, serial INTEGER, definition TEXT NOT NULL, is_whole INTEGER NOT NULL,
    body TEXT NOT NULL, PRIMARY KEY (generation, serial)) WITHOUT ROWID;
CREATE INDEX contexts_by_definition ON contexts (definition);
CREATE TABLE editions (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, jobnet TEXT NOT NULL, awaits_git INTEGER NOT NULL,
    body TEXT NOT NULL);
CREATE INDEX editions_by_jobnet ON editions (jobnet, id, time);
CREATE INDEX editions_by_time ON editions (time);
CREATE INDEX editions_awaiting_git ON editions (id) WHERE awaits_git = 1;
CREATE TABLE texts (digest TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE edition_texts (
    edition INTEGER, digest TEXT, PRIMARY KEY (edition, digest)) WITHOUT ROWID;
CREATE INDEX editions_by_text ON edition_texts (digest);
CREATE TABLE cursor_parts (
    name TEXT, number INTEGER, body TEXT NOT NULL, PRIMARY KEY (name, number));
CREATE TABLE outgoing (request TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE tickets (name TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE standalone_problems (
    jobnet TEXT, key TEXT, body TEXT NOT NULL, PRIMARY KEY (jobnet, key)) WITHOUT ROWID;
CREATE TABLE repeats (key TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID
"""
_SUCCESSFUL = ("succeeded", "warning")
_OPEN = ("waiting", "held", "queued", "running", "monitoring")
_KINDS_OF_PROBLEM = ("failed", "approval", "late")  # by their urgency
_KINDS = {
    "schedule": "planned",
    "backfill": "planned",
    "condition": "occurrence",
    "set": "initiated",
}


def _dumps(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _most_urgent_kind(generation: Json) -> str | None:
    problems = generation["problems"].values()
    kinds = (problem["kind"] for problem in problems if not problem.get("acknowledged"))
    return min(kinds, key=_KINDS_OF_PROBLEM.index, default=None)


def migrate(connection: sqlite3.Connection) -> None:
    for statement in _TABLES.split(";"):
        connection.execute(statement)
    definitions = {}
    for digest, body in connection.execute("SELECT digest, body FROM definitions").fetchall():
        definitions[digest] = rows.definition(json.loads(body))
        connection.execute(
            "UPDATE definitions SET digest = ?, body = ? WHERE digest = ?",
            (rows.definition_key(digest), _dumps(rows.folded(definitions[digest])), digest),
        )
    for name, body in connection.execute("SELECT name, body FROM jobnets").fetchall():
        _Jobnet(connection, definitions, name, json.loads(body)).migrate()


class _Jobnet:
    """Migrates one jobnet with all its generations."""

    def __init__(
        self, connection: sqlite3.Connection, definitions: dict[str, Json], name: str, state: Json
    ) -> None:
        self._execute = connection.execute
        self._definitions = definitions
        self._name = name
        self._state = state
        self._work: dict[int, Json] = {}
        self._alike: defaultdict[tuple[str, str], list[Json]] = defaultdict(list)  # date, params
        self._work_of: dict[int, int] = {}  # by generation number

    def migrate(self) -> None:
        # Starts by hand come last, so that they find the planned work that they were part of.
        found = self._execute(
            "SELECT id FROM generations WHERE jobnet = ? "
            "ORDER BY json_extract(body, '$.origin') = 'hand', number",
            (self._name,),
        )
        for (generation_id,) in found.fetchall():
            self._migrate_generation(generation_id)
        for work in self._work.values():
            self._store_work(work)
        self._migrate_state()

    def _migrate_generation(self, generation_id: int) -> None:
        found = self._execute("SELECT body FROM generations WHERE id = ?", (generation_id,))
        old = json.loads(found.fetchone()[0])
        definition = self._definitions[old["definition"]]
        new = rows.generation(old)
        is_work = (old.get("due") or old["origin"] == "hand") and "monitor" not in old
        is_period = "start" in definition and old["origin"] == "schedule"
        if is_work and not is_period and old.get("stands_for", 1) == 1:
            work = self._work_for(old, definition)
            new["work"] = self._work_of[old["number"]] = work["id"]
            _enter_end(work, old)
        has_run = self._migrate_units(old, new, definition)
        self._free_place_if_held_after_failure(new, has_run)
        self._store_outcome(new)
        problem_kind = _most_urgent_kind(new)
        self._execute(
            "UPDATE generations "
            "SET definition = ?, work = ?, problem = ?, problem_kind = ?, started = ?, body = ? "
            "WHERE id = ?",
            (
                new["definition"],
                new.get("work", 0),
                problem_kind is not None,
                problem_kind,
                new.get("started"),
                _dumps(new),
                old["id"],
            ),
        )

    def _store_outcome(self, generation: Json) -> None:
        """Format 1 did not record how long a generation waited for a rerun, so that counts too."""
        root = generation["root"]
        started = generation.get("started")
        if "failure" in generation["problems"]:
            generation["failures"] = 1
            generation["first_failure"] = generation["problems"]["failure"]
        if not started or "monitor" in generation:
            return
        if root.get("status", "waiting") in _OPEN:
            generation["running_since"] = started
            return
        ended = root.get("ended", started)
        generation["took"] = max(0.0, ended - started)
        row = (generation["id"], ended, self._name, root["status"], generation["took"])
        failures = generation.get("failures", 0)
        self._execute("INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?)", (*row, failures))

    def _work_for(self, generation: Json, definition: Json) -> Json:
        given = generation.get("params", {}) | generation.get("passed", {})
        defaults = definition.get("params", {})
        params = {name: value for name, value in given.items() if defaults.get(name) != value}
        kind = _KINDS.get(generation["origin"], "hand")
        planned = generation["planned"] if kind == "planned" else 0.0
        alike = self._alike[generation["date"], _dumps(sorted(params.items()))]
        if kind == "hand" and len(alike) == 1 and alike[0]["kind"] != "occurrence":
            return alike[0]
        if kind in ("hand", "planned"):
            for work in reversed(alike):
                if work["kind"] == kind and work["planned"] == planned:
                    return work
        work = self._work[generation["id"]] = {
            "id": generation["id"],
            "jobnet": self._name,
            "kind": kind,
            "date": generation["date"],
            "nominal_date": generation["nominal_date"],
            "created": generation["created"],
            "changed": generation["created"],
            "given": given,
            "params": params,
            "planned": planned,
        }
        alike.append(work)
        return work

    def _store_work(self, work: Json) -> None:
        columns = (work["id"], self._name, work["date"], work["nominal_date"])
        key = (_dumps(sorted(work["params"].items())), work["kind"], work["planned"])
        succeeded = work["success"]["ended"] if "success" in work else None
        self._execute(
            "INSERT INTO work VALUES (?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?)",
            (*columns, *key, work["changed"], succeeded, _dumps(work)),
        )

    def _migrate_units(self, old: Json, new: Json, definition: Json) -> bool:
        """Returns whether any unit has had an attempt."""
        has_run = False
        found = self._execute("SELECT unit, body FROM units WHERE generation = ?", (old["id"],))
        for unit, body in found.fetchall():
            state = json.loads(body)
            has_run = has_run or "attempts" in state
            path = definition["units"][unit]["path"]
            kind = definition["units"][unit]["kind"]
            if kind.get("once") and "work" in new and self._is_spent(old["id"], unit, state):
                self._spend(new, path, state)
            if kind["type"] == "Approval" and state.get("status") == "running":
                since = state["started"]
                problem = rows.problem("approval", "approval", state["reason"], since, detail=path)
                new["problems"][f"approval {path}"] = problem | {"unit": path}
            self._execute(
                "UPDATE units SET body = ? WHERE generation = ? AND unit = ?",
                (_dumps(rows.unit_state(state)), old["id"], unit),
            )
        return has_run

    def _is_spent(self, generation_id: int, unit: int, state: Json) -> bool:
        """By the new rule, under which a timeout, a kill or a signal spends a job too."""
        if state.get("took_effect") or "process" in state or state.get("status") in _SUCCESSFUL:
            return True
        sql = "SELECT body FROM attempts WHERE generation = ? AND unit = ?"
        for (body,) in self._execute(sql, (generation_id, unit)).fetchall():
            attempt = json.loads(body)
            was_cut_off = attempt.get("reason", "").startswith(("timed out", "died of"))
            if attempt["status"] != "failed" or was_cut_off:
                return True
        return False

    def _spend(self, generation: Json, path: str, state: Json) -> None:
        # An attempt that is still running gets its refund, if no earlier one has spent the job.
        attempt = 0 if state.get("took_effect") else state.get("attempts", 0)
        work = generation["work"]
        spent = {"work": work, "unit": path, "number": generation["number"], "attempt": attempt}
        self._execute("INSERT OR IGNORE INTO spent VALUES (?, ?, ?)", (work, path, _dumps(spent)))

    def _free_place_if_held_after_failure(self, generation: Json, has_run: bool) -> None:
        hold = generation["root"].get("steering", {}).get("hold")
        is_open = generation["root"].get("status", "waiting") in _OPEN
        if hold and hold["reason"][0] == "HELD_AFTER_FAILURE" and is_open and not has_run:
            self._state["hold_next"] = hold["reason"][1]["generation"]
            generation["behind_failure"] = True
            generation["admitted"] = False
            generation["queued_since"] = generation.pop("started", generation["created"])

    def _migrate_state(self) -> None:
        state = self._state
        now = time.time()
        state["definition"] = rows.definition_key(state.get("definition", ""))
        state["planned_by"] = rows.definition_key(state.get("planned_by", ""))
        state["monitors"] = state.pop("watching", {})
        for monitor in state["monitors"].values():
            monitor.pop("trouble", None)  # it will say so again
        state.pop("calendar_warned", None)
        state["known_since"] = min((work["created"] for work in self._work.values()), default=now)
        state["planned_since"] = max((end for _, end in state.get("accounted", ())), default=0.0)
        failed = state.pop("hold_next", "").rpartition("@")[2]
        if failed and int(failed) in self._work_of:
            state["unmended"] = {self._work_of[int(failed)]: int(failed)}
        if first_whole_date := self._first_whole_date():
            state["ledger_from"] = first_whole_date.isoformat()
        if state.get("missing") and state.get("error"):
            problem = rows.problem("error", "file", state["error"], now, jobnet=self._name)
            sql = "INSERT INTO standalone_problems VALUES (?, 'file', ?)"
            self._execute(sql, (self._name, _dumps(problem)))
        self._execute("UPDATE jobnets SET body = ? WHERE name = ?", (_dumps(state), self._name))

    def _first_whole_date(self) -> date | None:
        """If generations have been pruned: the first date of which surely none has been."""
        sql = "SELECT number, date FROM generations WHERE jobnet = ? ORDER BY number DESC"
        expected = self._state.get("numbers", 0)
        oldest = datetime.now(UTC).date()
        for number, day in self._execute(sql, (self._name,)).fetchall():
            if number != expected:
                break
            expected -= 1
            oldest = date.fromisoformat(day)
        return oldest + timedelta(days=1) if expected > 0 else None


def _enter_end(work: Json, generation: Json) -> None:
    root = generation.get("root", {})
    status = root.get("status", "waiting")
    if status in _OPEN:
        return
    run = {
        "generation": generation["id"],
        "number": generation["number"],
        "status": status,
        "ended": root.get("ended", generation["planned"]),
        "started": generation.get("started"),
    }
    work["changed"] = max(work["changed"], run["ended"])
    last = work.get("last")
    is_first_to_run = last is None or last["status"] == "skipped"
    if is_first_to_run or (last and status != "skipped" and run["ended"] >= last["ended"]):
        work["last"] = run
    if status in _SUCCESSFUL:
        work["success"] = run
    elif status != "skipped":
        work["failures"] = work.get("failures", 0) + 1
