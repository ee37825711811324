"""The cost of a copy in a fan-out at run time, beside one in a written fan-out, and a plain job.

The list that is read at run time is a variable, and so is in the environment of every copy. To
keep the cost of that apart, the written fan-out runs a second time with the same variable.
`COPIES=500 make bench ONLY=copies` is a quick check.
"""

import os
import shutil
import subprocess
from collections import defaultdict
from contextlib import closing
from statistics import median

from tests.benchmarks.figures import Figure, settle, timed
from tests.benchmarks.jobs import AT_ONCE
from tests.harness import JOBNET, Site

COPIES = int(os.environ.get("COPIES", "10000"))
ROUNDS = 3

_VALUES = [f"s{number:04}" for number in range(COPIES)]
_RUN = 'run = ["sh", "-c", "true"]'
_LISTS = (
    """jobs.list.run = '{ echo "STORES<<END"; cat stores.txt; echo END; } >> "$JOBNET_OUTPUT"'"""
)
_WRITTEN = f"[jobs.load]\n{_RUN}\nfor_each.STORE = {_VALUES}"

_PLAIN = "Plain jobs"
_DEFINITIONS = {
    _PLAIN: "\n".join(f"[jobs.{value}]\n{_RUN}" for value in _VALUES),
    "Written fan-out": _WRITTEN,
    "Written fan-out, with the list as a variable too": f'{_LISTS}\n{_WRITTEN}\nafter = "list"',
    "Fan-out at run time": (
        f'{_LISTS}\n[jobs.load]\n{_RUN}\nfor_each.STORE.lines = "STORES"\nafter = "list"'
    ),
}


def _seconds(scratch, definition):
    """Time the whole of one `jobnet run`, in fresh folders."""
    with closing(Site(scratch / "run")) as site:
        site.write("_settings", f"max_jobs = {AT_ONCE}")
        site.write("stores.txt", "".join(f"{value}\n" for value in _VALUES))
        command = [JOBNET, "run", site.write("net", definition)]
        options = {"env": site.env, "cwd": site.root, "stdout": subprocess.DEVNULL}
        settle()
        taken = timed(lambda: subprocess.run(command, check=True, **options))
    shutil.rmtree(site.root)
    return taken


def measure(scratch):
    times = defaultdict(list)
    for _ in range(ROUNDS):  # in turn, so that all meet the same load
        for title, definition in _DEFINITIONS.items():
            times[title].append(_seconds(scratch, definition))
    plain = median(times[_PLAIN])
    for title, seconds in times.items():
        each = median(seconds) / COPIES * 1000
        measured = f"{each:.2f} ms a job, {median(seconds) / plain:.2f}× plain"
        yield Figure(f"{title}, {COPIES:,}", measured)
