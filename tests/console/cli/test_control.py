"""Priorities, outages, groups, fan-outs and `rerun -p`, through the installed command."""

FAN_OUT = """
    params.BAD = "002"
    owner = "retail"
    jobs.list.run = '{ echo "STORES<<END"; echo 001; echo 002; echo END; } >> "$JOBNET_OUTPUT"'
    [jobs.load]
    after = "list"
    for_each = { STORE = { lines = "STORES" } }
    run = 'echo "store $STORE"; [ "$STORE" != "$BAD" ]'
"""
DAILY = 'schedule = [{ at = "02:00" }]\njobs.a.run = "true %s"'


def test_a_fan_out_is_followed_explained_and_rerun_with_another_parameter(site):
    file = site.write("net", FAN_OUT)
    site.serve()
    text = site.jobnet("run", file, code=1).stdout
    assert "load/001" in text and "store 002" in text
    assert "Owner: retail" in site.jobnet("why", "net").stdout
    assert site.json("rerun", "net", "-p", "BAD=none", "--dry-run") == ["load/002"]
    assert "no parameter" in site.jobnet("rerun", "net", "-p", "BDA=", "--dry-run", code=2).stderr
    copy = site.json("rerun", "net", "-p", "BAD=none", "--wait")["units"]["load/002"]
    assert (copy["value"], copy["status"], copy["attempts"]) == ("002", "succeeded", 2)
    assert "none" in site.json("audit")[-1]["detail"]


def test_a_copy_can_be_waited_for_before_its_list_is_read(site):
    site.write("net", FAN_OUT)
    site.serve().jobnet("start", "net", "--when", "1h")
    assert "not been made" in site.jobnet("wait", "net/load/001", "--timeout", "1ms", code=3).stderr
    site.jobnet("wait", "net/lod/001", code=2)
    site.jobnet("start", "net", "--when", "1s")
    site.jobnet("wait", "net@2/load/001")


def test_priorities_and_outages_show_in_status_and_plan(site):
    site.write("net", DAILY % "")
    site.serve()
    assert site.json("priority", "net@next", "-15")["units"]["a"]["priority"] == -15
    site.jobnet("freeze", "--from", "2099-01-10 01:00", "--until", "06:00", "--note", "new disks")
    site.jobnet("pause", "net", "--until", "3d")
    text = site.jobnet("status").stdout
    assert "from 2099-01-10 01:00 until 2099-01-10 06:00 (new disks)" in text
    assert "paused by" in text
    rows = site.json("plan", "--from", "2099-01-09", "--to", "2099-01-11")
    assert [row["delayed_until"] for row in rows] == [None, "2099-01-10T06:00:00.000+00:00"]


def test_every_list_takes_a_group(site):
    site.write("_settings", 'groups = ["finance", "shops/*"]')
    site.write("finance/pay.toml", DAILY % "; false")
    site.write("shops/east/till.toml", DAILY % "till; false")
    site.serve()
    for name in ("pay", "till"):
        site.ended(site.start(name))
    for command in ("status", "history", "problems", "plan", "audit"):
        text = site.jobnet(command, "--group", "shops").stdout
        assert "till" in text and "pay" not in text, command
    assert 'did you mean "shops"' in site.jobnet("history", "--group", "shop", code=2).stderr
    assert [row["group"] for row in site.json("status")["jobnets"]] == ["finance", "shops/east"]
