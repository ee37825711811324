from datetime import UTC, datetime

import pytest

from engine.model.events import EventLog, PathSpec
from engine.monitors.logs.monitor import monitor_logs
from tests.harness import until
from tests.monitors.forwarded import FORMS, Logged, nxlog_community, winlogbeat_8
from tests.monitors.rigs import append, expect_runs, has_looked, monitor, monitor_row, outage

DISK = Logged("disk", id=7, log="System", level=2, audit="", source="Disk", computer="FS1")
RECORDS = (
    Logged("logon"),
    Logged("refused", id=4625, audit="failure"),
    DISK,
    Logged("zone\r\nloaded", id=2, log="DNS Server", level=4, audit="", computer="DC10"),
)


@pytest.fixture
def events(log):
    log.write_text("")
    return log


@pytest.fixture
def wait(stepper, events):
    def make(**keys):
        source = EventLog((PathSpec(events.name),), **keys)
        waiting = stepper(monitor_logs, source, events.parent, BOX="fs1")
        assert waiting.look() == []
        return waiting

    return make


@pytest.mark.parametrize(
    ("keys", "messages"),
    [
        ({}, ["logon", "refused", "disk", "zone\nloaded"]),
        ({"logs": ("security",), "audits": ("success",)}, ["logon"]),
        ({"levels": ("error", "critical")}, ["disk"]),
        ({"levels": ("information",), "audits": ("none",)}, ["zone\nloaded"]),
        ({"ids": (4625, 7), "sources": ("DISK",)}, ["disk"]),
        ({"computers": ("dc1",)}, ["logon", "refused"]),
        ({"computers": ("dc1.other.example", "${BOX}")}, ["disk"]),
        ({"message": "(?m)^zone$"}, ["zone\nloaded"]),
    ],
)
def test_each_key_takes_the_same_records_in_every_form(wait, events, keys, messages):
    waiting = wait(**keys)
    append(events, "".join(form(record) for form in FORMS for record in RECORDS))
    assert waiting.look("message") == messages * len(FORMS)
    assert (waiting.trouble, waiting.note, waiting.gaps) == ("", "", [])


def test_a_time_is_passed_with_a_zone_only_if_it_has_one(wait, events):
    waiting = wait()
    append(events, "".join(form(DISK) for form in FORMS))
    append(events, nxlog_community(DISK, EventTime="yesterday"))
    local, *zoned, odd = waiting.look("time")
    assert (local, odd) == ("2027-01-04T09:30:00.000", "yesterday")
    moment = datetime(2027, 1, 4, 0, 30, 0, 169_000, UTC)
    assert [datetime.fromisoformat(time) for time in zoned] == [moment] * 3


def test_lines_that_are_no_records_are_counted_once(wait, events):
    waiting = wait()
    append(events, "\r\nnonsense\n")
    assert waiting.look() == []
    assert "app.log holds no event log record" in waiting.trouble
    append(events, winlogbeat_8(DISK) + "{}\n" + winlogbeat_8(DISK)[:50])
    assert waiting.look("id") == ["7"]
    append(events, winlogbeat_8(DISK)[50:])
    assert waiting.look("id") == ["7"]
    assert waiting.note == "2 lines were passed over, as they are no records"
    assert waiting.trouble == ""


def test_old_lines_tell_whether_a_file_is_the_right_one(wait, events):
    events.write_text(nxlog_community(DISK) + "nonsense\n")
    right = wait()
    append(events, "nonsense\n")
    assert (right.look(), right.trouble) == ([], "")

    events.write_text("<Event/>\n")
    wrong = wait()
    assert "holds no event log record" in wrong.trouble
    events.rename(f"{events}.1")
    events.write_text(nxlog_community(DISK))
    assert (wrong.look("id"), wrong.trouble) == (["7"], "")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp932"])
def test_encodings(wait, events, encoding):
    keys = {} if encoding == "utf-8-sig" else {"encoding": encoding}
    waiting = wait(message="障害", **keys)
    append(events, nxlog_community(DISK._replace(message="表示の障害")).encode(encoding))
    assert waiting.look("message") == ["表示の障害"]


def test_a_level_that_cannot_be_told_is_a_gap_only_if_it_matters(wait, events):
    by_level = wait(levels=("error",))
    by_id = wait(ids=(7,))
    for_another = wait(levels=("error",), ids=(8,))
    append(events, winlogbeat_8(DISK, level="virhe"))
    assert by_level.look() == [] and "its level cannot be told" in by_level.gaps[0]
    assert (by_id.look("level"), by_id.gaps) == (["unknown"], [])
    assert (for_another.look(), for_another.gaps) == ([], [])


def test_a_start_condition_shows_what_it_passes_over(site):
    monitor(site, 'wait_eventlog = { path = "win.json", level = "Error", id = "7" }', "computer")
    append(site.folder / "win.json", "nonsense\n")
    until(site.problems)
    assert "win.json holds no event log record" in site.jobnet("problems").stdout
    with outage(site):
        append(site.folder / "win.json", "more\n" + winlogbeat_8(DISK))
    expect_runs(site, "FS1")
    until(lambda: not site.problems())
    shown = "Windows event 7 at level error in win.json (2 lines were passed over"
    assert shown in monitor_row(site).reason


def test_an_event_job_passes_the_record_and_keeps_its_count(site):
    site.write(
        "net",
        """
        [jobs.seen]
        wait_eventlog = { path = "win.json", log = "system" }
        pass = { A = "id", B = "log", C = "level", D = "source", E = "message", F = "time" }
        [jobs.tell]
        after = "seen"
        run = 'echo "$A $B $C $D $E $F"'
        """,
    )
    site.serve().start("net")
    has_looked(site, "net/seen")
    append(site.folder / "win.json", "nonsense\n" + nxlog_community(DISK))
    assert site.ended("net").status == "succeeded"
    assert site.log("net/tell") == b"7 System error Disk disk 2027-01-04T09:30:00.000\n"
    assert site.view("net/seen").reason == "1 line was passed over, as it is no record"


def test_mistakes_are_found_by_check(site):
    site.write(
        "net",
        """\
        jobs.a.wait_eventlog = { log = "System" }
        jobs.b.wait_eventlog = { path = "x", level = "eror" }
        jobs.c.wait_eventlog = { path = "x", id = 70000 }
        jobs.d.wait_eventlog = { path = "x", audit = "yes" }
        jobs.e = { wait_eventlog.path = "x", pass.A = "line" }
        jobs.f.wait_eventlog = { path = "x", host = "nowhere" }
        """,
    )
    done = site.jobnet("check", code=2)
    lines = [line for line in (done.stdout + done.stderr).splitlines() if "net.toml:" in line]
    causes = ("path", '"error"', "0 to 65535", "success, failure", 'no "line"', "nowhere")
    for number, (line, cause) in enumerate(zip(lines, causes, strict=True), 1):
        assert f"net.toml:{number}" in line and cause in line
