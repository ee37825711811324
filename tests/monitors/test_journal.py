"""The real `journalctl`, on journals that `systemd-journal-remote` writes."""

import os
import struct
import subprocess
import time

import pytest

from engine.model.events import Journal, PathSpec
from engine.monitors import journal
from tests.harness import require, require_program
from tests.monitors.rigs import RECORD, expect_runs, monitor, outage

WRITER = "/lib/systemd/systemd-journal-remote"


@pytest.fixture
def write(site):
    require_program("journalctl")
    require(os.path.exists(WRITER), "systemd-journal-remote")

    def export(fields):
        micros = time.time_ns() // 1000
        text = f"__REALTIME_TIMESTAMP={micros}\n__MONOTONIC_TIMESTAMP={micros % 10**13}\n_BOOT_ID={'ab' * 16}\n".encode()
        for name, value in fields.items():
            data = value if isinstance(value, bytes) else str(value).encode()
            text += name.encode() + b"\n" + struct.pack("<Q", len(data)) + data + b"\n"
        return text + b"\n"

    def write(*records, file="a.journal"):
        (folder := site.folder / "journal").mkdir(exist_ok=True)
        data = b"".join(
            export(one if isinstance(one, dict) else {"MESSAGE": one}) for one in records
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
    wait = 'wait_journal = { log = "Security", audit = "success", directory = "journal" }, pass = { V = "message" }'
    site.write("net", f'{RECORD}\njobs.record.after = "it"\njobs.it = {{ {wait} }}')
    site.serve().start("net")
    with outage(site, killed):
        write(
            {"SYSLOG_FACILITY": 10, "MESSAGE": "Failed password for op"},
            {"SYSLOG_FACILITY": 1, "MESSAGE": "Accepted an order"},
            {"SYSLOG_FACILITY": 10, "MESSAGE": "Accepted password for op"},
        )
    expect_runs(site, "Accepted password for op")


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
