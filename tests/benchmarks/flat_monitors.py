"""Whether monitors cost the same for each item at ten times the size."""

import os
import time
from contextlib import closing

from engine.api.client import Client
from engine.model.commands import PostEvent
from tests.benchmarks._costs import PATIENCE, measured, wait_until_idle
from tests.benchmarks.figures import Figure
from tests.harness import Site, until
from tests.monitors.rigs import append, has_looked, monitor

_NOTE = """jobs.note = { shell = "sh", run = 'echo "$V" >> runs' }"""
_SELDOM = 'interval = "1h"'  # so that only notifications cause scans while the cost is measured
_UNWANTED_EVENTS = 1000
_ARRIVALS = 50
_QUIET = 1.5  # long enough for a monitor to store what it stores only once a second


def _wait_for_runs(site, count):
    until(lambda: len(site.lines("runs")) == count, seconds=PATIENCE)


def pairs_of_events(site, size):
    """All waits begin at once, and the end of each sends the event for the next."""
    units = ['jobs.go.wait_event = "go"']
    for number in range(size):
        earlier = f"wait{number - 1}" if number else "go"
        units.append(f'jobs.wait{number}.wait_event = "e{number}"')
        units.append(f'jobs.send{number} = {{ send_event = "e{number}", after = "{earlier}" }}')
    units.append(f'jobs.last = {{ run = "echo >> runs", after = "wait{size - 1}" }}')
    site.write("net", "\n".join(units))
    site.serve()
    with measured(site, size, _QUIET) as cost:
        site.start("net")
        site.tell(PostEvent("go"))
        _wait_for_runs(site, 1)
    return cost


def unwanted_events(site, size):
    for number in range(size):
        site.write(f"net{number}", f'{_NOTE}\nstart.events.it.wait_event = "e{number}"')
    has_looked(site.serve())
    with closing(Client(site.folders)) as client, measured(site, _UNWANTED_EVENTS, _QUIET) as cost:
        for _ in range(_UNWANTED_EVENTS):
            client.tell(PostEvent("unwanted"))
    return cost


def lines_in_many_logs(site, size):
    """From the start of the wait until a new line of each log has been read."""
    logs = [site.write(f"logs/{number}.log", "old\n") for number in range(size)]
    wait = 'wait_log = { path = "logs/*.log", match = "ERROR" }'
    site.serve()
    with measured(site, size, _QUIET) as cost:
        site.define("net", f'{_NOTE}\n[start.events.it]\n{wait}\n{_SELDOM}\npass.V = "line"')
        wait_until_idle(site, _QUIET)
        for log in logs:
            append(log, "fine\n")
        append(logs[-1], "ERROR\n")
        _wait_for_runs(site, 1)
    return cost


def new_file_among_old(site, size):
    inbox = site.root / "in"
    inbox.mkdir()
    for number in range(size):
        os.mknod(inbox / f"old{number}.csv")
    time.sleep(0.1)  # so that all are older than the wait
    wait = f'wait_file = {{ path = "{inbox}/*.csv", existing = false, settle = "0.1s" }}'
    monitor(site, f"{wait}\n{_SELDOM}", "name", _NOTE)

    def send(count):
        (inbox / f"new{count}.csv").touch()
        _wait_for_runs(site, count)

    send(1)  # by then the scans with which monitoring begins are over
    send(2)
    with measured(site, _ARRIVALS, _QUIET) as cost:
        for count in range(3, 3 + _ARRIVALS):
            send(count)
    return cost


_WORK = (
    (pairs_of_events, 300, "A pair of `wait_event` and `send_event`, among {}"),
    (unwanted_events, 300, "An unwanted event, with {} listeners"),
    (lines_in_many_logs, 600, "A log of a `wait_log`, among {}"),
    (new_file_among_old, 10_000, "A new file, beside {} old ones"),
)


def measure(scratch):
    for work, small, words in _WORK:
        costs = []
        for size in (small, 10 * small):
            with closing(Site(scratch / f"{work.__name__}{size}")) as site:
                costs.append(work(site, size))
        yield _figure(words.format(f"{small:,} and {10 * small:,}"), *costs)


def _figure(work, small, large):
    seconds = f"{1000 * small.seconds:.2f} and {1000 * large.seconds:.2f} ms of CPU"
    written = f"{small.written / 1000:.1f} and {large.written / 1000:.1f} kB"
    return Figure(work, f"{seconds}; {written}")
