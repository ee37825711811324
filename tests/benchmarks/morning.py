"""The questions about the past, on a year of 1,000 daily jobnets; and a search of a 1 GB line.

The real rules play the year's first night. SQL then copies that night's rows to each later one.
"""

import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from statistics import median

from engine.model.commands import Reload, Rerun
from engine.model.durations import DAY, HOUR
from engine.store.database import log_path
from tests.benchmarks.delays import (
    PROBE,
    command,
    disturbed_by,
    disturbed_by_commands,
    in_words,
    start_delay,
    start_delays_during,
)
from tests.benchmarks.figures import Figure, megabytes, timed
from tests.harness import Site
from tests.sim import Sim

JOBNETS = 1000
NIGHTS = 365
FOLLOWERS = 10  # of each jobnet, so that all depend on the first
FAILING = 50  # one jobnet in so many fails each night, and is rerun
QUESTIONS = (
    ("report",),
    ("report", "--html", "report.html"),
    ("stats",),
    ("stats", "net1"),
    ("impact", "net0@next"),
)

_NIGHTS = (
    "WITH RECURSIVE nights(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM nights WHERE n < :last)"
)


def shifted(times=(), ids=(), dates=(), numbers=()):
    """SQL for a row's JSON as it is `n` nights later. The arguments are paths in it."""

    def old(path):
        return f"json_extract(body, '$.{path}')"

    new = {path: f"{old(path)} + n * {DAY}" for path in times}
    new |= {path: f"{old(path)} + n * :ids" for path in ids}
    new |= {path: later(old(path)) for path in dates}
    new |= dict.fromkeys(numbers, "n + 1")
    changes = ", ".join(f"'$.{path}', {value}" for path, value in new.items())
    return f"json_replace(body, {changes})"


def later(day):
    return f"date({day}, n || ' days')"


def copy_statements():
    generation = shifted(
        times=(
            "created",
            "planned",
            "started",
            "root.started",
            "root.ended",
            "first_failure.since",
        ),
        ids=("id", "work", "set.id", "set.first", "set.start"),
        dates=("date", "nominal_date"),
        numbers=("number",),
    )
    work = shifted(
        times=("created", "changed", "planned", "last.ended", "success.ended"),
        ids=("id", "last.generation", "success.generation"),
        dates=("date", "nominal_date"),
        numbers=("last.number", "success.number"),
    )
    ran = shifted(times=("started", "ended"))
    night = f"n * {DAY}"
    columns = {
        "generations": f"""id + n * :ids, jobnet, n + 1, definition, {later("date")},
            planned + {night}, set_id + n * :ids, started + {night}, ended + {night}, problem,
            {generation}, work + n * :ids, must_be_told, problem_kind""",
        "work": f"""id + n * :ids, jobnet, {later("date")}, {later("nominal_date")}, params, kind,
            planned + {night}, terms, changed + {night}, succeeded + {night}, {work}""",
        "outcomes": f"id + n * :ids, time + {night}, jobnet, status, took + n % 7, failures",
        "units": f"generation + n * :ids, unit, {ran}",
        "attempts": f"generation + n * :ids, unit, number, {ran}",
    }
    for table, copied in columns.items():
        yield f"{_NIGHTS} INSERT INTO {table} SELECT {copied} FROM nights CROSS JOIN {table}"
    yield """UPDATE jobnets SET body = json_set(
        body, '$.numbers', :last + 1, '$.accounted[0][1]', :now) WHERE name != 'probe'"""
    yield "UPDATE shared SET body = json_set(body, '$.next_id', (:last + 1) * :ids)"


def write_estate(site, start):
    site.write("_settings", 'timezone = "UTC"\nkeep = "400d"')
    site.write("probe", PROBE)
    for number in range(JOBNETS):
        lines = [f'schedule.at = "{start:%H:%M}"', 'deadline = "4h"', 'jobs.work.run = "true"']
        if number:
            lines.append(f'jobs.input.wait_jobnet = "net{number // FOLLOWERS}"')
            lines.append('jobs.work.after = "input"')
        site.write(f"net{number}", "\n".join(lines))


def play_first_night(site, start):
    sim = Sim(site.folder, now=datetime.fromtimestamp(start - HOUR, UTC).isoformat())
    sim.read_folder().run_until(start)
    while sim.running:
        key, launch = next(iter(sim.running.items()))
        name = launch.built_ins["JOBNET_NAME"]
        fails = int(name.removeprefix("net")) % FAILING == 0 and key.attempt == 1
        sim.advance(10)
        sim.exit(key, code=int(fails))
        if fails:
            sim.do(Rerun(target=f"{name}@1"))
    return sim


def store_year(site):
    last_start = (time.time() - 6 * HOUR) // 60 * 60
    write_estate(site, datetime.fromtimestamp(last_start, UTC))
    sim = play_first_night(site, last_start - (NIGHTS - 1) * DAY)
    values = {"last": NIGHTS - 1, "ids": sim.registry.engine.next_id, "now": time.time()}
    site.state.mkdir(0o700)
    with closing(sqlite3.connect(site.state / "state.db")) as database, database:
        sim.store.connection.backup(database)
        database.execute("PRAGMA cache_size = -200000")
        for statement in copy_statements():
            database.execute(statement, values)


def year(site):
    store_year(site)
    site.serve()
    report = site.json("report")
    assert (len(report["ran"]), len(report["mended"])) == (JOBNETS, JOBNETS // FAILING)
    assert {row["runs"] for row in site.json("stats")} == {NIGHTS}
    for question in QUESTIONS:
        seconds = median(timed(partial(site.jobnet, *question)) for _ in range(3))
        yield Figure(f"`{' '.join(question)}` on a year of 1,000 daily jobnets", f"{seconds:.2f} s")
    start_delay(site)  # the first has to start a keeper
    yield Figure("A start, with nothing asked", in_words([start_delay(site) for _ in range(50)]))
    yield from disturbed_by_commands(
        site,
        *map(" ".join, QUESTIONS),
        *("status", "history --since 30d", "problems", "audit", "metrics", "grep needle net1"),
        "report --since 400d --html year.html",
        "backup backup.tar",
    )
    yield disturbed_by(site, "the pruning of two months", partial(prune, site))


def prune(site):
    site.write("_settings", 'timezone = "UTC"\nkeep = "305d"')
    site.tell(Reload())
    with closing(sqlite3.connect(site.state / "state.db")) as database:
        oldest = "SELECT planned FROM generations ORDER BY id LIMIT 1"
        while database.execute(oldest).fetchone()[0] < time.time() - 306 * DAY:
            time.sleep(1)


def search(site):
    site.write("probe", PROBE)
    site.write("net", 'jobs.a.run = "echo"')
    generation = site.serve().ended(site.start("net"))
    with open(log_path(site.state, generation.id, unit=1, attempt=1), "wb") as log:
        for _ in range(1000):
            log.write(b"0123456789" * 100_000)
        log.write(b"needle\n")
    assert site.json("grep", "nothing", "probe", code=1) == []
    start_delay(site)
    before = megabytes(site.engine.pid)
    began = time.perf_counter()
    delays = []
    engine_peak = before
    for delay in start_delays_during(site, command(site, "grep", "ne+dle", "net")):
        delays.append(delay)
        engine_peak = max(engine_peak, megabytes(site.engine.pid))
    seconds = time.perf_counter() - began
    yield Figure(
        "`grep` through a line of 1 GB",
        f"{seconds:.1f} s; the engine grows by {engine_peak - before:.0f} MB",
    )
    yield Figure("A start meanwhile", in_words(delays))


def measure(scratch):
    for work in (year, search):
        with closing(Site(scratch / work.__name__)) as site:
            yield from work(site)
