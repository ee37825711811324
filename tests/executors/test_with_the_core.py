"""What executors find out has its effect on the ledger and the problems, in a real engine."""

import tarfile

from tests.executors.running import failures, run
from tests.harness import gate, until


def test_refused_output_is_not_retried_and_spends_a_job_that_a_failed_start_does_not(site):
    units = run(
        site,
        """
        defaults.retry = { count = 2, delay = "0s" }
        jobs.bad_name.run = 'echo PATH=/x >> "$JOBNET_OUTPUT"'
        jobs.no_end.run = 'echo "A<<END" >> "$JOBNET_OUTPUT"'
        jobs.paid = { once = true, run = 'echo >> paid; echo lower=1 >> "$JOBNET_OUTPUT"' }
        jobs.no_cwd = { once = true, run = "true", cwd = "later" }
        jobs.no_pre = { once = true, run = "true", pre = "test -d later" }
        """,
    )
    attempts = {path: units[path].attempts for path in failures(units)}
    assert attempts == {"bad_name": 1, "no_end": 1, "paid": 1, "no_cwd": 3, "no_pre": 3}

    (site.folder / "later").mkdir()
    assert "--force" in site.jobnet("rerun", "net/paid", code=3).stderr
    for target in ("net/no_cwd", "net/no_pre"):
        site.jobnet("rerun", target)
        site.reaches(target, "succeeded")
    assert site.lines("paid") == [""]


def test_a_value_that_a_skipped_failure_never_set_removes_nothing(site):
    site.write("work/other/rows.csv", "kept")
    run(
        site,
        """
        jobs.pick.run = "false"
        jobs.clean = { after = "pick", run = 'rm -rf "work/${BATCH}"' }
        """,
    )
    site.jobnet("rerun", "net", "--after-failed")
    site.reaches("net/clean", "failed")
    assert site.lines("work/other/rows.csv") == ["kept"]


def test_a_backup_has_no_record_of_launches(site):
    site.write("net", f'jobs.a.run = "touch began; {gate("go")}"')
    site.serve().start("net")
    until((site.folder / "began").exists)
    assert (site.state / "launches").read_text()
    site.jobnet("backup", site.root / "backup")
    with tarfile.open(site.root / "backup") as archive:
        assert not [name for name in archive.getnames() if "launches" in name]


def test_a_rehearsal_fails_a_unit_for_a_name_that_nothing_sets_as_a_run_does(site):
    file = site.write(
        "net",
        """
        jobs.argument.run = ["echo", "${TYPO}"]
        jobs.secret = { run = "true", secrets.KEY.file = "${TYPO}" }
        jobs.file.wait_file = "${TYPO}/x"
        jobs.line.wait_log = { path = "${TYPO}", match = "x" }
        jobs.too_late = { after = "argument", run = 'echo TYPO=1 >> "$JOBNET_OUTPUT"' }
        jobs.sets.run = 'echo GOOD=net.toml >> "$JOBNET_OUTPUT"'
        jobs.uses = { after = "sets", wait_file = { path = "${GOOD}", settle = "0s" } }
        """,
    )
    for command in ("rehearse", "run"):
        units = site.json(command, file, code=1)["units"]
        unset = [path for path, unit in units.items() if "${TYPO}" in (unit["reason"] or "")]
        assert unset == ["argument", "secret", "file", "line"]
        assert units["uses"]["status"] == "succeeded"


def test_a_pipe_that_is_cut_short_is_explained(site):
    (reason,) = failures(run(site, 'jobs.a.run = "yes | head -1"')).values()
    assert reason.startswith("exit 141") and "SIGPIPE" in reason


def test_no_job_inherits_a_secret_that_only_something_out_of_use_names(site):
    site.write("_settings", 'templates.unused.secrets.A.env = "HIDDEN_A"')
    site.write("broken", 'jobs.a.secrets.B.env = "HIDDEN_B"\n[')
    site.write("_not_included", 'jobs.a = { run = "true", secrets.C.env = "HIDDEN_C" }')
    secrets = {f"HIDDEN_{letter}": "open sesame" for letter in "ABC"}
    run(site, 'jobs.a.run = "env"', SHOWN="plain", **secrets)
    assert b"SHOWN=plain" in site.log("net/a") and b"sesame" not in site.log("net/a")


def test_a_list_may_be_longer_than_a_variable_and_then_stays_out_of_the_environment(site):
    units = run(
        site,
        """
        defaults.shell = ["bash", "-c"]
        jobs.list.run = '''
        for name in LONG SHORT; do echo "$name<<END"; [ $name = LONG ] && printf '%070000s\\n'
        echo north; echo south; echo END; done >> "$JOBNET_OUTPUT"'''
        jobs.unread.run = 'printf "OTHER=%070000d" 1 >> "$JOBNET_OUTPUT"'
        jobs.short = { after = "list", for_each.STORE.lines = "SHORT", run = "true" }
        [jobs.long]
        after = "list"
        for_each.STORE.lines = "LONG"
        run = 'echo "$STORE ${#LONG} ${#SHORT}" >> seen'
        """,
    )
    assert sorted(site.lines("seen")) == ["north 0 11", "south 0 11"]
    assert list(failures(units)) == ["unread"]
    assert "OTHER is over the limit of 64 KB" in units["unread"].reason
