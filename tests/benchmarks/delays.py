"""How long a start is held up while the engine does something else.

A *probe* is started again and again. Its delay runs from the command to its job's first command.
"""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.benchmarks.figures import Figure
from tests.harness import until

PROBE = 'jobs.a.run = "date +%s.%N >> begun"'
_PATIENCE = 600


def start_delay(site):
    """Seconds from the command that starts a job to the job's first command."""
    count = len(site.lines("begun"))
    asked = time.time()
    site.start("probe")
    until(lambda: len(site.lines("begun")) > count)
    return float(site.lines("begun")[-1]) - asked


def start_delays_during(site, work):
    """Yields one after another, until the function `work` has returned."""
    with ThreadPoolExecutor() as threads:
        result = threads.submit(work)
        while not result.done():
            yield start_delay(site)
        result.result()


def command(site, *arguments):
    """A function that runs this command to its end, and drops the output."""

    def run():
        child = site.spawn(*arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        _, errors = child.communicate(timeout=_PATIENCE)
        assert child.returncode in (0, 1), errors  # 1 is also an answer, as when grep finds nothing

    return run


def in_words(delays):
    return f"median {1000 * median(delays):.0f} ms; worst {1000 * max(delays):.0f} ms"


def disturbed_by(site, what, work):
    began = time.perf_counter()
    delays = list(start_delays_during(site, work))
    seconds = time.perf_counter() - began
    return Figure(f"A start during {what} ({seconds:.1f} s)", in_words(delays))


def disturbed_by_commands(site, *command_lines):
    for line in command_lines:
        yield disturbed_by(site, f"`{line}`", command(site, *line.split()))
