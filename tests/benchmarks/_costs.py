"""What a piece of work costs a real engine, for each of its items.

The figures are the engine's CPU time and the bytes that it writes, since those hardly depend on
what else the machine is doing.
"""

import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from engine.api.queries import GetGeneration
from tests.benchmarks.figures import cpu_seconds
from tests.harness import until

PATIENCE = 900
_IDLE_SHARE = 0.03  # of a core


@dataclass
class Cost:
    """Of one item."""

    seconds: float = 0.0
    written: float = 0.0


class Remark(NamedTuple):
    """A figure of the whole work, and not of each item."""

    number: float
    unit: str = ""
    form: str = ",.0f"


def peak_memory(pid):
    fields = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return Remark(int(fields["VmHWM"].split()[0]) / 1024, " MB")


def _bytes_written(pid):
    fields = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(fields["wchar"])


def wait_until_idle(site, quiet):
    """Until the engine has done next to nothing for `quiet` seconds."""
    while True:
        before = cpu_seconds(site.engine.pid)
        time.sleep(quiet)
        if cpu_seconds(site.engine.pid) - before < _IDLE_SHARE * quiet:
            return


@contextmanager
def measured(site, items, quiet=0.2):
    cost = Cost()
    pid = site.engine.pid
    wait_until_idle(site, quiet)
    seconds = cpu_seconds(pid)
    written = _bytes_written(pid)
    yield cost
    wait_until_idle(site, quiet)
    cost.seconds = (cpu_seconds(pid) - seconds) / items
    cost.written = (_bytes_written(pid) - written) / items


def restart(site, items):
    """All that a new engine does until it is idle."""
    site.stop()
    site.serve()
    wait_until_idle(site, quiet=0.2)
    return Cost(cpu_seconds(site.engine.pid) / items)


def wait_for_success(site, target):
    """The engine answers when it has ended, so that no polling adds to the cost."""
    query = GetGeneration(target, units=False, patience=20)
    until(lambda: site.ask(query).has_ended, seconds=PATIENCE)
    assert site.ask(query).status == "succeeded"
