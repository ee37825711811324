"""One file among very many costs one look and one small row, and counts as it would among few."""

import gzip
import os
from contextlib import closing

import pytest

from engine.core.inputs import PruneRecords
from engine.model.codec import encode
from engine.model.events import CursorParts, Sighting
from engine.monitors.agent import file_probe
from engine.monitors.files import monitor as files
from engine.monitors.files import parts
from engine.store.either import open_for_reading
from tests.monitors.rigs import expect_runs, monitor, next_tick, outage

OLD = 40


@pytest.fixture(autouse=True)
def few_are_many(monkeypatch):
    monkeypatch.setattr(files, "LEAST_FILES", OLD // 2)
    monkeypatch.setattr(parts, "_MOST_IN_THE_CURSOR", OLD // 2)


@pytest.fixture
def crowded(watch, inbox):
    """A monitor that has counted the old files, and is in no hurry to scan again."""

    def make(*path, **keys):
        for number in range(OLD):
            (inbox / f"old{number}.csv").write_text(str(number))
        waiting = watch(*path, **keys)
        waiting.restart_with(interval=3600)
        waiting.look()
        assert waiting.look() == []
        waiting.subscription.take_changes()
        return waiting

    return make


def test_a_new_file_costs_neither_a_look_nor_a_row_for_each_old_one(
    crowded, inbox, killed, looked_at
):
    waiting = crowded()
    looked_at.clear()
    (inbox / "new.part").write_text("new")
    waiting.tell(inbox / "new.part")
    assert waiting.look() == []
    (inbox / "new.part").rename(inbox / "new.csv")
    waiting.tell(inbox / "new.part", inbox / "new.csv")
    assert waiting.look("name") == ["new.csv"]
    assert encode(waiting.sightings).count("old") <= 1  # one may share its part
    assert killed or not [path for path in looked_at if "/old" in path]
    assert waiting.look() == []


def test_a_file_that_moves_or_leaves_costs_no_look_at_the_others(crowded, inbox, killed, looked_at):
    waiting = crowded(on=("create", "delete"))
    looked_at.clear()
    old = inbox / "old1.csv"
    renamed = old.rename(inbox / "renamed.csv")
    waiting.tell(old, renamed)
    assert waiting.look() == []

    away = renamed.rename(inbox.parent / "away.csv")
    waiting.tell(renamed)
    assert waiting.look("change") == ["delete"]
    away.rename(renamed)
    waiting.tell(renamed)
    assert waiting.look("change") == ["create"]
    assert killed or not [path for path in looked_at if "/old" in path]


@pytest.mark.parametrize("new_name", ["renamed.csv", "old2.csv", "known/a.csv", "new/a.csv"])
@pytest.mark.parametrize("is_sent_again", [False, True])
def test_a_file_whose_new_name_is_untold_has_neither_left_nor_come(
    crowded, inbox, new_name, is_sent_again
):
    (inbox / "known").mkdir()
    waiting = crowded("in/**/*.csv", on=("create", "delete"))
    old = inbox / "old1.csv"
    (inbox / new_name).parent.mkdir(exist_ok=True)
    old.rename(inbox / new_name)
    expected = []
    if is_sent_again:
        old.write_text("another")
        expected = [("create", "old1.csv")]
    waiting.tell(old)
    found = waiting.look()
    waiting.tell(inbox)
    found += waiting.look()
    changes = [(each.information["change"], each.information["name"]) for each in found]
    assert changes == expected


def test_a_glance_counts_nothing_that_a_whole_scan_would_not(crowded, inbox):
    waiting = crowded("in/**")
    (inbox / "old1.csv").rename(inbox / "renamed.csv")
    waiting.tell(inbox / "renamed.csv")
    assert waiting.look() == []

    original = (inbox / "old2.csv").stat()
    (inbox / "old2.csv.gz").write_bytes(gzip.compress(b"2"))
    os.utime(inbox / "old2.csv.gz", ns=(original.st_atime_ns, original.st_mtime_ns))
    (inbox / "old2.csv").unlink()
    waiting.tell(inbox / "old2.csv.gz")
    assert waiting.look() == []


def test_a_glance_misses_no_change_of_which_it_is_told(crowded, inbox):
    waiting = crowded("in/**", on=("create", "delete"))
    (inbox / "old1.csv").write_text("written over")
    waiting.tell(inbox / "old1.csv")
    assert waiting.look("name") == ["old1.csv"]
    (inbox / "old2.csv").unlink()
    waiting.tell(inbox / "old2.csv")
    assert waiting.look("change") == ["delete"]
    (inbox / "sub").mkdir()
    (inbox / "sub/a.csv").touch()
    waiting.tell(inbox / "sub")
    assert waiting.look("name") == ["a.csv"]
    (inbox / "b.csv").touch()
    waiting.tell(*(inbox / f".{number}" for number in range(2000)))
    assert waiting.look("name") == ["b.csv"]


def test_files_towards_a_count_are_kept_from_glance_to_glance(crowded, inbox):
    waiting = crowded(count=2)
    for name, expected in (("a", []), ("b", ["b"])):
        (inbox / name).touch()
        waiting.tell(inbox / name)
        assert waiting.look("name") == expected


def test_a_file_of_which_nothing_was_told_is_found_when_a_scan_is_due(crowded, inbox):
    waiting = crowded()
    waiting.restart_with(interval=0.01)
    waiting.look()
    (inbox / "silent.csv").touch()
    next_tick()
    assert waiting.look("name") == ["silent.csv"]


def test_the_shelf_is_stored_in_parts_too(crowded, inbox):
    waiting = crowded()
    inbox.rename(inbox.with_name("away"))
    waiting.tell(inbox)
    assert waiting.look() == [] and "old" not in encode(waiting.cursor)
    waiting.stop()
    inbox.with_name("away").rename(inbox)
    assert waiting.look() == []


def test_an_heir_to_a_cursor_leaves_its_parts_alone(crowded, inbox):
    waiting = crowded()
    first_cursor = waiting.cursor
    waiting.restart_with(owner="heir/it")
    (inbox / "new.csv").touch()
    assert waiting.look("name") == ["new.csv"]
    assert waiting.look() == []
    waiting.restart_with(owner="")
    waiting.cursor = first_cursor
    assert waiting.look("name") == ["new.csv"]


def test_a_large_cursor_of_state_format_1_is_taken_up(watch, inbox):
    entries = {}
    for number in range(OLD):
        file = inbox / f"old{number}.csv"
        file.touch()
        *counted, _ = file_probe.stamp_of(str(file), file.stat())
        entries[file.name] = " ".join(f"{field:x}" for field in counted)
    waiting = watch()
    base = file_probe.stamp_of(str(inbox), inbox.stat())[:2]
    waiting.cursor = {"pattern": "in/*", "files": entries, "base": base}
    (inbox / "new.csv").touch()
    assert waiting.look("name") == ["new.csv"]
    assert waiting.look() == [] and "old" not in encode(waiting.cursor)


def test_parts_are_removed_once_no_cursor_names_them(sim):
    sim.define("flow", 'jobs.it.wait_file = "in/*"').start("flow")
    sim.define("net", 'start.events.it.wait_file = "in/*"\njobs.a.run = "true"')
    for key in list(sim.watching):
        for name in ("earlier", type(key).__name__):
            sim.sight(key, Sighting({"parts": name}, parts=CursorParts(name, {1: {"a": "b"}})))

    def kept():
        sim.handle(PruneRecords(sim.now))
        names = ("earlier", "AttemptKey", "ConditionKey")
        return [name for name in names if sim.store.cursor_parts(name, 0, 1)]

    assert kept() == ["AttemptKey", "ConditionKey"]
    sim.occur(sim.key_of("flow/it"))
    assert kept() == ["ConditionKey"]


def test_each_file_counts_once_through_a_crash(site):
    inbox = site.root / "in"
    inbox.mkdir()
    for number in range(1200):
        (inbox / f"old{number}").touch()
    next_tick()
    monitor(site, 'wait_file = { path = "../in/*", existing = false, settle = "0s" }', "name")
    (inbox / "first").touch()
    expect_runs(site, "first")
    with outage(site):
        (inbox / "second").touch()
    expect_runs(site, "first", "second")
    with closing(open_for_reading(site.state)) as database:
        assert database.execute("SELECT max(length(body)) < 2000 FROM jobnets").fetchone() == (1,)
