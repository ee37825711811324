"""Dumps a state of the current format, with something in every table, for later releases to open."""

import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from engine.store.migrations import MIGRATIONS

from tests.harness import Site, until

FILES = {
    "_settings": """
        host_name = "east"
        pools.db = 1
        notify = { run = "false", on = "failed" }
        calendars.bank = { closed = ["sat", "sun", "12-31", 2027-08-13], base_day = 26, base_time = "06:00" }
        hosts.db1.ssh = "db1"
        workgroups.etl.hosts = "db1"
        """,
    "flow": """
        params.REGION = "east"
        defaults = { cwd = "/", pools = "db" }
        jobs.check = { run = 'echo "N=7" >> "$JOBNET_OUTPUT"; exit 4', warn_above = 3, timeout = "1h", once = true }
        jobs.low = { after = "check", judge.code = "4..5", then = "order", else = "note" }
        jobs.order = { for_each.STORE = ["001", "東京"], run = ["test", "${N}", "=", "7"] }
        jobs.note = { run = "true", on = "etl" }
        jobs.entry = { after = "low", run = '[ "$JOBNET_ATTEMPT" -gt 2 ]', retry = { count = 1, delay = "0s" } }
        jobs.page = { recovers = "entry", send_event = { id = "100", message = "${REGION}" } }
        jobs.last = { after = "entry", wait = "10ms" }
        """,
    "orders": """
        chain = true
        defaults.cwd = "/"
        jobs.take = { run = 'echo "ORDER=4711" >> "$JOBNET_OUTPUT"', on_code."3..9" = "done" }
        jobs.ship = { run = '[ "$SCHEDULE_RESTARTING$ORDER" = 14711 ]', on_error = "suspend", next = "done" }
        jobs.done.end = "succeeded"
        """,
    "payroll": """
        calendar = "bank"
        timezone = "Asia/Tokyo"
        deadline = "06:00"
        schedule = { at = "25:30", days = [25, "last open"], if_closed = "before", from = 2999-01-01 }
        jobs.ok.approval = { message = "Pay?", by = "@payroll" }
        """,
    "inbox": """
        start.events.go = { wait_event = "100", pass.WHAT = "message" }
        start.events.file.wait_file = "/nonexistent/*.csv"
        jobs.load.run = "true"
        """,
}
TARGETS = ("flow@1", "orders@1", "payroll@1")

with tempfile.TemporaryDirectory() as scratch, closing(Site(scratch)) as site:
    for name, text in FILES.items():
        site.write(name, text)
    site.serve().ended(site.start("flow", REGION="west"))
    site.reaches(site.start("orders"), "held")
    site.jobnet("hold", "payroll@next/ok", "--note", "until the audit")
    until(lambda: "1 unpaired" in site.view("inbox@1").reason)
    site.stop()
    with closing(sqlite3.connect(site.state / "state.db")) as database:
        dump = "\n".join([*database.iterdump(), f"PRAGMA user_version = {len(MIGRATIONS)};\n"])
    shown = {target: site.json("status", target) for target in TARGETS}
    for generation in shown.values():  # these depend on the day on which they are asked
        generation.pop("forecast")
    (folder := Path(__file__).with_name("states")).mkdir(exist_ok=True)
    (folder / f"{len(MIGRATIONS)}.sql").write_text(dump.replace(scratch, "/srv"))
    (folder / f"{len(MIGRATIONS)}.json").write_text(json.dumps(shown, indent=1) + "\n")
