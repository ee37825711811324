"""10,000 scheduled jobnets of ten jobs each, which together run a million jobs a day.

Each starts ten times a day, on a whole minute, so the work comes in bursts of 69 generations. One
in ten has a deadline, one in ten a calendar with holidays, and one in twenty is initiated by its
neighbour in place of a schedule. `MINUTES=1 make bench ONLY=estate` shortens the long run.
"""

import os
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

from console.tui.data.poller import Interest, Poller
from console.tui.data.rows import NEXT, RowKey
from engine.api.client import Client
from engine.api.queries import GetHistory
from engine.model.commands import Reload
from tests.benchmarks import delays
from tests.benchmarks.figures import Figure, cpu_seconds, megabytes, timed
from tests.harness import Site

JOBNETS = 10_000
JOBS = 10
STARTS_A_DAY = 10
CONSOLES = 20
MINUTES = float(os.environ.get("MINUTES", "10"))
POLL_PERIOD = 0.25
_MINUTES_BETWEEN_STARTS = 24 * 60 // STARTS_A_DAY

SETTINGS = """
timezone = "UTC"
calendars.bank = { holidays = "JP" }
max_jobs = 100
"""
QUERIES = (
    "status",
    "status --json",
    "plan",
    "problems",
    "history",
    "report",
    "stats",
    "impact net0@next",
    "changes",
    "audit",
    "grep needle",
    "health",
    "metrics",
    "reload",
)


def definition(number):
    minutes = range(number % _MINUTES_BETWEEN_STARTS, 24 * 60, _MINUTES_BETWEEN_STARTS)
    times = [f"{minute // 60}:{minute % 60:02}" for minute in minutes]
    lines = [f'description = "The work of branch {number}"']
    if number % 20 == 0:
        lines.append(f'initiates = ["net{number + 1}"]')
    if number % 20 != 1:
        lines.append(f"schedule.at = {times}")
    if number % 10 == 2:
        lines.append('deadline = "1h"')
    if number % 10 == 3:
        lines += ['calendar = "bank"', 'schedule.if_closed = "run"']
    for job in range(JOBS):
        lines += [f"[jobs.step{job}]", f'run = "echo {number} {job}"']
        if job:
            lines.append(f'after = "step{job - 1}"')
    return "\n".join(lines)


def write_estate(site):
    site.write("_settings", SETTINGS)
    site.write("probe", delays.PROBE)
    for number in range(JOBNETS):
        site.write(f"net{number}", definition(number))


def restart(site):
    """Seconds from the start of the engine's process to the first command of a job."""
    site.stop()
    began = time.time()
    site.serve()
    delays.start_delay(site)
    return float(site.lines("begun")[-1]) - began


@contextmanager
def consoles(site):
    """They ask what consoles ask, with the console's own code, and paint nothing."""
    is_over = threading.Event()
    has_begun = threading.Barrier(CONSOLES + 1)

    def watch(number):
        interest = Interest(generations={RowKey(f"net{20 * number}", NEXT): tuple(range(JOBS))})
        with closing(Client(site.folders)) as client:
            poller = Poller(client.ask)
            poller.poll(interest)
            has_begun.wait()
            while not is_over.wait(POLL_PERIOD):
                poller.poll(interest)

    with ThreadPoolExecutor(CONSOLES) as threads:
        watchers = [threads.submit(watch, number) for number in range(CONSOLES)]
        try:
            has_begun.wait(600)
            yield
        finally:
            is_over.set()
        for watcher in watchers:
            watcher.result()


def long_run(site):
    engine = site.engine.pid
    with consoles(site):
        began = time.time()
        cpu_before = cpu_seconds(engine)
        peak = 0
        while time.time() < began + 60 * MINUTES:
            time.sleep(1)
            peak = max(peak, megabytes(engine))
        seconds = time.time() - began
        share = (cpu_seconds(engine) - cpu_before) / seconds
    history = site.ask(GetHistory(count=10_000))
    ran = [view for view in history if view.has_ended and (view.started or 0) >= began]
    assert {view.status for view in ran} == {"succeeded"}
    rate = len(ran) * JOBS / seconds * 24 * 3600
    yield Figure(
        f"{MINUTES:g} minutes at {rate:,.0f} jobs a day, with {CONSOLES} consoles",
        f"{share:.0%} of a core, at most {peak:.0f} MB",
    )


def first_poll(site):
    """In another process, since taking in the answer would hold up the probes of this one."""
    with ProcessPoolExecutor(1) as processes:
        processes.submit(_poll_once, site.folders).result()


def _poll_once(folders):
    with closing(Client(folders)) as client:
        Poller(client.ask).poll(Interest())


def change_settings(site, more):
    site.write("_settings", SETTINGS + more)
    site.tell(Reload())


def edit_files(site):
    site.write("net4", definition(4).replace("echo", "echo edited"))
    site.write("added", definition(JOBNETS + 4))
    site.tell(Reload())


def disturbances(site):
    yield delays.disturbed_by(site, "a minute with nothing asked", partial(time.sleep, 60))
    yield delays.disturbed_by(site, "a console's first poll", partial(first_poll, site))
    yield from delays.disturbed_by_commands(site, *QUERIES, "backup backup.tar")
    yield delays.disturbed_by(site, "an edit and a new file", partial(edit_files, site))
    same_meaning = partial(change_settings, site, "pools.spare = 1")
    yield delays.disturbed_by(site, "a change of the settings", same_meaning)
    new_meaning = partial(change_settings, site, 'pools.spare = 1\ndefaults.kill_grace = "5s"')
    yield delays.disturbed_by(site, "a change of every definition", new_meaning)


def measure(scratch):
    with closing(Site(scratch)) as site:
        write_estate(site)
        yield Figure(f"{JOBNETS:,} jobnets: the engine's first start", f"{timed(site.serve):.1f} s")
        restarts = ", ".join(f"{restart(site):.2f} s" for _ in range(3))
        yield Figure("From a restart to the first job, three times", restarts)
        yield from long_run(site)
        yield from disturbances(site)
