"""Many scheduled jobnets: what they cost at rest, and whether one of them still starts on time."""

import time
from contextlib import closing
from datetime import UTC, datetime

from engine.api.queries import GetBoard, GetPlan
from tests.benchmarks.figures import Figure, cpu_percent, megabytes, timed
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
        site.write(
            "_settings",
            'calendar = "bank"\ncalendars.bank = { closed = ["sat", "sun"], holidays = "JP" }',
        )
        for n in range(JOBNETS):  # none is due in the next hours
            rule = RULES[n % len(RULES)].format(
                minute=n % 60, hour=(datetime.now(UTC).hour + 3 + n % 19) % 24
            )
            site.write(f"net{n}", f'jobs.work.run = "echo {n}"\n[[schedule]]\n{rule}')
        many = f"{JOBNETS:,} scheduled jobnets"
        yield Figure(f"{many}: the engine's first start", f"{timed(site.serve):.1f} s")
        site.stop()
        yield Figure(f"{many}: a later start", f"{timed(site.serve):.1f} s")
        time.sleep(5)
        idle = cpu_percent(site.engine.pid, 60)
        yield Figure(
            f"{many}: idle for a minute", f"{idle:.2f}% CPU, {megabytes(site.engine.pid):.0f} MB"
        )
        delays = sorted(_delays(site))
        figure = f"median {delays[STARTS // 2] * 1000:.0f} ms, worst of {STARTS} {delays[-1] * 1000:.0f} ms"
        yield Figure(f"{many}: from a lone start's time to its job's first line", figure)
        yield Figure(
            f"{many}: the next 10 starts, from the engine",
            f"{timed(lambda: site.ask(GetPlan())):.2f} s",
        )
        yield Figure(
            f"{many}: every jobnet's row, from the engine",
            f"{timed(lambda: site.ask(GetBoard())):.2f} s",
        )
        yield Figure(
            f"{many}: `jobnet plan`, reading every file",
            f"{timed(lambda: site.jobnet('plan')):.1f} s",
        )


def _delays(site):
    times = [int(time.time()) + 10 + 2 * n for n in range(STARTS)]
    clocks = [f"{datetime.fromtimestamp(due, UTC):%H:%M:%S}" for due in times]
    site.define(
        "lone",
        f'jobs.work.run = "date +%s.%N >> began"\n[[schedule]]\nat = {clocks}\nif_closed = "run"',
    )
    time.sleep(max(0, times[-1] - time.time()))
    until(lambda: len(site.lines("began")) == STARTS)
    return [float(began) - due for began, due in zip(site.lines("began"), times, strict=True)]
