"""The file monitor, look by look."""

import os
import shutil
import time

import pytest

from engine.model.events import Files, PathSpec
from engine.monitors.agent import file_probe, mounts, writer_probe
from engine.monitors.files import monitor as files
from engine.monitors.files import wholeness
from tests.harness import until
from tests.monitors.rigs import append, next_tick


def test_a_file_that_is_there_counts_once_and_passes_its_facts(watch, inbox):
    (inbox / "a.csv").write_text("12345")
    os.utime(inbox / "a.csv", (0, 86400))
    monitor = watch()
    [found] = monitor.look()
    assert found.information == {
        "path": str(inbox / "a.csv"),
        "name": "a.csv",
        "change": "create",
        "size": "5",
        "mtime": "1970-01-02T00:00:00.000+00:00",
    }
    assert found.time == pytest.approx((inbox / "a.csv").stat().st_ctime, abs=0.001)
    (inbox / "a.csv").chmod(0o600)
    assert monitor.look() == []


def test_without_existing_only_what_came_after_the_wait_began_counts(watch, inbox, tmp_path):
    (inbox / "old").touch()
    (tmp_path / "moved").touch()
    monitor = watch(existing=False)
    next_tick()
    (inbox / "1 before the first look").touch()
    next_tick()
    (tmp_path / "moved").rename(inbox / "2 moved")
    assert monitor.look("name") == ["1 before the first look", "2 moved"]


@pytest.mark.parametrize("how", ["rename", "overwrite", "remove and copy"])
def test_a_file_sent_anew_counts_again(watch, inbox, tmp_path, how):
    (original := tmp_path / "original").write_text("same")
    shutil.copy2(original, inbox / "a")
    monitor = watch()
    assert monitor.look("name") == ["a"]
    if how == "rename":
        original.rename(inbox / "a")
    elif how == "overwrite":
        (inbox / "a").write_text("same")
    else:  # with the same size and mtime, and often the same inode
        (inbox / "a").unlink()
        shutil.copy2(original, inbox / "a")
    assert (monitor.look("change"), monitor.look()) == (["create"], [])


@pytest.mark.parametrize(
    ("on", "expected"),
    [
        (("delete",), [[], [], [], ["delete"]]),
        (("size",), [[], [], ["size"], []]),
        (("mtime",), [[], ["mtime"], ["mtime"], []]),
        (("create", "delete", "size", "mtime"), [["create"], ["mtime"], ["size"], ["delete"]]),
    ],
)
def test_kinds_of_change(watch, inbox, on, expected):
    monitor, file, changes = watch("in/a", on=on), inbox / "a", []
    assert monitor.look() == []
    for step in (
        file.touch,
        lambda: os.utime(file, (1, 1)),
        lambda: append(file, "x"),
        file.unlink,
    ):
        step()
        changes.append(monitor.look("change"))
    assert changes == expected


def test_a_change_before_the_first_look_counts(watch, inbox):
    (inbox / "a").touch()
    monitor = watch(on=("mtime",))
    next_tick()
    append(inbox / "a", "x")
    assert monitor.look("change") == ["mtime"]


def test_an_open_file_waits_and_holds_up_no_other(watch, inbox):
    monitor = watch()
    with open(inbox / "slow", "w"), open(__file__):
        (inbox / "quick").touch()
        with open(inbox / "quick"):
            assert monitor.look("name") == ["quick"]
    assert monitor.look("name") == ["slow"]


def test_a_lock_file_that_was_never_closed_can_be_deleted(watch, inbox):
    monitor = watch(on=("delete",))
    with open(inbox / "lock", "w"):
        assert monitor.look() == []
        (inbox / "lock").unlink()
    assert monitor.look("name") == ["lock"]


def test_settle_counts_from_the_arrival_and_not_from_a_back_dated_mtime(watch, inbox):
    monitor = watch(settle=0.2)
    (inbox / "a").touch()
    os.utime(inbox / "a", (1, 1))
    until(monitor.look)
    assert time.time() - (inbox / "a").stat().st_ctime >= 0.2


def test_where_writers_cannot_be_seen_the_default_settle_is_long(watch, inbox, monkeypatch):
    monkeypatch.setattr(wholeness, "SETTLE", 0.0)
    (inbox / "a").touch()
    monitor = watch(settle=None)
    with monkeypatch.context() as patch:
        patch.setattr(mounts, "network_devices", lambda: {inbox.stat().st_dev})
        assert monitor.look() == []
    monitor.stop()
    assert monitor.look("name") == ["a"]


def writers_of(file):
    return writer_probe.examine({str(file): 0})[str(file)]["writers"]


def test_another_users_writers_cannot_be_seen(open_folder, as_nobody):
    (file := open_folder / "a").touch()
    assert writers_of(file) == "none"
    with as_nobody():
        assert writers_of(file) == "unseen"


def test_without_leases_writers_are_found_among_the_processes(inbox, monkeypatch):
    monkeypatch.setattr(writer_probe, "lease_says_written", lambda path: None)
    with open(file := str(inbox / "a"), "w"):
        assert writers_of(file) == "some"
    with open(file):
        assert writers_of(file) != "some"


def test_count_makes_one_occurrence_of_so_many_files(watch, inbox):
    monitor, found = watch(count=3), []
    for number in range(7):
        (inbox / str(number)).touch()
        found.append(monitor.look("name"))
    assert found == [[], [], ["2"], [], [], ["5"], []]


def test_many_files_keep_their_order_and_each_report_can_be_resumed(watch, inbox):
    monitor, names = watch(), ["z", *(f"{number}.csv" for number in range(1200))]
    for name in names:
        (inbox / name).touch()
        if name == "z":
            next_tick()
    assert monitor.look("name") == names
    monitor.stop()
    first = monitor.sightings[0]
    monitor.cursor = first.cursor
    monitor.parts[first.parts.name] = first.parts.changed
    counted = len(first.occurrences)
    assert counted < len(names) and monitor.look("name") == names[counted:]


def test_wildcards(watch, inbox):
    for name in ("a.csv", ".hidden.csv", "a.tmp", "x/b.csv", "x/y/c.csv", "folder.csv/d"):
        (inbox / name).parent.mkdir(exist_ok=True)
        (inbox / name).touch()
    assert watch("in/*.csv").look("name") == ["a.csv"]
    assert watch("in/?/[a-c].csv").look("name") == ["b.csv"]
    assert sorted(watch("in/**/*.csv").look("name")) == ["a.csv", "b.csv", "c.csv"]


@pytest.mark.parametrize("name", ["*", "[bold]", "~", "a b"])
def test_a_value_or_a_folders_name_is_no_pattern(watch, tmp_path, name):
    (folder := tmp_path / "[x]").mkdir()
    for one in (name, "b"):
        (folder / one).touch()
    assert watch("${NAME}", folder, {"NAME": name}).look("path") == [str(folder / name)]


def test_a_folder_that_goes_and_comes_back_sends_nothing_anew(watch, inbox, tmp_path):
    (inbox / "a").touch()
    monitor = watch()
    assert monitor.look("name") == ["a"]
    inbox.rename(tmp_path / "away")
    assert monitor.look() == []
    inbox.mkdir()  # as a mount point is
    assert monitor.look() == []
    (tmp_path / "away").rename(inbox)
    assert (monitor.look(), monitor.trouble) == ([], "")


def test_an_unreadable_folder_is_trouble_and_no_deletion(watch, open_folder, as_nobody):
    (open_folder / "a").touch()
    monitor = watch("*", open_folder, on=("create", "delete"))
    assert monitor.look("name") == ["a"]
    open_folder.chmod(0o700)
    with as_nobody():
        assert (monitor.look(), monitor.trouble) == (
            [],
            f"cannot read {open_folder}: Permission denied",
        )
    assert (monitor.look(), monitor.trouble) == ([], "")


def test_a_host_that_does_not_answer_loses_and_doubles_nothing(watch, inbox):
    (inbox / "a").touch()
    monitor = watch(f"{inbox}/*", host="db1")
    assert monitor.look("name") == ["a"]
    monitor.unreachable = True
    (inbox / "b").touch()
    assert (monitor.look(), monitor.trouble) == ([], "cannot reach it")
    monitor.unreachable = False
    assert (monitor.look("name"), monitor.trouble) == (["b"], "")


def test_naming_a_folder_is_trouble(watch, inbox):
    monitor = watch("in")
    assert (monitor.look(), monitor.trouble) == ([], f"{inbox} is not a regular file")


def test_an_edited_pattern_repeats_and_deletes_nothing(watch, inbox):
    for name in ("a.csv", "b.csv", "a.txt"):
        (inbox / name).touch()
    monitor = watch("in/*.csv", on=("create", "delete"))
    assert monitor.look("name") == ["a.csv", "b.csv"]
    monitor.stop()
    monitor.source = Files(PathSpec("*/a.*"), on=("create", "delete"), settle=0.0)
    assert monitor.look("name") == ["a.txt"]


def test_a_file_that_a_scan_has_missed_is_not_overtaken(stepper, tmp_path, inbox, monkeypatch):
    for name in ("first", "second"):
        (inbox / name).touch()
        next_tick()
    arrived, scan, scans = (inbox / "first").stat().st_ctime, file_probe.scan, []

    def slow_scan(pattern, only):
        """Each begins just after the files came. The first misses one, as a listing may."""
        scans.append(found := scan(pattern) | {"now": arrived + (0.01 if len(scans) < 2 else 9)})
        if len(scans) == 1:
            del found["files"][str(inbox / "first")]
        time.sleep(0.06)
        return found

    monkeypatch.setattr(file_probe, "scan", slow_scan)
    monitor = stepper(files.monitor_files, Files(PathSpec("in/*"), settle=0.05), tmp_path)
    assert [name for _ in range(3) for name in monitor.look("name")] == ["first", "second"]
