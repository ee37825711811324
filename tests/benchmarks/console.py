"""The console on a real terminal, over 20,000 unfolded units and 100,000 generations of history.

A time runs until the expected text has come out of the terminal. The console is measured both ways:
attached to a headless engine, and with the engine in its own process. There the two share one
interpreter, and the first paint includes the engine's start on unchanged files. Last,
it is attached to an estate of 10,000 jobnets.
"""

import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from engine.model.commands import Hold, Release, Start
from engine.store.database import log_path
from tests.benchmarks.figures import Figure, cpu_percent, percentile
from tests.benchmarks.history import store_history
from tests.harness import Site
from tests.terminal import Terminal

UNITS = 20_000
GENERATIONS = 100_000
JOBNETS = 10_000
STARTS_A_SECOND = 10
KEYS = 200
SIZE = (160, 45)


def arrival(terminal, text, keys="", began=None):
    """The seconds from typing the keys, or from `began`, until the text is written."""
    searched = 0
    if began is None:
        searched = len(terminal.output)
        began = time.perf_counter()
    terminal.type(keys)
    while terminal.output.find(text.encode(), searched) < 0:
        assert time.perf_counter() < began + 60, (
            f"{text!r} did not come to this screen:\n{terminal.text}"
        )
        time.sleep(0.0005)
    return time.perf_counter() - began


def key_to_repaint(terminal):
    """Scrolls down the tree a row at a time. Each key changes the row's number above the tree."""
    arrival(terminal, " 2/", "gj")
    times = []
    for row in range(3, KEYS + 3):
        times.append(arrival(terminal, f" {row}/", "j"))
        time.sleep(0.033)  # as a key that is held down
    return f"{percentile(times, 0.95) * 1000:.0f} ms (median {median(times) * 1000:.0f} ms)"


def prepare(site):
    site.write("past", 'jobs.a.run = "echo begin"')
    store_history(site, "past", GENERATIONS)
    site.write("big", "".join(f'jobs.job{n}.run = ["true"]\n' for n in range(UNITS)))
    site.serve().tell(Start("big", hold=True))
    megabyte = b"".join(b"%063d\n" % n for n in range(2**14))
    with open(log_path(site.state, site.view("past@1").id, 1, 1), "wb") as log:
        log.writelines([*[megabyte] * 1024, b"the last line\n"])


def succeeded(site):
    return sum(unit.status == "succeeded" for unit in site.view("big@1").units)


def work_at(site, how):
    began = time.perf_counter()
    with Terminal.of(site, size=SIZE) as terminal:
        seconds = arrival(terminal, "job9 ", began=began)
        yield Figure(f"Console {how}: first paint of {UNITS:,} units", f"{seconds:.2f} s")
        yield Figure(f"Console {how}: key to repaint, 95th percentile", key_to_repaint(terminal))

        before = succeeded(site)
        began = time.perf_counter()
        site.tell(Release(target="big@1"))
        figure = key_to_repaint(terminal)
        site.tell(Hold(target="big@1"))
        seconds = time.perf_counter() - began
        done = succeeded(site)
        assert done < UNITS, "the jobs ran out before the keys did"
        yield Figure(
            f"Console {how}: the same, at {(done - before) / seconds:.0f} jobs a second", figure
        )

        terminal.press("G")
        terminal.wait_for("big@1 is held")
        arrival(terminal, "go there", ":past@1/a")
        seconds = arrival(terminal, "the last line", "\r")
        yield Figure(f"Console {how}: the end of a 1 GB log", f"{seconds * 1000:.0f} ms")


def idle(site):
    """Nothing runs, and the held generation is past its first minute, when it counts seconds."""
    time.sleep(max(0, site.view("big@1").started + 60 - time.time()))
    with Terminal.of(site, size=SIZE, COLORTERM="truecolor") as terminal:
        terminal.wait_for("job9 ")
        time.sleep(2)
        written = len(terminal.output)
        time.sleep(60)
        yield Figure(
            "Console, idle for a minute",
            f"{(len(terminal.output) - written) / 60:.0f} bytes a second",
        )


def write_estate(site):
    """Its schedules lie far ahead, so that only `steady_starts` brings work."""
    lines = ['schedule = { at = "02:00", days = 2060-01-05 }', 'jobs.step0.run = ["true"]']
    for job in range(1, 10):
        lines.append(f'jobs.step{job} = {{ run = ["true"], after = "step{job - 1}" }}')
    for number in range(JOBNETS):
        site.write(f"net{number:04}", "\n".join(lines))


@contextmanager
def steady_starts(site):
    is_over = threading.Event()

    def start_each():
        began = time.monotonic()
        for number in range(JOBNETS):
            site.start(f"net{number * 37 % JOBNETS:04}")
            if is_over.wait(began + number / STARTS_A_SECOND - time.monotonic()):
                return

    starter = threading.Thread(target=start_each)
    starter.start()
    try:
        yield
    finally:
        is_over.set()
        starter.join()


def estate(site):
    def figure(work, measured):
        return Figure(f"Console, {JOBNETS:,} jobnets: {work}", measured)

    began = time.perf_counter()
    with Terminal.of(site, size=SIZE) as terminal:
        yield figure("first paint", f"{arrival(terminal, 'net0009 ', began=began):.2f} s")
        yield figure("key to repaint, 95th percentile", key_to_repaint(terminal))
        seconds = arrival(terminal, "net7777 ", "/net7777\r")
        yield figure("a filter of seven letters", f"{seconds:.2f} s")
        arrival(terminal, "net7778 ", "\x1b")
        time.sleep(1)
        yield figure("its CPU when idle", f"{cpu_percent(terminal.process.pid, 10):.0f}%")
        with steady_starts(site):
            busy = f"at {STARTS_A_SECOND} generations a second"
            yield figure(f"its CPU {busy}", f"{cpu_percent(terminal.process.pid, 20):.0f}%")
        yield figure("the Plan pane", f"{arrival(terminal, 'all jobnets', '6'):.2f} s")
        yield figure("the Night pane", f"{arrival(terminal, 'last 24h', '7'):.2f} s")


def measure(scratch):
    with closing(Site(scratch)) as site:
        prepare(site)
        yield from work_at(site, "attached")
        yield from idle(site)
        site.stop()
        yield from work_at(site, "with its engine")
    with closing(Site(Path(scratch) / "estate")) as site:
        write_estate(site)
        yield from estate(site.serve())
