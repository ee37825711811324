"""Order, thresholds, retries, holds, stops and admission."""

import pytest

from engine.core.inputs import JobExited
from engine.model.commands import Delay, Hold, Interrupt, Kill, Mark, Release, Rerun, Skip, Start
from engine.model.effects import Exit
from engine.model.errors import Misuse, Refusal
from engine.model.status import Status

DIAMOND = """
jobs.a = { run = "x" }
jobs.b = { run = "x", after = "a" }
jobs.c = { run = "x", after = "a" }
jobs.d = { run = "x", after = ["b", "c"] }
"""
NESTED = """
jobs.n = { timeout = "1m", jobs.a.run = "x", jobs.b = { run = "x", after = "a" } }
jobs.z = { run = "x", after = "n" }
jobs.r = { run = "x", recovers = "n" }
"""


def test_a_failure_blocks_only_its_descendants_and_at_once(sim):
    sim.define("net", DIAMOND).start("net")
    sim.finish("net/a")
    sim.finish("net/b", 7)
    assert sim.statuses("net") == {"a": "succeeded", "b": "failed", "c": "running", "d": "blocked"}
    sim.finish("net/c")
    assert (sim.view("net").status, sim.view("net").reason) == ("failed", "b: exit 7")


@pytest.mark.parametrize(
    ("keys", "statuses"),
    [
        ("", {0: "succeeded", 1: "failed"}),
        ("fail_above = 4", {4: "succeeded", 5: "failed"}),
        (
            "warn_above = 3",
            {3: "succeeded", 4: "warning", 125: "warning", 126: "failed", 127: "failed"},
        ),
    ],
)
def test_thresholds(sim, keys, statuses):
    sim.define("net", f'[jobs.a]\nrun = "x"\n{keys}')
    for code, status in statuses.items():
        sim.finish(f"{sim.start('net')}/a", code)
        assert sim.view("net").status == status


def test_retries_back_off_hold_no_slot_and_know_their_step(sim):
    sim.define("_settings", "max_jobs = 1")
    sim.define(
        "net",
        'jobs.a = { run = "x", retry = { count = 2, delay = "30s", backoff = 2 } }\n'
        'jobs.b.run = "x"',
    )
    sim.start("net")
    entry = sim.variables("net/a")["SCHEDULE_ENTRY"]
    sim.finish("net/a", 1, SCHEDULE_STEP="3", N="1")
    assert sim.statuses("net") == {"a": "waiting", "b": "running"}
    assert (sim.variables("net/b")["SCHEDULE_STEP"], "N" in sim.variables("net/b")) == ("0", False)
    assert sim.variables("net/b")["SCHEDULE_ENTRY"] != entry
    sim.finish("net/b")
    for count, delay in ((1, 30), (2, 60)):
        sim.advance(delay - 1)
        assert not sim.running
        sim.advance(1)
        expected = {
            "SCHEDULE_RESTART_COUNT": str(count),
            "SCHEDULE_RESTART_LIMIT": "2",
            "SCHEDULE_RESTARTING": "1",
        }
        expected |= {
            "SCHEDULE_STEP": "3",
            "SCHEDULE_ENTRY": entry,
            "N": "1",
            "JOBNET_ATTEMPT": str(count + 1),
        }
        assert sim.variables("net/a").items() >= expected.items()
        sim.finish("net/a", 1)
    assert (sim.view("net/a").status, sim.view("net/a").attempts) == ("failed", 3)


@pytest.mark.parametrize(
    ("retry", "exit", "status"),
    [
        ("codes = [75]", {"code": 75}, "waiting"),
        ("codes = [75]", {"code": 1}, "failed"),
        ("codes = [75]", {"code": 0, "timed_out": True}, "waiting"),
        ("", {"lost": "reboot"}, "unknown"),
        ("on_unknown = true", {"lost": "reboot"}, "waiting"),
        ("", {"code": 0, "killed": True}, "killed"),
    ],
)
def test_what_is_retried(sim, retry, exit, status):
    sim.define("net", f'[jobs.a]\nrun = "x"\n[jobs.a.retry]\ncount = 3\n{retry}').start("net")
    sim.exit(sim.key_of("net/a"), **exit)
    assert sim.view("net/a").status == status


def test_a_kill_decides_whatever_the_code_and_is_never_retried(sim):
    sim.define("net", 'jobs.a = { run = "x", retry = 3 }').start("net")
    sim.do(Kill(target="net/a"))
    assert sim.view("net/a").status == "running"
    sim.finish("net/a", 0)
    sim.advance(600)
    assert (sim.view("net/a").status, sim.ran()) == ("killed", ["a"])


def test_a_hold_is_inherited_checked_before_each_attempt_and_does_not_delay_blocking(sim):
    sim.define(
        "net", DIAMOND.replace('jobs.a = { run = "x"', 'jobs.a = { run = "x", retry = 1')
    ).start("net")
    sim.do(Hold(target="net"))
    sim.finish("net/a", 1)
    sim.advance(10)
    assert (sim.view("net").status, sim.view("net/a").status) == ("held", "held")
    sim.do(Hold(target="net/d"))
    sim.do(Release(target="net"))
    sim.finish("net/a", 1)
    assert (sim.view("net").status, sim.view("net/d").status) == ("failed", "blocked")
    sim.do(Rerun(target="net"))
    sim.finish_all()
    assert sim.view("net/d").status == "held"


def test_a_hold_in_the_file_is_set_again_at_a_rerun(sim):
    sim.define("net", 'jobs.a = { run = "x", hold = true }').start("net")
    sim.do(Release(target="net/a"))
    sim.finish("net/a", 1)
    sim.do(Rerun(target="net"))
    assert sim.view("net/a").status == "held"


def test_a_nested_timeout_kills_its_contents_fails_it_and_is_recovered(sim):
    sim.define("net", NESTED).start("net")
    sim.advance(60)
    sim.finish_all()
    assert sim.statuses("net") == {
        "n": "failed",
        "n/a": "killed",
        "n/b": "blocked",
        "z": "blocked",
        "r": "succeeded",
    }
    assert sim.view("net").reason == "n: timed out after 1m"


ONE_JOB = 'timeout = "1m"\njobs.n.jobs.a.run = "x"\n'


def hear_late(sim, text, ended_after):
    """The exit of `n/a` arrives after two minutes, as from a host that was cut off."""
    sim.define("net", text).start("net")
    key = sim.key_of("net/n/a")
    exit = Exit(sim.now + ended_after, code=0)
    sim.advance(120)
    del sim.running[key]
    return JobExited(key, exit)


@pytest.mark.parametrize(
    ("text", "ended_after", "status"),
    [
        (ONE_JOB, 59, "succeeded"),
        (ONE_JOB, 61, "failed"),
        (ONE_JOB + 'jobs.n.timeout = "30s"', 29, "succeeded"),
        (ONE_JOB + 'jobs.n.timeout = "30s"', 31, "failed"),
        (ONE_JOB + 'jobs.z = { run = "x", after = "n" }', 59, "failed"),
    ],
)
def test_a_timeout_does_not_fail_a_jobnet_that_had_done_all_in_time(sim, text, ended_after, status):
    sim.handle(hear_late(sim, text, ended_after))
    assert sim.view("net").status == status
    assert sim.ran() == ["n/a"]


def test_what_follows_a_nested_jobnet_goes_on_if_that_had_ended_in_time(sim):
    text = 'jobs.n = { timeout = "1m", jobs.a.run = "x" }\njobs.z = { run = "x", after = "n" }'
    sim.handle(hear_late(sim, text, ended_after=59))
    sim.finish_all()
    assert (sim.view("net").status, sim.ran()) == ("succeeded", ["n/a", "z"])


def test_a_kill_holds_though_the_jobnet_had_done_all_in_time(sim):
    exited = hear_late(sim, ONE_JOB, ended_after=59)
    sim.do(Kill(target="net"))
    sim.handle(exited)
    assert (sim.view("net").status, sim.view("net/n/a").status) == ("killed", "succeeded")


def test_the_timeout_of_a_held_jobnet_does_not_run(sim):
    sim.define("net", NESTED).do(Start("net", hold=True))
    sim.advance(600)
    assert (sim.view("net").started, sim.view("net/n").status) == (sim.now - 600, "held")
    sim.do(Release(target="net"))
    sim.advance(59)
    assert not sim.killing


def test_an_interruption_lets_jobs_finish_cancels_waits_and_starts_nothing(sim):
    sim.define("net", NESTED + 'jobs.w.wait = "1h"').start("net")
    sim.do(Interrupt(target="net"))
    assert not sim.watching and not sim.killing
    sim.finish_all()
    assert (sim.view("net").status, sim.ran()) == ("interrupted", ["n/a"])
    sim.do(Rerun(target="net"))
    sim.occur("net/w")
    sim.finish_all()
    assert (sim.view("net").status, sim.ran()) == ("succeeded", ["n/b", "z"])


def test_a_skipped_unit_is_bypassed_in_its_turn_so_nothing_overtakes(sim):
    sim.define("net", DIAMOND).start("net")
    for name in "bc":
        sim.do(Skip(target=f"net/{name}"))
    assert sim.view("net/d").status == "waiting"
    sim.do(Skip(undo=True, target="net/c"))
    sim.finish_all()
    assert (sim.ran(), sim.view("net/b").status) == (["a", "c", "d"], "bypassed")


def test_a_delayed_unit_waits(sim):
    sim.define("net", DIAMOND).start("net")
    sim.do(Delay(7200, target="net/b"))
    sim.finish_all()
    assert sim.view("net/b").reason == "delayed until 11:00"
    sim.advance(7200)
    assert sim.view("net/b").status == "running"


def test_a_mark_keeps_the_code_starts_nothing_and_needs_a_generation(sim):
    sim.define("net", NESTED).start("net")
    with pytest.raises(Refusal, match="is running"):
        sim.do(Mark(Status.SUCCEEDED, target="net/n/a"))
    sim.finish_all(a=7)
    with pytest.raises(Refusal, match="has ended, so name it"):
        sim.do(Mark(Status.SUCCEEDED, target="net/n/a"))
    sim.do(Mark(Status.SUCCEEDED, target="net@1/n/a"))
    assert (sim.view("net/n/a").code, sim.view("net").status, sim.ran()) == (
        7,
        "failed",
        ["n/a", "r"],
    )
    sim.do(Rerun(target="net"))
    sim.finish_all()
    assert (sim.view("net").status, sim.ran()) == ("succeeded", ["n/b", "z"])
    sim.do(Mark(Status.FAILED, target="net@1/n/b"))
    assert (sim.view("net").status, sim.view("net/n").status, sim.ran()) == ("failed", "failed", [])


def test_a_mark_before_the_turn_lets_nothing_overtake(sim):
    sim.define("net", DIAMOND).start("net")
    for name in "bc":
        sim.do(Mark(Status.SUCCEEDED, target=f"net/{name}"))
    assert sim.ran() == ["a"]
    sim.finish_all()
    assert sim.ran() == ["d"]


def test_generations_queue_or_are_skipped_beyond_max_running(sim):
    sim.define("queue", 'max_running = 2\njobs.a.run = "x"').define(
        "skip", 'overlap = "skip"\njobs.a.run = "x"'
    )
    for name in ("queue", "skip") * 3:
        sim.start(name)
    assert [view.status for view in sim.history("queue")] == ["running", "running", "queued"]
    assert [view.status for view in sim.history("skip")] == ["running", "skipped", "skipped"]
    assert (sim.view("queue").generation, sim.view("skip").generation) == (2, 1)
    with pytest.raises(Refusal, match="say which with @"):
        sim.do(Kill(target="queue"))


def test_a_rerun_goes_before_the_queue(sim):
    sim.define("net", 'jobs.a.run = "x"')
    for _ in range(3):
        sim.start("net")
    sim.finish("net@1/a", 1)
    sim.do(Rerun(target="net@1"))
    sim.finish_all()
    assert sim.launched == ["net@1/a", "net@2/a", "net@1/a", "net@3/a"]


def test_each_obstacle_names_its_cause_and_who_has_the_slot(sim):
    sim.define("_settings", "max_jobs = 2\npools.db = 1")
    sim.define("backup", 'jobs.dump = { run = "x", pools = "db" }').start("backup")
    sim.define(
        "net",
        """
        jobs.pool = { run = "x", pools = "db" }
        jobs.first = { run = "x" }
        jobs.slot = { run = "x" }
        jobs.next = { run = "x", after = "first" }
        jobs.held = { run = "x", hold = true }
        jobs.time = { wait = "10m" }
        jobs.file = { wait_file = "in/*.csv" }
        """,
    ).start("net")
    assert {unit.path: unit.reason for unit in sim.view("net").units if unit.path != "first"} == {
        "pool": "pool db is full: backup@1/dump",
        "slot": "max_jobs (2) is reached: backup@1/dump, net@1/first",
        "next": "waits for first",
        "held": "held by its definition",
        "time": "waits for 10m",
        "file": "waits for in/*.csv",
    }


def test_a_start_at_a_unit_bypasses_what_does_not_follow_it(sim):
    sim.define("net", DIAMOND).do(Start("net", at="b"))
    sim.finish_all()
    assert (sim.ran(), sim.view("net").status) == (["b", "d"], "succeeded")
    with pytest.raises(Misuse, match="no unit"):
        sim.do(Start("net", at="e"))
    assert len(sim.history()) == 1


def test_a_dialog_cannot_act_on_an_attempt_that_it_did_not_show(sim):
    sim.define("net", 'jobs.a = { run = "x", retry = { count = 1, delay = "0s" } }').start("net")
    seen = sim.view("net/a").stamp
    sim.finish("net/a", 1)
    with pytest.raises(Refusal, match="has run again"):
        sim.do(Kill(target="net/a", seen=seen))


def test_a_failure_is_notified_at_once_although_a_held_branch_keeps_the_generation_open(sim):
    sim.define(
        "net", 'notify.run = "x"\njobs.a.run = "x"\njobs.b = { run = "x", hold = true }'
    ).start("net")
    sim.finish("net/a", 7)
    assert sim.view("net").problem
    sim.do(Release(target="net/b"))
    sim.finish_all()
    assert [(one.word, one.target, one.reason) for one in sim.notices] == [
        ("failed", "net@1", "a: exit 7")
    ]
