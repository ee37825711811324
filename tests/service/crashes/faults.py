"""Kills a real engine again and again, then checks that no job was doubled, lost or given a wrong code.

    python -m tests.service.crashes.faults --kills 1000 --seed 1

Half of the kills come at random moments, and half at a step of the launch protocol. Each engine
is forked from this process, which has done the imports, so that nearly all of its life is work.
"""

import argparse
import inspect
import os
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress
from random import Random

from engine.api.client import NoEngine
from engine.executors.launches import Launches
from engine.executors.local import executor, keepers, spool
from engine.model.commands import Start
from engine.service.hosting import run_headless
from engine.service.jobs import Jobs
from engine.store.writer import Store
from tests.harness import Site, until

NOTE = 'echo "$JOBNET_NAME@$JOBNET_GENERATION/$JOBNET_UNIT $JOBNET_ATTEMPT" >> ledger'
CODES = {"first": 0, "fan/1": 1, "fan/2": 2, "fan/3": 3, "flaky": 0, "detour": 5, "last": 6}
WORK = f"""
max_running = 3
initiates = "sequel"
defaults = {{ shell = "sh", fail_above = 9 }}
jobs.first.run = '{NOTE}; echo "CODE=6" >> "$JOBNET_OUTPUT"'
jobs.fan = {{ after = "first", for_each.N = [1, 2, 3], run = '{NOTE}; sleep 0.0$((N * 3)); exit $N' }}
jobs.flaky.run = '{NOTE}; [ $JOBNET_ATTEMPT = 2 ] || exit 75'
jobs.flaky.after = "first"
jobs.flaky.retry = {{ count = 1, delay = "20ms" }}
jobs.judge = {{ after = ["fan", "flaky"], judge.file = "ledger", then = "detour" }}
jobs.detour.run = '{NOTE}; exit 5'
jobs.last = {{ after = "judge", run = '{NOTE}; exit $CODE' }}
"""
STEPS = {  # where to die: on entering this function
    "decided, before the commit": (Store, "commit"),
    "committed, before the launch": (Jobs, "launch"),
    "before the claim file is made": (spool.Spool, "prepare"),
    "before the launch is recorded": (Launches, "add"),
    "before the keeper is asked": (keepers.KeeperPool, "ask"),
    "just after the keeper is asked": (keepers, "_final_answer"),
    "with the result read, before its commit": (executor, "exit_of"),
    "with the result committed, before the clean-up": (spool.Spool, "remove"),
}


def die_at(owner, name, calls):
    original, left = getattr(owner, name), [calls]

    def count():
        left[0] -= 1
        if not left[0]:
            os.kill(os.getpid(), signal.SIGKILL)

    def plain(*arguments):
        count()
        return original(*arguments)

    async def awaited(*arguments):
        count()
        return await original(*arguments)

    setattr(owner, name, awaited if inspect.iscoroutinefunction(original) else plain)


def launch_before_commit():
    """The fault that the harness must be able to catch: two of three commits are put off."""
    commit, calls = Store.commit, [0]

    def lazy(store):
        calls[0] += 1
        if calls[0] % 3 == 0:
            commit(store)

    Store.commit = lazy


def fork_engine(site, *preparations):
    if pid := os.fork():
        return pid
    try:
        os.environ.update(site.env)
        os.dup2(os.open(site.root / "engine.err", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
        for prepare in preparations:
            prepare()
        run_headless(site.folders)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def is_dead(pid):
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def torment(site, kills, random, sabotage):
    """Returns how many generations were asked for, and the kills by kind."""
    started, kinds = 0, Counter()
    for _ in range(kills):
        kind = random.choice(list(STEPS)) if random.random() < 0.5 else "at a random moment"
        calls, lifetime = random.randint(1, 12), random.uniform(0, 0.25)
        trap = [lambda: die_at(*STEPS[kind], calls)] if kind in STEPS else []  # noqa: B023
        pid = fork_engine(site, *sabotage, *trap)
        end = time.monotonic() + (20 if trap else lifetime)
        while time.monotonic() < end and not is_dead(pid):
            with suppress(NoEngine):
                if sum(not view.has_ended for view in site.history("work")[-6:]) < 4:
                    # Until its reply has come, a start is repeated under the same id.
                    site.tell_once(Start("work"), f"start {started}")
                    started += 1
            time.sleep(0.01)
        kinds[kind if is_dead(pid) else "at a random moment"] += 1
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    return started, kinds


def find_faults(site, started):
    pid = fork_engine(site)
    try:
        until(lambda: site.tell_once(Start("work"), f"start {started}"), "the last engine")
        until(
            lambda: all(view.has_ended for view in site.history()),
            "the end of all work",
            seconds=120,
        )
        work, sequels = (
            [site.view(view.target()) for view in site.history(name)] for name in ("work", "sequel")
        )
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    expected = [f"sequel@{n}/only 1" for n in range(1, started + 2)]
    for n in range(1, started + 2):
        expected += [*(f"work@{n}/{path} 1" for path in CODES), f"work@{n}/flaky 2"]
    ran = Counter(site.lines("ledger"))
    faults = [f"doubled: {job}" for job in ran - Counter(expected)] + [
        f"lost: {job}" for job in Counter(expected) - ran
    ]
    faults += (
        f"{view.target()} is {view.status}"
        for view in (*work, *sequels)
        if view.status != "succeeded"
    )
    for view in work:
        wrong = [unit for unit in view.units if unit.code != CODES.get(unit.path, unit.code)]
        faults += (f"wrong code: {view.target(unit.path)} has {unit.code}" for unit in wrong)
    return len(expected), faults


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--launch-before-commit", action="store_true", help="break the engine, to test the harness"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="jobnet-faults-") as scratch:
        site = Site(scratch)
        site.write("work", WORK)
        site.write("sequel", f"max_running = 9\njobs.only.run = '{NOTE}'")
        try:
            sabotage = [launch_before_commit] * options.launch_before_commit
            started, kinds = torment(site, options.kills, Random(options.seed), sabotage)
            jobs, faults = find_faults(site, started)
        finally:
            site.close()
    print(*(f"{count:6} {kind}" for kind, count in kinds.most_common()), *faults[:20], sep="\n")
    print(f"{options.kills} kills, {jobs} jobs, {len(faults)} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
