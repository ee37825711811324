import pytest

from engine.model.commands import (
    Approve,
    Caller,
    Mark,
    Operator,
    Reject,
    Release,
    Rerun,
    RerunMode,
    Skip,
    Start,
)
from engine.model.errors import Refusal
from engine.model.status import Status

NET = """
jobs.a = { run = "x", warn_above = 0 }
jobs.n.after = "a"
jobs.n.jobs = { p.run = "x", q = { run = "x", after = "p" }, s = { run = "x", after = "q" } }
jobs.side = { run = "x", after = "a" }
jobs.z = { run = "x", after = "n" }
jobs.r = { run = "x", recovers = "n" }
"""


@pytest.fixture
def failed(sim):
    sim.define("net", NET).start("net")
    sim.finish_all(a=1, q=7)
    assert sim.ran() == ["a", "side", "n/p", "n/q", "r"]
    return sim


@pytest.mark.parametrize(
    ("target", "way", "runs", "status"),
    [
        ("net", RerunMode.USUAL, ["n/q", "n/s", "z"], "warning"),
        ("net", RerunMode.AFTER_FAILED, ["n/s", "z"], "warning"),
        ("net", RerunMode.FAILED_JOBNET, ["n/p", "n/q", "n/s", "z"], "warning"),
        ("net", RerunMode.ALL, ["a", "n/p", "n/q", "n/s", "side", "z"], "succeeded"),
        ("net", RerunMode.WARNINGS, ["a"], "failed"),
        ("net/n/p", RerunMode.USUAL, ["n/p", "n/q", "n/s", "z"], "warning"),
        ("net/n", RerunMode.USUAL, ["n/p", "n/q", "n/s", "z"], "warning"),
        ("net/side", RerunMode.USUAL, ["side"], "failed"),
        ("net/a", RerunMode.ONLY, ["a"], "failed"),
        ("net/n/q", RerunMode.NEXT, ["n/s", "z"], "warning"),
        ("net/n", RerunMode.NEXT, ["z"], "warning"),
        ("net/a", RerunMode.NEXT, ["n/p", "n/q", "n/s", "side", "z"], "warning"),
    ],
)
def test_each_way_runs_what_its_preview_lists(failed, target, way, runs, status):
    assert failed.preview(target, mode=way) == runs
    failed.do(Rerun(way, target=target))
    failed.finish_all()
    assert (sorted(failed.ran()), failed.view("net").status) == (runs, status)


def test_a_job_rerun_alone_does_not_call_the_recovery_of_its_jobnet_again(failed):
    failed.do(Rerun(RerunMode.ONLY, target="net/n/q"))
    failed.finish_all()
    assert (failed.ran(), failed.view("net").status) == (["n/q"], "failed")
    failed.do(Rerun(target="net"))
    failed.finish_all(s=1)
    assert failed.ran() == ["n/s", "r"]


def test_passing_a_failure_keeps_its_code(failed):
    failed.do(Rerun(RerunMode.AFTER_FAILED, target="net"))
    assert (failed.view("net/n/q").status, failed.view("net/n/q").code) == ("warning", 7)


@pytest.mark.parametrize(
    ("way", "point"),
    [(RerunMode.USUAL, "n/q"), (RerunMode.ALL, "a"), (RerunMode.AFTER_FAILED, "n/s")],
)
@pytest.mark.parametrize("whole", [True, False])
def test_restart_points_can_be_held(failed, way, point, whole):
    failed.do(Rerun(way, hold=True, target="net"))
    assert [path for path, status in failed.statuses("net").items() if status == "held"] == [point]
    failed.do(Release(target="net" if whole else f"net/{point}"))
    assert failed.ran() == [point]


def test_refusals_name_their_cause(failed):
    with pytest.raises(Refusal, match="comes after n, which is failed"):
        failed.do(Rerun(target="net/z"))
    failed.do(Rerun(target="net"))
    with pytest.raises(Refusal, match="n/q is still running"):
        failed.do(Rerun(RerunMode.ALL, target="net"))
    failed.finish_all()
    with pytest.raises(Refusal, match="has failed or is blocked"):
        failed.do(Rerun(target="net"))


def test_an_unknown_job_is_rerun_only_when_asked(sim):
    sim.define("net", NET).start("net")
    sim.finish("net/a")
    sim.exit(sim.key_of("net/n/p"), lost="reboot")
    sim.finish_all(side=1)
    sim.ran()
    sim.do(Rerun(target="net"))
    sim.finish_all()
    assert sim.ran() == ["side"]
    with pytest.raises(Refusal, match="add --unknown"):
        sim.do(Rerun(target="net"))
    assert sim.preview("net", unknown=True) == ["n/p", "n/q", "n/s", "z"]


def test_it_works_beside_running_branches_renews_retries_and_restarts_at_the_step(sim):
    sim.define(
        "net", 'jobs.a = { run = "x", retry = { count = 1, delay = "0s" } }\njobs.b.run = "x"'
    ).start("net")
    sim.finish("net/a", 1)
    sim.finish("net/a", 1, SCHEDULE_STEP="2", OLD="1")
    sim.do(Rerun(target="net"))
    values = sim.variables("net/a")
    assert [values[f"SCHEDULE_{name}"] for name in ("RESTARTING", "STEP", "RESTART_COUNT")] == [
        "1",
        "2",
        "0",
    ]
    assert "OLD" not in values
    sim.finish_all(a=1)
    assert sim.view("net/a").attempts == 4
    sim.do(Rerun(RerunMode.ALL, target="net"))
    assert [sim.variables("net/a")[f"SCHEDULE_{name}"] for name in ("RESTARTING", "STEP")] == [
        "0",
        "0",
    ]


def test_jobs_that_warned_keep_their_order_across_one_that_stays(sim):
    sim.define(
        "net",
        """
        defaults.warn_above = 0
        jobs.a = { run = "x" }
        jobs.b = { run = "x", after = "a" }
        jobs.c = { run = "x", after = "b" }
        """,
    ).start("net")
    sim.finish_all(a=1, c=1)
    sim.ran()
    sim.do(Rerun(RerunMode.WARNINGS, target="net"))
    assert sim.ran() == ["a"]
    sim.finish_all()
    assert (sim.ran(), sim.view("net").status) == (["c"], "succeeded")


def test_it_cancels_the_waits_that_it_resets(sim):
    sim.define("net", 'jobs.a.run = "x"\njobs.w = { wait = "1h", after = "a" }').start("net")
    sim.finish("net/a")
    stale = sim.key_of("net/w")
    sim.do(Rerun(target="net/a"))
    assert not sim.watching
    sim.finish("net/a")
    sim.occur(stale)
    assert sim.view("net/w").status == "running"


def test_a_recovery_job_may_rerun_what_it_covers_and_the_generation_does_not_end_between(sim):
    sim.define("net", NET).start("net")
    for target, code in (("a", 0), ("side", 0), ("n/p", 0), ("n/q", 7)):
        sim.finish(f"net/{target}", code)
    sim.do(Rerun(target="net"), Operator("job", caller=Caller("net", 1, "r")))
    sim.finish("net/r")
    assert (sim.view("net").status, sim.view("net/n/q").status) == ("running", "running")


def test_a_once_job_is_repeated_only_by_force(sim):
    sim.define(
        "net",
        'jobs.pay = { run = "x", once = true, retry = 1 }\njobs.z = { run = "x", after = "pay" }',
    )
    sim.start("net")
    sim.exit(sim.key_of("net/pay"), code=0, unmet="capture: nothing matches")
    assert sim.view("net/pay").status == "failed"  # it has paid, so it is not retried either
    with pytest.raises(Refusal, match="--force"):
        sim.do(Rerun(target="net"))
    sim.do(Rerun(force=True, target="net"))
    sim.finish_all(z=1)
    sim.do(Rerun(target="net"))
    sim.finish_all()
    with pytest.raises(Refusal, match="--force"):
        sim.do(Rerun(RerunMode.ALL, target="net"))


def test_nothing_but_approve_passes_an_approval(sim):
    sim.define(
        "net",
        """
        notify.run = "x"
        jobs.n.jobs.ok.approval = { message = "Pay ${JOBNET_DATE:%B}?", by = ["alice", "@payroll"] }
        jobs.pay = { run = "x", after = "n" }
        """,
    ).do(Start("net", hold=True))
    for command in (Skip(target="net/n"), Skip(target="net/n/ok"), Start("net", at="pay")):
        with pytest.raises(Refusal, match="only approve or reject"):
            sim.do(command)
    sim.do(Release(target="net"))
    assert [(one.word, one.reason) for one in sim.notices] == [
        ("approval", "needs approval: Pay January?")
    ]
    with pytest.raises(Refusal, match="only alice, @payroll"):
        sim.do(Approve(target="net/n/ok"))
    sim.do(Reject(target="net/n/ok"), Operator("alice"))
    for command in (
        Mark(Status.SUCCEEDED, target="net@1/n/ok"),
        Rerun(RerunMode.AFTER_FAILED, target="net"),
        *(Rerun(RerunMode.NEXT, target=target) for target in ("net/n", "net/n/ok")),
    ):
        with pytest.raises(Refusal, match="only approve or reject"):
            sim.do(command)
    sim.do(Rerun(target="net"))
    sim.do(Approve(target="net"), Operator("bob", frozenset({"payroll"})))
    assert (sim.ran(), sim.view("net/n/ok").reason) == (["pay"], "approved by bob")


def test_current_takes_the_files_job_keys_only_if_the_flow_is_unchanged(failed):
    failed.define("net", NET.replace('q = { run = "x"', 'q = { run = "mended"'))
    assert "file has changed" in failed.do(Rerun(target="net")).warning
    assert failed.running[failed.key_of("net/n/q")].job.run == "x"
    failed.finish_all(q=7)
    failed.do(Rerun(current=True, target="net"))
    failed.restart()
    assert failed.running[failed.key_of("net/n/q")].job.run == "mended"
    failed.finish_all(q=7)
    failed.define("net", NET + 'jobs.new.run = "x"')
    with pytest.raises(Refusal, match="new was added"):
        failed.do(Rerun(current=True, target="net"))


def test_skipping_its_judgment_passes_no_approval(sim):
    sim.define(
        "net", 'hold = true\njobs.j = { judge.file = "f", then = "ok" }\njobs.ok.approval = "Pay?"'
    ).start("net")
    with pytest.raises(Refusal, match="only approve or reject"):
        sim.do(Skip(target="net/j"))


def test_a_once_job_stays_spent_through_a_rerun_that_bypasses_it(sim):
    sim.define(
        "net", 'jobs.j = { judge.file = "f", then = "pay" }\njobs.pay = { run = "x", once = true }'
    ).start("net")
    sim.answer_probe("net/j", True)
    sim.finish_all()
    sim.do(Rerun(force=True, target="net/j"))
    sim.answer_probe("net/j", False)
    with pytest.raises(Refusal, match="only once"):
        sim.do(Rerun(target="net/j"))
