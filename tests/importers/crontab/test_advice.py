import subprocess
from types import SimpleNamespace

import pytest

from engine.importers.crontab.exit_codes import question_that_can_fail


@pytest.mark.parametrize(
    ("command", "question"),
    [
        ("test -f none && true", "test -f none"),
        ("[ $(echo 1 | cat) -eq 2 ]&&true >/dev/null 2>&1", "[ $(echo 1 | cat) -eq 2 ]"),
        ("[[ -f none || -d none ]] && true", "[[ -f none || -d none ]]"),
        ("(( 1 > 2 )) && true", "(( 1 > 2 ))"),
        ("cd / && A=1 /usr/bin/test -x none && true | cat", "/usr/bin/test -x none"),
        ("command -v none >/dev/null && none # a; b", "command -v none >/dev/null"),
        ("test -e none || { cd / && test -x none && true; }", "test -x none"),
        ("true; (test -x none && true) >/dev/null", "test -x none"),
        ("test -f none || exit; true", "test -f none"),
        ("test -d / && exit 3; true", "test -d /"),
        ("! true && true", "! true"),
        ("echo noise 2>&1 | grep -v noise", "grep -v noise"),
        ("sh -c 'test -f none && true'", "test -f none"),
        ("(test -x none && true) > /dev/null 2>&1", "test -x none"),
        ("{ test -x none && true; } >> log", "test -x none"),
        ("[ -x none ] && if [ -d / ]; then true; fi", "[ -x none ]"),
        ("test -x none && for x in a b; do true; done", "test -x none"),
        ("if true; then test -x none && true; fi", "test -x none"),
        ("nice -n 5 timeout 1m env A=1 test -x none && true", "test -x none"),
        ("flock x.lock -c 'test -x none && true'", "test -x none"),
        ("while test -f none; do true; done", ""),
        ("if test -f none; then true; else true; fi > log", ""),
        ("nice echo test", ""),
        ("test -f none && true || true", ""),
        ("test -f none || true", ""),
        ("test -f none || exit 0; true", ""),
        ("test -f none && true; true", ""),
        ("test -f none && true &", ""),
        ("if test -f none; then true; fi", ""),
        ("echo 'test -f none && x' \\; test", ""),
        ("echo noise | grep -v noise | cat", ""),
        ("cd / && true", ""),
    ],
)
def test_a_question_is_found_just_where_the_shell_would_fail(tmp_path, command, question):
    assert question_that_can_fail(command) == question
    done = subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True)
    assert (done.returncode != 0) == bool(question)


@pytest.mark.parametrize(
    ("command", "is_named"),
    [
        ("/usr/bin/flock -n /x.lock work", True),
        ("ionice -c3 flock -n /x.lock work", True),
        ("flock -w 5 x.lock work", True),
        ("flock -n -E 0 /x.lock work", False),
        ("flock /x.lock work -n", False),
        ("pgrep -x server >/dev/null && work", True),
        ("pgrep -x server >/dev/null || server", False),
        ("systemctl -q is-active db && work", True),
        ("systemctl reload db", False),
        ("testsuite && work", False),
    ],
)
def test_an_entry_that_fails_when_idle_is_to_be_mended(cron, command, is_named):
    result = cron(f"PATH=/bin\n@daily {command}")
    assert ("says no" in result.to_mend) == is_named
    assert result.jobs["command"]["run"] == command


def test_a_program_beyond_the_path_is_named(cron, tmp_path, monkeypatch):
    (tmp_path / "backup-all").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    entry = "@daily cd / && backup-all | cat"
    assert cron(entry).to_mend == f"backup-all is not on the job's PATH; add {tmp_path} to it"
    assert "backup-all is not" in cron("@daily if true; then nice -n 5 backup-all; fi").to_mend
    assert "get cronie's" in cron(entry).report
    assert "PATH" not in cron(f"PATH={tmp_path}:/bin\n{entry}").report


def test_a_user_who_cannot_start_a_job_is_named(cron, tmp_path, monkeypatch):
    users = {
        "www": SimpleNamespace(pw_dir=str(tmp_path)),
        "daemon": SimpleNamespace(pw_dir=str(tmp_path / "none")),
    }
    monkeypatch.setattr("pwd.getpwnam", users.__getitem__)
    assert "cannot start in" in cron("@daily daemon work", system=True).to_mend
    assert 'no user "gone"' in cron("@daily gone work", system=True).to_mend
    assert not cron("@daily www work\nHOME=/\n@daily daemon work", system=True).to_mend
