"""Runs one engine after another, and inflicts the faults on them.

Each engine is forked from this process, which has done the imports, so that nearly all of its life
is work. It is the real engine, with its real time limits. Only the steps of the launch protocol are
wrapped, so that it can be told to die as it enters one.
"""

import inspect
import mmap
import os
import signal
import time
import traceback
from collections import Counter
from contextlib import closing

from engine.api.client import Client
from engine.executors.launches import Launches
from engine.executors.local import executor, keepers, spool
from engine.service.hosting import run_headless
from engine.service.jobs import Jobs
from engine.store.writer import Store
from tests.service.crashes.troubles import locked, stopped

_STEPS = [
    (Store, "commit"),  # decided, before the commit
    (Jobs, "launch"),  # committed, before the launch
    (spool.Spool, "prepare"),  # before the claim file is made
    (Launches, "add"),  # before the launch is recorded
    (keepers.KeeperPool, "ask"),  # before the keeper is asked
    (keepers, "_final_answer"),  # just after the keeper is asked
    (executor, "exit_of"),  # with the result read, before its commit
    (spool.Spool, "remove"),  # with the result committed, before the clean-up
]
_FOR_A_STEP = 0.4  # if the engine has not come to it by then, it is killed where it is
_FOR_A_START = 60.0
_POLL = 0.005
# Most faults are short, so that many fit in. A long one outlasts the workload's timeouts, and a
# long lock also the time for which SQLite waits by itself.
_SHORT = (0.02, 0.12)
_LONG = (0.6, 1.2)
_LONG_LOCK = (2.1, 2.4)
_BETWEEN_FAULTS = (0.0, 0.1)


class ForkedEngine:
    """The engine of a site, through all its lives. `prepare` is called in each, at its start.

    A trap at one of the `steps` makes it send itself the signal `on_trap`.
    """

    def __init__(self, site, prepare, steps=_STEPS, on_trap=signal.SIGKILL):
        self.pid = None
        self.own_deaths = 0
        self._site = site
        self._prepare = prepare
        self._steps = steps
        self._on_trap = on_trap
        self._calls_left = mmap.mmap(-1, len(steps))  # shared with the engine; 0 is no trap

    def start(self):
        self.clear_traps()
        self.pid = os.fork()
        if not self.pid:
            self._serve()

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        if self.reap() != -signal.SIGKILL:
            self.own_deaths += 1

    def reap(self):
        """Wait for its end, and return its exit code."""
        _, status = os.waitpid(self.pid, 0)
        self.pid = None
        return os.waitstatus_to_exitcode(status)

    def restart(self):
        self.kill()
        self.start()

    def is_dead(self):
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def wait_until_serving(self):
        with closing(Client(self._site.folders)) as client:
            wait_for(lambda: client.is_served() or self.is_dead(), _FOR_A_START)

    def set_trap(self, step, calls):
        self._calls_left[step] = calls

    def clear_traps(self):
        self._calls_left[:] = bytes(len(self._steps))

    def _serve(self):
        try:
            os.environ.clear()
            os.environ.update(self._site.env)
            log = os.open(self._site.root / "engine.err", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
            os.dup2(log, 2)
            self._prepare()
            for step in range(len(self._steps)):
                self._wrap(step)
            run_headless(self._site.folders)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _wrap(self, step):
        owner, name = self._steps[step]
        original = getattr(owner, name)

        def count():
            calls_left = self._calls_left[step]
            if calls_left:
                self._calls_left[step] = calls_left - 1
            if calls_left == 1:
                signal.raise_signal(self._on_trap)

        def plain(*arguments):
            count()
            return original(*arguments)

        async def awaited(*arguments):
            count()
            return await original(*arguments)

        setattr(owner, name, awaited if inspect.iscoroutinefunction(original) else plain)


class Injector:
    """Each fault is a method, which returns the name under which it is counted."""

    def __init__(self, site, engine, disk, sender, random, long_share):
        self.counts = Counter()
        self._site = site
        self._engine = engine
        self._disk = disk
        self._sender = sender
        self._random = random
        self._long_share = long_share
        self._weights = {self._kill: 16, self._kill_at_step: 16, self._stop: 28, self._lock: 18}
        if disk.is_mounted:
            self._weights |= {self._fill: 18, self._kill_on_full_disk: 4}

    def inflict_one(self):
        (fault,) = self._random.choices(list(self._weights), list(self._weights.values()))
        may_hit_the_start = fault == self._kill and self._random.random() < 0.5
        if not may_hit_the_start:
            self._engine.wait_until_serving()
        time.sleep(self._random.uniform(*_BETWEEN_FAULTS))
        self.counts[fault()] += 1

    def _send_something(self):
        if self._random.random() < 0.15:
            self._random.choice([self._sender.send_file, self._sender.send_line])()

    def _let_it_last(self, long=_LONG):
        self._send_something()
        is_long = self._random.random() < self._long_share
        time.sleep(self._random.uniform(*(long if is_long else _SHORT)))

    def _stay_down_and_start(self):
        self._send_something()
        if self._random.random() < self._long_share:
            time.sleep(self._random.uniform(*_LONG))
        self._engine.start()

    def _kill(self):
        self._engine.kill()
        self._stay_down_and_start()
        return "SIGKILL at a random moment"

    def _kill_at_step(self):
        self._engine.set_trap(self._random.randrange(len(_STEPS)), self._random.randint(1, 2))
        if not wait_for(self._engine.is_dead, _FOR_A_STEP):
            return self._kill()
        self._kill()
        return "SIGKILL at a step of the launch protocol"

    def _stop(self):
        with stopped(self._engine.pid):
            self._let_it_last()
        return "SIGSTOP"

    def _lock(self):
        with locked(self._site.state):
            self._let_it_last(_LONG_LOCK)
        return "a locked database"

    def _fill(self):
        with self._disk.full():
            self._let_it_last()
        return "a full disk"

    def _kill_on_full_disk(self):
        with self._disk.full():
            self._let_it_last()
            self._engine.restart()
            self._engine.wait_until_serving()
        return "SIGKILL and a start on a full disk"


def wait_for(condition, seconds):
    give_up = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > give_up:
            return False
        time.sleep(_POLL)
    return True
