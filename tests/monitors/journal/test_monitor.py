"""The real `journalctl`, on journals that `systemd-journal-remote` writes."""

import json
import os
import shutil
import struct
import subprocess
import time

import pytest

from engine.model.events import Journal, PathSpec
from engine.monitors.journal import monitor as journal
from tests.harness import require, require_program
from tests.monitors.rigs import RECORD, expect_runs, monitor, outage

WRITER = "/lib/systemd/systemd-journal-remote"


@pytest.fixture
def write(site):
    require_program("journalctl")
    require(os.path.exists(WRITER), "systemd-journal-remote")

    def export(fields):
        """A field `at` is the record's time, and `boot` a digit that stands for its boot."""
        fields = dict(fields)
        micros = round(fields.pop("at", time.time()) * 10**6)
        text = (
            f"__REALTIME_TIMESTAMP={micros}\n"
            f"__MONOTONIC_TIMESTAMP={fields.pop('uptime', micros % 10**13)}\n"
            f"_BOOT_ID={fields.pop('boot', 'a') * 32}\n"
        ).encode()
        for name, value in fields.items():
            data = value if isinstance(value, bytes) else str(value).encode()
            text += name.encode() + b"\n" + struct.pack("<Q", len(data)) + data + b"\n"
        return text + b"\n"

    def write(*records, file="a.journal"):
        folder = site.folder / "journal"
        folder.mkdir(exist_ok=True)
        data = b"".join(
            export(record if isinstance(record, dict) else {"MESSAGE": record})
            for record in records
        )
        subprocess.run(
            [WRITER, f"--output={folder / file}", "-"], input=data, check=True, capture_output=True
        )

    return write


@pytest.fixture
def watch(stepper, site):
    return lambda **keys: stepper(
        journal.monitor_journal, Journal(directory=PathSpec("journal"), **keys), site.folder
    )


def test_a_successful_audit_in_the_security_log(site, write, killed):
    write({"SYSLOG_FACILITY": 10, "MESSAGE": "Accepted password for yesterday"})
    wait = 'wait_journal = { log = "Security", audit = "success", directory = "journal" }'
    wait += ', pass = { V = "message" }'
    site.write("net", f'{RECORD}\njobs.record.after = "it"\njobs.it = {{ {wait} }}')
    site.serve().start("net")
    with outage(site, killed):
        write(
            {"SYSLOG_FACILITY": 10, "MESSAGE": "Failed password for op"},
            {"SYSLOG_FACILITY": 1, "MESSAGE": "Accepted an order"},
            {"SYSLOG_FACILITY": 10, "MESSAGE": "Accepted password for op"},
        )
    expect_runs(site, "Accepted password for op")


def test_another_machine_goes_on_in_a_copy_and_takes_up_its_own_at_the_end(site, write, watch):
    write("long ago")
    own = site.root / "own"
    own.mkdir()
    (site.folder / "journal").rename(own / "journal")
    write("before")
    monitor = watch()
    monitor.take_over("east", site.folder)
    assert monitor.look() == []
    write("one")
    assert monitor.look("message") == ["one"]

    monitor.take_over("west", own)
    assert (monitor.look(), len(monitor.gaps)) == ([], 1)
    monitor.take_over("east", site.folder)
    assert (monitor.look(), len(monitor.gaps)) == ([], 2)

    write("two")
    shutil.copytree(site.folder, site.root / "copy")
    monitor.take_over("north", site.root / "copy")
    assert (monitor.look("message"), len(monitor.gaps)) == (["two"], 2)


def test_records_start_one_generation_each_through_an_outage(site, write):
    monitor(site, 'wait_journal = { directory = "journal" }', "message")
    write("1", "2")
    expect_runs(site, "1", "2")
    with outage(site):
        write("3")
        write("4", file="b.journal")
    expect_runs(site, "1", "2", "3", "4")


RECORDS = {
    "kernel": {"_TRANSPORT": "kernel", "PRIORITY": 2},
    "daemon": {"SYSLOG_FACILITY": 3, "PRIORITY": 3, "SYSLOG_IDENTIFIER": "ntpd"},
    "output": {"SYSLOG_FACILITY": 3, "_TRANSPORT": "stdout", "_SYSTEMD_UNIT": "pay.service"},
    "about": {"_PID": 1, "UNIT": "pay.service", "PRIORITY": 4},
    "audit": {"_TRANSPORT": "audit", "_AUDIT_FIELD_RES": "failed"},
    "Invalid user res=success": {"SYSLOG_FACILITY": 4},
}


@pytest.mark.parametrize("killed", [False])
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"log": "system"}, ["kernel", "daemon", "about"]),
        ({"log": "application"}, ["output"]),
        ({"log": "pay"}, ["output", "about"]),
        ({"levels": ("error", "warning")}, ["daemon", "about"]),
        ({"audit": "failure"}, ["audit", "Invalid user res=success"]),
        ({"identifiers": ("ntpd",)}, ["daemon"]),
        ({"message": "^a"}, ["about", "audit"]),
    ],
)
def test_what_fits(watch, write, keys, expected):
    monitor = watch(**keys)
    write(*({"MESSAGE": message} | fields for message, fields in RECORDS.items()))
    assert monitor.look("message") == expected


def test_what_is_passed_and_binary_and_long_messages(watch, write):
    write("old")
    monitor = watch()
    write({"MESSAGE": b"a\xff\n\0", "PRIORITY": 3, "_HOSTNAME": "db1", "_COMM": "pay"}, "x" * 9000)
    first, second = (one.information for one in monitor.look())
    assert first.pop("time") and second["message"] == "x" * 9000
    assert first == {
        "message": "a\ufffd\n\ufffd",
        "level": "error",
        "identifier": "pay",
        "host": "db1",
    }
    assert (monitor.look(), monitor.trouble, monitor.gaps) == ([], "", [])


@pytest.mark.parametrize("killed", [False])
def test_more_records_than_a_batch(watch, write):
    monitor, messages = watch(), [str(number) for number in range(2100)]
    write(*messages)
    assert monitor.look("message") == messages


def test_a_vacuumed_journal_is_a_gap(watch, write, site):
    monitor = watch()
    write("1")
    assert monitor.look("message") == ["1"]
    write("lost")
    (site.folder / "journal/a.journal").unlink()
    write("2", file="b.journal")
    assert (monitor.look("message"), len(monitor.gaps)) == (["2"], 1)


def test_without_journalctl_the_trouble_says_so(watch, write, monkeypatch):
    monitor = watch()
    write("1")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert (monitor.look(), monitor.trouble) == (
            [],
            "cannot run journalctl: No such file or directory",
        )
    assert (monitor.look("message"), monitor.trouble) == (["1"], "")


@pytest.mark.parametrize("killed", [False])
def test_sshd_stands_for_the_programs_into_which_it_was_split(watch, write):
    monitor = watch(log="security", audit="failure", identifiers=("sshd",))
    names = ["sshd", "sshd-session", "sshd-auth", "sshd2"]
    failure = {"MESSAGE": "Failed password for op", "SYSLOG_FACILITY": 4}
    write(*(failure | {"SYSLOG_IDENTIFIER": name} for name in names))
    assert monitor.look("identifier") == names[:3]


@pytest.mark.parametrize("killed", [False])
def test_a_refused_key_or_user_is_a_failed_audit(watch, write):
    monitor = watch(audit="failure")
    refusals = [
        "Connection closed by authenticating user op 192.0.2.1 port 5 [preauth]",
        "User op from 192.0.2.1 not allowed because listed in DenyUsers",
    ]
    messages = [*refusals, "Disconnected from user op 192.0.2.1 port 5"]
    write(*({"MESSAGE": message, "SYSLOG_FACILITY": 4} for message in messages))
    assert monitor.look("message") == refusals


@pytest.mark.parametrize("boot", "ab")
def test_a_late_record_of_another_machine_counts_once(watch, write, boot):
    write({"MESSAGE": "old", "boot": boot, "at": time.time() - 90}, file="b.journal")
    monitor = watch()
    write("1")
    assert monitor.look("message") == ["1"]
    for file in ("b.journal", "c.journal"):
        write({"MESSAGE": file, "boot": boot, "at": time.time() - 30}, file=file)
        assert monitor.look("message") == [file]
    assert (monitor.look(), monitor.gaps) == ([], [])


@pytest.mark.parametrize("seen_meanwhile", [False, True])
def test_a_flush_repeats_nothing(watch, write, site, seen_meanwhile):
    def record(message):
        return {"MESSAGE": message, "at": time.time()}

    write({"MESSAGE": "last boot", "boot": "b", "at": time.time() - 90}, file="var.journal")
    write(old := record("old"), file="run.journal")
    monitor = watch()
    write(first := record("1"), file="run.journal")
    assert monitor.look("message") == ["1"]
    write(old, file="var.journal")
    assert not seen_meanwhile or monitor.look() == []
    write(second := record("2"), file="run.journal")
    write(first, second, "3", file="var.journal")
    (site.folder / "journal/run.journal").unlink()
    assert (monitor.look("message"), monitor.look(), monitor.gaps) == (["2", "3"], [], [])


def test_a_clock_that_was_set_back_brings_no_old_record_and_hides_no_new_one(watch, write):
    write({"MESSAGE": "old", "at": time.time() + 60, "uptime": 1})
    monitor = watch()
    assert monitor.look() == []
    write({"MESSAGE": "new", "at": time.time() - 60}, file="b.journal")
    assert monitor.look("message") == ["new"]


def test_a_cursor_of_state_format_1_is_taken_up(watch, write, site):
    monitor = watch()
    write("read")
    command = ["journalctl", "--output=json", f"--directory={site.folder}/journal"]
    last = json.loads(subprocess.check_output(command))["__CURSOR"]
    monitor.cursor = {"in": "journal", "after": last}
    write("new")
    assert (monitor.look("message"), monitor.look(), monitor.gaps) == (["new"], [], [])
