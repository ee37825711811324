"""Definitions change under a running engine."""

import time

from engine.api.queries import GetBoard
from tests.harness import until


def job(word):
    return f'description = "{word}"\njobs.a.run = "echo {word} >> ran"\n'


def row(site, name="net"):
    return next((view for view in site.ask(GetBoard()).jobnets if view.name == name), None)


def test_half_a_file_never_goes_live_however_it_is_saved(site):
    path = site.write("net", job("old"))
    site.serve()
    with path.open("w") as slow:
        slow.write(job("half"))
        slow.flush()
        opened = time.monotonic()
        site.write("marker", job("marker"))
        until(lambda: row(site, "marker") and time.monotonic() > opened + 3)
        assert (row(site).description, row(site).error) == ("old", "")
        slow.write('jobs.b.run = "true"\n')
    until(lambda: row(site).description == "half")
    assert list(site.statuses(site.start("net"))) == ["a", "b"]
    site.write("new.tmp", job("renamed")).rename(path)
    until(lambda: row(site).description == "renamed")


def test_the_last_good_definition_and_settings_stay_in_force_across_restarts(site):
    site.write("_settings", "templates.t.run = 'echo good >> ran'")
    site.write("net", "jobs.a.use = 't'")
    site.serve()
    site.write("net", "[jobs.a\n")
    site.write("_settings", "max_jobs = 'many'")
    errors = site.jobnet("reload", code=2).stderr
    assert "_settings.toml:1: " in errors and "net.toml:1: " in errors
    site.write("other", "jobs.a.use = 't'")
    site.restart()
    assert "net.toml:1: not valid TOML" in row(site).error
    assert "last good definition" in site.jobnet("start", "net", "--wait").stderr
    site.jobnet("start", "other", "--wait")
    assert site.lines("ran") == ["good", "good"]
    assert "_settings.toml:1" in site.jobnet("health", code=1).stdout


def test_with_manual_reload_an_edit_waits(site):
    site.write("_settings", 'reload = "Manual"')
    site.write("net", job("old"))
    site.serve().write("net", job("new"))
    site.write("other", job("other"))
    site.jobnet("run", site.folder / "other.toml")
    site.jobnet("start", "net", "--wait")
    site.jobnet("reload")
    site.jobnet("start", "net", "--wait")
    assert site.lines("ran") == ["other", "old", "new"]


def test_an_edit_of_an_included_file_or_a_template_reaches_its_users(site):
    site.write("_settings", "templates.t.env.WORD = 'one'")
    site.write("lib/part.toml", "jobs.a = { use = 't', run = 'echo old $WORD' }")
    site.write("net", "jobs.i.include = 'lib/part.toml'")
    site.serve().write("lib/part.toml", "jobs.a = { use = 't', run = 'echo new $WORD' }")
    until(lambda: site.log(site.ended(site.start("net")).target("i/a")) == b"new one\n")
    site.define("_settings", "templates.t.env.WORD = 'two'")
    assert site.log(site.ended(site.start("net")).target("i/a")) == b"new two\n"


def test_rerun_current_takes_a_fix_that_has_just_been_saved(site):
    site.write("net", 'jobs.a.run = "exit 1"')
    site.serve().ended(site.start("net"))
    site.write("net", 'jobs.a.run = "exit 0"')
    assert "file has changed" in site.jobnet("rerun", "net", "--wait", code=1).stderr
    site.write("net", 'jobs.a.run = "echo mended"')
    site.jobnet("rerun", "net", "--current", "--wait")
    assert site.log("net/a") == b"mended\n"


def test_a_missing_jobnet_keeps_its_history_and_rename_carries_it(site):
    path = site.write("net", job("one"))
    site.serve().ended(site.start("net"))
    path.rename(site.folder / "夜間 batch.toml")
    until(lambda: row(site).missing and row(site, "夜間 batch"))
    assert (
        "missing" in site.jobnet("start", "net", code=2).stderr
        and site.view("net").status == "succeeded"
    )
    site.jobnet("rename", "net", "夜間 batch")
    assert site.ended(site.start("夜間 batch")).generation == 2 and row(site) is None
    site.jobnet("rename", "夜間 batch", "third")
    assert [view.target() for view in site.restart().history()] == ["third@1", "third@2"]
    assert [file.name for file in site.folder.glob("*.toml")] == ["third.toml"]
    site.jobnet("health")
    (site.folder / "third.toml").unlink()
    site.jobnet("reload")
    site.jobnet("health", code=1)
    site.jobnet("ack", "third")
    site.jobnet("health")
