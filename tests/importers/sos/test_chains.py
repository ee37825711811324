"""Routes, limits, and what stands in for a node that is not imported."""

from pathlib import Path

import pytest

from tests.importers.sos.xml_files import chain, daily, end, job, node, order, params

PATTERNS = Path(__file__).parent / "patterns"
WORK = {"work.job": job()}
JAVA = '<job>\n<script language="java" java_class="a.B"/></job>'


@pytest.fixture
def serve(sos, sim):
    def import_and_serve(files):
        result = sos(WORK | files, sim.folder)
        sim.read_folder()
        return result

    return import_and_serve


def course(sim, name="c", **codes):
    target = sim.start(name)
    sim.finish_all(**codes)
    return sim.ran(), sim.view(target).status, sim.view(target).end_state


def test_the_following_node_is_next_even_if_it_is_an_end(serve, sim):
    serve({"c.job_chain": chain(node("a"), end("done"), node("by hand"))})
    assert course(sim) == (["entry", "a"], "succeeded", "done")
    assert course(sim, a=1) == (["entry", "a"], "failed", "error")


def test_a_failure_does_not_end_well_at_the_end_of_success(serve, sim):
    serve({"c.job_chain": chain(node("a", 'error_state="done"'), end("done"))})
    assert course(sim) == (["a"], "succeeded", "done")
    assert course(sim, a=1) == (["a"], "failed", "done after error")


def test_an_error_handler_hides_no_failure_but_decides_a_nested_chains_route(serve, sim):
    first = node("a", 'next_state="ok" error_state="tell"')
    nested = '<job_chain_node.job_chain state="in" job_chain="c"/>'
    serve(
        {
            "c.job_chain": chain(first, node("tell"), end("told"), end("ok")),
            "outer.job_chain": chain(nested, node("z")),
        }
    )
    assert course(sim, a=1) == (["a", "tell"], "failed", "told")
    assert course(sim, "outer", a=1) == (["in/a", "in/tell", "z"], "succeeded", "end")


def test_suspend_beats_the_error_state(serve, sim):
    first = node("a", 'on_error="suspend" error_state="suspend"')
    serve({"c.job_chain": chain(first, node("suspend"))})
    target = sim.start("c")
    sim.finish_all(a=1)
    assert sim.view(f"{target}/a").status == "held" and sim.ran() == ["a"]


def test_a_delay_and_setbacks(serve, sim):
    rows = (
        '<delay_order_after_setback setback_count="1" delay="00:30"/>'
        '<delay_order_after_setback setback_count="2" is_maximum="yes"/>'
    )
    first = node("a", 'delay="90" on_error="setback" error_state="bad"')
    serve({"work.job": job(inside=rows), "c.job_chain": chain(first, end("ok"), end("bad"))})
    target = sim.start("c")
    assert sim.ran() == []
    sim.occur(f"{target}/a delay")
    for _ in range(3):
        sim.finish(f"{target}/a", 1)
        sim.advance(1799)
        assert not sim.running
        sim.advance(1)
    assert sim.ran() == ["a"] * 3 and sim.view(target).end_state == "bad"


def test_stop_on_error_holds_later_orders(serve, sim):
    serve({"work.job": job(attributes=""), "c.job_chain": chain(node("a"))})
    course(sim, a=1)
    assert course(sim)[:2] == ([], "held")


@pytest.mark.parametrize(
    ("job_keys", "lock_use", "chain_keys", "at_once"),
    [
        ("", "", "", 1),
        ('tasks="9"', "", "", 6),
        ('tasks="9"', "", 'max_orders="1"', 2),
        ('tasks="9"', '<lock.use lock="/locks/db"/>', "", 1),
        ('tasks="9"', '<lock.use lock="locks/db" exclusive="no"/>', "", 3),
        ('tasks="9" process_class="four"', "", "", 4),
        ('tasks="9"', "", 'process_class="four"', 4),
    ],
)
def test_limits_hold_across_chains(serve, sim, job_keys, lock_use, chain_keys, at_once):
    serve(
        {
            "work.job": job(inside=lock_use, attributes=job_keys),
            "locks/db.lock": '<lock max_non_exclusive="3"/>',
            "four.process_class": '<process_class max_processes="4"/>',
            "c.job_chain": chain(node("a"), attributes=chain_keys),
            "d.job_chain": chain(node("a"), attributes=chain_keys),
        }
    )
    for name in "cccddd":
        sim.start(name)
    assert len(sim.running) == at_once


def test_an_exclusive_use_waits_for_a_shared_one(serve, sim):
    serve(
        {
            "db.lock": "<lock/>",
            "reads.job": job(inside='<lock.use lock="db" exclusive="no"/>', attributes='tasks="2"'),
            "writes.job": job(inside='<lock.use lock="db"/>'),
        }
    )
    targets = [sim.start(name) for name in ("reads", "reads", "writes")]
    assert [sim.view(f"{target}/job").status for target in targets] == ["running"] * 2 + ["queued"]


def test_agents_become_hosts(sos):
    agents = "".join(f'<remote_scheduler remote_scheduler="http://{host}:4445"/>' for host in "ab")
    result = sos(
        {
            "one.process_class": '<process_class remote_scheduler="a:4444"/>',
            "two.process_class": (
                f'<process_class><remote_schedulers select="next">{agents}</remote_schedulers>'
                "</process_class>"
            ),
            "x.job": job(attributes='process_class="one"'),
            "y.job": job(attributes='process_class="two"'),
        }
    )
    assert [jobnet["jobs"]["job"]["on"] for jobnet in result.jobnets.values()] == ["a", "two"]
    assert [host["ssh"] for host in result.settings["hosts"].values()] == ["a", "b"]
    assert result.settings["workgroups"] == {"two": {"hosts": ["a", "b"], "mode": "round_robin"}}
    assert result.settings["pools"]["process_class:one"] == 30


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (JAVA, "Java code"),
        ('<job>\n<script language="javascript">1</script></job>', "only a shell script"),
        (job("@echo off"), "Windows batch file"),
        (job(inside='\n<lock.use lock="gone"/>'), "names no lock"),
        (job(inside='\n<lock.uses lock="db"/>'), "has no counterpart"),
        (job(inside='\n<monitor><script language="javascript"/></monitor>'), "a monitor's code"),
        (job(inside='\n<commands on_exit_code="success"/>'), "<commands>"),
        (job(inside='\n<run_time begin="08:00" end="17:00"/>'), "times of its own"),
        (job(inside="\n" + params(**{"a.b": "1"})), "not a variable name"),
        (job(attributes='\nprocess_class="gone"'), "names no process_class"),
        (job(attributes='\ntasks="many"'), "is no number"),
        ("<job>\n</jobs>", "not well-formed"),
    ],
)
def test_a_job_without_counterpart_fails_and_takes_no_error_route(serve, sim, content, cause):
    nodes = node("a"), node("b", 'error_state="z"', job="odd"), node("z")
    result = serve({"odd.job": content, "c.job_chain": chain(*nodes)})
    (note,) = result.mend
    assert (note.file, note.line) == ("odd.job.xml", 2) and cause in note.message
    assert result.jobs["b"]["run"][:3] == ["sh", "-c", 'echo "$0" >&2; exit 1']
    assert course(sim, b=1) == (["a", "b"], "failed", "error")


def test_nor_does_the_chain_around_it_take_one(serve, sim):
    nested = '<job_chain_node.job_chain state="in" job_chain="d" error_state="z"/>'
    files = {"odd.job": JAVA, "d.job_chain": chain(node("b", job="odd"))}
    serve(files | {"c.job_chain": chain(nested, node("z"))})
    assert course(sim, b=1) == (["in/b"], "failed", "error")


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (node("b", job="gone"), "names no job"),
        (node("b", 'next_state="gone"'), 'has no state "gone"'),
        (node("b", 'on_error="setback"'), "is_maximum"),
        (node("a"), "is there twice"),
        ('<job_chain_node.job_chain state="b" job_chain="c"/>', "lies in itself"),
    ],
)
def test_a_faulty_node_is_reported_with_its_line(sos, second, cause):
    result = sos(WORK | {"c.job_chain": chain(node("a"), second)})
    (note,) = result.mend
    assert (note.file, note.line) == ("c.job_chain.xml", 3) and cause in note.message
    assert "NOT IMPORTED" in result.file.read_text()


def test_a_sync_job_that_pairs_two_chains_has_no_counterpart(sos):
    files = {path.stem: path.read_text() for path in PATTERNS.iterdir()}
    result = sos(files | {"other.job_chain": chain(node("meet", job="sync"))})
    assert "pairs the orders of other chains" in result.to_mend
    assert "NOT IMPORTED" in result.jobnets["parallel"]["jobs"]["split"]["description"]


def test_each_order_starts_with_its_own_values_at_its_own_node(serve, sim):
    result = serve(
        {
            "c.job_chain": chain(node("a"), end("done"), node("b")),
            "work.job": job(attributes='tasks="9" stop_on_error="no"'),
            "c,east.order": order(params(site="east") + daily("10:00")),
            "c,twin.order": order(params(site="east") + daily("10:00")),
            "c,west.order": order(params(site="west") + daily("10:00"), 'state="b"'),
            "c,odd.order": order(daily("10:00"), 'end_state="a"'),
            "c,manual.order": order(params(site="a b"), 'state="b"'),
        }
    )
    sim.advance(3600)
    started = [
        (launch.built_ins["JOBNET_UNIT"], launch.variables["SCHEDULER_PARAM_SITE"])
        for launch in sim.running.values()
    ]
    assert sorted(started) == [("a", "east"), ("a", "east"), ("b", "west"), ("order odd", "")]
    assert "-p 'SCHEDULER_PARAM_SITE=a b' --at b" in result.report


def test_a_sole_order_does_not_overtake_itself(serve, sim):
    serve({"c.job_chain": chain(node("a")), "c,o.order": order(daily("10:00"))})
    sim.advance(26 * 3600)
    assert [generation.status for generation in sim.history("c")] == ["running", "skipped"]


@pytest.mark.parametrize(
    ("regex", "wildcards"),
    [
        ("", "*"),
        (r"\.csv$", "*.csv"),
        (r"^in_\d{2}.+", "in_[0-9][0-9]?*"),
        (r"^[a-c]\*x.*\.txt$", "[a-c][*]x*.txt"),
        (r"a\*.*", "*a[*]*"),
        ("^(a|b)$", None),
        (r"^\d+$", None),
    ],
)
def test_a_regex_becomes_the_same_wildcards_or_none(sos, regex, wildcards):
    source = f'<file_order_source directory="/in" regex="{regex}"/>'
    result = sos(WORK | {"c.job_chain": chain(source, node("a"))})
    event = result.root["start"]["events"]["files"]
    if wildcards:
        assert event["wait_file"]["path"] == f"/in/{wildcards}" and not result.mend
    else:
        assert "wait_file" not in event and "cannot be written with wildcards" in result.to_mend


@pytest.mark.parametrize("limit", ["", 'max_orders="1"'])
def test_an_order_beside_file_orders_gets_a_jobnet_unless_that_would_lift_a_limit(sos, limit):
    nodes = '<file_order_source directory="/in"/>', node("a")
    files = {"c.job_chain": chain(*nodes, attributes=limit), "c,o.order": order(daily("10:00"))}
    result = sos(WORK | files)
    scheduled = [name for name, jobnet in result.jobnets.items() if "schedule" in jobnet]
    assert scheduled == ([] if limit else ["c,o"])
    assert bool(result.mend) == bool(limit)
