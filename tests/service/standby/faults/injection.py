"""The faults. Each is a context, which lasts for as long as its victim suffers.

Any of them may be *aimed*: the victim stops itself as it enters a step, the fault begins, and only
then does the victim go on. A second fault, with another victim, may come while the first lasts.
"""

import signal
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress

from engine.api.client import Client
from engine.model.commands import Switch
from engine.model.errors import JobnetError
from tests.service.crashes.faults.injection import wait_for
from tests.service.standby.faults.cluster import (
    ACTIVE_STEPS,
    LEASE,
    SENDING,
    STANDBY_STEPS,
    STEPS,
    TAKE_OVER_STEPS,
)

_FOR_A_STEP = 0.8  # if the engine has not come to it by then, the fault meets it where it is
_FOR_A_TAKE_OVER = LEASE + 0.8
_FOR_A_STOP = 60.0
_FOR_WORK_TO_RESUME = 60.0
_SHORT = (0.05, 0.5)
_PAST_THE_LEASE = (LEASE + 0.4, LEASE + 1.2)
_PAST_ALL_TRIES = (2.2, 3.0)  # of a commit
_FOR_A_RETRANSMISSION = 0.4
_BETWEEN_FAULTS = (0.0, 0.6)


class Injector:
    def __init__(self, cluster, sender, random):
        self.counts = Counter()
        self.aimed = 0
        self._cluster = cluster
        self._sender = sender
        self._random = random
        self._of_engines = {self._kill: 24, self._stop: 6, self._freeze: 18, self._partition: 14}
        self._of_commits = {self._lose_answer: 7, self._lose_all_answers: 7}
        self._weights = self._of_engines | self._of_commits | {self._switch: 8, self._restart: 10}

    def inflict_one(self, may_overlap=True):
        fault = self._choose(self._weights)
        victim, step = self._choose_victim(fault)
        others = [machine for machine in self._cluster.machines if machine is not victim]
        with self._inflicting(fault, victim, step):
            if may_overlap and self._chance(0.15):
                self._inflict_another(self._random.choice(others))
        if self._chance(0.7):
            self.await_work()
        time.sleep(self._random.uniform(*_BETWEEN_FAULTS))

    def await_work(self):
        """Every engine must come back by itself, and one of them must commit."""
        ready = "SELECT FROM jobnet_live_engines WHERE is_ready"
        before = self._cluster.last_commit()

        def has_resumed():
            time.sleep(0.1)
            is_whole = len(self._cluster.sql(ready)) == len(self._cluster.machines)
            return is_whole and self._cluster.last_commit() != before

        assert wait_for(has_resumed, _FOR_WORK_TO_RESUME), "work has not resumed"

    def _chance(self, probability):
        return self._random.random() < probability

    def _choose(self, weights):
        return self._random.choices(list(weights), list(weights.values()))[0]

    def _choose_victim(self, fault):
        """Also the step at which the fault is aimed, if any."""
        active = self._cluster.holder()
        standby = self._random.choice([each for each in self._cluster.machines if each != active])
        is_aimed = fault != self._switch and self._chance(0.6)
        if fault in self._of_commits:
            return active, SENDING
        if self._chance(0.75):
            return active, self._random.choice([*ACTIVE_STEPS, SENDING]) if is_aimed else None
        return standby, self._random.choice(STANDBY_STEPS) if is_aimed else None

    def _inflict_another(self, victim):
        """It is aimed at the take-over that the first fault may bring."""
        step = self._random.choice(TAKE_OVER_STEPS)
        with self._inflicting(self._choose(self._of_engines), victim, step, _FOR_A_TAKE_OVER):
            pass

    @contextmanager
    def _inflicting(self, fault, victim, step, patience=_FOR_A_STEP):
        if step:
            victim.engine.set_trap(STEPS.index(step), 1)
            self.aimed += wait_for(victim.is_stopped, patience)
            victim.engine.clear_traps()
        with fault(victim) as name:
            if self._chance(0.5):
                self._random.choice([self._sender.send_file, self._sender.send_line])()
            yield
        victim.signal(signal.SIGCONT)  # it may have come to the trap as that was cleared
        self.counts[name] += 1

    def _last(self, *durations):
        time.sleep(self._random.uniform(*self._random.choice(durations)))

    # The faults.

    @contextmanager
    def _kill(self, victim):
        victim.engine.kill()
        yield "SIGKILL"
        self._last(_SHORT, _PAST_THE_LEASE)
        victim.engine.start()

    @contextmanager
    def _stop(self, victim):
        victim.signal(signal.SIGCONT)
        victim.engine.wait_until_serving()  # or it would not have its handler yet
        victim.signal(signal.SIGTERM)
        assert wait_for(victim.engine.is_dead, _FOR_A_STOP), f"{victim.name} does not stop"
        victim.engine.reap()
        yield "a clean stop"
        self._last(_SHORT)
        victim.engine.start()

    @contextmanager
    def _switch(self, victim):
        name = "a switch that was refused"
        with suppress(JobnetError), closing(Client(victim.site.folders)) as client:
            client.tell(Switch())
            name = "a switch"
        yield name

    @contextmanager
    def _freeze(self, victim):
        victim.signal(signal.SIGSTOP)
        yield "SIGSTOP past the lease"
        self._last(_PAST_THE_LEASE)

    @contextmanager
    def _partition(self, victim):
        with victim.filtered(incoming="ip protocol tcp drop", outgoing="ip protocol tcp drop"):
            victim.signal(signal.SIGCONT)
            yield "a silent partition"
            self._last(_SHORT, _PAST_THE_LEASE, _PAST_ALL_TRIES)

    @contextmanager
    def _lose_answer(self, victim):
        """The commit arrives. Then its connection is reset, in time for another try."""
        with victim.filtered(incoming="tcp flags & rst == 0 drop"):
            victim.signal(signal.SIGCONT)
            time.sleep(0.05)
            victim.filter("tcp flags & rst == 0 drop", "tcp flags & rst == 0 reject with tcp reset")
            time.sleep(_FOR_A_RETRANSMISSION)
        yield "a lost answer to a commit, with a reset"

    @contextmanager
    def _lose_all_answers(self, victim):
        with victim.filtered(incoming="ip protocol tcp drop"):
            victim.signal(signal.SIGCONT)
            yield "a lost answer to a commit, with silence past all tries"
            self._last(_PAST_ALL_TRIES)

    @contextmanager
    def _restart(self, victim):
        mode, how = self._random.choice([("fast", signal.SIGINT), ("immediate", signal.SIGQUIT)])
        victim.signal(signal.SIGCONT)
        self._cluster.server.stop(how)
        yield f"a restart of the database, {mode}"
        self._last(_SHORT, _SHORT, _PAST_ALL_TRIES)
        self._cluster.server.start()
