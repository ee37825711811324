"""`jobnet rehearse`, and that it tells what a real run then does."""

from datetime import datetime
from random import Random

import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from engine.model import commands as c
from engine.queries.choices import Choices
from engine.queries.rehearse import rehearse
from tests.random_jobnets import SETTINGS, random_jobnet
from tests.sim import Sim

NET = """
    [[schedule]]
    at = "02:00"
    [jobs]
    arrival = { wait_file = "in.csv", timeout = "1h" }
    load = { after = "arrival", run = "touch ran", retry = { count = 2, delay = "5m" } }
    rejects = { after = "load", judge = { file = "rejects" }, then = "report" }
    report.run = "touch ran"
    page = { recovers = "load", run = "touch ran" }
"""


def statuses(generation):
    return {path: unit["status"] for path, unit in generation["units"].items()}


def clock(time):
    return f"{datetime.fromisoformat(time):%m-%d %H:%M}"


def test_codes_and_durations_hold_for_every_attempt_and_nothing_is_touched(site):
    file = site.write("net", NET)
    options = (
        "--date",
        "2027-03-01",
        "--exit",
        "load=9",
        "--takes",
        "load=10m",
        "--takes",
        "arrival=20m",
    )
    result = site.json("rehearse", file, *options, code=1)
    assert (result["units"]["load"]["attempts"], clock(result["ended"])) == (3, "03-01 03:00")
    assert (statuses(result)["page"], statuses(result)["report"]) == ("succeeded", "blocked")
    text = site.jobnet("rehearse", file, *options, code=1).stdout
    assert "it would end failed at 03:00, after 1h" in text and "these took no time: page" in text
    assert [path.name for path in site.root.rglob("*") if path.is_file()] == ["net.toml"]


def test_file_tests_and_events_are_answered_by_options(site):
    file = site.write("net", NET)
    assert statuses(site.json("rehearse", file))["report"] == "bypassed"
    assert statuses(site.json("rehearse", file, "--file", "rejects=yes"))["report"] == "succeeded"
    assert (
        statuses(site.json("rehearse", file, "--never", "arrival", code=1))["arrival"] == "failed"
    )
    assert 'no job "laod"' in site.jobnet("rehearse", file, "--exit", "laod=1", code=2).stderr


def test_durations_default_to_historys(sim):
    sim.define("net", "jobs.a.run = 'x'").start("net")
    sim.advance(720)
    sim.finish("net/a")
    view = rehearse(sim.queries.snapshot, "net", Choices(), "").generation
    assert view.ended - view.started == 720


def units_of(tables, prefix=""):
    for name, table in tables.get("jobs", {}).items():
        yield prefix + name, table
        yield from units_of(table, f"{prefix}{name}/")


def outcome(view):
    return (
        view.status,
        view.end_state,
        [(unit.path, unit.status, unit.code, unit.attempts) for unit in view.units],
    )


@given(st.integers())
def test_a_rehearsal_ends_as_the_real_rules_do(tmp_path_factory, seed):
    random = Random(seed)
    text, tables = random_jobnet(random)
    codes = {
        path: random.choice([0, 0, 0, 1, 2, 7])
        for path, table in units_of(tables)
        if "run" in table
    }
    never = {
        path for path, table in units_of(tables) if "wait_event" in table or "approval" in table
    }
    takes = {path: random.uniform(1, 40) for path in codes}
    rehearsed, real = (
        Sim(tmp_path_factory.mktemp("net")).define("_settings", SETTINGS).define("net", text)
        for _ in "12"
    )
    expected = rehearse(
        rehearsed.queries.snapshot, "net", Choices(codes=codes, takes=takes, never=never), ""
    ).generation
    target, ends = real.start("net"), {}
    while real.running or (real.scheduler.next_time() and not real.view(target).has_ended):
        for key, launch in real.running.items():
            path, timeout = launch.built_ins["JOBNET_UNIT"], launch.timeout or 1e9
            ends.setdefault(key, (real.now + min(takes[path], timeout), codes[path]))
        killed = [
            key for key, launch in real.running.items() if launch.process.token in real.killing
        ]
        key, timer = min(real.running, key=ends.get, default=None), real.scheduler.next_time()
        if killed:
            real.exit(killed[0], killed=True)
        elif key and (timer is None or ends[key][0] <= timer):
            real.now = ends[key][0]
            real.exit(key, code=ends[key][1])
        else:
            real.set_clock(max(timer, real.now))
    assert outcome(real.view(target)) == outcome(expected), text


def test_a_rehearsal_ends_as_real_processes_do(site):
    """The same on a real engine, without what would wait for the clock or for a person."""
    site.write("_settings", SETTINGS)
    cases = {}
    for seed in range(400):
        random = Random(seed)
        text, tables = random_jobnet(random)
        if len(cases) < 25 and not any(
            word in text for word in ("wait_event", "approval", "hold", "suspend", "timeout")
        ):
            codes = {
                path: random.choice([0, 0, 1, 2])
                for path, table in units_of(tables)
                if "run" in table
            }
            for path, table in units_of(tables):
                table |= {"run": f"exit {codes[path]}"} if path in codes else {}
                table.get("retry", {}).update(delay="1ms")
            sim = Sim(site.folder).define(f"net{seed}", tomli_w.dumps(tables))
            view = rehearse(sim.queries.snapshot, f"net{seed}", Choices(codes=codes), "").generation
            if sum(unit.attempts for unit in view.units) < 40:
                cases[f"net{seed}"] = outcome(view)
    site.serve()
    targets = {name: site.tell(c.Start(name)).target for name in cases}
    assert (
        len(cases) == 25
        and {name: outcome(site.ended(target)) for name, target in targets.items()} == cases
    )
