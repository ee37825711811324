"""What the loop lets through, and what it tells."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from unittest.mock import Mock

import pytest

from engine.api.queries import GetPulse
from engine.core.history import StoreError
from engine.core.inputs import JobExited
from engine.model.durations import HOUR
from engine.service import query_worker
from engine.service.hosting import EngineThread
from engine.service.loop import Loop
from engine.store.writer import Store
from tests.harness import until
from tests.rigged import Rig


def test_a_slow_query_holds_up_no_start(site):
    rig = Rig(site)
    site.write("net", 'jobs.a.run = "true"\njobs.b = { after = "a", run = "echo >> runs" }')
    site.serve()
    rig.set(slow_queries=True)
    with ThreadPoolExecutor() as pool:
        history = pool.submit(site.history)
        try:
            until(lambda: "a slow query has begun" in site.engine_log())
            site.start("net")
            until(lambda: site.lines("runs"))
            site.ask(GetPulse())
            assert not history.done()
        finally:
            rig.set()
        assert history.result() == []  # it is of the moment at which it was asked


def test_the_debug_log_tells_one_generations_story_input_by_input(site):
    site.write(
        "net",
        """
        jobs.load = { run = '[ "$JOBNET_ATTEMPT" = 2 ]', retry = { count = 1, delay = "50ms" } }
        jobs.ask = { after = "load", approval = "Go?" }
        jobs.secret = { after = "ask", run = 'echo "$KEY"', secrets.KEY.env = "THE_KEY" }
        """,
    )
    site.write("other", 'jobs.elsewhere.run = "true"')
    site.command = [*site.command, "--log-level", "debug"]
    site.serve(THE_KEY="hunter2").start("net")
    site.start("other")
    until(lambda: site.view("net/ask").to_approve)
    site.jobnet("approve", "net/ask")
    site.ended("net")
    site.stop()
    story = re.findall(r" net@1 (\w+)\(.* -> (.*)", site.engine_log())
    inputs = [kind for kind, _ in story]
    assert inputs == ["CommandGiven", "JobExited", "Tick", "JobExited", "CommandGiven", "JobExited"]
    outcomes = [outcome for _, outcome in story]
    assert "load running" in outcomes[0] and "asks for Launch" in outcomes[0]
    assert "ask succeeded (approved by" in outcomes[4] and "itself succeeded" in outcomes[5]
    assert "elsewhere" not in "".join(outcomes) and "hunter2" not in site.engine_log()


def test_the_choice_to_skip_missed_starts_outlasts_a_commit_that_fails(site, monkeypatch):
    start = datetime.fromtimestamp(time.time() - HOUR, UTC)
    site.write("net", f'schedule.at = "{start:%H:%M}"\njobs.a.run = "true"')
    Rig(site).set(clock=-2 * HOUR)
    site.serve().stop()
    write = Store.write
    failures = [StoreError("database or disk is full")]

    def fail_once(store, changes):
        if changes.generations and failures:
            raise failures.pop()
        write(store, changes)

    monkeypatch.setattr(Store, "write", fail_once)
    engine = EngineThread(site.folders, skip_missed_because="they have been done by hand")
    engine.start()
    try:
        assert until(lambda: site.ended("net@1")).status == "skipped" and not failures
    finally:
        engine.stop()


def test_exits_that_have_piled_up_launch_their_followers_a_few_to_a_commit(site, monkeypatch):
    """A command that arrives meanwhile is then heard between two commits."""
    count = 20
    site.write("_settings", f"max_jobs = {count}")
    site.write(
        "net",
        "".join(
            f'jobs.a{number}.run = "true"\n'
            f'jobs.b{number} = {{ after = "a{number}", run = "true" }}\n'
            for number in range(count)
        ),
    )
    batches = []
    handle_batch = Loop._handle_batch

    def wait_for_all_exits(loop, batch, all_changes):
        exits = [pending for pending in loop._inbox if isinstance(pending.input, JobExited)]
        if batches or len(exits) == count:
            handle_batch(loop, batch, all_changes)
            batches.append(sum(len(changes.effects) for changes in all_changes))
        elif not exits:
            handle_batch(loop, batch, all_changes)

    monkeypatch.setattr(Loop, "_handle_batch", wait_for_all_exits)
    engine = EngineThread(site.folders)
    engine.start()
    try:
        site.start("net")
        assert site.ended("net").status == "succeeded"
    finally:
        engine.stop()
    assert batches[:3] == [8, 8, 4]


@pytest.mark.parametrize("is_busy", [False, True])
def test_a_long_query_rests_only_while_the_loop_is_busy(site, monkeypatch, is_busy):
    site.write("net", 'jobs.a.run = "true"')
    clock = Mock(wraps=time)
    monkeypatch.setattr(query_worker, "time", clock)
    monkeypatch.setattr(query_worker, "_LONG_QUERY", -1.0)
    monkeypatch.setattr(Loop, "is_busy", is_busy)
    engine = EngineThread(site.folders)
    engine.start()
    try:
        assert site.history() == []
    finally:
        engine.stop()
    assert clock.sleep.called is is_busy
