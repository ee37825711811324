"""More lines come within a `period` than an engine may queue, and each still starts one run."""

import time

from engine.model.commands import Freeze, Reload, Thaw
from tests.harness import until

LINES = 250
PERIOD = 2
# The engine's limits at a hundredth, so that these lines pass them as 25,000 pass the real ones.
SMALL_LIMITS = """
from engine.core.triggers import conditions
from engine.monitors.logs import reporting

conditions.MAX_BACKLOG //= 100
conditions._REFILL //= 100
conditions._LARGE_SIGHTING //= 100
reporting._BATCH //= 100
"""
NET = f"""
max_running = 4
jobs.take.run = 'echo "$LINE" >> taken'

[start]
period = "{PERIOD}s"
events.line.wait_log = {{ path = "in/app.log", match = "line", from_start = true }}
events.line.pass.LINE = "line"
"""


def test_no_line_of_a_period_is_lost_behind_a_full_backlog(site):
    lines = [f"line {number}" for number in range(LINES)]
    site.write("in/app.log", "".join(f"{line}\n" for line in lines))
    site.serve(PYTHONPATH=str(site.write("python/sitecustomize.py", SMALL_LIMITS).parent))
    site.tell(Freeze())
    site.write("net", NET)
    site.tell(Reload())
    period_is_over = time.time() + PERIOD
    until(lambda: len(site.history("net")) > 95 and time.time() > period_is_over)
    assert len(site.history("net")) < LINES / 2
    site.tell(Thaw())
    until(lambda: len(site.lines("taken")) >= LINES)
    assert sorted(site.lines("taken")) == sorted(lines)
