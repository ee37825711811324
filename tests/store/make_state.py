"""Dumps a state of the current format, for later releases to open. No table in it is empty."""

import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from engine.store.migrations import MIGRATIONS
from tests.harness import Site, until

STATES = Path(__file__).with_name("states")
FILES = {
    "_settings": """
        host_name = "east"
        pools.db = 1
        notify = { run = "false", on = "failed" }
        calendars.bank.closed = ["sat", "sun", "12-31", 2027-08-13]
        calendars.bank.base_day = 26
        calendars.bank.base_time = "06:00"
        hosts.db1.ssh = "db1"
        workgroups.etl.hosts = "db1"
        """,
    "flow": """
        params.REGION = "east"
        defaults = { cwd = "/", pools = "db" }
        jobs.check.run = 'echo "N=7" >> "$JOBNET_OUTPUT"; exit 4'
        jobs.check.warn_above = 3
        jobs.check.timeout = "1h"
        jobs.check.once = true
        jobs.low = { after = "check", judge.code = "4..5", then = "order", else = "note" }
        jobs.order = { for_each.STORE = ["001", "東京"], run = ["test", "${N}", "=", "7"] }
        jobs.note = { run = "true", on = "etl" }
        jobs.entry.after = "low"
        jobs.entry.run = '[ "$JOBNET_ATTEMPT" -gt 2 ]'
        jobs.entry.retry = { count = 1, delay = "0s" }
        jobs.page = { recovers = "entry", send_event = { id = "100", message = "${REGION}" } }
        jobs.last = { after = "entry", wait = "10ms" }
        """,
    "orders": """
        chain = true
        defaults.cwd = "/"
        jobs.take = { run = 'echo "ORDER=4711" >> "$JOBNET_OUTPUT"', on_code."3..9" = "done" }
        jobs.ship.run = '[ "$SCHEDULE_RESTARTING$ORDER" = 14711 ]'
        jobs.ship.on_error = "suspend"
        jobs.ship.next = "done"
        jobs.done.end = "succeeded"
        """,
    "payroll": """
        calendar = "bank"
        timezone = "Asia/Tokyo"
        deadline = "06:00"
        schedule.at = "25:30"
        schedule.days = [25, "last open"]
        schedule.if_closed = "before"
        schedule.from = 2999-01-01
        jobs.ok.approval = { message = "Pay?", by = "@payroll" }
        """,
    "inbox": """
        start.events.go = { wait_event = "100", pass.WHAT = "message" }
        start.events.file.wait_file = "/nonexistent/*.csv"
        jobs.load.run = "true"
        """,
    "rates": 'jobs.came.wait_file = { path = "rates.csv", settle = "0s" }',
    "rates.csv": "1.08",
    "broken": "[jobs",
}
TARGETS = ("flow@1", "orders@1", "payroll@1", "rates@1")
REMOVED_GENERATION = 9999
# With SQLite, tickets are in files. Only a cursor of hundreds of files has parts, and only
# a set that reaches another host has anything outgoing.
MAY_BE_EMPTY = ("tickets", "cursor_parts", "outgoing")


def play(site):
    for name, text in FILES.items():
        site.write(name, text)
    site.serve().ended(site.start("flow", REGION="west"))
    site.reaches(site.start("orders"), "held")
    site.ended(site.start("rates"))
    site.jobnet("hold", "payroll@next/ok", "--note", "until the audit")
    until(lambda: "1 unpaired" in site.view("inbox@1").reason)
    site.stop()


def dump(site):
    with closing(sqlite3.connect(site.state / "state.db")) as database, database:
        # An engine leaves such a row only if it stops between a generation and its logs.
        database.execute("INSERT INTO pruned VALUES (?)", (REMOVED_GENERATION,))
        tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
        for (table,) in tables.fetchall():
            has_rows = database.execute(f"SELECT 1 FROM {table}").fetchone()
            assert has_rows or table in MAY_BE_EMPTY, f"{table} is empty"
        return "\n".join([*database.iterdump(), f"PRAGMA user_version = {len(MIGRATIONS)};\n"])


def shown(site):
    generations = {target: site.json("status", target) for target in TARGETS}
    for generation in generations.values():  # it depends on the day on which it is asked
        generation.pop("forecast")
    return json.dumps(generations, indent=1) + "\n"


def main():
    with tempfile.TemporaryDirectory() as scratch, closing(Site(scratch)) as site:
        play(site)
        (STATES / f"{len(MIGRATIONS)}.sql").write_text(dump(site).replace(scratch, "/srv"))
        (STATES / f"{len(MIGRATIONS)}.json").write_text(shown(site).replace(scratch, "/srv"))


if __name__ == "__main__":
    main()
