"""Jobs on real hosts and under a real Slurm, while engines that share a database take turns."""

import signal
import tarfile
from contextlib import closing

import pytest

from engine.model.commands import Switch
from tests.harness import gate, until
from tests.hurried import hurry
from tests.lab.network import USER
from tests.postgres import Engines, Server, becomes
from tests.rigged import Rig
from tests.service.test_bugs import await_problem

JOB = f"echo ran >> ran; echo before; {gate('go')}; echo after; exit 7"
TICKETS = "SELECT count(*) FROM jobnet_rows WHERE name = 'tickets' AND deleted IS NULL"


@pytest.fixture(scope="module")
def lab_postgres(_lab):
    with _lab.entered():
        server = Server()
        server.create()
    yield server
    server.close()


@pytest.fixture
def engines(lab, lab_postgres, tmp_path):
    with closing(Engines(tmp_path, lab_postgres)) as engines:
        yield engines


def on_another_machine(site, tmp_path):
    """Its engine sees a boot id and a host name of its own."""
    boot_id = tmp_path / "boot_id"
    boot_id.write_text("another\n")
    script = f'mount --bind {boot_id} /proc/sys/kernel/random/boot_id; hostname far; exec "$@"'
    site.command = ["unshare", "--mount", "--uts", "sh", "-ec", script, "-", *site.command]
    return site


def is_clean(engines, *hosts):
    has_tickets = engines.server.sql(TICKETS, engines.database) != [(0,)]
    return not has_tickets and not any(host.scratch() for host in hosts)


def test_a_successor_adopts_what_was_sent_and_starts_what_was_not(engines, lab, db1, db2, tmp_path):
    group = 'workgroups.both = { hosts = ["db1", "db2"], mode = "all" }\n'
    engines.settings(group + lab.settings(db1, db2))
    engines.write("job.sh", JOB)
    engines.write("net", 'jobs.a = { on = "both", run = "bash job.sh", files = "job.sh" }')
    (east,) = engines.serve("east")
    west = on_another_machine(engines.add("west"), tmp_path).serve()
    db2.cut()
    target = east.start("net")
    until(lambda: b"before" in east.log("net/a"))
    east.crash()
    db2.mend()
    db1.touch("go")
    db2.touch("go")
    west.ended(target)
    assert (west.view("net/a").status, west.view("net/a").code) == ("failed", 7)
    assert db1.lines("ran") == db2.lines("ran") == ["ran"]
    lines = west.log("net/a").decode().splitlines()
    assert (lines.count("before"), lines.count("after")) == (2, 2)
    assert east.jobnet("log", "net/a").stdout.splitlines() == lines  # with no engine there
    east.jobnet("backup", tmp_path / "backup")
    with tarfile.open(tmp_path / "backup") as backup:
        assert backup.extractfile(backup.getnames()[-1]).read() == west.log("net/a")
    until(lambda: is_clean(engines, db1, db2), "the clean-up")


def test_an_engine_that_wakes_after_the_clean_up_runs_and_spoils_nothing(engines, lab, db1):
    engines.settings(lab.settings(db1), lease="1s")
    engines.write("net", f'jobs.a.on = "db1"\njobs.a.run = """{JOB}"""')
    east, west = engines.serve("east", "west")
    target = east.start("net")
    until(lambda: east.log("net/a") == b"before\n")
    east.engine.send_signal(signal.SIGSTOP)
    becomes(west, "active")
    db1.touch("go")
    west.ended(target)
    until(lambda: is_clean(engines, db1), "the clean-up")
    east.engine.send_signal(signal.SIGCONT)
    becomes(east, "standby")
    until(lambda: east.log("net/a") == b"before\nafter\n", "the whole log")
    assert (east.view("net/a").code, west.log("net/a")) == (7, b"before\nafter\n")
    assert (db1.lines("ran"), db1.scratch()) == (["ran"], [])


def test_a_job_whose_ticket_meets_a_bug_is_not_sent_until_that_is_over(engines, lab, db1):
    engines.settings(lab.settings(db1))
    engines.write("net", 'jobs.a = { on = "db1", run = "echo ran >> ran" }')
    engines.write("local", 'jobs.a.run = "true"')
    east = engines.add("east")
    rig = Rig(east)
    rig.set(input="TicketNoted")
    target = east.serve().start("net")
    await_problem(east, "Injected('TicketNoted')")
    assert east.ended(east.start("local")).status == "succeeded"
    assert (db1.lines("ran"), db1.scratch()) == ([], [])

    rig.set()
    assert east.ended(target).status == "succeeded"
    assert db1.lines("ran") == ["ran"]
    until(lambda: is_clean(engines, db1), "the clean-up")
    rig.take_tracebacks()


def test_jobs_of_a_state_in_sqlite_move_into_the_database(engines, lab, db1, db2):
    east = engines.add("east")
    east.write("_settings", lab.settings(db1, db2))
    jobs = "".join(f'jobs.{on} = {{ on = "{on}", run = """{JOB}""" }}\n' for on in ("db1", "db2"))
    engines.write("net", jobs)
    db2.cut()
    target = east.serve().start("net")
    until(lambda: db1.lines("ran"))
    east.stop()
    engines.settings(lab.settings(db1, db2))
    east.serve()
    (west,) = engines.serve("west")
    east.stop()
    db2.mend()
    db1.touch("go")
    db2.touch("go")
    west.ended(target)
    assert [west.view(f"net/{on}").code for on in ("db1", "db2")] == [7, 7]
    assert db1.lines("ran") == db2.lines("ran") == ["ran"]
    until(lambda: is_clean(engines, db1, db2), "the clean-up")


def test_slurm_jobs_go_on_whether_they_were_submitted_or_not(engines, lab, slurm, tmp_path):
    login = f'{{ ssh = "{slurm.login.address}", ssh_options = {lab.ssh_options()} }}'
    engines.settings(f'clusters.hpc.via = "login"\nclusters.near = {{}}\nhosts.login = {login}')
    jobs = "".join(f'jobs.{on} = {{ on = "{on}", run = """{JOB}""" }}\n' for on in ("hpc", "near"))
    engines.write("net", jobs)
    east = hurry(engines.add("east"))
    cause = "sbatch: error: Batch job submission failed: Unable to contact slurm controller"
    refusing = east.write("bin/sbatch.sh", f"#!/bin/sh\necho '{cause}' >&2; exit 1")
    refusing.chmod(0o755)
    refusing.with_suffix("").symlink_to(refusing)
    slurm.login.run("install", "-d", "-o", USER, slurm.home / ".jobnet")  # root uses it too
    submitting = {"SLURM_CONF": str(slurm.conf), "HOME": str(slurm.home)}
    east.serve(PATH=f"{refusing.parent}:{east.env['PATH']}", **submitting)
    west = on_another_machine(hurry(engines.add("west")), tmp_path).serve(**submitting)
    target = east.start("net")
    until(lambda: slurm.login.lines("ran"), lambda: east.view("net/hpc"))
    until(lambda: "Unable to" in east.view("net/near").reason, lambda: east.view("net/near"))
    east.tell(Switch())
    becomes(west, "active")
    slurm.login.touch("go")
    west.ended(target)
    for unit in ("net/hpc", "net/near"):
        assert (west.view(unit).code, west.log(unit)) == (7, b"before\nafter\n")
    assert slurm.login.lines("ran") == ["ran", "ran"]
    until(lambda: is_clean(engines, slurm.login), "the clean-up")
