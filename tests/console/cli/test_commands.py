"""The commands' output, JSON and exit codes."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from console.cli.main import COMMANDS
from engine.model.commands import Start
from tests.harness import REPOSITORY, gate, is_alive, until
from tests.terminal import Terminal

NET = f"""
params.CODE = "0"
jobs.a.run = 'echo "[bold]one"; {gate("go")}; echo two; exit "$CODE"'
jobs.n = {{ after = "a", jobs.b.run = "true" }}
"""
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}[+-]\d\d:\d\d")


@pytest.fixture
def served(site):
    site.write("net", NET)
    return site.serve()


def has(fields, **expected):
    return fields.items() >= expected.items()


def test_help_lists_every_command(site):
    text = site.jobnet("--help").stdout
    assert all(f"\n  {name} " in text for name in COMMANDS)
    assert 'did you mean "status"' in site.jobnet("staus", code=2).stderr


def test_check(site):
    site.write("good", NET)
    bad = site.write("bad", '[jobs.a]\nrun = "x"\nafter = "b"')
    assert site.jobnet("check", site.folder / "good.toml").stdout == "1 jobnet, no mistakes\n"
    assert site.jobnet("check", code=2).stderr.startswith("jobnets/bad.toml:3: ")
    mistakes = site.json("check", site.folder, code=2)
    assert [(mistake["file"], mistake["line"]) for mistake in mistakes] == [(str(bad), 3)]
    assert "No such file" in site.jobnet("check", "none.toml", code=2).stderr
    assert "bad.toml:3" in site.jobnet("run", bad, code=2).stderr


def test_a_generation_as_json_with_and_without_an_engine(served):
    served.touch("go")
    result = served.json("start", "net", "-p", "CODE=5", "--wait", code=1)
    head = {
        "jobnet": "net",
        "generation": 1,
        "status": "failed",
        "reason": "a: exit 5",
        "scheduled": None,
    }
    assert has(result, **head, end_state=None, late=False)
    job = result["units"]["a"]
    assert has(job, status="failed", reason="exit 5", code=5, attempts=1)
    assert list(result["units"]) == ["a", "n", "n/b"]
    assert result["units"]["n/b"]["started"] is None
    for fields in (result, job):
        assert TIME.fullmatch(fields["started"])
        assert TIME.fullmatch(fields["ended"])
    for engine in ({"pid": served.engine.pid}, None):
        assert served.json("status", "net@1") == result
        (row,) = served.json("history")
        (problem,) = served.json("problems")
        assert has(problem, **row, kind="failed", target="net@1")
        assert "units" not in row
        assert has(row, **head)
        board = served.json("status")
        if engine:
            assert has(board["engine"], **engine)
        else:
            assert board["engine"] is None
        assert has(board["jobnets"][0], name="net", next=None, paused=False, error=None)
        assert board["jobnets"][0]["latest"] == row
        assert served.jobnet("log", "net").stdout == "[bold]one\ntwo\n"
        assert "jobnet rerun net@1" in served.jobnet("why", "net/n/b").stdout
        assert re.search(r"\n  a +✗ failed .* exit 5\n", served.jobnet("status", "net").stdout)
        served.jobnet("wait", "net", code=1)
        if engine:
            served.jobnet("stop")
            assert served.engine.wait(10) == 0
    assert "no engine is serving" in served.jobnet("rerun", "net", code=3).stderr


def test_wrong_usage_exits_with_2_and_a_refusal_with_3(served):
    for arguments in (
        ["start", "nett"],
        ["start", "net", "-p", "X=1"],
        ["status", "net@9"],
        ["status", "net@x"],
    ):
        assert served.jobnet(*arguments, "--json", code=2).stdout == ""
    assert served.jobnet("start", "net").stdout == "net@1\n"
    assert 'did you mean "n/b"' in served.jobnet("hold", "net/n/c", code=2).stderr
    served.jobnet("rerun", "net", "--all", "--only", code=2)
    for arguments in (
        ["release", "net"],
        ["rerun", "net"],
        ["skip", "net/a"],
        ["wait", "net", "--timeout", "100ms"],
    ):
        served.jobnet(*arguments, code=3)


def test_actions_are_audited_with_their_notes(served):
    served.start("net")
    served.jobnet("hold", "net/n", "--note", "until the audit")
    served.jobnet("--state", served.state, "kill", "net/a", "-C", served.folder, env={})
    served.jobnet("wait", "net/a", code=1)
    assert served.json("rerun", "net", "--dry-run") == ["a", "n/b"]
    served.jobnet("mark", "net@1/a", "Warning")
    served.jobnet("ack", "net")
    assert served.json("problems") == []
    assert served.json("rerun", "net/n")["units"]["n"]["status"] == "held"
    served.jobnet("interrupt", "net")
    assert served.json("wait", "net", code=1)["status"] == "interrupted"
    records = served.json("audit")
    actions = [record["action"] for record in records]
    assert actions == ["start", "hold", "kill", "mark", "ack", "rerun", "interrupt"]
    assert records[-2]["target"] == "net@1/n"
    user = Path("/proc/self").owner()
    assert has(records[1], target="net@1/n", note="until the audit", user=user)


def test_a_command_repeated_after_a_lost_reply_acts_once(served):
    assert served.tell_once(Start("net"), "r1").target == "net@1"
    served.restart()
    assert served.tell_once(Start("net"), "r1").target == "net@1"
    assert len(served.history()) == 1


def test_log_follows_through_retries(site):
    site.write(
        "net",
        f"""
        [jobs.a]
        run = 'echo $JOBNET_ATTEMPT; {gate("go")}; false'
        retry.count = 2
        retry.delay = "0s"
        """,
    )
    site.serve().start("net")
    following = site.spawn("log", "net/a", "-f", stdout=subprocess.PIPE)
    assert following.stdout.readline() == b"1\n"
    site.touch("go")
    assert following.stdout.read() == b"2\n3\n"


def test_run_prints_plain_lines_in_a_pipe_and_the_end_of_a_failed_log(site):
    site.touch("go")
    text = site.jobnet("run", site.write("net", NET), "-p", "CODE=7", code=1).stdout
    assert "\x1b" not in text and "  [bold]one\n  two\n" in text
    assert re.search(r"failed +net@1 .* a: exit 7\n$", text)


@pytest.mark.parametrize("with_engine", [False, True])
def test_ctrl_c_kills_the_generation_of_a_run(site, with_engine):
    if with_engine:
        site.serve()
    file = site.write("net", "jobs.a.run = 'echo $$ > pid; sleep 300'")
    run = site.spawn("run", file, "--json", stdout=subprocess.PIPE)
    pid = until(lambda: site.lines("pid"))[0]
    run.send_signal(signal.SIGINT)
    printed, _ = run.communicate()
    assert json.loads(printed)["status"] == "killed"
    assert run.returncode == 1
    assert not is_alive(pid)


def test_runs_share_an_engine_which_fires_nothing_and_outlives_neither(site):
    site.write("timer", '[start.events.t]\nwait = "100ms"\n[jobs.a]\nrun = "touch fired"')
    files = [
        site.write(name, f"jobs.a.run = 'echo {name} >> ran; {gate(name)}'")
        for name in ("one", "two")
    ]
    first = site.spawn("run", files[0], stdout=subprocess.DEVNULL)
    until(lambda: site.lines("ran"))
    second = site.spawn("run", files[1], stdout=subprocess.DEVNULL)
    until(lambda: len(site.lines("ran")) == 2)
    assert site.json("status")["engine"]["pid"] == first.pid
    site.touch("one")
    assert first.wait(30) == 0
    site.touch("two")
    assert second.wait(30) == 0
    assert site.lines("ran") == ["one", "two"]
    assert site.json("status")["engine"] is None
    assert site.json("history", "timer") == []


def test_a_run_gives_way_to_a_real_engine(site):
    run = site.spawn("run", site.write("net", NET), stdout=subprocess.DEVNULL)
    site.reaches("net/a", "running")
    site.serve()
    site.touch("go")
    assert (run.wait(30), site.view("net/a").attempts, site.engine.poll()) == (0, 1, None)


def test_a_run_sees_its_set_through(site):
    site.write("second", "jobs.a.run = 'sleep 0.3; echo $SCHEDULE_SET_TAG > ran'")
    site.jobnet("run", site.write("first", "tag = 'T'\ninitiates = 'second'\njobs.a.run = 'true'"))
    assert site.lines("ran") == ["T"]
    assert [one["jobnet"] for one in site.json("history", "--set-id", 1)] == ["first", "second"]


def test_a_closed_or_full_output_is_no_traceback(site):
    file = site.write("net", 'jobs.a.run = "true"')
    for words, code in ((f"run {file} >&-", 0), ("history --json >/dev/full", 3)):
        done = subprocess.run(
            ["sh", "-c", f"jobnet {words}"],
            env=site.env,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == code
        assert "Traceback" not in done.stderr
        assert "Exception" not in done.stderr


def test_run_shows_every_member_of_its_set(site):
    site.write("slow", 'jobs.a.wait = "500ms"')
    site.write("bad", 'jobs.a.run = "false"')
    file = site.write("net", 'initiates = ["slow", "bad"]\njobs.a.run = "true"')
    assert "bad@1" in site.jobnet("run", file).stdout


def test_a_folder_with_other_uses_is_not_taken_for_the_state(site):
    site.root.chmod(0o755)
    assert "other uses" in site.jobnet("--no-ui", "--state", site.root, code=2).stderr
    assert site.root.stat().st_mode & 0o777 == 0o755


def test_a_look_at_the_missing_default_folder_says_how_to_name_another(site):
    unnamed = {key: value for key, value in site.env.items() if not key.startswith("JOBNET_")}
    assert site.jobnet("problems", env=unnamed).stderr.count("-C or JOBNET_DIR") == 1
    (site.root / "xdg-config/jobnet").mkdir(parents=True)
    assert site.jobnet("problems", env=unnamed).stderr == ""


def test_bash_completes_a_target(site):
    site.jobnet("run", site.write("sales", 'jobs.publish.run = "true"'))
    (line,) = re.findall("^shopt .*", (REPOSITORY / "docs/reference.md").read_text(), re.MULTILINE)
    (site.root / "rc").write_text(f"{line}\nPS1='ready '")
    with Terminal(
        ["bash", "--rcfile", site.root / "rc", "-i"], site.env | {"HISTFILE": ""}
    ) as terminal:
        terminal.wait_for("ready")
        terminal.type("jobnet rer\tsa\t\x7f@1/p\t")
        terminal.wait_for("jobnet rerun sales@1/publish")


def test_mistakes_are_reported_from_a_current_folder_that_has_been_removed(site):
    site.write("net", "wrong = 1")
    site.command = ["sh", "-c", 'mkdir gone && cd gone && rmdir ../gone && exec jobnet "$@"', "sh"]
    assert 'unknown key "wrong"' in site.jobnet("check", code=2).stderr


@pytest.mark.parametrize("command", ["run", "check", "rehearse", "graph"])
def test_a_name_in_place_of_its_file_gets_a_hint(site, command):
    site.write("sales", 'jobs.a.run = "true"')
    refusal = site.jobnet(command, "sales", cwd=site.folder, code=2)
    assert "did you mean sales.toml?" in refusal.stderr
