"""How the engine logs in: on its own connection, with the right Python, and not too often."""

import os
import subprocess

import pytest
import trio

from engine.executors.ssh import logins
from engine.executors.ssh.errors import HostError
from engine.executors.ssh.link import Links
from engine.model.jobnet import Host
from tests.executors.running import failures, run
from tests.harness import until
from tests.lab.network import WITHOUT_PYTHON

# It reads the engine's first line as the agent's Python would, but claims to be older.
OLD_PYTHON = """#!/usr/bin/python3
import sys
sys.version_info, sys.version = (3, 6, 8), "3.6.8 (default)"
exec(sys.argv[-1])
"""


def count_in_log(host, text):
    return (host.disk / "sshd.log").read_text().count(text)


def test_a_master_connection_of_the_users_is_not_used(site, lab, db1):
    socket = lab.root / "master"
    site.write("ssh.conf", f"Include {lab.root}/ssh_config\nControlPath {socket}\n")
    site.write(
        "_settings", f'hosts.db1 = {{ ssh = "{db1.address}", ssh_options = ["-Fssh.conf"] }}'
    )
    with subprocess.Popen(["ssh", "-F", site.folder / "ssh.conf", "-MN", db1.address]) as master:
        try:
            until(socket.exists)
            before = count_in_log(db1, "Accepted")
            assert not failures(run(site, 'jobs.a = { on = "db1", run = "true" }'))
            assert count_in_log(db1, "Accepted") == before + 1
        finally:
            master.terminate()


def test_an_old_python_is_named_and_the_hosts_key_chooses_another(site, lab, db1):
    (db1.home / "it's new").symlink_to("/usr/bin/python3")
    (db1.home / "old").write_text(OLD_PYTHON)
    (db1.home / "old").chmod(0o755)
    keys = f'ssh = "{db1.address}", ssh_options = {lab.ssh_options("-l", WITHOUT_PYTHON)}'
    site.write(
        "_settings",
        f"""
        hosts.old = {{ {keys}, python = "~/old" }}
        hosts.new = {{ {keys}, python = "~/it's new" }}
        """,
    )
    units = run(
        site,
        """
        jobs.old = { on = "old", run = ["/bin/true"] }
        jobs.new = { on = "new", run = ["/bin/true"] }
        """,
    )
    assert failures(units) == {
        "old": "cannot reach old: jobnet needs Python 3.8 or later, and /usr/bin/python3 is 3.6.8; "
        "name another with the host's key python"
    }


def test_a_refusal_serves_all_who_ask_until_new_work_gets_a_try_of_its_own(site, lab, db1):
    key = site.root / "key"
    key.symlink_to(lab.root / "other_key")
    config = (lab.root / "ssh_config").read_text().replace(f"{lab.root}/user_key", str(key))
    host = Host(db1.address, ("-F", str(site.write("ssh.conf", config))))
    before = count_in_log(db1, "authenticating user")

    async def ask_again_and_again():
        async with trio.open_nursery() as nursery:
            owners = [Links(nursery, site.folder, lambda: os.environ) for _ in range(3)]
            for links in owners * 5:
                with pytest.raises(HostError, match="Permission denied"):
                    await links.to("db1", host).environ(for_new_work=False)
            key.unlink()
            key.symlink_to(lab.root / "user_key")
            login = await owners[0].to("db1", host).environ(for_new_work=True)
            nursery.cancel_scope.cancel()
        return login

    assert lab.run_async(ask_again_and_again)["HOME"] == db1.home_there
    assert count_in_log(db1, "authenticating user") == before + 1


@pytest.mark.parametrize("for_new_work", [False, True])
def test_refused_logins_stay_under_the_penalty_at_which_sshd_locks_out(monkeypatch, for_new_work):
    now = 0.0
    penalty = 0.0
    pauses = []
    monkeypatch.setattr(logins.time, "monotonic", lambda: now)
    refusals = logins.Refusals()
    for _ in range(20):
        refusals.note_refusal(HostError("refused"))
        penalty += 5
        assert penalty <= 15
        pauses.append(refusals.seconds_to_wait(for_new_work))
        now += pauses[-1]
        penalty = max(0, penalty - pauses[-1])
    assert pauses[-1] == (15 if for_new_work else 300)
