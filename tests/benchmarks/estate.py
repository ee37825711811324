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
BURST_IS_OVER = 4  # seconds after the whole minute
LONGEST_DISTURBANCE = 30
_MINUTES_BETWEEN_STARTS = 24 * 60 // STARTS_A_DAY

SETTINGS = """
timezone = "UTC"
calendars.bank = { holidays = "JP" }
max_jobs = 100
"""
COMMANDS = (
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
    "backup backup.tar",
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


def change_every_definition(site, seconds):
    change_settings(site, f'pools.spare = 1\ndefaults.kill_grace = "{seconds}s"')


def wait_until_second(first, last):
    """Wait until the clock is in this part of a minute."""
    while not first <= time.time() % 60 < last:
        time.sleep(0.05)


def between_bursts(site):
    """Each disturbance begins so that it is over before the next whole minute."""
    disturbances = {
        "nothing else": partial(time.sleep, 10),
        "a console's first poll": partial(first_poll, site),
        **{f"`{line}`": delays.command(site, *line.split()) for line in COMMANDS},
        "an edit and a new file": partial(edit_files, site),
        "a change of the settings": partial(change_settings, site, "pools.spare = 1"),
        "a change of every definition": partial(change_every_definition, site, 5),
    }
    for what, work in disturbances.items():
        wait_until_second(BURST_IS_OVER, 60 - LONGEST_DISTURBANCE)
        yield delays.disturbed_by(site, what, work)


def in_bursts(site):
    """A burst alone keeps two cores busy for a second or two. Here the heaviest work meets one."""
    whole_change = timed(partial(change_every_definition, site, 6))
    seconds_before_burst = {
        "a burst": (1, partial(time.sleep, BURST_IS_OVER)),
        "a burst and a console's first poll": (1, partial(first_poll, site)),
        "a burst and the reading of every file": (2, partial(change_every_definition, site, 7)),
        "a burst and their coming into force": (
            whole_change - 3,
            partial(change_every_definition, site, 8),
        ),
    }
    for what, (lead, work) in seconds_before_burst.items():
        wait_until_second(60 - lead, 60.5 - lead)
        yield delays.disturbed_by(site, what, work)


def measure(scratch):
    with closing(Site(scratch)) as site:
        write_estate(site)
        yield Figure(f"{JOBNETS:,} jobnets: the engine's first start", f"{timed(site.serve):.1f} s")
        restarts = ", ".join(f"{restart(site):.2f} s" for _ in range(3))
        yield Figure("From a restart to the first job, three times", restarts)
        yield from long_run(site)
        yield from between_bursts(site)
        yield from in_bursts(site)
