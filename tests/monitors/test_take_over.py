"""Monitors whose cursors pass between two machines, each with its own copy of the folder."""

import filecmp
import os
import shutil
from functools import partial

import pytest

from engine.model.events import Files, LogLines, Mail, PathSpec
from engine.monitors.files.monitor import monitor_files
from engine.monitors.logs.monitor import monitor_logs
from engine.monitors.mail import maildir
from engine.monitors.mail.accounts import Accounts
from engine.monitors.mail.monitor import monitor_mail
from tests.monitors.rigs import append, next_tick


@pytest.fixture
def east(tmp_path):
    (tmp_path / "east/jobnets/in").mkdir(parents=True)
    return tmp_path / "east/jobnets"


@pytest.fixture
def west(tmp_path):
    (tmp_path / "west/copy/in").mkdir(parents=True)
    return tmp_path / "west/copy"


@pytest.fixture
def on_east(stepper, east):
    def make(monitor, source, **options):
        made = stepper(monitor, source, east, **options)
        made.take_over("east", east)
        return made

    return make


def copy(origin, destination):
    """As `rsync -a` does it: what differs gets a new inode, and keeps its time."""

    def replace(source, target):
        if not os.path.exists(target) or not filecmp.cmp(source, target):
            os.replace(shutil.copy2(source, f"{target}.draft"), target)

    shutil.copytree(origin, destination, copy_function=replace, dirs_exist_ok=True)


def files(path="in/*", **keys):
    return Files(PathSpec(path), settle=0.0, **keys)


@pytest.mark.parametrize("path", ["in/*", "${JOBNET_DIR}/in/*"])
def test_each_file_counts_once_there_and_back(on_east, east, west, path):
    monitor = on_east(monitor_files, files(path))
    for name in ("copied", "done"):
        (east / "in" / name).write_text(name)
    assert sorted(monitor.look("name")) == ["copied", "done"]
    copy(east, west)
    (east / "in/done").unlink()
    (east / "in/late").write_text("late")
    assert monitor.look("name") == ["late"]

    (west / "in/new").write_text("new")
    monitor.take_over("west", west)
    assert monitor.look("path") == [f"{west}/in/new"]
    copy(west, east)
    monitor.take_over("east", east)
    assert monitor.look() == []
    monitor.take_over("west", west)
    assert monitor.look() == []
    copy(east, west)
    assert monitor.look() == []


def test_a_lagging_copy_of_a_file_that_is_sent_anew_does_not_count(on_east, east, west):
    monitor = on_east(monitor_files, files())
    (east / "in/daily").write_text("first")
    assert monitor.look("size") == ["5"]
    copy(east, west)
    (east / "in/daily").write_text("second")
    assert monitor.look("size") == ["6"]
    for machine, folder in [("west", west), ("east", east), ("west", west)]:
        monitor.take_over(machine, folder)
        assert monitor.look() == []
    (west / "in/daily").write_text("the third")
    assert monitor.look("size") == ["9"]


def test_a_file_that_is_moved_back_on_a_shared_mount_counts_again(on_east, east):
    monitor = on_east(monitor_files, files())
    (east / "in/a").write_text("a")
    assert monitor.look("name") == ["a"]
    for machine in ("west", "east"):
        (east / "in/a").rename(east / "a")
        assert monitor.look() == []
        monitor.take_over(machine, east)
        (east / "a").rename(east / "in/a")
        assert monitor.look("name") == ["a"]


def test_a_deletion_counts_once(on_east, east, west):
    monitor = on_east(monitor_files, files(on=("delete",)))
    (east / "in/lock").touch()
    assert monitor.look() == []
    copy(east, west)
    (east / "in/lock").unlink()
    assert monitor.look("name") == ["lock"]
    monitor.take_over("west", west)
    assert monitor.look() == []
    (west / "in/lock").unlink()
    assert monitor.look() == []


def test_a_file_that_another_date_took_on_another_machine_is_passed_over(on_east, east, west):
    (east / "in/a").write_text("a")
    (taken,) = on_east(monitor_files, files(), repeats=False).look()[0].files
    copy(east, west)
    monitor = on_east(monitor_files, files(), repeats=False, taken=[taken.fingerprint])
    monitor.take_over("west", west)
    assert monitor.look() == []


def follow(on_east, east, path="app.log"):
    append(east / path.replace("*", "app"), "E old\n")
    monitor = on_east(monitor_logs, LogLines((PathSpec(path),), (("E",),)))
    assert monitor.look() == []
    return monitor


@pytest.mark.parametrize("path", ["app.log", "../app.log"])
def test_a_copied_log_is_read_on_also_if_it_was_rotated_meanwhile(on_east, east, west, path):
    monitor = follow(on_east, east, path)
    append(east / path, "E 1\n")
    assert monitor.look("line") == ["E 1"]
    append(east / path, "E 2\n")
    shutil.copy2(east / path, west / path)
    monitor.take_over("west", west)
    assert monitor.look("line") == ["E 2"]

    append(west / path, "E 3\n")
    shutil.copy2(west / path, east / f"{path}.1")
    next_tick()
    (east / path).write_text("E 4\n")
    monitor.take_over("east", east)
    assert (monitor.look("line"), monitor.gaps) == (["E 3", "E 4"], [])


def test_the_cursor_of_an_engine_that_was_alone_goes_on_in_a_copy(stepper, east, west):
    monitor = follow(lambda watch, source: stepper(watch, source, east), east)
    append(east / "app.log", "E 1\n")
    copy(east, west)
    monitor.take_over("west", west)
    assert (monitor.look("line"), monitor.gaps) == (["E 1"], [])


def test_a_log_on_a_shared_mount_has_no_gap(on_east, east):
    monitor = follow(on_east, east, "*.log")
    monitor.take_over("west", east)
    append(east / "app.log", "E 1\n")
    next_tick()
    append(east / "new.log", "E 2\n")
    assert (monitor.look("line"), monitor.gaps) == (["E 1", "E 2"], [])


def test_a_machines_own_log_is_a_gap_and_is_taken_up_at_its_end(on_east, east, west):
    monitor = follow(on_east, east)
    append(east / "app.log", "E 1\n")
    assert monitor.look("line") == ["E 1"]
    append(west / "app.log", "E long ago, on the other machine\n")
    monitor.take_over("west", west)
    assert monitor.look() == []
    assert "is not the log that the last engine has read" in monitor.gaps[0]
    append(west / "app.log", "E 2\n")
    assert monitor.look("line") == ["E 2"]
    monitor.take_over("east", east)
    assert monitor.look() == []
    next_tick()
    append(east / "app.log", "E 3\n")
    assert monitor.look("line") == ["E 3"]


def test_a_lagging_copy_of_a_log_repeats_no_line_as_it_catches_up(on_east, east, west):
    monitor = follow(on_east, east)
    copy(east, west)
    append(east / "app.log", "E 1\n")
    shutil.copy2(east / "app.log", east.parent / "halfway")
    append(east / "app.log", "E 2\n")
    assert monitor.look("line") == ["E 1", "E 2"]
    monitor.take_over("west", west)
    assert monitor.look() == []
    shutil.copy2(east.parent / "halfway", west / "app.log")
    assert monitor.look() == []
    append(east / "app.log", "E 3\n")
    copy(east, west)
    assert monitor.look("line") == ["E 3"]


def deliver(folder, key):
    (folder / "Maildir/new").mkdir(parents=True, exist_ok=True)
    (folder / "Maildir/new" / key).write_text(f"Subject: {key}\n\ntext\n")


@pytest.mark.parametrize("most_gone", [1, 1000])
def test_each_message_counts_once_there_and_back(on_east, east, west, monkeypatch, most_gone):
    monkeypatch.setattr(maildir, "_MOST_GONE", most_gone)
    deliver(west, "9-before-the-wait")
    source = Mail(PathSpec("${JOBNET_DIR}/Maildir"))
    monitor = on_east(partial(monitor_mail, accounts=Accounts()), source)
    assert monitor.look() == []
    for key in "123":
        deliver(east, key)
    assert monitor.look("subject") == ["1", "2", "3"]
    deliver(west, "4")
    monitor.take_over("west", west)
    assert monitor.look("subject") == ["4"]
    assert monitor.look() == monitor.look() == []
    monitor.take_over("east", east)
    assert monitor.look() == []
