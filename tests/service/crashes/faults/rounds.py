"""One round: a fresh site, so many faults, a calm in which all work ends, and the verdict."""

import shutil
import tempfile
import threading
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from engine.api.client import Client
from engine.model.commands import PostEvent
from tests.harness import Site, until
from tests.service.crashes.faults import oracle, workload
from tests.service.crashes.faults.evidence import Evidence
from tests.service.crashes.faults.injection import ForkedEngine, Injector
from tests.service.crashes.faults.operators import RandomOperator
from tests.service.crashes.faults.sabotage import SABOTAGES
from tests.service.crashes.troubles import SmallDisk

_DISK_MEGABYTES = 24


@dataclass
class Outcome:
    faults: Counter = field(default_factory=Counter)  # by kind
    work: Counter = field(default_factory=Counter)  # how much there was to judge
    violations: list[str] = field(default_factory=list)

    def add(self, other):
        self.faults += other.faults
        self.work += other.work
        self.violations += other.violations


def play(seed, faults, options):
    """`options` are those of the command line."""
    outcome = Outcome()
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jobnet-faults-")))
        disk = stack.enter_context(closing(SmallDisk(root / "disk", _DISK_MEGABYTES)))
        site = Site(root, state=disk.folder / "state")
        workload.install(site)
        engine = ForkedEngine(site, SABOTAGES[options.sabotage])
        sender = workload.Sender(site)
        operator = RandomOperator(Client(site.folders), Random(f"operator {seed}"))
        injector = Injector(site, engine, disk, sender, Random(f"faults {seed}"), options.long)
        engine.start()
        try:
            _torment(injector, operator, faults)
            operator.let_all_finish(options.patience)
            wait_for_rest(site, operator, sender, options.patience)
            _judge(Evidence(site, operator.record, sender.items), outcome)
        except Exception:
            outcome.violations.append(f"broken off: {traceback.format_exc()}")
        finally:
            engine.kill()
        outcome.faults = injector.counts
        judge_engine(site, engine, outcome)
        stalls = site.engine_log().count("nothing starts until")
        outcome.work["times that the state could not be written"] = stalls
        if outcome.violations and options.keep:
            keep(site.root, operator, options.keep / f"round-{seed}")
        with suppress(AssertionError):  # for a traceback in the log, which has been counted
            site.close()
    return outcome


def _torment(injector, operator, faults):
    is_over = threading.Event()
    with ThreadPoolExecutor() as threads:
        operating = threads.submit(operator.work_until, is_over)
        try:
            for _ in range(faults):
                injector.inflict_one()
        finally:
            is_over.set()
        operating.result()


def wait_for_rest(site, operator, sender, patience):
    """If the rest does not come, the oracle says what is stuck or lost."""
    accepted = [told.command for told in operator.record if told.result]
    occurrences = len(sender.items) + sum(isinstance(command, PostEvent) for command in accepted)

    def is_at_rest():
        views = [view for view in site.history() if not view.monitor and not view.scheduled]
        started = sum(view.jobnet == "inbox" for view in views)
        return started >= occurrences and all(view.has_ended for view in views)

    with suppress(AssertionError):
        until(is_at_rest, seconds=patience)


def _judge(evidence, outcome):
    outcome.violations += oracle.judge(evidence)
    under_timeouts, timed_out = oracle.count_timeouts(evidence)
    outcome.work["units under a timeout"] = under_timeouts
    outcome.work["units that timed out"] = timed_out
    count_work(evidence, outcome)


def count_work(evidence, outcome):
    outcome.work["generations"] = len(evidence.views)
    outcome.work["attempts of jobs"] = len(evidence.runs)
    copies = workload.LOADS | workload.PRINTS
    outcome.work["copies made at run time"] = sum(run.unit in copies for run in evidence.runs)
    outcome.work["occurrences"] = sum(run.jobnet == "inbox" for run in evidence.runs)
    for told in evidence.record:
        name = type(told.command).__name__.lower()
        outcome.work[f"accepted: {name}" if told.result else "refused commands"] += 1


def judge_engine(site, engine, outcome):
    log = site.engine_log()
    if engine.own_deaths:
        outcome.violations.append(f"died: the engine ended {engine.own_deaths} times by itself")
    if "Traceback" in log:
        outcome.violations.append(f"bug: {log[log.index('Traceback') :][:2000]}")


def keep(root, operator, folder):
    (root / "commands").write_text("".join(f"{told}\n" for told in operator.record))
    sockets = shutil.ignore_patterns("*.sock", "socket")
    shutil.copytree(root, folder, symlinks=True, ignore=sockets)
