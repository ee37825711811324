"""Where a workgroup's jobs go."""

import re
from collections import Counter

import pytest

from engine.executors.remote.broadcast import worst
from engine.model.commands import Kill
from engine.model.effects import Exit, Runaway
from engine.model.units import Codes, Job
from tests.harness import gate, until
from tests.lab.network import open_to_others


@pytest.fixture
def group(site, lab, db1, db2):
    def define(keys, host_keys=""):
        site.define(
            "_settings",
            lab.settings(db1, db2, keys=host_keys)
            + f'[workgroups.etl]\nhosts = ["db1", "db2"]\n{keys}',
        )

    return define


def jobs(count, run, chained=False):
    after = [f', after = "j{n - 1}"' if chained and n else "" for n in range(count)]
    return "".join(f'jobs.j{n} = {{ on = "etl", run = "{run}"{after[n]} }}\n' for n in range(count))


def hosts_of(site, target):
    return [unit.host for unit in site.view(target).units]


def test_least_busy_goes_by_weight_up_to_each_hosts_limit(site, group, db1, db2):
    group("weights.db1 = 3", "max_jobs = 3")
    site.write("few", jobs(4, f"hostname; {gate('go')}"))
    site.write("more", jobs(3, f"hostname; {gate('go')}"))
    site.serve().start("few")
    assert Counter(hosts_of(site, "few")) == {"db1": 3, "db2": 1}
    site.start("more")
    assert hosts_of(site, "more") == ["db2", "db2", ""]
    assert "max_jobs (3) is reached" in site.reaches("more/j2", "queued").reason
    db1.touch("go")
    db2.touch("go")
    for name in ("few", "more"):
        for unit in site.reaches(name, "succeeded").units:
            assert site.log(f"{name}/{unit.path}") == f"{unit.host}\n".encode()


def test_none_keeps_jobs_queued_and_round_robin_takes_turns(site, group):
    group('mode = "none"')
    site.write("net", jobs(4, "true", chained=True))
    site.serve().start("net")
    assert "its mode is none" in site.reaches("net/j0", "queued").reason
    group('mode = "round_robin"')
    site.reaches("net", "succeeded")
    assert hosts_of(site, "net") == ["db1", "db2", "db1", "db2"]


def test_only_a_job_that_surely_never_started_moves(site, group, db1, db2):
    group('mode = "first"')
    site.write("begun", jobs(1, f"echo >> runs; {gate('go')}"))
    site.write("later", jobs(1, "true"))
    site.serve().start("begun")
    until(lambda: db1.lines("runs"))
    db1.cut()
    site.restart().start("later")
    moved = site.reaches("later/j0", "succeeded")
    assert (moved.host, moved.attempts) == ("db2", 1)
    until(lambda: "cannot reach db1" in site.view("begun/j0").reason)

    db2.cut()
    site.start("later")
    until(lambda: "no member can be reached (cannot reach db1" in site.view("later/j0").reason)
    assert site.view("later/j0").status == "queued"

    db1.mend()
    db1.touch("go")
    assert site.reaches("begun/j0", "succeeded").host == "db1"
    assert (db1.lines("runs"), db2.lines("runs")) == ([""], [])


def test_all_runs_on_every_member_and_the_worst_result_counts(site, group, db1, db2):
    group('mode = "all"')
    script = f"echo >> runs; echo $HOSTNAME began; {gate('go')}; "
    script += 'printf "$HOSTNAME ends"; exit ${HOSTNAME#db}'
    site.write(
        "net",
        f"""
        defaults.on = "etl"
        jobs.worst.run = '{script}'
        jobs.half = {{ run = "hostname", capture.N = "^db(1)$" }}
        jobs.fine = {{ run = "hostname", capture.N = "^db(.)$" }}
        jobs.shows = {{ after = "fine", on = "", run = "echo $N" }}
        jobs.silent = {{ run = "[ $HOSTNAME = db2 ] || sleep 300", max_silence = "1s" }}
        jobs.greedy.run = '[ $HOSTNAME = db1 ] || (head -c 60M /dev/zero; sleep 300) | tail'
        jobs.greedy.max_memory = "30MB"
        jobs.killed.run = "touch sleeps; sleep 300"
        """,
    )
    site.serve().start("net")
    until(lambda: site.log("net/worst").count(b" began\n") == 2 and (db2.home / "sleeps").exists())
    db1.touch("go")
    until(lambda: b"db1 ends" in site.log("net/worst"))
    assert not open_to_others(site.state, db1.home / ".jobnet")
    site.restart().tell(Kill(target="net/killed"))
    db2.touch("go")
    site.ended("net")

    view, log = site.view("net/worst"), site.log("net/worst").decode()
    assert (view.status, view.code, view.host) == ("failed", 2, "db1,db2")
    assert log.endswith("[jobnet: db1: exit 1]\n[jobnet: db2: exit 2]\n")
    for host in (db1, db2):
        sections = re.findall(rf"==> {host.name} <==\n(.*?)\n(?===>|\[jobnet)", log, re.DOTALL)
        assert "".join(sections) == f"{host.name} began\n{host.name} ends"
        assert host.lines("runs") == [""] and "sleep 300" not in host.commands().values()
    assert "max_silence" in site.view("net/silent").reason
    assert site.log("net/greedy").endswith(b"db2: stopped, as it passed its max_memory]\n")
    assert site.view("net/greedy").peak_memory > 30 * 10**6
    assert site.view("net/half").reason.startswith("db2: capture: nothing in the output matches")
    assert (site.view("net/killed").status, site.log("net/shows")) == ("killed", b"2\n")
    until(
        lambda: (
            not db1.scratch() and not db2.scratch() and not list((site.state / "tickets").iterdir())
        )
    )


def test_a_lost_result_on_one_member_is_worse_than_a_failure_on_another():
    exits = {"db1": Exit(1.0, 9, timed_out=True), "db2": Exit(2.0, lost="its host restarted")}
    exit = worst(exits, Job("true"))
    assert (exit.lost, exit.timed_out, exit.ended) == ("db2: its host restarted", False, 2.0)


@pytest.mark.parametrize(("codes", "counts"), [((1, 24), 1), ((24, 3), 3), ((3, 2), 2)])
def test_the_worst_code_is_the_one_that_means_the_worst(codes, counts):
    job = Job("true", codes=Codes(warning=(3,), succeeded=(24,)))
    assert worst({f"db{code}": Exit(1.0, code) for code in codes}, job).code == counts


def test_a_runaway_on_one_member_counts_and_the_figures_are_combined():
    exits = {
        "db1": Exit(1.0, 0, runaway=Runaway.MEMORY, took=9.0, cpu_seconds=1.0, peak_memory=70),
        "db2": Exit(1.0, 5, took=2.0, cpu_seconds=2.0, peak_memory=30),
    }
    exit = worst(exits, Job("true"))
    assert (exit.runaway, exit.took, exit.cpu_seconds, exit.peak_memory) == ("max_memory", 2, 3, 70)
