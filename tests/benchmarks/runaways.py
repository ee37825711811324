"""What it costs to look out for runaways: the CPU time of the keepers of jobs that stay in bounds.

Each job is a shell with two children. They either only wait, or wake every second, so that each
look must read them all. A keeper looks often at first and then settles, so the first seconds and a
later stretch are measured apart.
"""

import time
from contextlib import closing
from pathlib import Path

from tests.benchmarks.figures import Figure, parent_of
from tests.harness import Site, until

JOBS = 100
FIRST_SECONDS = 20
LATER_SECONDS = 30
WAITS = "sleep 600 | cat"
WORKS = "sleep 600 | while true; do read -t 1 || true; done"
LIMITS = 'max_memory = "1GB"\nmax_silence = "10m"'


def _exact_cpu_seconds(pids):
    """The times in /proc/PID/stat come in ticks, which is more than a keeper uses here."""
    nanoseconds = (Path(f"/proc/{pid}/schedstat").read_text().split()[0] for pid in pids)
    return sum(map(int, nanoseconds)) / 10**9


def _percent_of_a_core(pids, seconds):
    before = _exact_cpu_seconds(pids)
    time.sleep(seconds)
    return 100 * (_exact_cpu_seconds(pids) - before) / seconds


def _keepers_cost(site, work, keys):
    site.write("_settings", f"max_jobs = {JOBS}")
    site.write(
        "net",
        f'[jobs.idle]\nfor_each.N = {list(range(JOBS))}\nrun = "echo $$ >> pids; {work}"\n{keys}',
    )
    site.serve().start("net")
    until(lambda: len(site.lines("pids")) == JOBS)
    keepers = [parent_of(pid) for pid in site.lines("pids")]
    first = _percent_of_a_core(keepers, FIRST_SECONDS)
    later = _percent_of_a_core(keepers, LATER_SECONDS)
    assert site.view("net").status == "running"
    return f"{later:.2f}% of a core; first {FIRST_SECONDS} s: {first:.2f}%"


def measure(scratch):
    cases = {
        "working jobs with `max_memory` and `max_silence`": (WORKS, LIMITS),
        "waiting jobs with both": (WAITS, LIMITS),
        "working jobs with neither": (WORKS, ""),
    }
    for number, (title, (work, keys)) in enumerate(cases.items()):
        with closing(Site(scratch / str(number))) as site:
            yield Figure(f"Keepers of {JOBS} {title}", _keepers_cost(site, work, keys))
