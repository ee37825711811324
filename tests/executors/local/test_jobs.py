"""What a job gets, and what becomes of it, on a real engine."""

import os
import re

import pytest

from engine.model.commands import Kill, Rerun
from tests.executors.running import results, run
from tests.harness import gate, is_alive, until
from tests.terminal import Terminal

AWKWARD = ["a b", "it's", "*", "two\nlines", "$(touch x)", "[bold]", "${V}", "\udcff", "-n"]


def test_how_a_job_can_end(site):
    units = run(
        site,
        """
        jobs.pipe.run = "(exit 3) | cat"
        jobs.first_line.run = "false; true"
        jobs.not_found = { run = "no-such-program", warn_above = 0 }
        jobs.no_program.run = ["no-such-program"]
        jobs.no_cwd = { run = "true", cwd = "nowhere" }
        jobs.unset.run = ["echo", "${NONE}"]
        jobs.signal = { run = "kill -SEGV $$", fail_above = 255 }
        jobs.group = { run = "kill 0" }
        jobs.own_shell = { run = "false; true", shell = "sh" }
        jobs.timeout = { run = "trap 'exit 0' TERM; sleep 99 & wait", timeout = "2s" }
        jobs.bad_output.run = 'echo oops >> "$JOBNET_OUTPUT"'
        jobs.big_value.run = 'printf "V=%065537d" 0 >> "$JOBNET_OUTPUT"'
        jobs.big_output.run = 'head -c 1048577 /dev/zero >> "$JOBNET_OUTPUT"'
        """,
    )
    assert results(units) == {
        "pipe": ("failed", 3, "exit 3"),
        "first_line": ("failed", 1, "exit 1"),
        "not_found": ("failed", 127, "exit 127"),
        "no_program": (
            "failed",
            None,
            "could not start: no-such-program: No such file or directory",
        ),
        "no_cwd": (
            "failed",
            None,
            f"could not start: cwd {site.folder}/nowhere: No such file or directory",
        ),
        "unset": ("failed", None, "${NONE} is not set"),
        "signal": ("failed", 139, "died of SIGSEGV"),
        "group": ("failed", 143, "died of SIGTERM"),
        "own_shell": ("succeeded", 0, ""),
        "timeout": ("failed", 0, "timed out after 2s"),
        "bad_output": ("failed", 0, "$JOBNET_OUTPUT line 1: it is not NAME=value"),
        "big_value": (
            "failed",
            0,
            "$JOBNET_OUTPUT line 1: V is over the limit of 64 KB for a variable",
        ),
        "big_output": ("failed", 0, "$JOBNET_OUTPUT is over the limit of 1 MB"),
    }


def test_the_log_keeps_every_byte_in_order(site):
    site.write("in.txt", "from stdin\n")
    run(
        site,
        r"""
        jobs.mixed.run = '''echo 1; echo 2 >&2; echo 3 >/dev/stderr; echo 4 >/dev/stdout
            yes | head -1 || true'''
        jobs.bytes.run = "printf '\\377\\0\\223\\372\\033[2J'"
        jobs.long.run = "head -c 65537 /dev/zero"
        jobs.stdin = { run = "cat", stdin = "in.txt" }
        jobs.no_stdin.run = '''cat; ls /proc/self/fd
            grep -E 'Sig(Ign|Blk)' /proc/self/status | tr -d "0\t"'''
        jobs.cut = { run = "echo start; head -c 3000000 /dev/zero; echo end", max_log = "10KB" }
        """,
    )
    assert site.log("net/mixed") == b"1\n2\n3\n4\ny\n"
    assert site.jobnet("log", "net/bytes", text=False).stdout == b"\xff\0\x93\xfa\x1b[2J"
    assert site.log("net/long") == bytes(65537)
    assert site.log("net/stdin") == b"from stdin\n"
    # As under make, glibc leaves only its own two signals, 32 and 33, ignored.
    assert re.fullmatch(b"0\n1\n2\n3\nSigBlk:\nSigIgn:(18)?\n", site.log("net/no_stdin"))
    with Terminal.of(site, "log", "net/bytes") as terminal:
        assert terminal.exit_code() == 0 and terminal.output == "\ufffd\\x00\ufffd\ufffd\0".encode()
    cut = site.log("net/cut")
    assert (
        cut.startswith(b"start\n")
        and cut.endswith(b"end\n")
        and b"2990010 bytes cut" in cut
        and len(cut) < 10_100
    )


def test_a_gigabyte_of_output_leaves_the_keepers_memory_flat(site):
    command = "head -c 1G /dev/zero; grep VmHWM /proc/$PPID/status"
    run(site, f'jobs.a = {{ run = "{command}", max_log = "1MB" }}')
    assert int(site.log("net/a").rpartition(b"VmHWM:")[2].split()[0]) < 40_000


def test_values_stay_one_literal_value(site):
    site.write(
        "net",
        """
        params.V = ""
        jobs.shell.run = 'printf %s "$V"'
        jobs.list.run = ["printf", "%s", "${V}"]
        jobs.env = { run = 'printf %s "$W"', env.W = "${V}" }
        jobs.pre = { run = 'printf %s "$W"', pre = 'export W="$V"' }
        jobs.file.run = ["touch", "--", "f${V}"]
        jobs.judge = { after = "file", judge.file = "f${V}", then = "found" }
        jobs.found.run = "true"
        """,
    )
    site.serve()
    for value in AWKWARD:
        result = site.json("start", "net", "-p", f"V={value}", "--wait")
        assert {site.log(f"net/{name}") for name in ("shell", "list", "env", "pre")} == {
            os.fsencode(value)
        }
        assert (result["params"]["V"], result["units"]["judge"]["verdict"]) == (value, True)
    assert not (site.folder / "x").exists()


def test_a_job_gets_the_engines_environment_and_never_the_clients(site):
    site.write("net", 'jobs.n.jobs."a b".run = "env; pwd"')
    site.serve(FROM="engine", JOBNET_GENERATION="77")
    site.jobnet(
        "start",
        "net",
        "--date",
        "2027-01-04",
        "--wait",
        env=site.env | {"FROM": "client", "PATH": "/none"},
    )
    lines = set(site.log("net/n/a b").decode().splitlines())
    own = [
        "JOBNET_NAME=net",
        "JOBNET_GENERATION=1",
        "JOBNET_UNIT=n/a b",
        "JOBNET_DATE=2027-01-04",
        str(site.folder),
    ]
    assert lines >= {"FROM=engine", f"PATH={site.env['PATH']}", f"JOBNET_STATE={site.state}", *own}


STUBBORN = """
setsid bash -c 'trap "" TERM; echo $$ >> pids; exec sleep 300' &
(bash -c 'echo $$ >> pids; exec sleep 300' &)
bash -c 'echo $$ >> pids; kill -STOP $$' &
trap "" TERM; echo $$ >> pids; sleep 300
"""


@pytest.mark.parametrize("by_timeout", [False, True])
def test_no_process_is_left_when_a_job_shows_as_stopped(site, by_timeout):
    site.write(
        "net",
        f"[jobs.a]\nrun = '''{STUBBORN}'''\nkill_grace = '200ms'\n" + "timeout = '3s'" * by_timeout,
    )
    site.serve().start("net")
    until(lambda: len(site.lines("pids")) == 4)
    if not by_timeout:
        site.tell(Kill(target="net/a"))
    site.reaches("net/a", "failed" if by_timeout else "killed")
    assert not any(map(is_alive, site.lines("pids")))


def test_a_job_ends_with_its_own_process_and_its_daemon_lives_on_through_later_kills(site):
    daemon = f"({gate('go')}; echo late; touch wrote; exec sleep 300) & echo $! > pid; echo done"
    site.write("net", f"jobs.a.run = '{daemon}'\njobs.b = {{ run = 'sleep 300', after = 'a' }}")
    site.serve().start("net")
    site.reaches("net/b", "running")
    site.tell(Kill(target="net"))
    site.ended("net")
    site.touch("go")
    until(lambda: site.log("net/a") == b"done\nlate\n")
    assert is_alive(site.lines("pid")[0])


def test_each_attempt_keeps_its_log_and_a_rerun_repeats_nothing_else(site):
    units = run(
        site,
        """
        jobs.a.run = "echo a >> ran"
        jobs.b = { run = "echo try $JOBNET_ATTEMPT; test -e mended", after = "a" }
        jobs.c = { run = "echo c >> ran", after = "b" }
        """,
    )
    assert units["c"].status == "blocked"
    site.tell(Rerun(target="net"))
    assert site.ended("net").status == "failed"
    site.touch("mended")
    site.jobnet("rerun", "net", "--wait")
    assert site.lines("ran") == ["a", "c"]
    assert [site.jobnet("log", "net/b", "--attempt", n).stdout for n in (1, 2, 3)] == [
        "try 1\n",
        "try 2\n",
        "try 3\n",
    ]


def test_a_dependent_reruns_its_own_root(site):
    units = run(
        site,
        """
        jobs.a = { run = 'echo a >> ran; [ "$JOBNET_ATTEMPT" = 3 ] || exit 4', warn_above = 0 }
        jobs.j = { after = "a", judge.code = 4, then = "again" }
        jobs.again.run = 'jobnet rerun "$JOBNET_NAME" --all; echo again >> ran'
        jobs.z = { run = "echo z >> ran", after = "j" }
        """,
    )
    assert (site.lines("ran"), units["z"].status) == (
        ["a", "again", "a", "again", "a", "z"],
        "succeeded",
    )


def test_pre_and_post(site):
    units = run(
        site,
        """
        defaults = { pre = "export FROM=pre; echo pre", post = "echo post $JOBNET_CODE" }
        jobs.good.run = 'echo "$FROM"'
        jobs.bad_run.run = "exit 7"
        jobs.bad_pre = { run = "echo run", pre = "false; echo on", fail_above = 9 }
        jobs.pre_leaves = { run = "echo run", pre = "exit 0" }
        jobs.bad_post = { run = "exit 2", fail_above = 2, post = "exit 5" }
        jobs.both_bad = { run = "exit 3", post = "exit 5" }
        jobs.stopped = { run = "sleep 99", timeout = "2s" }
        jobs.dies = { run = "kill -9 $$", fail_above = 255 }
        jobs.high = { run = "exit 137", fail_above = 255 }
        """,
    )
    assert results(units) == {
        "good": ("succeeded", 0, ""),
        "bad_run": ("failed", 7, "exit 7"),
        "bad_pre": ("failed", 1, "pre failed: exit 1"),
        "pre_leaves": ("failed", 0, "pre failed: exit 0"),
        "bad_post": ("warning", 2, "post failed: exit 5"),
        "both_bad": ("failed", 3, "exit 3"),
        "stopped": ("failed", 143, "timed out after 2s"),
        "dies": ("failed", 137, "died of SIGKILL"),
        "high": ("succeeded", 137, ""),
    }
    logs = [site.log(f"net/{name}") for name in ("good", "bad_run", "bad_pre")]
    assert logs == [b"pre\npre\npost 0\n", b"pre\npost 7\n", b""]
    assert site.log("net/dies").endswith(b"post 137\n")
    assert b"post" not in site.log("net/stopped")


def test_capture_and_require_file(site):
    site.write("old.csv", "")
    units = run(
        site,
        r"""
        jobs.rows = { run = 'printf "\377 3 rows\r\n42 rows\r\n"', capture.ROWS = '(\d+) rows$' }
        jobs.use = { run = 'echo "$ROWS"', after = "rows" }
        jobs.no_match = { run = "echo none", capture.ROWS = '(\d+)' }
        jobs.made = { run = "echo > new.csv", require_file = "new.csv" }
        jobs.stale = { run = "true", require_file = "old.csv" }
        jobs.absent = { run = "true", require_file = "none.csv" }
        """,
    )
    assert site.log("net/use") == b"42\n" and units["made"].status == "succeeded"
    assert "nothing in the output matches" in units["no_match"].reason
    assert (
        "old.csv was not changed" in units["stale"].reason
        and "none.csv was not made" in units["absent"].reason
    )


def test_secrets_reach_only_who_asks_and_are_never_stored_or_shown(site):
    site.write("key.txt", "from-a-file\n")
    site.write("other", 'jobs.a = { run = "true", secrets.P.env = "OTHERS" }')
    site.write("broken", 'jobs.a = { run = true ", secrets.P.env = "BROKEN" }')
    units = run(
        site,
        """
        [jobs.asks]
        run = 'printf "%s|%s" "$F" "${E:0:4}"; sleep 0.1; echo "${E:4}|${#F}"'
        secrets = { F.file = "key.txt", E.env = "TOKEN" }
        [jobs.does_not]
        run = 'env; cat /proc/$PPID/environ'
        [jobs.stores]
        run = 'echo "V=$E" >> "$JOBNET_OUTPUT"'
        secrets.E.env = "TOKEN"
        [jobs.as_a_name]
        run = 'echo "$E" >> "$JOBNET_OUTPUT"'
        secrets.E.env = "BASE64"
        [jobs.derived]
        run = ["printenv", "URL"]
        env.URL = "db://u:${E}@h"
        secrets.E.env = "TOKEN"
        [jobs.in_argv]
        run = ["echo", "${URL}"]
        env.URL = "db://u:${E}@h"
        secrets.E.env = "TOKEN"
        [jobs.missing]
        run = "true"
        secrets.F.file = "none"
        """,
        TOKEN="from-the-engine",
        OTHERS="not-for-net",
        BROKEN="not-for-net",
        BASE64="c2VjcmV0dG9rZW4=",
    )
    assert site.log("net/asks") == b"***|***|11\n"
    assert site.log("net/derived") == b"db://u:***@h\n" and "is a secret" in units["in_argv"].reason
    assert "holds a secret" in units["as_a_name"].reason and b"not-for-net" not in site.log(
        "net/does_not"
    )
    assert "holds a secret" in units["stores"].reason and "cannot read" in units["missing"].reason
    site.stop()
    for path in filter(os.path.isfile, site.state.rglob("*")):
        assert not any(
            secret in path.read_bytes()
            for secret in (b"from-a-file", b"from-the-engine", b"not-for-net")
        )


def test_a_judgment_takes_written_wildcards_and_no_others(site):
    site.write("in/a.csv", "")
    tests = {
        "star": "in/*.csv",
        "none": "in/*.txt",
        "value": "in/${V}",
        "folder": "in",
        "empty": "${E}",
    }
    units = "".join(
        f'jobs.{n} = {{ judge.file = "{f}", then = "{n}_" }}\njobs.{n}_.wait = 0\n'
        for n, f in tests.items()
    )
    verdicts = run(site, 'params = { V = "*", E = "" }\n' + units)
    assert [name for name in tests if verdicts[name].verdict] == ["star", "folder"]


def test_what_cannot_start_says_why(site):
    os.mkfifo(site.folder / "pipe")
    site.write("crlf.sh", "#!/bin/sh\r\n").chmod(0o755)
    units = run(site, 'jobs.a = { run = "cat", stdin = "pipe" }\njobs.b.run = ["./crlf.sh"]')
    assert "named pipe" in units["a"].reason and "CRLF" in units["b"].reason


def test_a_burst_of_jobs_reuses_its_keepers_and_then_lets_most_go(site):
    site.write("_settings", "max_jobs = 24")
    wave = f'for_each.N = {[str(number) for number in range(24)]}\nrun = "echo $PPID >> keepers"'
    run(site, f"[jobs.first]\n{wave}\n[jobs.second]\nafter = 'first'\n{wave}")
    keepers = {int(line) for line in site.lines("keepers")}
    assert len(keepers) == 24
    until(lambda: sum(map(is_alive, keepers)) == 16)
