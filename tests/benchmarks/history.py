"""A long history: what it costs a command, and the engine's memory."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from statistics import median

from tests.benchmarks.figures import Figure, cpu_percent, megabytes, timed
from tests.harness import Site, until

_FIRST_AND_FREE_ID = """
    SELECT generations.id, json_extract(shared.body, '$.next_id')
    FROM generations, shared WHERE jobnet = ?
"""
# The number and the id of each copy.
_COPIES = """
    WITH RECURSIVE copies(n, new) AS
    (SELECT 2, :free UNION ALL SELECT n + 1, new + :step FROM copies WHERE n < :count)
"""
_COPY_STATEMENTS = (
    f"""{_COPIES} INSERT INTO generations
        SELECT new, jobnet, n, definition, date, planned, n, started, ended, problem,
            json_set(body, '$.id', new, '$.number', n), work, must_be_told, problem_kind
        FROM generations, copies WHERE id = :first""",
    f"""{_COPIES} INSERT INTO units
        SELECT new, unit, body FROM units, copies WHERE generation = :first""",
    f"""{_COPIES} INSERT INTO attempts
        SELECT new, unit, number, body FROM attempts, copies WHERE generation = :first""",
    "UPDATE jobnets SET body = json_set(body, '$.numbers', :count) WHERE name = :name",
    "UPDATE shared SET body = json_set(body, '$.next_id', :free + :count * :step)",
)


def store_history(site, name, count):
    """Run the jobnet once, and copy that generation until there are so many.

    No engine may be serving.
    """
    assert site.serve().ended(site.start(name)).generation == 1
    site.stop()
    with closing(sqlite3.connect(site.state / "state.db")) as database, database:
        first, free = database.execute(_FIRST_AND_FREE_ID, (name,)).fetchone()
        values = {"name": name, "count": count, "first": first, "free": free, "step": free - first}
        for statement in _COPY_STATEMENTS:
            database.execute(statement, values)


def status(site):
    site.write("net", 'jobs.a.run = "true"')
    store_history(site, "net", 100_000)
    site.serve()
    time.sleep(5)
    bare_imports = [sys.executable, "-c", "import click, msgspec"]
    ours = []
    floor = []
    for _ in range(51):  # in turn, so that both meet the same load
        ours.append(timed(partial(site.jobnet, "status")))
        floor.append(timed(partial(subprocess.run, bare_imports)))
    yield Figure("`jobnet status`, 100,000 generations stored", f"{1000 * median(ours):.0f} ms")
    yield Figure(
        "Python importing click and msgspec, in turn with that", f"{1000 * median(floor):.0f} ms"
    )
    idle = cpu_percent(site.engine.pid, 60)
    yield Figure(
        "That engine, idle for a minute", f"{megabytes(site.engine.pid):.0f} MB, {idle:.2f}% CPU"
    )


def memory(site):
    site.write("net", 'max_running = 4\njobs.a.run = ["true"]')
    site.serve()
    sizes = {}
    for done in range(500, 100_001, 500):
        for _ in range(500):
            last = site.start("net")
        until(lambda target=last: site.view(target).has_ended)
        sizes[done] = megabytes(site.engine.pid)
    before = sizes[10_000]
    after = sizes[100_000]
    yield Figure(
        "Memory after running 100,000 generations, against after 10,000",
        f"{after / before:.2f}× ({after:.0f} MB, {before:.0f} MB)",
    )


def measure(scratch):
    for work in (status, memory):
        with closing(Site(scratch / work.__name__)) as site:
            yield from work(site)
