import sys
from pathlib import Path

import pytest

from engine.model.errors import BadDefinition
from tests.sim import at

SAMPLE = Path(__file__).with_name("sample.crontab").read_text()


def test_entries_get_names_descriptions_and_the_variables_above_them(cron):
    result = cron(SAMPLE)
    assert {name: one.get("description") for name, one in result.jobnets.items()} == {
        "backup": "Back up the database",
        "invoice": "月次の請求",
        "mail": None,
        "warm_cache": None,
    }
    assert result.jobs["command"] == {
        "run": "cd /srv && /usr/bin/python3 backup.py --day $(date +%F) >>backup.log 2>&1",
        "shell": "/bin/bash -c",
        "cwd": "~",
        "env": {"SHELL": "/bin/bash", "PATH": "/usr/bin:/bin", "MAILTO": "ops", "GREETING": "hello world"},
    }
    assert "timezone" not in result.root and result.jobnets["invoice"]["timezone"] == "Asia/Tokyo"
    assert "2 : MAILTO=ops has no effect" in result.report
    assert '13 warm_cache: the schedule "@reboot" is left off' in result.report
    assert "schedule" not in result.jobnets["warm_cache"]


@pytest.mark.parametrize(
    ("entry", "starts"),
    [
        ("30 2 * * MON-fri x", ["27-01-01 02:30", "27-01-04 02:30"]),
        ("0 0 13 * Friday x", ["27-01-08 00:00", "27-01-13 00:00"]),
        ("\t-@Weekly\tx", ["27-01-03 00:00", "27-01-10 00:00"]),
        ("CRON_TZ=Asia/Tokyo\n@daily x", ["27-01-01 15:00", "27-01-02 15:00"]),
        ("TZ=Asia/Tokyo\n@daily x", ["27-01-02 00:00", "27-01-03 00:00"]),
    ],
)
def test_times(cron, entry, starts):
    assert cron(entry).starts(2) == starts


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("0~30 4 * * * x", "random"),
        ("0 22-2 * * * x", "backwards"),
        ("0 0 30 2 * x", "no date"),
        ("CRON_TZ=Mars/Base\n@daily x", "not a time zone"),
    ],
)
def test_a_schedule_without_an_exact_match_is_left_off(cron, entry, cause):
    result = cron(entry)
    assert "schedule" not in result.root and cause in result.report


def test_every_bad_line_is_named(cron):
    with pytest.raises(BadDefinition) as refusal:
        cron("@daily ok\n61 * * * * x\n* * * * *\n@often x\n* * * * /bin/x y\n")
    assert [mistake.line for mistake in refusal.value.mistakes] == [2, 3, 4, 5]
    assert '"61" is not a minute' in str(refusal.value)


def test_names_are_distinct_and_stay_in_the_folder(cron):
    result = cron("@daily a.sh\n@hourly /x/a.sh\n@daily ../../_settings\n@daily ..\n@daily flock -n /x.lock php b.php")
    assert list(result.jobnets) == ["a", "a-2", "settings", "entry", "b"]


def test_the_user_column(cron):
    job = cron("@daily www-data php cron.php", system=True).jobs["command"]
    assert (job["run"], job["user"], job["cwd"]) == ("php cron.php", "www-data", "~www-data")
    assert "--system" in cron("@daily root php cron.php").report


def test_starts_overlap_and_missed_ones_are_not_made_up(cron, sim):
    sim.define("x", cron("*/10 * * * * x").file.read_text())
    sim.run_until(at("2027-01-04 09:21"))
    assert len(sim.ran()) == len(sim.running) == 2
    sim.finish_all()
    sim.restart(at("2027-01-04 10:05"))
    sim.run_until(at("2027-01-04 10:09"))
    assert sim.ran() == []
    sim.run_until(at("2027-01-04 10:10"))
    assert sim.ran() == ["command"]


def test_a_command_runs_as_under_cron(cron, home):
    entry = "@daily false; { pwd; echo \"$V\" 5\\% '${W}'; cat; } >said%it's $HOME%END%%1\\%"
    result = cron(f"V='${{HOME}} $x '\n{entry}")
    home.jobnet("run", result.file)
    assert home.lines("said") == [str(home.folder), "${HOME} $x  5% ${W}", "it's $HOME", "END", "", "1%"]


def test_input_reaches_a_shell_of_another_family(cron, home):
    entry = '@daily import os; print(input(), os.getcwd())%a "b"'
    result = cron(f"SHELL={sys.executable}\nHOME=/\n{entry}", folder=home.folder)
    home.jobnet("run", result.file)
    assert home.jobnet("log", f"{result.name}/command").stdout == 'a "b" /\n'


def test_a_crontab_past_the_limits_is_refused(cron):
    with pytest.raises(BadDefinition, match="10,000 entries"):
        cron("@daily x\n" * 10_001)
    with pytest.raises(BadDefinition, match="limit of 32 MB"):
        cron("".join(f"V{n}={'x' * 60_000}\n" for n in range(20)) + "@daily x\n" * 30)
