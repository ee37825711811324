"""`for_each` over a list that is read at run time, with `max_parallel` and `need`."""

import pytest

from engine.api.queries import GetGeneration
from engine.model.codec import encode
from engine.model.commands import (
    Approve,
    Hold,
    Kill,
    Mark,
    Release,
    Rerun,
    RerunMode,
    Skip,
    Start,
)
from engine.model.errors import NeedsForce, Refusal
from engine.model.status import Status

NET = """
    jobs.list.run = "x"
    jobs.sum = {{ after = "load", run = "x" }}
    jobs.other.run = "x"
    [jobs.load]
    after = "list"
    for_each.STORE.lines = "STORES"
    {keys}
"""


def fan_out(sim, stores, keys='run = "x"'):
    """A generation whose list has just been written."""
    sim.define("net", NET.format(keys=keys.replace("; ", "\n"))).start("net")
    sim.finish("net/other")
    sim.ran()
    sim.finish("net/list", **({} if stores is None else {"STORES": stores}))


def test_each_line_gets_a_copy_and_what_follows_waits_for_all(sim):
    fan_out(sim, "\ufeff001\r\n\n  \nin/b c\n#2")
    assert sim.ran() == ["load/001", "load/#2", "load/#3"]
    values = [sim.variables(f"net/load/{name}")["STORE"] for name in ("001", "#2", "#3")]
    assert values == ["001", "in/b c", "#2"]
    assert list(sim.statuses("net")) == [
        *("list", "sum", "other", "load"),
        *("load/001", "load/#2", "load/#3"),
    ]
    sim.finish("net/load/001")
    assert sim.view("net/load").reason == "1 of 3 copies have ended; at load/#2"
    sim.finish_all()
    assert sim.ran() == ["sum"]
    assert sim.view("net").status == "succeeded"


def test_every_copy_has_a_schedule_entry_of_its_own(sim):
    fan_out(sim, "a\nb")
    sim.define("next", 'jobs.a.run = "x"\njobs.b.run = "x"').start("next")
    entries = [launch.built_ins["SCHEDULE_ENTRY"] for launch in sim.running.values()]
    assert len(set(entries)) == 4


@pytest.mark.parametrize(
    ("stores", "keys", "cause"),
    [
        (None, "", "its list, STORES, is not set"),
        ("\n", "", "its list is empty"),
        ("", 'need = "50%"', "its list is empty"),
        ("a\nb\na", "", 'has "a" twice'),
        ("a\nb", "need = 3", "has 2 of the 3 values"),
        ("a\nb\rc", "", "would have a line break"),
    ],
)
def test_a_bad_list_fails_its_unit_alone_and_runs_no_copy(sim, stores, keys, cause):
    fan_out(sim, stores, f'run = "x"; {keys}')
    assert sim.ran() == []
    assert sim.statuses("net") == {
        "list": "succeeded",
        "sum": "blocked",
        "other": "succeeded",
        "load": "failed",
    }
    assert cause in sim.view("net/load").reason
    assert sim.problems() == [("failed", "net@1")]
    assert sim.preview("net") == ["load"]


def test_a_list_past_the_limit_of_units_is_refused(sim):
    jobs = "; ".join(f'jobs.j{number}.run = "x"' for number in range(99))
    fan_out(sim, "\n".join(map(str, range(1000))), jobs)
    assert "over 999 values, which passes the limit of 100,000" in sim.view("net/load").reason


def test_need_0_allows_an_empty_list(sim):
    fan_out(sim, "", 'run = "x"; need = 0')
    assert sim.ran() == ["sum"]


@pytest.mark.parametrize(
    ("need", "failing", "status"),
    [('"75%"', 0, "succeeded"), ('"75%"', 1, "warning"), ('"76%"', 1, "failed"), (2, 3, "failed")],
)
def test_need_decides_the_result(sim, need, failing, status):
    fan_out(sim, "a\nb\nc\nd", f'run = "x"; need = {need}')
    sim.finish_all(**dict.fromkeys("abcd"[:failing], 1))
    assert sim.view("net/load").status == sim.view("net").status == status
    assert bool(sim.problems()) == bool(sim.notices or status == "failed")


def test_a_failure_is_a_problem_as_soon_as_too_few_copies_are_left(sim):
    fan_out(sim, "a\nb\nc", 'run = "x"; need = 2')
    sim.finish("net/load/a", 1)
    assert sim.problems() == []
    sim.finish("net/load/b", 1)
    assert sim.problems() == [("failed", "net@1")]
    sim.finish("net/load/c")
    sim.do(Mark(Status.SUCCEEDED, target="net@1/load/a"))
    assert sim.view("net/load").status == "warning"


@pytest.mark.parametrize("keys", ['run = "x"', 'jobs.a.run = "x"', 'wait_event = "go"'])
def test_max_parallel_holds_for_every_kind_and_across_a_restart(sim, keys):
    fan_out(sim, "a\nb\nc", f"{keys}; max_parallel = 2")
    sim.restart()
    assert [sim.view(f"net/load/{name}").status for name in "abc"] == [*["running"] * 2, "queued"]
    assert sim.view("net/load/c").reason.startswith("max_parallel (2) is reached")
    sim.do(Kill(target="net/load/a"))
    for key, launch in list(sim.running.items()):
        if launch.process.token in sim.killing:
            sim.exit(key, killed=True)
    assert sim.view("net/load/c").status == "running"


def test_a_held_copy_takes_no_place(sim):
    fan_out(sim, "a\nb\nc", 'jobs.j.run = "x"; max_parallel = 1')
    sim.do(Hold(target="net/load/b"))
    sim.finish_all()
    assert sim.ran() == ["load/a/j", "load/c/j"]


def test_a_rerun_of_failed_copies_keeps_the_list(sim):
    fan_out(sim, "a\nb")
    sim.finish_all(b=1)
    sim.do(Rerun(RerunMode.ONLY, target="net/list"))
    sim.finish("net/list", STORES="z")
    sim.restart()
    sim.ran()
    sim.do(Rerun(target="net"))
    sim.finish_all()
    assert sim.ran() == ["load/b", "sum"]


def test_a_rerun_from_before_it_reads_the_list_afresh_and_a_value_keeps_its_copy(sim):
    fan_out(sim, "x/a\nx/b", 'jobs.j.run = "x"; jobs.j.deadline = "1h"')
    sim.finish_all()
    shape = sim.view("net").shape
    sim.do(Rerun(target="net/list"))
    sim.ran()
    sim.finish("net/list", STORES="x/c\nx/b")
    assert sim.ran() == ["load/#1/j", "load/#2/j"]
    for _ in "12":
        copies = [unit for unit in sim.view("net").units if unit.path.endswith("/j")]
        assert [(unit.path, unit.attempts) for unit in copies] == [
            ("load/#1/j", 1),
            ("load/#2/j", 2),
        ]
        sim.restart()
    assert sim.view("net").shape != shape
    sim.finish_all()
    sim.advance(7200)
    assert (sim.view("net").status, sim.problems()) == ("succeeded", [])


def test_a_list_that_is_read_afresh_and_is_the_same_costs_no_new_graph(sim):
    fan_out(sim, "a\nb")
    sim.finish_all()
    sim.do(Rerun(target="net/list"))
    (flow,) = sim.registry.flows.values()
    graph = flow.graph
    sim.ran()
    sim.finish("net/list", STORES="a\nb")
    assert sim.ran() == ["load/a", "load/b"] and flow.graph is graph


def test_a_copy_of_an_unread_list_cannot_be_rerun_alone(sim):
    fan_out(sim, "a")
    sim.finish_all()
    sim.do(Rerun(target="net/list"))
    sim.finish("net/list", STORES="")
    with pytest.raises(Refusal, match="has not read its list"):
        sim.do(Rerun(target="net/load/a"))


def test_fan_outs_nest(sim):
    inner = 'jobs.list.run = "x"; jobs.each = { after = "list", for_each.T.lines = "L", run = "x" }'
    fan_out(sim, "a\nb", inner)
    sim.finish("net/load/b/list", L="1\n2")
    sim.finish("net/load/a/list", L="3")
    sim.restart()
    assert [path for path in sim.statuses("net") if "each/" in path] == [
        *("load/a/each/3", "load/b/each/1", "load/b/each/2")
    ]
    assert [sim.variables("net/load/b/each/2")[name] for name in ("STORE", "T")] == ["b", "2"]
    sim.finish_all()
    assert sim.view("net").status == "succeeded"


def test_a_query_for_changes_gives_no_retired_copy(sim):
    fan_out(sim, "a")
    sim.finish_all()
    sim.do(Rerun(target="net/list"))
    sim.finish("net/list", STORES="b")
    changed = sim.ask(GetGeneration("net", since=0)).units
    assert [unit.path for unit in changed if unit.value] == ["load/b"]


# `once`.


def test_once_goes_by_the_value_and_not_by_the_position(sim):
    fan_out(sim, "x/a\nx/b", 'run = "x"; once = true')
    sim.finish_all(**{"#2": 1})
    with pytest.raises(NeedsForce, match="load/#1 must run only once"):
        sim.do(Rerun(target="net/list"))
    with pytest.raises(NeedsForce, match="each copy of load must run only once"):
        sim.start("net")

    sim.do(Start("net", force=True))
    sim.finish("net@2/list", STORES="x/b\nx/a")
    assert {launch.variables.get("STORE") for launch in sim.running.values()} >= {"x/a", "x/b"}
    sim.finish_all()
    with pytest.raises(NeedsForce):
        sim.do(Rerun(target="net@1"))


def test_a_scheduled_start_runs_only_the_values_that_are_not_spent(sim):
    sim.define(
        "net",
        """
        schedule.at = "10:00"
        jobs.load = { for_each.F.files = "in/*", run = "x", once = true }
        """,
    ).start("net")
    sim.answer_listing("/in/b")
    sim.finish_all()
    sim.advance(3600)
    sim.answer_listing("/in/a", "/in/b")
    assert [launch.variables["F"] for launch in sim.running.values()] == ["/in/a"]
    assert "must run only once" in sim.view("net@2/load/#2").reason


# Files.

FILES = 'params.IN = "i[n]"\njobs.load = { for_each.F.files = "${IN}/*.csv", run = "x" }'


def test_files_are_asked_for_again_after_a_restart_and_then_kept(sim):
    sim.define("net", FILES).start("net")
    assert sim.view("net/load").reason == "lists i[n]/*.csv"
    sim.restart()
    (asked,) = sim.probing.values()
    assert asked.pattern.text == "i[[]n]/*.csv"
    sim.answer_listing("/in/1.csv")
    sim.restart()
    assert (sim.probing, sim.ran()) == ({}, ["load/#1"])


def test_a_held_fan_out_reads_its_list_only_once_it_is_released(sim):
    sim.define("net", FILES).start("net")
    sim.do(Hold(target="net/load"))
    sim.answer_listing("/in/old.csv")
    assert sim.statuses("net") == {"load": "held"}
    sim.do(Release(target="net/load"))
    sim.answer_listing("/in/new.csv")
    assert sim.variables("net/load/#1")["F"] == "/in/new.csv"


def test_a_folder_that_cannot_be_read_fails_the_unit(sim):
    sim.define("net", FILES).start("net")
    sim.answer_listing(error="cannot list in/*.csv: Permission denied")
    assert "Permission denied" in sim.view("net").reason


# What copies share.


def test_nothing_gets_past_approvals_that_are_still_to_be_made(sim):
    sim.define("net", NET.format(keys='approval = "Load ${STORE}?"')).start("net")
    for command in (Skip(target="net/load"), Start("net", at="sum")):
        with pytest.raises(Refusal, match="has approvals"):
            sim.do(command)
    sim.finish("net/list", STORES="a")
    assert sim.do(Approve(target="net/load/a")).detail == "Load a?"


def test_the_copies_of_a_written_list_share_one_definition(sim):
    values = list(map(str, range(500)))
    sim.define("net", f'jobs.load = {{ for_each.N = {values}, run = "{"x" * 10_000}" }}')
    assert len(encode(sim.registry.definition("net"))) < 15_000


def test_rerun_current_gives_the_copies_the_new_keys(sim):
    fan_out(sim, "a\nb")
    sim.finish_all(b=1)
    sim.define("net", NET.format(keys='run = "mended"'))
    sim.do(Rerun(current=True, target="net"))
    sim.restart()
    assert [launch.job.run for launch in sim.running.values()] == ["mended"]


def test_the_forecast_counts_copies_that_are_still_to_be_made(sim):
    fan_out(sim, "a\nb", 'run = "x"; max_parallel = 1')
    for name in "ab":
        sim.advance(100)
        sim.finish(f"net/load/{name}")
    sim.finish_all()
    sim.start("net")
    assert sim.ask(GetGeneration("net", foresight=True)).forecast == sim.now + 200
    sim.finish("net/list", STORES="p\nq\nr")
    sim.advance(10)
    assert sim.ask(GetGeneration("net", foresight=True)).forecast == sim.now + 290
