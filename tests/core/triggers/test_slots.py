"""The order of the queue for slots: priorities, weights, and jobnets that hold pools."""

import pytest

from engine.model.commands import Approve, Hold, Kill, Prioritize, Release, Rerun
from engine.model.errors import Misuse, Refusal


def define(sim, settings, **files):
    sim.define("_settings", settings)
    for name, text in files.items():
        sim.define(name, text)


def job(name="a", **keys):
    written = "".join(f", {key} = {value}" for key, value in keys.items())
    return f'jobs.{name} = {{ run = "x"{written} }}\n'


def running(sim):
    return sorted(sim.target_of(key) for key in sim.running)


# Priority.


def test_priority_orders_the_queue_and_equals_keep_their_order(sim):
    low = "priority = -5\n" + job("a") + job("b", priority=0)
    define(sim, "max_jobs = 1", first=job(), low=low, usual=job(), high="priority = 9\n" + job())
    for name in ("first", "low", "usual", "high"):
        sim.start(name)
    sim.restart()
    sim.finish_all()
    assert sim.launched == ["first@1/a", "high@1/a", "low@1/b", "usual@1/a", "low@1/a"]


def test_a_more_urgent_job_in_a_pooled_jobnet_goes_before_one_that_was_queued(sim):
    nest = 'jobs.n = { pools = "db", priority = 5, jobs.a.run = "x" }\n' + job("b")
    define(sim, "max_jobs = 1\npools.db = 1", net=nest)
    sim.start("net")
    assert running(sim) == ["net@1/n/a"]


def test_the_command_beats_the_file_for_all_inside_its_target(sim):
    define(sim, "max_jobs = 1", first=job(), one=job(), two=job("a", priority=-9) + job("b"))
    for name in ("first", "one", "two"):
        sim.start(name)
    sim.do(Prioritize(-1, target="two/b"))
    sim.do(Prioritize(1, target="two"))
    sim.restart()
    assert sim.view("two/a").priority == 1
    sim.finish_all()
    assert sim.launched[1:] == ["two@1/a", "two@1/b", "one@1/a"]


def test_the_command_orders_the_generations_that_wait_for_max_running(sim):
    sim.define("net", job())
    for _ in range(4):
        sim.start("net")
    sim.do(Prioritize(-1, target="net@2"))
    sim.do(Prioritize(1, target="net@4"))
    sim.finish_all()
    assert sim.launched == [f"net@{number}/a" for number in (1, 4, 3, 2)]


def test_an_edit_of_priority_lets_no_generation_pass_an_earlier_one(sim):
    sim.define("net", job())
    sim.start("net")
    sim.start("net")
    sim.define("net", "priority = 50\n" + job()).start("net")
    sim.finish_all()
    assert sim.launched == [f"net@{number}/a" for number in (1, 2, 3)]


def test_a_priority_that_could_mean_nothing_is_refused(sim):
    sim.define("net", job() + 'jobs.w.wait = "1h"').start("net")
    with pytest.raises(Misuse, match="from -100 to 100"):
        sim.do(Prioritize(101, target="net"))
    with pytest.raises(Refusal, match="never queues"):
        sim.do(Prioritize(1, target="net/w"))


# Weights.


@pytest.mark.parametrize(
    ("weight", "reason"),
    [(3, "it needs 3 of pool db, which has 1 free"), ('"all"', "it needs pool db to itself")],
)
def test_a_job_that_needs_many_slots_is_not_overtaken_by_its_equals(sim, weight, reason):
    small = "max_running = 9\n" + job(pools='"db"')
    urgent = "priority = 1\n" + job(pools='"db"')
    big = job(pools=f"{{ db = {weight} }}")
    define(sim, "pools.db = 3", small=small, big=big, urgent=urgent)
    for name in ("small", "small", "big", "small"):
        sim.start(name)
    assert running(sim) == ["small@1/a", "small@2/a"]
    assert sim.view("big/a").reason.startswith(reason)
    sim.start("urgent")
    for target in ("small@1/a", "small@2/a", "urgent/a"):
        sim.finish(target)
    assert running(sim) == ["big@1/a"]


def test_exclusive_stays_so_when_the_pool_grows(sim):
    define(sim, "pools.db = 1", backup=job(pools='{ db = "all" }'), small=job(pools='"db"'))
    sim.start("backup")
    sim.start("small")
    sim.define("_settings", "pools.db = 5")
    assert running(sim) == ["backup@1/a"]


def test_a_job_that_a_smaller_pool_can_no_longer_fit_takes_all_of_it(sim):
    define(sim, "pools.db = 3", net=job("a") + job("b", after='"a"', pools="{ db = 3 }"))
    sim.start("net")
    sim.define("net", job())
    sim.define("_settings", "pools.db = 2").finish("net/a")
    assert running(sim) == ["net@1/b"]


def test_a_job_for_every_member_is_not_starved_by_jobs_for_one(sim):
    settings = """
        hosts = { p = { ssh = "p", max_jobs = 1 }, q = { ssh = "q", max_jobs = 1 } }
        workgroups.both = { hosts = ["p", "q"], mode = "all" }
    """
    define(sim, settings, p=job(on='"p"'), q=job(on='"q"'), both=job(on='"both"'))
    for name in ("p", "both", "q"):
        sim.start(name)
    sim.finish("p/a")
    assert running(sim) == ["both@1/a"]


# Jobnets that hold pools.

HOLDER = """
    [jobs.n]
    pools = { db = 2 }
    jobs.a = { run = "x", pools = "db" }
    jobs.b = { run = "x", pools = { db = 2 } }
    jobs.c = { after = ["a", "b"], run = "x", pools = "tape" }
"""
POOLS = "pools = { db = 3, tape = 1 }"


def test_a_jobnet_takes_all_that_its_jobs_name_at_once_and_holds_it_to_its_end(sim):
    define(sim, POOLS, net=HOLDER, tape=job(pools='"tape"'), db=job(pools="{ db = 2 }"))
    sim.start("tape")
    sim.start("net")
    assert (sim.view("net/n").status, sim.view("net/n").reason) == (
        "queued",
        "pool tape is full: tape@1/a",
    )
    sim.finish("tape/a")
    sim.start("tape")
    sim.start("db")
    for unit in "abc":  # the first two do not fit its share together
        sim.restart()
        assert running(sim) == [f"net@1/n/{unit}"]
        sim.finish(f"net/n/{unit}")
    assert running(sim) == ["db@1/a", "tape@2/a"]


def test_a_failed_jobnet_frees_its_pools_and_queues_again_for_a_rerun(sim):
    define(sim, POOLS, net=HOLDER, db=job(pools="{ db = 2 }"))
    sim.start("net")
    sim.finish_all(a=1)
    sim.start("db")
    sim.do(Rerun(target="net"))
    assert running(sim) == ["db@1/a"]
    sim.finish_all()
    assert sim.view("net").status == "succeeded"


def test_a_held_jobnet_takes_no_pool_and_a_queued_one_can_be_killed(sim):
    define(sim, POOLS, net=HOLDER, db=job(pools="{ db = 2 }"))
    sim.start("db")
    sim.start("net")
    sim.do(Hold(target="net/n"))
    sim.finish("db/a")
    sim.start("db")
    assert running(sim) == ["db@2/a"]
    sim.do(Release(target="net/n"))
    sim.do(Kill(target="net/n"))
    assert sim.view("net").has_ended


def test_jobnets_that_name_pools_in_opposite_orders_do_not_deadlock(sim):
    text = """
        [jobs.n]
        pools = "{0}"
        jobs.a = {{ run = "x", pools = "{0}" }}
        jobs.b = {{ after = "a", run = "x", pools = "{1}" }}
    """
    define(sim, "pools = { p = 1, q = 1 }", one=text.format(*"pq"), two=text.format(*"qp"))
    sim.start("one")
    sim.start("two")
    sim.finish_all()
    assert [sim.view(name).status for name in ("one", "two")] == ["succeeded"] * 2


def test_nothing_is_reserved_behind_a_jobnet_that_waits_for_others(sim):
    holder = 'jobs.n = { pools = "db", jobs.ok.approval = "Go?" }'
    define(sim, POOLS, holder=holder, big=job(pools='{ db = "all" }'), small=job(pools='"db"'))
    for name in ("holder", "big", "small"):
        sim.start(name)
    assert running(sim) == ["small@1/a"]
    sim.do(Approve(target="holder"))
    sim.finish_all()
    assert sim.view("big").status == "succeeded"


def test_a_jobnet_that_queues_behind_a_hopeless_holder_has_stalled(sim):
    define(sim, POOLS, net=HOLDER, tape=job(pools='"tape"'))
    sim.start("tape")
    sim.start("net")
    sim.advance(3600)
    assert sim.problems() == [("stalled", "net@1")]


def test_rerun_current_does_not_change_what_a_running_jobnet_holds(sim):
    define(sim, POOLS, net=HOLDER)
    sim.start("net")
    sim.finish("net/n/a", 1)
    sim.define("net", HOLDER.replace("pools = { db = 2 }\n", "pools = { db = 3 }\n"))
    with pytest.raises(Refusal, match="gives it other pools"):
        sim.do(Rerun(current=True, target="net/n/a"))
