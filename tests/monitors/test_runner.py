"""Monitors through their runner, with no engine around them."""

import os
import resource
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

import pytest
import trio
import trio.testing

from engine.model.effects import ConditionKey, StartMonitor
from engine.model.events import Event, Events, Files, LogLines, Mail, PathSpec
from engine.model.units import EventJob
from engine.monitors import runner
from engine.monitors.agent import log_probe, mounts, writer_probe
from engine.monitors.file_notify import FileNotifier
from engine.monitors.runner import FileTest, MonitorRunner
from engine.plain_files import protect_database
from tests.monitors.rigs import append


class EventList:
    def __init__(self):
        self.rows = []
        self.rows_read = 0

    def events_after(self, position, count):
        rows = self.rows[position : position + count]
        self.rows_read += len(rows)
        return rows

    def event_position(self, moment):
        return max((position for position, event in self.rows if event.time < moment), default=0)

    def last_pruned_event(self):
        return 0


class Rig:
    def __init__(self, folder, nursery):
        self.events = EventList()
        self._nursery = nursery
        notifier = FileNotifier()
        nursery.start_soon(notifier.run)
        self.runner = MonitorRunner(
            definitions=folder,
            notifier=notifier,
            call_on_host=None,
            stored_events=self.events,
            read_parts=lambda name, first, count: [],
        )

    def start(self, source, cursor=None):
        """Returns the list to which its sightings are added."""
        sightings = []

        async def report(sighting):
            sightings.append(sighting)

        job = EventJob(source=source, interval=0.02)
        effect = StartMonitor(ConditionKey("net", "it", 1), job, {}, time.time(), cursor)
        self._nursery.start_soon(self.runner.prepare(effect, report))
        return sightings

    async def post(self, event_id, age=0):
        event = Event(event_id, time.time() - age, "here")
        self.events.rows.append((len(self.events.rows) + 1, event))
        self.runner.events_were_stored()
        await trio.testing.wait_all_tasks_blocked()


def with_rig(folder, test, clock=None):
    async def main():
        async with trio.open_nursery() as nursery:
            with trio.fail_after(60):
                await test(Rig(folder, nursery))
            nursery.cancel_scope.cancel()

    trio.run(main, clock=clock)


async def eventually(condition):
    while not condition():
        await trio.sleep(0.01)


def found(sightings, what):
    return [each.information[what] for sighting in sightings for each in sighting.occurrences]


@contextmanager
def no_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@contextmanager
def no_threads():
    """Root is exempt from `ulimit -u`, so this raises what Python raises at that limit."""

    def refuse(*arguments, **keys):
        raise RuntimeError("can't start new thread")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        patch.setattr(trio._threads, "start_thread_soon", refuse)
        yield


@pytest.mark.parametrize("shortage", [no_descriptors, no_threads])
def test_a_shortage_is_trouble_that_passes(tmp_path, shortage, monkeypatch):
    monkeypatch.setattr(runner, "_FIRST_PAUSE", 0.02)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a").touch()
    (tmp_path / "mail/new").mkdir(parents=True)
    append(tmp_path / "app.log", "E\n")
    sources = [
        Files(PathSpec("in/*"), settle=0.0),
        LogLines((PathSpec("app.log"),), (("E",),), from_start=True),
        Mail(PathSpec("mail")),
    ]

    async def test(rig):
        answers = []

        async def judge():
            answers.append(await rig.runner.test_file(PathSpec("in/*")))

        async with trio.open_nursery() as nursery:
            with shortage():
                reports = [rig.start(source) for source in sources]
                nursery.start_soon(judge)
                await eventually(lambda: all(each and each[-1].trouble for each in reports))
                await trio.sleep(0.1)  # so that the file watcher meets it too
            (tmp_path / "mail/new/1").write_text("Subject: x\n\n")
        await eventually(lambda: all(each[-1].occurrences for each in reports))
        assert answers == [FileTest(exists=True)]
        assert not any("bug" in each.trouble or each.gap for report in reports for each in report)

    with_rig(tmp_path, test)


def test_a_list_of_files_has_the_finished_ones_and_a_missing_folder_has_none(tmp_path):
    inbox = tmp_path / "shops [1]/in"
    (inbox / "folder.csv").mkdir(parents=True)
    for name in ("b.csv", "a.csv", "c.csv.PART", ".hidden.csv", "d.tmp"):
        (inbox / name).touch()

    async def test(rig):
        async def listed(pattern):
            return await rig.runner.list_files(PathSpec(pattern, "shops [1]"))

        assert await listed("in/*") == ((str(inbox / "a.csv"), str(inbox / "b.csv")), "")
        assert await listed("in/*.tmp") == ((str(inbox / "d.tmp"),), "")
        assert await listed("gone/*.csv") == ((), "")
        assert "not a regular file" in (await listed("in")).error

    with_rig(tmp_path, test)


def test_a_file_system_that_does_not_answer_fails_a_listing_and_a_test(tmp_path, monkeypatch):
    is_back = threading.Event()
    monkeypatch.setattr(runner, "_LONGEST_LOOK", 0.05)
    monkeypatch.setattr(runner, "finished_files", lambda *_: is_back.wait())
    monkeypatch.setattr(runner.file_probe, "exists", lambda *_: is_back.wait())

    async def test(rig):
        for look in (rig.runner.list_files, rig.runner.test_file):
            assert "has not answered" in (await look(PathSpec("nfs/*"))).error

    try:
        with_rig(tmp_path, test)
    finally:
        is_back.set()


def test_nothing_opens_the_engines_database(tmp_path):
    database = tmp_path / "state.db"
    protect_database(str(database))

    def is_locked():
        intruder = (
            "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute(sys.argv[2])"
        )
        command = [sys.executable, "-c", intruder, database, "BEGIN IMMEDIATE"]
        return b"database is locked" in subprocess.run(command, capture_output=True).stderr

    async def test(rig):
        files = rig.start(Files(PathSpec("*"), settle=0.0))
        lines = rig.start(LogLines((PathSpec("*"),), ((".",),), from_start=True))
        named = rig.start(LogLines((PathSpec("link"),), ((".",),)))
        await eventually(lambda: found(files, "name") and found(lines, "line") and named)
        assert (found(files, "name"), found(lines, "line")) == (["plain"], ["text"])
        assert named[-1].trouble.endswith("it is the engine's own database")
        for path in tmp_path.glob("state.db*"):
            assert writer_probe.lease_says_written(str(path)) is None
            assert "trouble" in log_probe.read(str(path), 0, 1)

    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (a); BEGIN IMMEDIATE")
        os.link(f"{database}-shm", tmp_path / "link")
        append(tmp_path / "plain", "text\n")
        with_rig(tmp_path, test)
        assert is_locked()


def test_an_event_is_read_once_and_wakes_only_those_who_want_it(tmp_path):
    async def test(rig):
        reports = [rig.start(Events(ids=(str(number),))) for number in range(50)]
        everything = rig.start(Events())
        await trio.testing.wait_all_tasks_blocked()
        await rig.post("unwanted")
        await trio.sleep(0.05)
        await rig.post("7")
        await eventually(lambda: found(everything, "id") == ["unwanted", "7"])
        assert [len(report) for report in reports] == [1] * 7 + [2] + [1] * 42
        assert rig.events.rows_read <= 4

    with_rig(tmp_path, test)


def test_pairs_of_waits_and_events_read_each_event_once(tmp_path):
    async def test(rig):
        names = [str(number) for number in range(100)]
        reports = [rig.start(Events(ids=(name,))) for name in names]
        await trio.testing.wait_all_tasks_blocked()
        for name in names:
            await rig.post(name)
        assert [found(report, "id") for report in reports] == [[name] for name in names]
        assert rig.events.rows_read == 100

    with_rig(tmp_path, test, clock=trio.testing.MockClock())


def test_events_go_by_position_and_an_edit_brings_no_old_one(tmp_path):
    async def test(rig):
        await rig.post("a", age=-60)
        before = rig.start(Events(ids=("a",)), cursor=1)
        await trio.testing.wait_all_tasks_blocked()
        await rig.post("a", age=60)
        await rig.post("b", age=1)
        assert found(before, "id") == ["a"]
        edited = rig.start(Events(ids=("b", "c")), cursor=before[-1].cursor)
        await trio.testing.wait_all_tasks_blocked()
        await rig.post("c")
        assert found(edited, "id") == ["c"]

    with_rig(tmp_path, test)


def test_which_file_systems_are_on_a_network():
    assert all(map(mounts.is_network_type, ["nfs4", "cifs", "gpfs", "fuse.sshfs", "fuse.rclone"]))
    assert not any(map(mounts.is_network_type, ["ext4", "nfsd", "fuseblk", "fuse.fuse-overlayfs"]))
    assert not mounts.is_on_network("/proc")


def test_who_joins_others_in_a_folder_looks_again_for_what_came_since_its_scan(tmp_path):
    async def test():
        notifier = FileNotifier()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(notifier.run)
            with notifier.subscribe() as first, notifier.subscribe() as second:
                for subscription in (first, second):
                    subscription.listen([str(tmp_path)])
                    with trio.fail_after(60):
                        await subscription.wait(3600)
                    assert subscription.take_changes() is None
            nursery.cancel_scope.cancel()

    trio.run(test)
