"""Cut links, killed engines and restarted hosts: no job runs twice, and its log has no hole."""

import json
import os
import random
import re
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
import trio

from engine.executors.agent import job
from engine.executors.agent.request import Request
from engine.executors.ssh.link import Links
from engine.model.codec import digest
from engine.model.commands import Kill, Thaw
from engine.model.jobnet import Host
from tests.executors.running import lose_database, stalls
from tests.harness import gate, until

JOB = f"echo >> runs; echo before; {gate('go')}; seq 50000; touch ended; exit 7"
WHOLE_LOG = b"before\n" + b"".join(b"%d\n" % n for n in range(1, 50001))


@pytest.fixture
def site(site, lab, db1):
    site.write("_settings", lab.settings(db1))
    site.write("net", f'jobs.a = {{ on = "db1", run = "{JOB}", kill_grace = "0.2s" }}')
    return site


def begin(site):
    site.serve().start("net")
    until(lambda: site.log("net/a") == b"before\n")


def is_out_of_reach(site, target="net/a"):
    until(lambda: "cannot reach db1" in site.view(target).reason, lambda: site.view(target))
    return site.view(target).status == "running"


def ran_once(site, db1):
    view = site.reaches("net/a", "failed")
    assert (view.code, view.reason, view.attempts) == (7, "exit 7", 1)
    assert db1.lines("runs") == [""]
    assert site.log("net/a") == WHOLE_LOG
    until(
        lambda: not db1.scratch() and not list((site.state / "tickets").iterdir()), "the clean-up"
    )


@pytest.mark.parametrize("engine", ["lives", "is killed"])
@pytest.mark.parametrize(
    "moment", ["before the launch", "during the launch", "in mid-job", "at its end"]
)
def test_the_link_is_cut(site, db1, moment, engine):
    if moment == "before the launch":
        db1.cut()
        site.serve().start("net")
    elif moment == "during the launch":
        # The login and the code pass, and the request, with these variables, is cut in two.
        ballast = ", ".join(f'B{n} = "{"x" * 60_000}"' for n in range(5))
        site.write("net", f'jobs.a = {{ on = "db1", run = "{JOB}", env = {{ {ballast} }} }}')
        db1.cut(after_bytes=200_000)
        site.serve().start("net")
    else:
        begin(site)
        db1.cut()
    if moment == "at its end":
        db1.touch("go")
        until((db1.home / "ended").exists)
    assert is_out_of_reach(site)
    assert bool(db1.scratch()) == (moment != "before the launch")
    assert bool(db1.lines("runs")) == ("launch" not in moment)

    if engine == "is killed":
        site.crash()
    db1.mend()
    if engine == "is killed":
        site.serve()
    until(lambda: not site.view("net/a").reason.startswith("cannot reach"))
    db1.touch("go")
    ran_once(site, db1)


def test_a_link_that_goes_silent_is_noticed_and_made_again(site, lab, db1):
    options = lab.ssh_options("-oServerAliveCountMax=1", "-oConnectTimeout=2")
    site.write("_settings", f'hosts.db1 = {{ ssh = "{db1.address}", ssh_options = {options} }}')
    begin(site)
    db1.cut(silently=True)
    db1.touch("go")
    assert is_out_of_reach(site)
    db1.mend()
    ran_once(site, db1)


@pytest.mark.parametrize("absent", ["the engine", "the link"])
def test_a_job_that_ended_in_time_keeps_its_result_though_it_is_learnt_late(site, db1, absent):
    site.write("net", f'timeout = "3s"\njobs.a = {{ on = "db1", run = "{JOB}" }}')
    begin(site)
    limit = site.view("net").started + 3
    if absent == "the engine":
        site.crash()
    else:
        db1.cut()
    db1.touch("go")
    until((db1.home / "ended").exists)
    if time.time() > limit - 0.5:
        pytest.skip("this machine was too slow to end the job before its timeout")
    until(lambda: time.time() > limit + 0.2)
    db1.mend()
    if absent == "the engine":
        site.serve()
    ran_once(site, db1)


def test_a_host_that_does_not_answer_is_a_stall_until_it_does(site, db1):
    site.write("net", f'stall_after = "200ms"\njobs.a = {{ on = "db1", run = "{JOB}" }}')
    begin(site)
    db1.cut()
    (reason,) = until(lambda: stalls(site))
    assert "cannot reach db1" in reason
    db1.mend()
    until(lambda: not stalls(site))
    assert site.view("net/a").status == "running"


def test_a_kill_waits_for_the_host_and_survives_a_restart(site, db1):
    begin(site)
    db1.cut()
    site.tell(Kill(target="net/a"))
    assert is_out_of_reach(site)
    site.crash()
    db1.mend()
    site.serve().reaches("net/a", "killed")
    assert not [command for command in db1.commands().values() if "seq" in command]


def test_a_job_whose_host_restarts_is_unknown_whatever_its_disk_remembers(site, db1):
    names = ("kept", "empty_claim", "no_folder")
    run = "echo $JOBNET_OUTPUT >> $JOBNET_UNIT; echo before; sleep 300"
    site.write("net", "".join(f'jobs.{name} = {{ on = "db1", run = "{run}" }}\n' for name in names))
    site.serve().start("net")
    until(lambda: all(site.log(f"net/{name}") == b"before\n" for name in names))
    site.crash()
    db1.power_off()
    folders = {name: db1.as_seen_here(db1.lines(name)[0]).parent for name in names}
    (folders["empty_claim"] / "claim").write_bytes(b"")
    shutil.rmtree(folders["no_folder"].parent)
    db1.boot()
    site.serve()
    for name in names:
        cause = "scratch files" if name == "no_folder" else "its host restarted"
        assert cause in site.reaches(f"net/{name}", "unknown").reason
        assert len(db1.lines(name)) == 1 and site.log(f"net/{name}") == b"before\n"


def test_on_unknown_runs_a_job_again_when_its_host_is_back(site, db1):
    retry = '{ count = 1, delay = "0s", on_unknown = true }'
    site.write("net", f'jobs.a = {{ on = "db1", run = "{JOB}", retry = {retry} }}')
    begin(site)
    db1.power_off()
    db1.touch("go")
    db1.boot()
    assert (site.reaches("net/a", "failed").attempts, len(db1.lines("runs"))) == (2, 2)


def test_a_job_whose_keeper_is_killed_keeps_running_and_can_be_killed(site, db1):
    begin(site)
    site.crash()
    db1.signal(
        "KILL", *(pid for pid, command in db1.commands().items() if command.startswith("python3"))
    )
    site.serve()
    assert site.view("net/a").status == "running"
    site.tell(Kill(target="net/a"))
    site.reaches("net/a", "killed")
    assert db1.lines("runs") == [""] and not [
        command for command in db1.commands().values() if "seq" in command
    ]


def test_a_host_that_leaves_the_settings_is_followed_to_the_jobs_end(site, db1):
    begin(site)
    site.crash()
    site.write("_settings", "")
    site.write("net", 'jobs.a.run = "true"')
    site.serve()
    db1.touch("go")
    ran_once(site, db1)


@pytest.mark.parametrize("host", ["is dead", "has a broken disk"])
def test_removing_a_host_from_the_settings_makes_a_job_that_it_cannot_account_for_unknown(
    site, db1, host
):
    begin(site)
    if host == "is dead":
        db1.cut()
        assert is_out_of_reach(site)
    else:
        next(db1.home.glob(".jobnet/*/*/claim")).chmod(0)
        until(lambda: "claim: Permission denied" in site.view("net/a").reason)
    site.write("net", 'jobs.a.run = "true"')
    site.define("_settings", "# no hosts")
    assert "db1 is no longer in the settings" in site.reaches("net@1/a", "unknown").reason


def test_a_restored_state_adopts_what_still_runs_and_starts_nothing_again(site, db1, tmp_path):
    site.write("other", f'jobs.a = {{ on = "db1", run = "echo >> others; {gate("first")}" }}')
    begin(site)
    site.start("other")
    until(lambda: db1.lines("others"))
    site.jobnet("backup", tmp_path / "backup")
    db1.touch("first")
    site.reaches("other", "succeeded")
    until(lambda: len(db1.scratch()) == 1)
    site.stop()
    lose_database(site)
    site.jobnet("restore", tmp_path / "backup")
    site.serve().tell(Thaw())

    assert "restored from a backup" in site.reaches("other/a", "unknown").reason
    db1.touch("go")
    ran_once(site, db1)
    assert db1.lines("others") == [""]


def test_calls_that_arrive_after_the_clean_up_run_nothing(site, lab, db1):
    request = Request(token="t", log="", argv=("sh", "-c", "echo >> runs"), inherit_env=True)

    async def call_late():
        async with trio.open_nursery() as nursery:
            host = Host(db1.address, tuple(lab.ssh_options()))
            link = Links(nursery, site.folder, lambda: os.environ).to("db1", host)
            made = await link.call(job.prepare, "t")
            launch = (job.attend, made["folder"], made["boot"], request._asdict(), 0, 30)
            results = [(await link.call(*launch))["result"] for _ in range(2)]
            assert await link.call(job.clean_up, "t")
            results.append((await link.call(*launch))["result"])
            await link.call(job.prepare, "t")
            results.append((await link.call(*launch))["result"])
            nursery.cancel_scope.cancel()
        return results

    assert [result.get("code") for result in lab.run_async(call_late)] == [0, 0, None, None]
    assert db1.lines("runs") == [""]


def test_jobs_run_once_each_through_random_cuts_and_kills(site, lab, db1, db2):
    count = 48
    dice = random.Random(8)
    site.write(
        "_settings",
        'workgroups.etl.hosts = ["db1", "db2"]\n' + lab.settings(db1, db2, keys="max_jobs = 2"),
    )
    run = "echo $JOBNET_UNIT >> runs; echo one; sleep 0.05; echo two"
    site.write(
        "net",
        "".join(
            f'jobs.j{n} = {{ on = "{("etl", "db1")[n % 2]}", run = "{run}" }}\n'
            for n in range(count)
        ),
    )
    site.serve().start("net")
    for done in range(4, count - 14, 6):
        until(lambda done=done: len(db1.lines("runs") + db2.lines("runs")) >= done)
        time.sleep(dice.random() / 20)
        if dice.random() < 0.5:
            site.restart()
        else:
            host = dice.choice((db1, db2))
            host.signal(
                "KILL",
                *(pid for pid, command in host.commands().items() if command.startswith("sshd")),
            )
    site.reaches("net", "succeeded")
    assert sorted(db1.lines("runs") + db2.lines("runs")) == sorted(f"j{n}" for n in range(count))
    assert {site.log(f"net/j{n}") for n in range(count)} == {b"one\ntwo\n"}
    until(lambda: not db1.scratch() and not db2.scratch(), db1.scratch)


def test_a_job_whose_claim_or_ticket_is_removed_is_not_started_again(site, db1):
    names = ("emptied", "removed", "folder_gone", "killed")
    run = f"echo $JOBNET_OUTPUT >> $JOBNET_UNIT; {gate('$JOBNET_UNIT.go')}"
    site.write("net", "".join(f'jobs.{name} = {{ on = "db1", run = "{run}" }}\n' for name in names))
    site.serve().start("net")
    until(lambda: all(map(db1.lines, names)))
    site.crash()
    folders = {name: db1.as_seen_here(db1.lines(name)[0]).parent for name in names}
    db1.touch("emptied.go")
    until(lambda: b'"code"' in (folders["emptied"] / "claim").read_bytes())
    (folders["emptied"] / "claim").write_bytes(b"")
    (folders["removed"] / "claim").unlink()
    shutil.rmtree(folders["folder_gone"].parent)
    (folders["killed"] / "claim").unlink()
    gone = folders["folder_gone"].parent.name
    for ticket in (site.state / "tickets").iterdir():
        if ticket.stem != gone:
            ticket.unlink()

    site.serve().reaches("net/emptied", "unknown")
    site.tell(Kill(target="net/killed"))
    site.reaches("net/killed", "killed")
    for name in ("removed", "folder_gone"):
        assert site.view(f"net/{name}").status == "running"
        db1.touch(f"{name}.go")
        site.reaches(f"net/{name}", "unknown")
    assert [len(db1.lines(name)) for name in names] == [1, 1, 1, 1]


def test_a_ticket_and_a_folder_of_version_1_are_taken_up(site, db1):
    db1.cut()
    site.serve().start("net")
    assert is_out_of_reach(site)
    site.crash()
    with closing(sqlite3.connect(site.state / "state.db")) as database:
        (token,) = set(re.findall(r'"token":"([^"]+)"', "".join(database.iterdump())))
    name = f"{token}.{digest('db1')[:8]}"
    folder = f"{db1.home_there}/.jobnet/{name}/0123"
    make = f"mkdir -p {folder}; cd {folder}; touch claim output log; chown -R batch ../.."
    db1.run("sh", "-c", make)
    host = {"ssh": db1.address, "ssh_options": db1.lab.ssh_options()}
    ticket = {
        "token": token,
        "route": {"name": "db1", "host": host, "cluster": None},
        "folder": folder,
        "boot": (db1.disk / "boot_id").read_text().strip(),
        "archive": "",
    }
    (site.state / f"tickets/{name}.json").write_text(json.dumps(ticket))
    db1.mend()
    db1.touch("go")
    site.serve()
    ran_once(site, db1)
