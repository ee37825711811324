"""The commands that name a piece of work by its date and time, or force it to be repeated."""

PAY = """
schedule = [{ at = ["03:00", "15:00"], until = 2020-12-31 }]
jobs.pay = { once = true, run = 'echo "$JOBNET_SCHEDULED" >> paid' }
"""


def test_run_names_one_start_of_a_date_and_repeats_it_only_if_forced(site):
    run = ("run", site.write("net", PAY), "--date")
    assert site.json(*run, "2020-01-06T03:00")["scheduled"].startswith("2020-01-06T03:00")
    refusal = site.jobnet(*run, "2020-01-06T03:00", code=3).stderr
    assert "net@1" in refusal and "--force" in refusal
    site.jobnet(*run, "2020-01-06T03:00", "--force")
    assert [line[:16] for line in site.lines("paid")] == ["2020-01-06T03:00"] * 2
    assert "--date" in site.jobnet(*run, "2020-01-06T3x", code=2).stderr


def test_start_backfill_and_targets_go_by_the_start(site):
    site.write("net", PAY + 'jobs.tell = { after = "pay", run = "[ ! -e down ]" }')
    site.serve()
    site.touch("down")
    start = ("start", "net", "--date", "2020-01-06T15:00", "--wait")
    site.jobnet(*start, code=1)
    (site.folder / "down").unlink()
    assert (
        "03:00, 15:00" in site.jobnet("start", "net", "--date", "2020-01-06T04:00", code=2).stderr
    )

    target = "net@2020-01-06T15:00"
    assert site.json("status", target)["generation"] == 1
    assert site.json("why", f"{target}/tell")["target"] == "net@1/tell"
    assert site.json("rerun", target, "--dry-run") == ["tell"]
    assert site.json("ack", target)["target"] == "net@1"
    site.jobnet("log", f"{target}/pay")
    site.jobnet("wait", target, code=1)

    backfill = ("backfill", "net", "--from", "2020-01-06", "--to", "2020-01-06")
    assert "--force" in site.jobnet(*start, code=3).stderr
    assert "--force" in site.jobnet(*backfill, code=3).stderr
    site.jobnet(*backfill, "--force")
    site.reaches("net@3", "succeeded")
    site.jobnet(*start, "--force")
    assert [line[11:16] for line in site.lines("paid")] == ["15:00", "03:00", "15:00", "15:00"]


def test_why_and_rehearse_say_what_a_prerequisite_lacks(site):
    site.write("daily", 'jobs.a.run = "true"')
    week = site.write("week", 'jobs.all.wait_jobnet = { target = "daily", dates = "3d" }')
    site.serve()
    site.jobnet("start", "daily", "--date", "2020-01-05", "--wait")
    site.jobnet("start", "week", "--date", "2020-01-06")
    why = site.jobnet("why", "week").stdout
    assert "waits for daily" in why and "jobnet start daily --date 2020-01-0" in why
    assert "would wait for" in site.jobnet("rehearse", week, "--date", "2020-01-06").stdout


def test_the_audit_trail_has_the_values_that_were_approved(site):
    site.write("net", 'params.SUM = "100"\njobs.ok.approval = "Pay ${SUM}?"')
    site.serve().start("net", SUM="250")
    assert "Pay 250?" in site.jobnet("approve", "net/ok").stdout
    assert "Pay 250?" in site.jobnet("audit").stdout.splitlines()[-1]
