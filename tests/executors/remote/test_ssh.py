"""Jobs on one host, over a real sshd."""

import shutil
from contextlib import closing

import pytest

from engine.model.commands import Kill
from tests.executors.running import failures
from tests.harness import Site, gate, until
from tests.lab.network import WITHOUT_PYTHON, files_holding, run

AWKWARD = 'a b it\'s * $(touch x) `touch y` "q" [bold]\nsecond line 日本語'


@pytest.fixture
def site(site, lab, db1):
    site.write("_settings", lab.settings(db1, keys="max_jobs = 30"))
    return site


def test_a_job_runs_in_the_home_folder_with_its_variables_and_leaves_nothing(site, db1):
    (db1.home / ".bashrc").write_text("echo -n a noisy login; export FROM_LOGIN=yes\n")
    (db1.home / "in put").write_text("from stdin\n")
    path = site.write(
        "net",
        """
        params.WORD = ""
        defaults.on = "db1"
        [jobs.first]
        run = '''hostname; pwd; printf %s "$WORD" > word; echo rows: 42 >&2
            echo A=1 >> $JOBNET_OUTPUT; env > env; cat'''
        capture.ROWS = 'rows: (\\d+)'
        require_file = "word"
        stdin = "~/in put"
        env.SEEN = "${FROM_LOGIN}"
        [jobs.second]
        after = "first"
        cwd = "/usr"
        run = [
            "sh", "-c", 'printf "%s %s %s %s" "$A" "$ROWS" "$PWD" "$1" > ~/second; exit 255',
            "-", "${WORD}",
        ]
        [jobs.staged]
        pre = "export FROM_PRE=$SCHEDULE_STEP"
        run = 'echo $FROM_PRE; echo SCHEDULE_STEP=3 >> $JOBNET_OUTPUT; [ $SCHEDULE_RESTARTING = 1 ]'
        post = "printenv JOBNET_CODE; exit 4"
        retry = { count = 1, delay = "0s" }
        [jobs.unmet]
        run = "true"
        require_file = "in put"
        [jobs.nowhere]
        run = "true"
        cwd = "missing"
        """,
    )
    env = site.env | {"ONLY_HERE": "1", "LC_PAPER": "C", "LANG": "C.UTF-8"}
    site.jobnet("run", path, "-p", f"WORD={AWKWARD}", env=env, code=1)

    units = site.json("status", "net")["units"]
    assert {name: (unit["status"], unit["code"], unit["host"]) for name, unit in units.items()} == {
        "first": ("succeeded", 0, "db1"),
        "second": ("failed", 255, "db1"),
        "staged": ("warning", 0, "db1"),
        "unmet": ("failed", 0, "db1"),
        "nowhere": ("failed", None, "db1"),
    }
    assert "cwd /home/batch/missing: No such file" in units["nowhere"]["reason"]
    assert site.jobnet("log", "net/first").stdout == "db1\n/home/batch\nrows: 42\nfrom stdin\n"
    assert site.jobnet("log", "net/staged").stdout == "3\n0\n"
    assert (db1.home / "word").read_text() == AWKWARD
    assert (db1.home / "second").read_text() == f"1 42 /usr {AWKWARD}"
    assert "SEEN=yes" in db1.lines("env")
    assert not [
        line for line in db1.lines("env") if line.startswith(("ONLY_HERE", "LC_", "LANG", "XDG"))
    ]
    assert {path.name for path in db1.home.iterdir()} == {
        ".bashrc",
        ".jobnet",
        "in put",
        "word",
        "env",
        "second",
    }
    assert db1.scratch() == [] == list((site.state / "tickets").iterdir())
    until(lambda: not db1.commands(), "the end of the relay")


def test_the_log_is_live_and_no_secret_or_variable_shows_on_a_command_line_or_a_disk(site, db1):
    site.write(
        "net",
        f"""
        [jobs.a]
        on = "db1"
        secrets.TOKEN.env = "ENGINE_TOKEN"
        env.PLAIN = "plain-value"
        run = 'echo "is $TOKEN"; {gate("go")}; head -c 3000000 /dev/urandom | tee copy'
        """,
    )
    site.serve(ENGINE_TOKEN="hunter2-secret").start("net")
    until(lambda: site.log("net/a") == b"is ***\n")

    shown = "".join(db1.commands().values()) + run(
        "ps", "-ww", "-o", "args", "--ppid", site.engine.pid
    )
    assert "hunter2-secret" not in shown and "plain-value" not in shown
    assert not files_holding("hunter2-secret", db1.home, site.state) and files_holding(
        "is ***", db1.home
    )
    assert (db1.home / ".jobnet").stat().st_mode & 0o077 == 0

    db1.touch("go")
    site.reaches("net", "succeeded")
    assert (
        site.jobnet("log", "net/a", text=False).stdout
        == b"is ***\n" + (db1.home / "copy").read_bytes()
    )


def test_a_kill_and_a_timeout_end_the_whole_tree_but_a_daemon_may_stay(site, db1):
    stubborn = (
        '''run = """setsid bash -c 'trap "" TERM; touch $JOBNET_UNIT; sleep 301' & sleep 302"""'''
    )
    site.write(
        "net",
        f"""
        defaults = {{ on = "db1", kill_grace = "0.2s" }}
        jobs.killed.{stubborn}
        jobs.slow.{stubborn}
        jobs.slow.timeout = "1s"
        jobs.daemon.run = "({gate("go")}; echo late; touch spoke) &"
        """,
    )
    site.serve().start("net")
    until((db1.home / "killed").exists)
    site.tell(Kill(target="net/killed"))
    site.ended("net")
    assert site.statuses("net") == {"killed": "killed", "slow": "failed", "daemon": "succeeded"}
    assert "timed out" in site.view("net/slow").reason
    assert not [command for command in db1.commands().values() if "sleep 30" in command]
    until(lambda: not db1.scratch())
    db1.touch("go")
    until((db1.home / "spoke").exists)
    assert not db1.scratch()


def test_a_folder_is_copied_without_any_jobnets_secrets_unless_they_are_named(site, db1):
    for name in ("keys/bank", "keys/wanted", "keys/plain"):
        site.write(f"{name}.txt", "hunter2")
    site.write(
        "pay",
        """
        jobs.a.run = "true"
        jobs.a.secrets.BANK.file = "keys/bank.txt"
        jobs.a.secrets.WANTED.file = "${JOBNET_DIR}/keys/wanted.txt"
        """,
    )
    site.write(
        "net",
        """
        defaults.on = "db1"
        jobs.a = { files = "keys", run = "ls keys" }
        jobs.b = { after = "a", files = ["keys", "keys/wanted.txt"], run = "ls keys" }
        """,
    )
    site.serve().ended(site.start("net"))
    assert site.log("net/a") == b"plain.txt\n"
    assert site.log("net/b") == b"plain.txt\nwanted.txt\n"


def test_files_are_copied_to_where_the_job_runs(site, db1, tmp_path):
    site.write(
        "it's.sh", "#!/bin/sh\ncat lib/deep/part.txt outside.txt; cmp big.bin /dev/zero"
    ).chmod(0o755)
    site.write("lib/deep/part.txt", "part\n")
    (site.folder / "big.bin").write_bytes(bytes(2_500_000))
    (tmp_path / "outside.txt").write_text("outside\n")
    site.write(
        "net",
        """
        defaults.on = "db1"
        jobs.a.run = ["./it's.sh"]
        jobs.a.files = ["it's.sh", "lib", "big.bin", "../outside.txt"]
        jobs.a.fail_above = 1
        jobs.missing = { run = "touch ran", files = "absent.sh" }
        jobs.forbidden = { run = "touch ~/ran", files = "big.bin", cwd = "/usr" }
        """,
    )
    site.serve().ended(site.start("net"))
    assert site.log("net/a").startswith(b"part\noutside\ncmp: EOF on big.bin after byte 2500000")
    assert (
        site.view("net/missing").reason
        == f"files: cannot copy {site.folder}/absent.sh: No such file or directory"
    )
    assert (
        site.view("net/forbidden").reason == "files: cannot write /usr/big.bin: Permission denied"
    )
    assert not (db1.home / "ran").exists()
    until(lambda: not db1.scratch())


def test_a_folder_that_holds_the_state_is_copied_without_it(lab, db1, tmp_path):
    with closing(Site(tmp_path, state=tmp_path / "jobnets/state")) as site:
        site.write("_settings", lab.settings(db1))
        site.write("net", 'jobs.a = { on = "db1", files = ["."], run = "ls" }')
        site.serve().reaches(site.start("net"), "succeeded")
        assert site.log("net/a").split() == [b"_settings.toml", b"net.toml"]


def test_more_jobs_than_sshd_allows_sessions_share_one_login(site, db1):
    site.write(
        "net",
        "".join(
            f'jobs.j{n} = {{ on = "db1", run = "echo >> began; {gate("go")}" }}\n'
            for n in range(15)
        ),
    )
    logins = (db1.disk / "sshd.log").read_text().count("Accepted")
    site.serve().start("net")
    until(lambda: len(db1.lines("began")) == 15)
    db1.touch("go")
    site.reaches("net", "succeeded")
    assert (db1.disk / "sshd.log").read_text().count("Accepted") == logins + 1


def test_the_users_own_configuration_is_followed_but_not_what_is_meant_for_a_terminal(
    site, lab, db1, db2
):
    interactive = "RequestTTY force\nRemoteCommand tmux\nControlMaster auto\n"
    interactive += f"ControlPath {site.root}/master\n"
    own = f"Host inner\nHostName {db2.address}\nProxyJump {db1.address}\n{interactive}"
    site.write("ssh.conf", f"Include {lab.root}/ssh_config\n{own}")
    site.write("_settings", 'hosts.db2 = { ssh = "inner", ssh_options = ["-F", "ssh.conf"] }')
    site.jobnet(
        "run", site.write("net", 'jobs.a = { on = "db2", run = "echo ${SSH_CLIENT%% *} > from" }')
    )
    assert db2.lines("from") == [db1.address]


def test_what_a_person_must_mend_fails_the_job_with_the_cause_that_ssh_gives(site, lab, db1, db2):
    faults = {
        "stranger": (
            lab.ssh_options("-oUserKnownHostsFile=/dev/null"),
            "Host key verification failed",
        ),
        "unwelcome": (lab.ssh_options("-l", "stranger"), "Permission denied (publickey"),
        "bare": (lab.ssh_options("-l", WITHOUT_PYTHON), "python3: command not found"),
        "locked": (lab.ssh_options("-l", "nobody"), "This account is currently not available"),
        "misspelt": (
            lab.ssh_options("-oConectTimeout=1"),
            "Bad configuration option: conecttimeout",
        ),
    }
    hosts = "".join(
        f'hosts.{name} = {{ ssh = "{db1.address}", ssh_options = {o} }}\n'
        for name, (o, _) in faults.items()
    )
    site.write(
        "_settings", f'{hosts}workgroups.all_bad.hosts = ["stranger", "bare"]\n{lab.settings(db2)}'
    )
    site.write(
        "net",
        "".join(
            f'jobs.{on} = {{ on = "{on}", run = "true" }}\n' for on in (*faults, "all_bad", "db2")
        ),
    )
    db2.home.chmod(0o555)
    try:
        site.serve().ended(site.start("net"))
    finally:
        db2.home.chmod(0o755)

    assert set(site.statuses("net").values()) == {"failed"}
    assert site.view("net/db2").reason == "db2: /home/batch/.jobnet: Permission denied"
    listed = {row["name"]: row for row in site.json("hosts")}
    for name, (_, cause) in faults.items():
        assert cause in site.view(f"net/{name}").reason
        assert cause in listed[name]["reason"] and not listed[name]["reachable"]
    assert listed["db2"]["reachable"]


def test_a_silent_host_delays_nobody_else_and_its_unsent_jobs_can_be_stopped(site, lab, db1, db2):
    site.write("_settings", lab.settings(db1, db2))
    site.write(
        "net",
        f"""
        jobs.stuck = {{ on = "db2", run = "touch ran" }}
        jobs.limited = {{ on = "db2", run = "touch ran", timeout = "1s" }}
        jobs.there = {{ on = "db1", run = "true" }}
        jobs.here = {{ after = "there", run = "true" }}
        jobs.busy = {{ on = "db1", after = "here", run = "touch began; {gate("go")}" }}
        """,
    )
    db2.cut(silently=True)
    site.serve().start("net")
    until((db1.home / "began").exists)
    assert site.view("net/stuck").status == "running"
    site.tell(Kill(target="net/stuck"))
    site.reaches("net/stuck", "killed")
    assert "timed out" in site.reaches("net/limited", "failed").reason
    assert b"it never started" in site.log("net/limited")

    db2.mend()
    table = [line.split()[:3] for line in site.jobnet("hosts").stdout.splitlines()]
    assert table == [
        ["NAME", "STATE", "JOBS"],
        ["db1", "reachable", "1/8"],
        ["db2", "reachable", "0/8"],
    ]
    assert not (db2.home / "ran").exists()


def test_capture_and_the_output_file_work_as_they_do_here_even_with_no_log(site, db1):
    site.write(
        "net",
        r"""
        defaults = { on = "db1", secrets.PIN.env = "PIN", max_log = "10KB" }
        jobs.secret = { run = "echo total=1471100", capture.TOTAL = 'total=(\d+)' }
        jobs.early = { run = 'printf "$PIN M\374ller\n"; seq 400000', capture.A = '^\d+ (.*)' }
        jobs.tee = { run = 'exec > >(sleep 0.3; cat); echo n=2', capture.B = 'n=(\d)' }
        jobs.lines.run = 'printf "C<<END\na\nb\nEND\n" >> $JOBNET_OUTPUT'
        jobs.folder.run = 'rm $JOBNET_OUTPUT; mkdir -p $JOBNET_OUTPUT/a; chmod 0 $JOBNET_OUTPUT'
        jobs.use = { after = ["early", "tee", "lines"], run = 'echo "$A $B $C" > got' }
        """,
    )
    site.serve(PIN="4711")
    shutil.rmtree(site.state / "logs", ignore_errors=True)
    (site.state / "logs").touch()
    units = {unit.path: unit for unit in site.ended(site.start("net")).units}
    assert (db1.home / "got").read_bytes() == b"M\xfcller 2 a\nb\n"
    assert failures(units) == {
        "secret": "capture: TOTAL: it holds a secret, and variables are stored",
        "folder": "$JOBNET_OUTPUT is no longer a plain file",
    }
    assert "its log is incomplete" in units["early"].reason
    until(lambda: not db1.scratch())
