"""Many scheduled jobnets: what they cost at rest, and whether one still starts on time."""

import time
from contextlib import closing
from datetime import UTC, datetime

from engine.api.queries import GetBoard, GetPlan
from tests.benchmarks.figures import Figure, cpu_percent, megabytes, percentile, timed
from tests.harness import Site, until

JOBNETS = 5000
STARTS = 10
RULES = [
    'cron = "{minute} {hour} * * *"',
    'cron = "{minute} {hour} * * mon-fri"',
    'at = "{hour}:{minute:02}"',
    'at = "{hour}:{minute:02}"\ndays = "last open"',
    'at = "{hour}:{minute:02}"\ndays = 25\nif_closed = "before"\noffset = -2',
]


def measure(scratch):
    with closing(Site(scratch)) as site:
        _write_jobnets(site)
        for work, measured in _figures(site):
            yield Figure(f"{JOBNETS:,} scheduled jobnets: {work}", measured)


def _write_jobnets(site):
    bank = 'calendars.bank = { closed = ["sat", "sun"], holidays = "JP" }'
    site.write("_settings", f'calendar = "bank"\n{bank}')
    for number in range(JOBNETS):
        hours_ahead = 3 + number % 19  # so that none is due while this runs
        hour = (datetime.now(UTC).hour + hours_ahead) % 24
        rule = RULES[number % len(RULES)].format(minute=number % 60, hour=hour)
        site.write(f"net{number}", f'jobs.work.run = "echo {number}"\n[[schedule]]\n{rule}')


def _figures(site):
    yield "the engine's first start", f"{timed(site.serve):.1f} s"
    site.stop()
    yield "a later start", f"{timed(site.serve):.1f} s"
    time.sleep(5)
    idle = cpu_percent(site.engine.pid, 60)
    yield "idle for a minute", f"{idle:.2f}% CPU, {megabytes(site.engine.pid):.0f} MB"
    delays = [1000 * delay for delay in _delays(site)]
    yield (
        "from a lone start's time to its job's first line",
        f"median {percentile(delays, 0.5):.0f} ms, worst of {STARTS} {max(delays):.0f} ms",
    )
    yield "the next 10 starts, from the engine", f"{timed(lambda: site.ask(GetPlan())):.2f} s"
    yield "every jobnet's row, from the engine", f"{timed(lambda: site.ask(GetBoard())):.2f} s"
    yield "`jobnet plan`, reading every file", f"{timed(lambda: site.jobnet('plan')):.1f} s"


def _delays(site):
    """Schedule a few starts just ahead, and return how late each one's job began."""
    times = [int(time.time()) + 10 + 2 * number for number in range(STARTS)]
    clocks = [f"{datetime.fromtimestamp(due, UTC):%H:%M:%S}" for due in times]
    site.define(
        "lone",
        f'jobs.work.run = "date +%s.%N >> began"\n[[schedule]]\nat = {clocks}\nif_closed = "run"',
    )
    time.sleep(max(0, times[-1] - time.time()))
    until(lambda: len(site.lines("began")) == STARTS)
    return [float(began) - due for began, due in zip(site.lines("began"), times, strict=True)]
