"""Several targets, `--problems`, notes, `impact` and the graph of all, by the installed command."""

from tests.harness import until

FLAKY = "jobs.a.run = '[ -e mended ] # %s'"


def test_problems_are_previewed_rerun_and_noted(site):
    for name in ("east", "west"):
        site.write(name, FLAKY % name)
    site.serve().jobnet("start", "*st", "--wait", code=1)
    preview = site.json("rerun", "--problems", "--dry-run")
    assert sorted((entry["target"], entry["units"]) for entry in preview) == [
        ("east@1", ["a"]),
        ("west@1", ["a"]),
    ]
    site.jobnet("note", "east", "the", "disk", code=2)
    site.jobnet("note", "east", "disk \x1b[2J full")
    site.touch("mended")
    reports = site.json("rerun", "--problems", "--wait", "--note", "made room")
    assert [entry["status"] for entry in reports] == ["succeeded", "succeeded"]

    east = site.json("status", "east")
    assert (east["failures"], east["reruns"], east["acknowledged"]) == (1, 1, False)
    assert [note["action"] for note in east["notes"]] == [None, "rerun"]
    for command in ("status", "why"):
        text = site.jobnet(command, "east").stdout
        assert "disk \\x1b[2J full" in text and "with rerun: made room" in text


def test_a_refusal_stops_no_other_target_and_the_worst_code_counts(site):
    site.write("net", 'schedule = [{ at = "02:00" }]\njobs."a[1]".run = "true"')
    site.serve()
    reports = site.json("hold", "net", "nte", "net@next", code=3)
    assert [entry["code"] for entry in reports] == [3, 2, 0]
    assert site.json("skip", "net@next/a[1]")["target"] == "net@1/a[1]"
    assert "until" in site.jobnet("delay", "n*@next", "2h").stdout
    assert "no longer" in site.jobnet("delay", "net@next", "--undo").stdout
    assert "--nte" in site.jobnet("priority", "net", "--nte", "5", code=2).stderr


def test_links_show_in_impact_in_the_graph_and_at_a_rerun(site):
    site.write("load", 'initiates = "report"\njobs.a.run = "true"')
    site.write("report", 'jobs.a.run = "true"')
    (edge,) = site.json("graph")["edges"]
    assert (edge["from"], edge["to"], edge["kind"]) == ("load", "report", "initiates")
    site.serve().start("load")
    until(lambda: site.view("report").has_ended)
    assert [(entry["target"], entry["used"]) for entry in site.json("impact", "load")] == [
        ("report@1", True)
    ]
    assert "used by report@1" in site.jobnet("rerun", "load", "--all", "--dry-run").stderr
    assert site.json("rerun", "load", "--all")["used_by"] == ["report@1"]


def test_a_wait_shows_its_path_expanded_and_its_progress(site):
    site.write("net", 'params.DIR = "in"\njobs.w.wait_file = { path = "${DIR}/*.csv", count = 3 }')
    for name in ("a", "b"):
        site.write(f"in/{name}.csv", "x")
    site.serve().start("net")
    until(lambda: site.view("net/w").reason == "waits for in/*.csv: 2 of 3")


def test_what_follows_several_reruns_runs_once(site):
    site.write(
        "net",
        """
        jobs.load = { for_each = { N = ["1", "2", "3", "4", "5", "6"] }, run = ["true"] }
        jobs.report = { after = "load", run = "echo ran >> reports" }
        """,
    )
    site.serve().ended(site.start("net"))
    site.jobnet("rerun", "net/load/*", "--wait")
    assert site.lines("reports") == ["ran", "ran"]
    assert [entry["action"] for entry in site.json("audit", "net")[1:]] == [
        "hold",
        *["rerun"] * 6,
        "release",
    ]
