"""Events, files and logs of other hosts, and the copy that another host can take over from."""

import os
from contextlib import closing

import pytest

from engine.api.queries import GetAudit, GetBoard, GetHealth
from tests.executors.running import lose_database
from tests.harness import JOBNET, Site, gate, until
from tests.hurried import hurry
from tests.lab.network import USER, open_to_others
from tests.monitors.forwarded import Logged, nxlog_community
from tests.monitors.rigs import append, has_looked


class SiteOn(Site):
    """An engine on a host of the lab. The test reaches it by the socket in its state folder."""

    def __init__(self, host):
        super().__init__(host.home)
        self.host = host

    def _command(self, *arguments):
        home = self.host.home_there
        folder = f"{home}/{self.folder.relative_to(self.root)}"
        # It runs as root, whose home is that of the machine which runs the tests.
        environment = ("env", f"XDG_STATE_HOME={home}/xdg-state")
        return (*environment, JOBNET, "-C", folder, "--state", f"{home}/state", *arguments)

    def jobnet(self, *arguments):
        return self.host.run(*self._command(*arguments))

    def serve(self):
        self.engine = self.host.spawn(*self._command("--no-ui"))
        until(lambda: self.ask(GetBoard(glance=True)), "the engine")
        return self


@pytest.fixture
def receiver(site, lab, db1):
    """It runs as root, and is sent events through another user's login."""
    site.write("_settings", 'host_name = "hostA"\n' + lab.settings(db1, keys='dir = "~/jobnets"'))
    site.write(
        "send",
        """
        [jobs.a]
        send_event = { id = "100", host = "db1", message = "it's $(done)", attributes.n = "7" }
        """,
    )
    with closing(SiteOn(db1)) as receiver:
        receiver.write("_settings", f'access.operate = ["{USER}"]')
        yield receiver


def events_at(receiver):
    return [row for row in receiver.ask(GetAudit()) if row.record.action == "event"]


def test_a_jobnet_goes_on_when_the_event_comes_from_the_host_that_it_names(site, receiver):
    receiver.write(
        "net",
        """
        jobs.receive.wait_event = { id = "100", host = "hostA" }
        jobs.receive.pass = { H = "host", M = "message", N = "n" }
        jobs.next = { after = "receive", run = 'echo "$H $M $N"' }
        """,
    )
    receiver.serve().start("net")
    receiver.jobnet("event", "100")
    assert receiver.view("net/receive").status == "running"
    site.serve().reaches(site.start("send"), "succeeded")
    receiver.reaches("net", "succeeded")
    assert receiver.log("net/next") == b"hostA it's $(done) 7\n"


def test_an_event_waits_for_its_engine_and_is_stored_once_if_the_sender_forgets(
    site, receiver, tmp_path
):
    site.serve().start("send")
    until(lambda: "db1: no engine is serving /home/batch/jobnets" in site.view("send/a").reason)
    site.jobnet("backup", tmp_path / "before")
    receiver.serve()
    site.reaches("send", "succeeded")

    site.stop()
    lose_database(site)  # as if it had been killed before it committed the answer
    site.jobnet("restore", tmp_path / "before")
    site.serve().jobnet("thaw")
    site.reaches("send/a", "succeeded")
    site.jobnet("release", "send@1", code=None)
    site.reaches("send", "succeeded")
    assert len(events_at(receiver)) == 1
    site.reaches(site.start("send"), "succeeded")
    assert len(events_at(receiver)) == 2


def test_a_set_over_two_engines_runs_each_member_once(site, db1, receiver):
    receiver.write("report", "jobs.a.run = 'echo $JOBNET_DATE $SCHEDULE_SET_TAG >> runs'")
    site.write(
        "close", 'tag = "T"\ninitiates = { jobnet = "report", host = "db1" }\njobs.a.run = "true"'
    )

    def close(day):
        site.jobnet("start", "close", "--date", f"2026-01-0{day}", "--wait")

    def await_runs(count):
        expected = [f"2026-01-0{day} T" for day in range(1, count + 1)]
        until(lambda: receiver.lines("runs") == expected, lambda: str(receiver.lines("runs")))

    receiver.serve()
    # A run with no engine stays until the other has been told.
    site.jobnet("run", site.folder / "close.toml", "--date", "2026-01-01")
    await_runs(1)

    db1.cut()
    site.serve()
    close(2)
    close(3)
    assert "report on db1" in site.jobnet("why", "close").stdout
    site.crash()
    db1.mend()
    site.serve()
    await_runs(3)

    db1.run("sh", "-c", f"kill -KILL {receiver.ask(GetBoard(glance=True)).pid}")
    receiver.engine.wait(30)
    close(4)
    receiver.serve()
    await_runs(4)
    until(lambda: site.view("close").remark == "it has initiated report@4 on db1")
    assert len(receiver.history("report")) == 4


def test_an_event_that_is_refused_fails_with_the_cause(site, lab, db1, receiver):
    receiver.write("_settings", "")
    receiver.serve()
    assert (
        "batch is not under [access] operate"
        in site.serve().reaches(site.start("send"), "failed").reason
    )
    site.define("_settings", lab.settings(db1))
    assert "/.config/jobnet: No such file" in site.reaches(site.start("send"), "failed").reason
    assert not events_at(receiver)


def test_files_and_logs_are_watched_on_a_host_through_a_cut_and_a_restart(site, lab, db1):
    site.write("_settings", lab.settings(db1))
    site.write(
        "files",
        """
        [start.events.in]
        wait_file = { path = "in/*.csv", host = "db1", settle = "0s" }
        interval = "0.1s"
        pass.FILE = "path"
        [jobs.load]
        on = "db1"
        run = ["cat", "${FILE}"]
        """,
    )
    site.write(
        "logs",
        """
        [start.events.error]
        wait_log = { path = "app.log", host = "db1", match = "ERROR" }
        interval = "0.1s"
        pass.LINE = "line"
        [jobs.note]
        run = 'echo "$LINE" >> seen'
        """,
    )
    site.write(
        "windows",
        """
        [start.events.logon]
        wait_eventlog = { path = "events.json", host = "db1", audit = "success" }
        interval = "0.1s"
        pass.MESSAGE = "message"
        [jobs.note]
        run = 'echo "$MESSAGE" >> logons'
        """,
    )
    (db1.home / "in").mkdir()
    (db1.home / "app.log").write_text("ERROR old\n")
    site.serve()
    has_looked(site)

    def happen(word):
        (db1.home / "in" / f"{word} it's.csv").write_text(word)
        with (db1.home / "app.log").open("a") as log:
            log.write(f"fine\nERROR {word}\n")
        append(db1.home / "events.json", nxlog_community(Logged(word)))

    def loaded():
        return [
            site.log(f"{one.target()}/load")
            for one in site.history("files")
            if one.status == "succeeded"
        ]

    happen("one")
    until(lambda: site.lines("seen") and loaded())
    db1.cut()
    until(lambda: sum("cannot reach db1" in fault for fault in site.ask(GetHealth()).faults) == 3)
    happen("two")
    (db1.home / "app.log").rename(db1.home / "app.log.1")
    happen("three")
    site.crash()
    db1.mend()
    site.serve()
    until(lambda: len(site.lines("seen")) >= 3 and len(loaded()) >= 3)
    assert site.lines("seen") == ["ERROR one", "ERROR two", "ERROR three"]
    assert sorted(loaded()) == [b"one", b"three", b"two"]
    until(lambda: len(site.lines("logons")) >= 3)
    assert site.lines("logons") == ["one", "two", "three"]


def test_a_member_takes_over_from_its_copy_and_adopts_what_runs(site, lab, db1, db2):
    group = 'workgroups.etl = { hosts = ["db1", "db2"], replicate = "standby" }\n'
    site.write("_settings", group + lab.settings(db1, db2))
    site.write("bin/last.sh", "#!/bin/sh\nhostname").chmod(0o755)
    for name in ("keys/db.key", ".git/config", "old.txt"):
        site.write(name if "." in name[1:] else f"{name}.txt", "x")
    site.write(
        "net",
        f"""
        jobs.first = {{ run = "true", secrets.KEY.file = "keys/db.key" }}
        jobs.long.after = "first"
        jobs.long.on = "db2"
        jobs.long.run = "echo >> runs; echo before; {gate("go")}; echo after"
        jobs.last = {{ after = "long", run = "bin/last.sh" }}
        """,
    )
    copy = db1.home / "standby"

    def copied():
        return {str(path.relative_to(copy)) for path in copy.glob("jobnets/**/*") if path.is_file()}

    hurry(site).serve().start("net")
    until(lambda: db2.lines("runs") and "jobnets/old.txt" in copied())
    db2.cut()
    (site.folder / "old.txt").unlink()
    until(
        lambda: copied() == {"jobnets/_settings.toml", "jobnets/net.toml", "jobnets/bin/last.sh"},
        copied,
    )
    until(
        lambda: (
            "the copy on db2 is out of date: cannot reach db2"
            in "".join(site.ask(GetHealth()).faults)
        )
    )
    assert copy.stat().st_mode & 0o077 == 0 and not open_to_others(
        site.state, copy / "state.tar.gz"
    )
    site.crash()
    db2.mend()

    with closing(SiteOn(db1)) as standby:
        standby.folder = copy / "jobnets"
        # The lab's engines run as root.
        db1.run("chown", "-R", "root", f"{db1.home_there}/standby/jobnets")
        standby.jobnet("restore", f"{db1.home_there}/standby/state.tar.gz")
        standby.serve()
        assert standby.statuses("net") == {
            "first": "succeeded",
            "long": "running",
            "last": "waiting",
        }
        db2.touch("go")
        standby.reaches("net/long", "succeeded")
        standby.jobnet("thaw")
        assert standby.view("net/last").status == "held"  # the lost engine may have run it
        standby.jobnet("release", "net@1")
        standby.reaches("net", "succeeded")
        assert (standby.log("net/long"), standby.log("net/last")) == (b"before\nafter\n", b"db1\n")

        site.serve()
        until(lambda: "another engine has taken over" in "".join(site.ask(GetHealth()).faults))
        assert "has taken over" not in "".join(standby.ask(GetHealth()).faults)
        assert db2.lines("runs") == [""]


def test_an_engine_that_has_lost_its_state_does_not_destroy_the_copy(site, lab, db1):
    site.write(
        "_settings",
        'workgroups.etl = { hosts = ["db1"], replicate = "standby" }\n' + lab.settings(db1),
    )
    site.jobnet("run", site.write("net", 'jobs.a.run = "true"'))
    site.serve()
    until((db1.home / "standby/.manifest").exists)
    site.crash()
    good = (db1.home / "standby/state.tar.gz").read_bytes()
    site.state.rename(site.root / "lost")
    site.serve()
    assert until(lambda: list(db1.home.glob("standby/state-until-*")))[0].read_bytes() == good


def test_members_that_share_one_home_keep_one_good_copy(site, lab):
    home = lab.root / "shared-home"
    members = [lab.host(name, home=home) for name in ("twin1", "twin2")]
    group = 'workgroups.etl = { hosts = ["twin1", "twin2"], replicate = "standby" }\n'
    unused = 'templates.unused.secrets.KEY.file = "db.key"\n'
    site.write("_settings", group + unused + lab.settings(*members))
    site.write("broken", 'jobs.a.secrets.KEY.file = "other.key"\n[')
    for name in ("db.key", "other.key"):
        site.write(name, "a password")
    copy = home / "standby/jobnets"
    hurry(site).serve()
    for size in (3_000_000, 4_000_000):
        data = os.urandom(size)
        (site.folder / "data.bin").write_bytes(data)
        until(lambda data=data: (copy / "data.bin").read_bytes() == data)
    assert "out of date" not in site.engine_log()
    assert {path.name for path in copy.iterdir()} == {"_settings.toml", "broken.toml", "data.bin"}
