"""Definitions change under a running engine."""

import errno
import shutil
import time

import pytest

from engine.api.queries import GetBoard
from engine.definitions import document
from engine.model.commands import Ack, PostEvent, Reload, Rename
from engine.model.errors import BadDefinition
from engine.service.folder_reader import FolderReader, Look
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


def test_settings_that_have_just_been_saved_are_announced_and_taken_by_rerun_current(site):
    site.write("_settings", 'defaults.env.CODE = "1"')
    site.write("net", 'jobs.a.run = "exit $CODE"')
    site.serve()
    assert "not in force" not in site.jobnet("start", "net", "--wait", code=1).stderr
    with open(site.folder / "_settings.toml", "w") as settings:  # so it does not go live by itself
        print('defaults.env.CODE = "0"', file=settings, flush=True)
        assert "settings have" in site.jobnet("start", "net", "--wait", code=1).stderr
        site.jobnet("rerun", "net@2", "--current", "--wait")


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


def test_rename_takes_any_letter_case_of_the_suffix_and_says_why_a_name_will_not_do(site):
    site.write("UP.TOML", job("up"))
    site.serve().ended(site.start("UP"))
    too_long = site.jobnet("rename", "UP", "給" * 90, code=2).stderr
    assert "long" in too_long and "bug" not in too_long
    assert [file.name for file in site.folder.glob("*.TOML")] == ["UP.TOML"]
    for old, new in (("UP", "給" * 60), ("給" * 60, "down")):
        site.tell(Rename(old, new))
    assert site.ended(site.start("down")).generation == 2
    assert not site.faults() and row(site, "UP") is None


@pytest.mark.parametrize("text", [None, ""])
def test_settings_that_go_missing_or_empty_stay_in_force(site, text):
    settings = site.write("_settings", 'timezone = "Asia/Tokyo"\nnotify.run = "echo >> told"')
    site.write("net", job("old"))
    site.serve()
    if text is None:
        settings.unlink()
    else:
        settings.write_text(text)
    with pytest.raises(BadDefinition, match="the last good settings stay"):
        site.tell(Reload())
    until(lambda: site.lines("told"))
    site.write("net", job("new"))
    site.restart()
    assert (row(site).description, row(site).timezone) == ("new", "Asia/Tokyo")
    assert [problem.kind for problem in site.problems()] == ["error"]
    site.define("_settings", "#")
    assert row(site).timezone == "UTC" and not site.faults()


def test_a_broken_holiday_list_is_one_problem_after_a_restart(site):
    holidays = site.folder / "holidays.csv"
    holidays.write_text("2028-12-25\n")
    site.write("_settings", 'calendars.bank.closed_file = "holidays.csv"')
    for name in ("net", "other"):
        site.write(name, job("old"))
    site.serve().stop()
    holidays.write_text("2028-12-25\n#REF!\n")
    site.write("net", job("new"))
    site.serve()
    (problem,) = site.problems()
    assert "holidays.csv:2" in problem.reason and "no edit of any jobnet" in problem.reason
    assert "not in force yet" in site.jobnet("start", "net", "--wait").stderr
    assert "holidays.csv:2" in site.jobnet("rerun", "net", "--all", "--current", code=2).stderr
    assert row(site).description == "old"
    holidays.write_text("2028-12-25\n")
    site.tell(Reload())
    assert row(site).description == "new" and not site.problems()


def test_a_file_that_is_open_and_half_written_as_the_engine_starts_waits(site):
    known = site.write("net", job("old"))
    site.serve().stop()
    with known.open("w") as edited, (site.folder / "new.toml").open("w") as new:
        for file in (edited, new):
            file.write(job("half"))
            file.flush()
        site.serve()
        assert row(site).description == "old" and row(site, "new") is None
        for file in (edited, new):
            file.write('jobs.b.run = "true"\n')
    until(lambda: row(site, "new") and row(site).description == "half")
    for name in ("net", "new"):
        assert list(site.statuses(site.start(name))) == ["a", "b"]


def test_a_copy_of_a_file_begins_paused(site):
    pay = site.write("pay", 'start.events.go.wait_event = "go"\njobs.a.run = "echo >> paid"')
    site.serve()
    shutil.copy(pay, site.folder / "pay - Copy.toml")
    site.tell(Reload())
    site.restart().tell(PostEvent("go"))
    site.ended(until(lambda: site.lines("paid") and "pay@2"))
    (problem,) = site.problems()
    assert (problem.jobnet, problem.kind) == ("pay - Copy", "error")
    assert row(site, "pay - Copy").paused and len(site.lines("paid")) == 1
    (site.folder / "pay - Copy.toml").unlink()
    site.tell(Reload())
    assert not site.problems() and not site.faults()


@pytest.mark.parametrize("name", ["net", "_settings"])
def test_a_file_that_was_unreadable_for_a_moment_is_tried_again(site, monkeypatch, name):
    site.write("net", job("good"))
    unlucky = site.write(name, job("good") if name == "net" else "max_jobs = 3")
    open_regular = document.open_regular

    def scarce(path):
        if path == unlucky:
            raise OSError(errno.EMFILE, "Too many open files")
        return open_regular(path)

    reader = FolderReader(site.folders)
    look = Look(known={}, last_good_settings=None, is_automatic=True, all_at_once=True)
    with monkeypatch.context() as shortage:
        shortage.setattr(document, "open_regular", scarce)
        assert reader.look(look).jobnets["net"].mistakes
    assert not reader.look(look).jobnets["net"].mistakes
    assert not reader.look(look).has_news


def test_a_mistake_that_was_acknowledged_stays_so_until_it_changes(site):
    site.write("_settings", "#")
    site.write("net", "[jobs")
    site.serve().write("_settings", "[oops")
    with pytest.raises(BadDefinition):
        site.tell(Reload())
    for target in ("net", ""):
        site.tell(Ack(target=target))
    assert not site.restart().problems()
    site.write("net", "\n[jobs")
    assert [problem.jobnet for problem in site.restart().problems()] == ["net"]
