"""Chains, starting with the five patterns of SOS JobScheduler, which are among the samples."""

import pytest

from engine.model.commands import Kill, Mark, Release, Rerun, RerunMode, Skip, Start
from engine.model.errors import Refusal
from engine.model.status import Status
from tests.harness import sample


def define_sample(sim, name):
    sim.define("_settings", "pools.db = 2")
    return sim.define("net", sample(name))


def outcome(sim, target="net"):
    return sim.ran(), sim.view(target).status, sim.view(target).end_state


STEPS = ["receive", "convert", "deliver"]


@pytest.mark.parametrize("failing", [None, *STEPS])
@pytest.mark.parametrize("pattern", ["chain_one_error", "chain_many_errors"])
def test_end_nodes_for_success_and_failure(sim, pattern, failing):
    define_sample(sim, pattern).start("net")
    sim.finish_all(**{failing: 1} if failing else {})
    error = "error" if pattern == "chain_one_error" else f"{failing}_error"
    expected = (
        (STEPS[: STEPS.index(failing) + 1], "failed", error)
        if failing
        else (STEPS, "succeeded", "success")
    )
    assert outcome(sim) == expected
    assert "blocked" not in sim.statuses("net").values()


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ({}, (STEPS, "succeeded", "success")),
        ({"receive": 1}, (["receive", "deliver"], "succeeded", "success")),
        ({"convert": 1}, (STEPS[:2], "failed", "error")),
        ({"receive": 1, "deliver": 1}, (["receive", "deliver"], "failed", "error")),
    ],
)
def test_individual_successor_nodes(sim, codes, expected):
    define_sample(sim, "chain_error_route").start("net")
    sim.finish_all(**codes)
    assert outcome(sim) == expected


@pytest.mark.parametrize("skip_b", [0, 3])
@pytest.mark.parametrize("skip_c", [0, 3])
def test_nested_chains_can_each_be_skipped(sim, skip_b, skip_c):
    define_sample(sim, "chain_nested").start("net")
    sim.finish_all(a1=skip_b, a2=skip_c)
    b, c = (
        [f"{name}/{name}{n}" for n in (1, 2, 3)] * (not skip)
        for name, skip in (("b", skip_b), ("c", skip_c))
    )
    assert outcome(sim) == (["a1", *b, "a2", *c, "a3"], "succeeded", "success")


def test_split_and_sync(sim):
    define_sample(sim, "chain_split_sync").start("net")
    sim.finish("net/a1")
    assert sim.ran() == ["a1", "split/b/b1", "split/c/c1"]
    sim.finish_all(c2=1)
    assert (sim.view("net/split/b").end_state, sim.view("net/a2").status) == ("success", "blocked")
    sim.ran()
    sim.do(Rerun(target="net"))
    sim.finish_all()
    assert outcome(sim) == (["split/c/c2", "split/c/c3", "a2"], "succeeded", "success")


CLEAN_UP = """
chain = true
jobs.a = { run = "x" }
jobs.b.run = "x"
jobs.b.on_error = "tidy"
jobs.b.retry = { count = 1, delay = "0s" }
jobs.b.on_code = { "10..19" = "tidy" }
jobs.c = { run = "x" }
jobs.tidy = { run = "x" }
"""


def test_a_clean_up_route_hides_no_failure_and_a_rerun_goes_back_to_it(sim):
    sim.define("net", CLEAN_UP).start("net")
    sim.finish_all(b=1)
    assert outcome(sim) == (["a", "b", "b", "tidy"], "failed", "error")
    assert (sim.view("net/c").status, sim.preview("net")) == ("bypassed", ["b", "c", "tidy"])
    sim.do(Rerun(target="net"))
    sim.finish_all()
    assert outcome(sim) == (["b", "c", "tidy"], "succeeded", "success")


def test_a_routed_code_is_a_success_before_thresholds_and_retries(sim):
    sim.define("net", CLEAN_UP).start("net")
    sim.finish_all(b=12)
    assert outcome(sim) == (["a", "b", "tidy"], "succeeded", "success")


def test_without_a_route_the_rest_is_blocked_and_a_mark_lets_it_go_on(sim):
    sim.define("net", CLEAN_UP).start("net")
    sim.finish_all(a=1)
    assert list(sim.statuses("net").values()) == ["failed", "blocked", "blocked", "blocked"]
    sim.do(Mark(Status.SUCCEEDED, target="net@1/a"))
    assert sim.view("net").status == "failed"
    sim.do(Rerun(target="net"))
    sim.finish_all()
    assert outcome(sim) == (["a", "b", "c", "tidy"], "succeeded", "success")


def test_an_order_starts_at_a_node_and_a_rerun_puts_it_there(sim):
    sim.define("net", CLEAN_UP).do(Start("net", at="c"))
    sim.finish_all()
    assert outcome(sim) == (["c", "tidy"], "succeeded", "success")
    for way, ran in (
        (RerunMode.USUAL, ["b", "c", "tidy"]),
        (RerunMode.ONLY, ["b"]),
        (RerunMode.NEXT, ["c", "tidy"]),
    ):
        assert sim.preview("net/b", mode=way) == ran
        sim.do(Rerun(way, target="net/b"))
        sim.finish_all()
        assert outcome(sim) == (ran, "succeeded", "success")


def test_a_route_may_lead_back_a_hundred_times_and_the_order_carries_its_variables(sim):
    sim.define(
        "net", 'chain = true\njobs.a = { run = "x", on_code.3 = "a" }\njobs.z.run = "x"'
    ).start("net")
    for visit in range(100):
        assert sim.variables("net/a").get("N", "0") == str(visit)
        sim.finish("net/a", 3, N=str(visit + 1))
    assert outcome(sim) == (["a"] * 100, "failed", "error")
    assert "limit of 100" in sim.view("net").reason


SUSPENDING = (
    'chain = true\nnotify.run = "x"\njobs.a = { run = "x", on_error = "Suspend" }\njobs.z.run = "x"'
)


def test_a_suspended_order_is_held_takes_no_place_and_tries_its_node_again(sim):
    sim.define("net", SUSPENDING)
    sim.start("net"), sim.start("net")
    sim.finish("net@1/a", 7)
    sim.restart()
    assert [(view.status, bool(view.problem)) for view in sim.history()] == [
        ("held", True),
        ("running", False),
    ]
    assert (sim.view("net@1/a").status, [one.word for one in sim.notices]) == ("held", ["failed"])
    sim.do(Release(target="net@1"))
    assert sim.view("net@1").status == "queued"
    sim.finish_all()
    assert sim.launched == ["net@1/a", "net@2/a", "net@2/z", "net@1/a", "net@1/z"]
    assert [view.status for view in sim.history()] == ["succeeded"] * 2


@pytest.mark.parametrize(
    ("command", "ran", "status"),
    [
        (Mark(Status.WARNING, target="net/a"), ["z"], "warning"),
        (Rerun(target="net"), ["a", "z"], "succeeded"),
        (Rerun(RerunMode.AFTER_FAILED, target="net"), ["z"], "warning"),
        (Rerun(target="net/z"), ["z"], "warning"),
        (Kill(target="net"), [], "killed"),
        (Kill(target="net/a"), [], "failed"),
    ],
)
def test_other_ways_out_of_a_suspension(sim, command, ran, status):
    sim.define("net", SUSPENDING).start("net")
    sim.finish("net/a", 7)
    sim.ran()
    sim.do(command)
    sim.finish_all()
    assert outcome(sim)[:2] == (ran, status)


def test_a_failure_that_the_chain_handles_is_not_notified(sim):
    define_sample(sim, "chain_error_route").define("_settings", 'notify.run = "x"').start("net")
    sim.finish_all(receive=1)
    assert not sim.notices


def test_a_failure_cannot_be_skipped_into_a_success(sim):
    sim.define("net", SUSPENDING).start("net")
    sim.define("retrying", 'jobs.a = { run = "x", retry = 1 }').start("retrying")
    for target in ("net/a", "retrying/a"):
        sim.finish(target, 7)
        with pytest.raises(Refusal, match="has run and failed"):
            sim.do(Skip(target=target))


def test_no_route_leads_through_a_once_node_again(sim):
    sim.define(
        "net",
        'chain = true\njobs.pay = { run = "x", once = true }\n'
        'jobs.b = { run = "x", on_code.3 = "pay" }',
    )
    sim.start("net")
    sim.finish_all(b=3)
    assert (
        outcome(sim)[:2] == (["pay", "b"], "failed")
        and "must run only once" in sim.view("net").reason
    )
    sim.do(Rerun(force=True, target="net/pay"))
    sim.finish_all()
    assert outcome(sim)[:2] == (["pay", "b"], "succeeded")
