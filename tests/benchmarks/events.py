"""Monitors: how soon a line starts a job, floods, idling, and a huge log."""

import time
from contextlib import closing

from engine.api.client import Client
from engine.api.queries import GetBoard
from engine.model.commands import PostEvent
from tests.benchmarks.figures import Figure, cpu_percent, megabytes, percentile, timed
from tests.harness import Site, until
from tests.monitors.rigs import append, has_looked, monitor

LINES = 50
FLOOD = 10_000
_NOTE = """jobs.note = { shell = "sh", run = 'echo "$V" >> runs' }"""


def latency(site):
    jobs = "jobs.note.run = 'echo \"$V $EPOCHREALTIME\" >> runs'"
    monitor(site, 'wait_log = { path = "logs/app.log", match = "[0-9]" }', "line", jobs)
    (site.folder / "logs").mkdir()
    time.sleep(1)
    for count in range(1, LINES + 1):
        append(site.folder / "logs/app.log", f"{time.time()}\n")
        until(lambda count=count: len(site.lines("runs")) == count)
        time.sleep(0.1 + count % 7 / 100)  # uneven, so as not to fall into step with a timer
    delays = []
    for line in site.lines("runs"):
        written, started = map(float, line.split())
        delays.append(1000 * (started - written))
    yield Figure(
        f"From a log line to its job's first command, {LINES} times",
        f"median {percentile(delays, 0.5):.0f} ms, p95 {percentile(delays, 0.95):.0f} ms",
    )


def _flood(site, what, send):
    """Time from the first occurrence that `send` causes until the last one's job has run."""
    expected = [str(number) for number in range(FLOOD)]
    began = time.perf_counter()
    send(expected)
    size = len("\n".join(expected)) + 1
    until(lambda: (site.folder / "runs").stat().st_size >= size, seconds=900)
    seconds = time.perf_counter() - began
    assert site.lines("runs") == expected, "not once each, in order"
    return Figure(
        f"{FLOOD:,} {what}, each a generation of one job, in order",
        f"{seconds:.1f} s, {FLOOD / seconds:.0f}/s",
    )


def events(site):
    def send(names):
        with closing(Client(site.folders)) as client:
            for name in names:
                client.tell(PostEvent("go", message=name))

    monitor(site, 'wait_event = "go"', "message", _NOTE)
    yield _flood(site, "events", send)


def files(site):
    def send(names):
        for name in names:
            site.touch(f"in/{name}")

    (site.folder / "in").mkdir()
    monitor(site, 'wait_file = "in/*"', "name", _NOTE)
    yield _flood(site, "files", send)


def idle(site):
    for number in range(1000):
        (site.folder / f"in/{number}").mkdir(parents=True)
        site.write(f"net{number}", f'{_NOTE}\nstart.events.it.wait_file = "in/{number}/*.csv"')
    has_looked(site.serve())
    time.sleep(5)
    # Long enough to hold a whole round of rescans.
    yield Figure(
        "1,000 jobnets that each watch a folder, idle",
        f"{cpu_percent(site.engine.pid, 100):.1f}% of a core",
    )


def huge_log(site):
    site.write(
        "net", 'jobs.it.wait_log = { path = "app.log", match = "ERROR.*disk", from_start = true }'
    )
    block = (
        b"2027-01-04 09:00:00 INFO order 1234567 was accepted from the east store, in 12 ms\n"
        * 10_000
    )
    with open(site.folder / "app.log", "wb") as log:
        while log.tell() < 10**9:
            log.write(block)
        log.write(b"ERROR the disk is full\n")
    before = megabytes(site.serve().engine.pid)
    peak = before
    answers = []
    began = time.perf_counter()
    target = site.start("net")
    while not site.view(target).has_ended:
        answers.append(timed(lambda: site.ask(GetBoard())))
        peak = max(peak, megabytes(site.engine.pid))
        time.sleep(0.05)
    assert site.view(target).status == "succeeded"
    seconds = time.perf_counter() - began
    yield Figure(
        "A 1 GB log searched to its last line", f"{seconds:.1f} s, memory +{peak - before:.0f} MB"
    )
    yield Figure("The slowest answer to a query meanwhile", f"{1000 * max(answers):.0f} ms")


def measure(scratch):
    for work in (latency, events, files, idle, huge_log):
        with closing(Site(scratch / work.__name__)) as site:
            yield from work(site)
