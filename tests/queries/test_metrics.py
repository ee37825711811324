"""The gauges of queues, problems and lateness."""

from engine.api.queries import GetHealth
from engine.core.inputs import FilesRead
from engine.model.commands import Ack
from engine.model.durations import MINUTE
from engine.model.problems import ProblemKind
from tests.sim import at


def gauges(sim):
    lines = sim.ask(GetHealth(metrics=True)).metrics.splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {series.removeprefix("jobnet_"): float(value) for series, value in pairs}


def of_pool(sim, name):
    found = gauges(sim)
    names = ("pool_slots", "pool_slots_used", "pool_queued")
    return [found[f'{gauge}{{pool="{name}"}}'] for gauge in names]


def test_queues_are_counted_by_host_by_pool_and_by_jobnet(sim):
    sim.define("_settings", 'pools = { db = 3, idle = 1 }\nhosts.far.ssh = "far"')
    sim.define(
        "net",
        """
        params.N = ""
        jobs.a = { run = "x", pools.db = 2 }
        jobs.b = { run = "x", pools.db = 2, on = "far" }
        jobs.c = { pools.db = "all", jobs.inner = { run = "x", pools = "db" } }
        """,
    )
    sim.start("net", N="1")
    sim.start("net", N="2")
    found = gauges(sim)
    assert (found['jobs_queued{on=""}'], found['jobs_queued{on="far"}']) == (0, 1)
    assert found['generations_queued{jobnet="net"}'] == 1
    assert (of_pool(sim, "db"), of_pool(sim, "idle")) == ([3, 2, 2], [1, 0, 0])

    sim.finish("net@1/a")
    sim.finish("net@1/b")
    assert of_pool(sim, "db") == [3, 3, 0]


def test_problems_are_counted_by_kind_as_the_list_has_them(sim):
    sim.define("net", 'params.N = ""\njobs.a.run = "x"').define("ask", 'jobs.a.approval = "Go?"')
    for number in range(3):
        sim.start("net", N=str(number))
        sim.finish_all(a=1)
    sim.do(Ack(target="net@1"))
    sim.start("ask")
    sim.handle(FilesRead(errors={"broken": "broken.toml:1: a mistake"}))
    found = gauges(sim)
    counts = {kind: found[f'problems_by_kind{{kind="{kind}"}}'] for kind in ProblemKind}
    assert counts == dict.fromkeys(ProblemKind, 0) | {"failed": 2, "approval": 1, "error": 1}


def test_lateness_grows_until_what_is_overdue_has_come(sim):
    sim.define(
        "net",
        """
        schedule.at = "10:00"
        deadline = "10:30"
        jobs.a.run = "x"
        jobs.b = { run = "x", after = "a", start_deadline = "10:10" }
        """,
    )

    def late_at(time):
        sim.run_until(at(f"2027-01-04 {time}"))
        return gauges(sim)['late_seconds{jobnet="net"}'] / MINUTE

    assert (late_at("10:05"), late_at("10:15")) == (0, 5)
    sim.finish("net/a")
    assert (late_at("10:20"), late_at("10:50")) == (0, 20)
    sim.finish("net/b")
    assert late_at("11:00") == 0
    found = gauges(sim)
    assert found['last_late{jobnet="net"}'] == 1
    assert found['last_start_delay_seconds{jobnet="net"}'] == 0
