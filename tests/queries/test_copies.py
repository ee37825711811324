"""Queries and rehearsals of fan-outs whose copies are made at run time."""

import shlex

import pytest

from engine.api.queries import FindUnits, GetDetail, GetGeneration, GetLog, GetTimeline, GetWhy
from engine.model.commands import Rerun, RerunMode
from engine.model.errors import Misuse
from engine.queries.choices import Choices
from engine.queries.describe import edges, graph_to_draw
from engine.queries.rehearse import rehearse

NET = """
    owner = "retail"
    [jobs.list]
    run = 'echo "STORES<<END"'
    [jobs.load]
    after = "list"
    for_each = { STORE = { lines = "STORES" } }
    max_parallel = 2
    run = "x"
    min_duration = "5s"
    owner = "stores"
    runbook = "wiki/load"
    %s
    [jobs.report]
    after = "load"
    run = "x"
"""
FILES = 'jobs.load = { for_each = { FILE = { files = "in/*" } }, run = "x" }'


def listed(sim, stores, keys=""):
    target = sim.define("net", NET % keys).start("net")
    sim.finish(f"{target}/list", STORES="\n".join(stores))


def finish_in_time(sim, **codes):
    while sim.running:
        sim.advance(60)
        key = next(iter(sim.running))
        sim.exit(key, code=codes.get(sim.target_of(key).rpartition("/")[2], 0), took=60)


def advice(sim, target):
    return [advice.command for advice in sim.ask(GetWhy(target)).advice]


def played(sim, **choices):
    result = rehearse(sim.queries.snapshot, "net", Choices(**choices), str(sim.folder))
    return result.generation


def statuses(view):
    return {unit.path: unit.status for unit in view.units}


def test_copies_stand_where_their_fan_out_does(sim):
    listed(sim, "ba")
    finish_in_time(sim, a=1, b=1)
    in_order = ["list", "load", "load/b", "load/a", "report"]
    assert [unit.path for unit in sim.ask(GetGeneration("net", since=0)).units] == in_order
    assert sim.preview("net") == ["load/b", "load/a", "report"]
    assert sim.ask(FindUnits("load/B")) == ["net"]
    assert sim.ask(GetLog("net/load")).target.startswith("net@1/load/")


def test_why_finds_the_failure_among_many_copies_and_names_its_owner(sim):
    listed(sim, "abcdefghij")
    assert "max_parallel (2) is reached: net@1/load/a" in sim.view("net/load/j").reason
    finish_in_time(sim, j=1)
    answer = sim.ask(GetWhy("net"))
    assert answer.causes[-1].target == "net@1/load/j"
    assert (answer.owner, answer.runbook) == ("stores", "wiki/load")


def test_a_bad_list_leads_to_the_job_that_made_it(sim):
    listed(sim, "aa")
    assert advice(sim, "net") == ["jobnet log net@1/list", "jobnet rerun net@1/list"]


def test_a_copy_that_was_done_without_is_rerun_by_its_name(sim):
    listed(sim, "ab", "need = 1")
    finish_in_time(sim, b=1)
    _, _, target, flag = shlex.split(advice(sim, "net")[1])
    assert flag == "--only"
    sim.ran()
    sim.do(Rerun(RerunMode.ONLY, target=target))
    assert sim.ran() == ["load/b"]


def test_a_new_value_has_the_usual_time_of_the_others(sim):
    listed(sim, "a")
    finish_in_time(sim)
    target = sim.start("net")
    critical = sim.ask(GetTimeline(target)).critical
    paths = {unit.index: unit.path for unit in sim.view(target).units}
    assert [paths[unit] for unit in critical] == ["list", "load", "report"]
    sim.finish(f"{target}/list", STORES="z")
    assert sim.ask(GetDetail(f"{target}/load/z")).unit.usual == 60


def test_facts_name_the_new_keys(sim):
    sim.define("_settings", "pools.db = 4")
    keys = 'need = "90%"\npools.db = 2\npriority = -5\ncodes.warning = [3]\nmax_memory = "2GB"'
    listed(sim, "a", keys)
    assert dict(sim.ask(GetDetail("net/load")).facts).items() >= {
        ("for_each", "STORE in the lines of STORES"),
        ("max_parallel", "2"),
        ("need", "90%"),
    }
    assert dict(sim.ask(GetDetail("net/load/a")).facts).items() >= {
        ("STORE", "a"),
        ("pools", "db = 2"),
        ("priority", "-5"),
        ("codes.warning", "3"),
        ("max_memory", "2GB"),
        ("min_duration", "5s"),
    }


def test_a_drawing_has_the_original_in_place_of_copies(sim):
    graph = graph_to_draw(sim.define("net", NET % "").registry.definition("net"))
    paths = [unit.path for unit in graph.units]
    assert paths == ["", "list", "load", "load/*", "report"]
    arrows = {(paths[edge.source], paths[edge.target]) for edge in edges(graph)}
    assert arrows == {("list", "load"), ("load", "report")}


def test_a_rehearsal_takes_options_for_one_copy_and_for_all(sim):
    sim.define("net", NET % "")
    writes = {"list": {"STORES": "a\nb\nc"}}
    view = played(sim, writes=writes, takes={"load": 60, "load/c": 1})
    assert view.ended - view.started == 61
    assert (statuses(view)["load/a"], statuses(view)["load/c"]) == ("succeeded", "warning")
    assert statuses(played(sim, writes=writes, codes={"load/*": 1}))["load/b"] == "failed"
    with pytest.raises(Misuse, match='no copy "load/d"'):
        played(sim, writes=writes, codes={"load/d": 1})


def test_a_rehearsal_has_the_last_list_or_else_makes_one_up(sim):
    sim.define("net", NET % "")
    assert statuses(played(sim))["load/example1"] == "succeeded"
    assert statuses(played(sim, codes={"load/007": 1}))["load/007"] == "failed"
    listed(sim, "ab")
    finish_in_time(sim)
    view = played(sim, takes={"list": 0, "load": 10, "report": 0})
    assert (view.ended - view.started, "load/b" in statuses(view)) == (10, True)


def test_a_rehearsal_lists_real_files(sim):
    sim.define("net", FILES)
    assert played(sim).status == "failed"
    (sim.folder / "in").mkdir()
    for name in ("a.csv", "b.csv.part"):
        (sim.folder / "in" / name).touch()
    assert [unit.value for unit in played(sim).units] == [None, str(sim.folder / "in/a.csv")]
    chosen = played(sim, writes={"load": {"FILE": "x\ny"}})
    assert list(statuses(chosen)) == ["load", "load/x", "load/y"]


def test_a_rehearsal_keeps_pools_and_priorities(sim):
    sim.define("_settings", "pools.db = 2")
    sim.define(
        "net",
        """
        jobs.report = { run = "x", pools = "db" }
        jobs.prices = { run = "x", pools = { db = "all" }, priority = 10 }
        """,
    )
    report, prices = played(sim, takes={"report": 10, "prices": 20}).units
    assert report.started == prices.ended


def test_too_few_files_are_listed_again_as_why_advises(sim):
    sim.define("net", FILES.replace("run =", "need = 2, run =")).start("net")
    sim.answer_listing("/in/a")
    assert advice(sim, "net") == ["jobnet rerun net@1"]
    assert sim.preview("net") == ["load"]
    sim.do(Rerun(target="net@1"))
    sim.answer_listing("/in/a", "/in/b")
    assert sim.ran() == ["load/#1", "load/#2"]


def test_why_goes_into_the_jobnet_that_holds_a_pool(sim):
    sim.define("_settings", "pools.db = 3")
    sim.define("backup", 'jobs.all = { pools = { db = 2 }, jobs.dump.run = "x" }').start("backup")
    sim.define("net", 'jobs.a = { pools = { db = 2 }, run = "x" }').start("net")
    waiting, *holders = sim.ask(GetWhy("net/a")).causes
    assert waiting.reason == "it needs 2 of pool db, which has 1 free: backup@1/all"
    assert [cause.target for cause in holders] == ["backup@1/all", "backup@1/all/dump"]
