"""Standby engines: the times to take over, and what PostgreSQL costs beside SQLite.

The server is on loopback, and syncs each commit, as SQLite does. `lease` has its default.
"""

import signal
import time
from contextlib import closing
from statistics import median

from engine.api.queries import GetBoard
from engine.model.commands import Switch
from tests.benchmarks.figures import Figure, cpu_percent, timed
from tests.benchmarks.jobs import JOBS, ROUNDS
from tests.harness import Site, until
from tests.postgres import Engines, Server, becomes

LEASE = "5s"
TAKE_OVERS = 7
IDLE_SECONDS = 20

_CHAIN = 'jobs.j0.run = ["sh", "-c", "true"]\n' + "".join(
    f'jobs.j{number} = {{ run = ["sh", "-c", "true"], after = "j{number - 1}" }}\n'
    for number in range(1, JOBS)
)


def _stop(site):
    site.engine.send_signal(signal.SIGTERM)


def _switch(site):
    site.tell(Switch())


def _kill(site):
    site.engine.kill()


def _silence(site):
    site.engine.send_signal(signal.SIGSTOP)


FAULTS = {
    "a clean stop": _stop,
    "`jobnet switch`": _switch,
    "a dead process": _kill,
    f"a silent machine, with a lease of {LEASE}": _silence,
}


def _take_over(engines, active, standby, fault):
    """Seconds until the standby has taken up the work, which is when it answers as active."""
    engines.await_standbys()
    time.sleep(0.5)  # for the last start to be over
    began = time.perf_counter()
    fault(active)
    becomes(standby, "active")
    taken = time.perf_counter() - began
    active.restart()
    return taken


def take_overs(scratch, server):
    with closing(Engines(scratch, server)) as engines:
        engines.settings(lease=LEASE)
        engines.write("net", _CHAIN)
        sites = engines.serve("east", "west")
        for role, site in zip(("active engine", "standby"), sites, strict=True):
            share = cpu_percent(site.engine.pid, IDLE_SECONDS)
            yield Figure(f"An idle {role} on PostgreSQL", f"{share:.1f}% of a core")
        for name, fault in FAULTS.items():
            times = []
            for _ in range(TAKE_OVERS):
                times.append(_take_over(engines, *sites, fault))
                sites.reverse()
            measured = f"median {median(times):.2f} s; worst {max(times):.2f} s"
            yield Figure(f"Take-over after {name}", measured)


def _run_chain(site):
    """The wait is the engine's own, so that no polling takes its time."""
    until(lambda: site.ask(GetBoard()).jobnets, "the definition")
    return timed(lambda: site.jobnet("wait", site.start("net")))


def _on_sqlite(root):
    with closing(Site(root)) as site:
        site.write("net", _CHAIN)
        return _run_chain(site.serve())


def _on_postgres(root, server, *names):
    with closing(Engines(root, server)) as engines:
        engines.settings(lease=LEASE)
        engines.write("net", _CHAIN)
        active, *_ = engines.serve(*names)
        return _run_chain(active)


def chains(scratch, server):
    sqlite = []
    shared = {"alone": [], "with a standby": []}
    for number in range(ROUNDS):  # in turn, so that all meet the same load
        root = scratch / str(number)
        sqlite.append(_on_sqlite(root / "sqlite"))
        shared["alone"].append(_on_postgres(root / "alone", server, "east"))
        shared["with a standby"].append(_on_postgres(root / "pair", server, "east", "west"))
    floor = median(sqlite)
    yield Figure(f"Chain of {JOBS:,} on SQLite", f"{floor:.2f} s")
    for name, times in shared.items():
        measured = f"{median(times):.2f} s, {median(times) / floor:.2f}× SQLite"
        yield Figure(f"Chain of {JOBS:,} on PostgreSQL, {name}", measured)


def measure(scratch):
    with closing(Server(fsync="on", shared_buffers="128MB")) as server:
        server.create()
        yield from take_overs(scratch / "take-overs", server)
        yield from chains(scratch / "chains", server)
