"""One round: a fresh cluster, so many faults, a calm in which all work ends, and the verdict."""

import tempfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from random import Random

from engine.api.queries import GetBoard
from tests.harness import Site, until
from tests.lab.network import SWITCH_ADDRESS, switched_network
from tests.postgres import Server
from tests.service.crashes.faults import workload
from tests.service.crashes.faults.evidence import Evidence
from tests.service.crashes.faults.oracle import judge
from tests.service.crashes.faults.rounds import (
    Outcome,
    count_work,
    judge_engine,
    keep,
    wait_for_rest,
)
from tests.service.standby.faults import oracle
from tests.service.standby.faults.cluster import Cluster
from tests.service.standby.faults.injection import Injector
from tests.service.standby.faults.operators import RoamingOperator

_BETWEEN_STRIKES = 2  # seconds
_STRIKES_FOR_A_FAULT = 4  # more than it can last

# Its first job is long enough to be under way in most take-overs.
_CLOCK = """
max_running = 9
schedule = [{{ at = {times} }}]
jobs.strike.run = 'note begin -; sleep $((RANDOM % 2)).$((RANDOM % 10)); finish 7'
jobs.echo = {{ after = "strike", run = 'note begin -; finish 0' }}
"""


def play(seed, faults, options):
    """`options` are those of the command line."""
    outcome = Outcome()
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jobnet-faults-")))
        switch = stack.enter_context(closing(switched_network()))
        stack.enter_context(switch.entered())
        server = stack.enter_context(closing(Server(listen_addresses=SWITCH_ADDRESS))).create()
        template = Site(root)
        workload.install(template)
        cluster = stack.enter_context(closing(Cluster(template, server, switch)))
        this_round = _Round(template, cluster, seed, options)
        try:
            this_round.play(faults, outcome)
        except Exception:
            outcome.violations.append(f"broken off: {traceback.format_exc()}")
        finally:
            for machine in cluster.machines:
                if machine.engine.pid:
                    machine.engine.kill()
                judge_engine(machine.site, machine.engine, outcome)
        outcome.faults = this_round.injector.counts
        if outcome.violations and options.keep:
            keep(root, this_round.operator, options.keep / f"round-{seed}")
    return outcome


class _Round:
    def __init__(self, template, cluster, seed, options):
        self._template = template
        self._cluster = cluster
        self._options = options
        self._sender = workload.Sender(template)
        sites = [machine.site for machine in cluster.machines]
        self.operator = RoamingOperator(sites, Random(f"operator {seed}"))
        self.injector = Injector(cluster, self._sender, Random(f"faults {seed}"))

    def play(self, faults, outcome):
        planned = self._write_clock(faults)
        self._cluster.start(self._options.sabotage)
        until(lambda: self._cluster.holder().site.ask(GetBoard()).jobnets, "the definitions")
        began = time.time()
        try:
            self._torment(faults)
        finally:
            self._judge_database(outcome)
        due = [instant for instant in planned if began < instant < time.time()]
        evidence = self._gather_at_rest(due)
        outcome.violations += judge(evidence)
        outcome.violations += oracle.each_scheduled_start_runs_once(evidence, due)
        count_work(evidence, outcome)
        outcome.work["scheduled starts"] = len(due)
        outcome.work["faults that met the step they were aimed at"] = self.injector.aimed
        outcome.work["take-overs"] = sum(record.action == "takeover" for record in evidence.audit)

    def _write_clock(self, faults):
        now = int(time.time())
        strikes = range((faults + 5) * _STRIKES_FOR_A_FAULT)
        planned = [now + number * _BETWEEN_STRIKES for number in strikes]
        times = [time.strftime("%H:%M:%S", time.gmtime(instant)) for instant in planned]
        self._template.write("clock", _CLOCK.format(times=sorted(times)))
        return planned

    def _torment(self, faults):
        is_over = threading.Event()
        with ThreadPoolExecutor() as threads:
            operating = threads.submit(self.operator.work_until, is_over)
            try:
                while (left := faults - self.injector.counts.total()) > 0:
                    self.injector.inflict_one(may_overlap=left > 1)
            finally:
                is_over.set()
            operating.result()
        self.injector.await_work()

    def _judge_database(self, outcome):
        cluster = self._cluster
        outcome.violations += oracle.only_the_holder_commits(cluster)
        outcome.violations += oracle.nothing_was_taken_for_a_restore(cluster)
        repeated = sum(commit.number == commit.before for commit in cluster.commits())
        outcome.work["commits that had happened, and were sent again"] = repeated

    def _gather_at_rest(self, due):
        """The clock goes on striking, so only the starts that are `due` are looked at."""
        patience = self._options.patience
        site = self._cluster.holder().site
        self.operator.let_all_finish_at(site, patience)
        wait_for_rest(site, self.operator, self._sender, patience)

        def has_struck():
            ended = {view.scheduled for view in site.history("clock") if view.has_ended}
            return ended.issuperset(due)

        with suppress(AssertionError):  # the oracle says which have not
            until(has_struck, seconds=patience)
        evidence = Evidence(site, self.operator.record, self._sender.items)
        evidence.leave_out(lambda view: view.scheduled and view.scheduled not in due)
        return evidence
