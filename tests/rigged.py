"""The `jobnet` command with faults built in, which a test switches on and off while it runs.

`Rig(site)` makes a site start its engines through this module. The test and the engine share one
JSON file of switches, which the engine reads each time that a fault could strike. Without a switch
the engine does exactly what the installed one does.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

BYSTANDER = "bystander"  # faults in inputs spare the jobnet of this name
_LOOK_EVERY = 0.02


class Injected(Exception):
    """Stands for any bug."""


class Rig:
    """The test's side. `set` takes these switches, and turns all others off.

    - `clock`: seconds to add to the wall clock.
    - `input`: the kind of input whose handling raises, after it has changed the memory.
    - `slow_input`: the kind of input whose first handling seems to take two seconds.
    - `rules`: a jobnet whose rules raise when one of its jobs exits.
    - `tasks`: the parts whose tasks raise, wherever they are at that moment.
    - `reports`: an engine's reports to its database raise.
    - `slow_queries`: the history is not given until this is off again.
    - `receivers`: a delivery raises if its command has this text.
    - `no_memfd`: Python lacks `os.memfd_create`, as some builds do. It is read at the start.
    - `die_at_list`: the process is killed as a `for_each` takes its list, "before" the commit of
      that, or "after" it and before any launch.
    - `die_in_migration`: the process is killed once it has migrated this jobnet.
    """

    def __init__(self, site):
        self._site = site
        self._file = site.root / "switches.json"
        self.set()
        site.command = [sys.executable, "-P", __file__, str(self._file)]

    def set(self, **switches):
        draft = self._file.with_suffix(".new")
        draft.write_text(json.dumps(switches))
        draft.replace(self._file)

    def take_tracebacks(self):
        """Check that the engine's log has no traceback but ours, and empty it."""
        log = self._site.engine_log()
        for traceback in log.split("Traceback (most recent call last)")[1:]:
            assert "Injected" in traceback or "RuleFault" in traceback, log
        (self._site.root / "engine.err").write_text("")
        return log


# The engine's side.


def _rig_clock(switch):
    true_time = time.time
    time.time = lambda: true_time() + (switch("clock") or 0)


def _rig_inputs(switch):
    from engine.core.scheduler import Scheduler

    handle = Scheduler.handle
    kinds_met = set()

    def faulty(scheduler, input, now):
        kind = type(input).__name__
        is_spared = _concerns_bystander(scheduler, input)
        handled = handle(scheduler, input, now)
        if kind == switch("slow_input") and kind not in kinds_met:
            _hold_up()
        kinds_met.add(kind)
        if kind == switch("input") and not is_spared:
            raise Injected(kind)
        return handled

    Scheduler.handle = faulty


def _hold_up():
    from engine.service import pace

    elapsed = pace.elapsed
    pace.elapsed = lambda: elapsed() + 2


def _concerns_bystander(scheduler, input):
    if hasattr(input, "command"):
        return BYSTANDER in repr(input.command)
    generation = getattr(getattr(input, "key", None), "generation", None)
    flow = scheduler.registry.flows.get(generation)
    return flow is not None and flow.generation.jobnet == BYSTANDER


def _rig_rules(switch):
    from engine.core.flow import jobs

    exited = jobs.exited

    def faulty(flow, *arguments):
        exited(flow, *arguments)
        if flow.generation.jobnet == switch("rules"):
            raise Injected("rules")

    jobs.exited = faulty


def _rig_tasks(switch):
    import trio

    from engine.service.supervisor import Supervisor

    run_once = Supervisor._run_once

    async def strike(part):
        while part not in (switch("tasks") or ()):
            await trio.sleep(_LOOK_EVERY)
        raise Injected(part)

    async def faulty(supervisor, part, task):
        async def under_threat():
            if part in (switch("tasks") or ()):
                raise Injected(part)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(strike, part)
                await task()
                nursery.cancel_scope.cancel()

        return await run_once(supervisor, part, under_threat)

    Supervisor._run_once = faulty


def _rig_reports(switch):
    from engine.store.postgres import lease

    report = lease.report

    def faulty(*arguments):
        if switch("reports"):
            raise Injected("report")
        return report(*arguments)

    lease.report = faulty


def _rig_queries(switch):
    from engine.store.reader import Reader

    newest = Reader.newest

    def slow(*arguments, **options):
        if switch("slow_queries"):
            print("a slow query has begun", file=sys.stderr, flush=True)
        while switch("slow_queries"):
            sum(range(100_000))  # It keeps the interpreter busy, as a real one would.
        return newest(*arguments, **options)

    Reader.newest = slow


def _rig_receivers(switch):
    from engine.service import notices

    run_command = notices.run_command

    async def faulty(receiver, *arguments):
        if switch("receivers") and switch("receivers") in receiver.run:
            raise Injected("receiver")
        return await run_command(receiver, *arguments)

    notices.run_command = faulty


def _rig_migration(switch):
    from engine.store.migrations import format_2

    migrate = format_2._Jobnet.migrate

    def fatal(jobnet):
        # With so small a cache, half-migrated pages reach the disk, as they do in a large state.
        jobnet._execute("PRAGMA cache_size = 1")
        migrate(jobnet)
        if jobnet._name == switch("die_in_migration"):
            os.kill(os.getpid(), signal.SIGKILL)

    format_2._Jobnet.migrate = fatal


def _rig_lists(switch):
    from engine.core.flow import fan_out
    from engine.store.writer import Store

    take = fan_out._take
    commit = Store.commit

    def commit_and_die(store):
        commit(store)
        os.kill(os.getpid(), signal.SIGKILL)

    def fatal(*arguments):
        take(*arguments)
        if switch("die_at_list") == "before":
            os.kill(os.getpid(), signal.SIGKILL)
        if switch("die_at_list") == "after":
            Store.commit = commit_and_die

    fan_out._take = fatal


def main():
    file = Path(sys.argv.pop(1))

    def switch(name):
        return json.loads(file.read_text()).get(name)

    _rig_clock(switch)
    if switch("no_memfd"):
        vars(os).pop("memfd_create", None)
    if "--no-ui" in sys.argv:
        for rig in (
            _rig_inputs,
            _rig_rules,
            _rig_tasks,
            _rig_queries,
            _rig_receivers,
            _rig_migration,
            _rig_lists,
        ):
            rig(switch)
        if "JOBNET_HOST_NAME" in os.environ:  # only such engines share a state, and need psycopg
            _rig_reports(switch)

    import jobnet_launcher

    jobnet_launcher.main()


if __name__ == "__main__":
    main()
