"""The log monitor, look by look."""

import os
import random
import shutil
import time
import zlib
from itertools import count

import pytest

from engine.model.events import LogLines, PathSpec
from engine.model.limits import MAX_LINE_BYTES
from engine.monitors.logs import monitor as logs
from engine.monitors.logs import reading
from engine.monitors.logs.monitor import monitor_logs
from tests.monitors.rigs import append, next_tick


def rotate(log, how):
    for number in range(30, 0, -1):
        if (older := log.with_name(f"app.log.{number}")).exists():
            older.rename(log.with_name(f"app.log.{number + 1}"))
    (shutil.copyfile if how == "copy" else shutil.move)(log, log.with_name("app.log.1"))
    log.write_bytes(b"")


def test_only_new_lines_count_unless_from_start(watch, log):
    assert watch(from_start=True, first_look=False).look("line") == ["E old"]
    monitor = watch()
    append(log, "quiet\nE new\n")
    assert [one.information for one in monitor.look()] == [{"path": str(log), "line": "E new"}]
    assert monitor.look() == []


def test_and_or_exclude_and_named_groups(watch, log):
    monitor = watch(
        match=(("abc", r"def(?P<n>\d)"), ("^ghi$",), (r"\Ajkl",)), exclude=(("test", "only"),)
    )
    append(log, "abc\ndef1\ndef2 abc\nghi\nghij\njkl test\njkl test only\n")
    found = [(one.information["line"], one.information.get("n")) for one in monitor.look()]
    assert found == [("def2 abc", "2"), ("ghi", None), ("jkl test", None)]


def test_a_half_written_line_waits_for_its_end(watch, log):
    append(log, "E be")
    monitor = watch()
    append(log, "gun\nE ha")
    assert monitor.look("line") == ["E begun"]
    append(log, "lf\n")
    assert monitor.look("line") == ["E half"]


def test_a_line_written_before_the_first_look_counts_and_a_late_look_says_so(
    watch, log, monkeypatch
):
    monkeypatch.setattr(logs, "_LATE", 0.0)
    monitor = watch(first_look=False)
    next_tick()
    append(log, "E new\n")
    assert monitor.look("line") == ["E new"]
    assert monitor.gaps == [f"lines written to {log} before it could first be read may be missed"]


def test_several_logs_one_of_which_appears_later(watch, log):
    monitor = watch("app.log", "later/*.log", "./app.log")
    append(log, "E 1\n")
    (log.parent / "later").mkdir()
    append(log.parent / "later/b.log", "E 2\n")
    assert monitor.look("path") == [str(log), str(log.parent / "later/b.log")]


@pytest.mark.parametrize(
    "encoding", ["utf-8-sig", "cp932", "euc_jp", "utf-16", "utf-16-be", "utf-32"]
)
def test_encodings(watch, log, encoding):
    text = "障害 上\r\n上一\r\n障害 表\r\n".encode(encoding)  # in UTF-16, 上 holds a newline's byte
    monitor = watch("new.log", match=(("^障害 .$",),), encoding=encoding)
    found = []
    for start in range(0, len(text), 7):
        append(log.with_name("new.log"), text[start : start + 7])
        found += monitor.look("line")
    assert found == ["障害 上", "障害 表"]


def test_bad_bytes_and_cr_hide_no_match(watch, log):
    monitor = watch(match=(("^E.*d$",),))
    append(log, b"E \xff\0 bad\nE crlf end\r\n10%\rE redrawn end\n\xe3\n")
    assert monitor.look("line") == ["E \ufffd\ufffd bad", "E crlf end", "10%\rE redrawn end"]


def test_a_long_line_is_matched_once_on_its_start(watch, log):
    monitor = watch(match=(("E(?P<n>[0-9])",),))
    append(log, b"x" * (MAX_LINE_BYTES - 2) + b"E1" + b"x" * 3 * MAX_LINE_BYTES)
    assert monitor.look("n") == ["1"]
    append(log, b"E2\n" + b"x" * MAX_LINE_BYTES + b"E3\nE4\n")
    assert monitor.look("n") == ["4"]


def test_a_flood_is_reported_in_batches_that_can_be_resumed(watch, log):
    monitor, lines = watch(), [f"E {number}" for number in range(5000)]
    append(log, "\n".join(lines) + "\n")
    assert monitor.look("line") == lines
    monitor.stop()
    first = next(sighting for sighting in monitor.sightings if sighting.occurrences)
    monitor.cursor = first.cursor
    assert len(first.occurrences) < 2000 and monitor.look("line") == lines[len(first.occurrences) :]


@pytest.mark.parametrize("how", ["rename", "copy"])
@pytest.mark.parametrize("empty", [False, True])
def test_several_rotations_between_two_looks(watch, log, how, empty):
    rotate(log, how)
    append(log, "" if empty else "E older\n")
    monitor = watch()
    for number in range(3):
        next_tick()
        append(log, f"E {number}\n")
        rotate(log, how)
    append(log, "E 3\n")
    assert (monitor.look("line"), monitor.look(), monitor.gaps) == (
        ["E 0", "E 1", "E 2", "E 3"],
        [],
        [],
    )


def test_a_look_between_the_copy_and_the_truncation(watch, log):
    monitor = watch()
    append(log, "E 1\n")
    shutil.copyfile(log, log.with_name("app.log.1"))
    append(log, "E 2\n")
    assert monitor.look("line") == ["E 1", "E 2"]
    log.write_text("E 3\n")
    assert monitor.look("line") == ["E 3"]


def test_a_writer_that_does_not_append_leaves_a_hole(watch, log):
    monitor = watch(match=(("^E",),))
    with open(log, "wb") as file:
        file.seek(3 * MAX_LINE_BYTES)
        file.write(b"E 1\n")
    assert monitor.look("line") == ["E 1"]


def test_a_log_replaced_by_a_longer_copy_repeats_nothing(watch, log):
    monitor = watch()
    (copy := log.with_name("new")).write_text("E old\nE 1\n")
    copy.rename(log)
    assert monitor.look("line") == ["E 1"]


def test_a_rotated_log_needs_no_final_newline(watch, log, monkeypatch):
    monitor = watch()
    append(log, "E last")
    rotate(log, "rename")
    assert monitor.look() == []
    monkeypatch.setattr(reading, "LAST_LINE_AFTER", -1.0)
    assert monitor.look("line") == ["E last"]


def test_a_log_that_went_unwatched_is_a_gap(watch, log, killed):
    monitor = watch()
    log.unlink()
    append(log, "E 1\n")
    assert monitor.look("line") == ["E 1"]
    assert ["lines may have been missed" in gap for gap in monitor.gaps] == [True] * killed


def test_an_unreadable_log_holds_up_no_other_and_loses_nothing(watch, open_folder, as_nobody):
    for name in "ab":
        (open_folder / name).touch()
    monitor = watch("a", "b", folder=open_folder)
    (open_folder / "a").chmod(0o600)
    for name in "ab":
        append(open_folder / name, f"E {name}\n")
    with as_nobody():
        assert (monitor.look("line"), monitor.trouble) == (
            ["E b"],
            f"cannot read {open_folder}/a: Permission denied",
        )
    assert (monitor.look("line"), monitor.trouble) == (["E a"], "")


def test_an_edited_path_starts_at_its_end(watch, log):
    append(other := log.with_name("other.log"), "E old\n")
    monitor = watch()
    monitor.stop()
    monitor.source = LogLines((PathSpec("other.log"),), (("E",),))
    assert monitor.look() == []
    for path in (log, other):
        append(path, f"E {path.name}\n")
    assert monitor.look("line") == ["E other.log"]


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_writes_rotations_and_outages(watch, log, seed):
    monitor, dice, written, found = watch(), random.Random(seed), [], []
    for number in range(60):
        step = dice.choice(["match", "match", "quiet", "look", "outage", "rename", "copy"])
        if step in ("match", "quiet"):
            append(log, f"{'E' if step == 'match' else 'q'} {number}\n")
            written += [f"E {number}"] * (step == "match")
        elif step in ("look", "outage"):
            monitor.unreachable = step == "outage"
            found += monitor.look("line")
        else:
            rotate(log, step)
    monitor.unreachable = False
    assert sorted(found + monitor.look("line")) == sorted(written)


@pytest.mark.parametrize("reads", range(1, 5))
def test_a_line_written_between_two_reads_of_one_look_repeats_nothing(
    watch, log, monkeypatch, reads
):
    monitor, pread, calls = watch(), os.pread, count(1)

    def racing(*arguments):
        data = pread(*arguments)
        if next(calls) == reads:
            append(log, "E two\n")
        return data

    monkeypatch.setattr(os, "pread", racing)
    append(log, "E one\n")
    found = monitor.look("line")
    append(log, "E three\n")
    assert sorted([*found, *monitor.look("line"), *monitor.look("line")]) == [
        "E one",
        "E three",
        "E two",
    ]


def test_a_backlog_is_dated_truly_across_batches_and_restarts(watch, log):
    monitor = watch()
    append(log, "".join(f"E {number}\n" for number in range(25_000)))
    written = time.time()
    next_tick()
    append(log, "quiet, and later\n")
    found = []
    while len(found) < 25_000:  # each time, only about 10,000 are accepted
        monitor.look()
        monitor.stop()
        for sighting in monitor.sightings[:16]:
            found += sighting.occurrences
            monitor.cursor = sighting.cursor
    assert len(found) == 25_000
    assert all(occurrence.may_be_by(written) for occurrence in found)


def test_a_monitor_that_stood_still_dates_lines_from_its_last_look(watch, log):
    monitor = watch()
    append(log, "E in time\n")
    limit = time.time()
    next_tick()
    append(log, "quiet\n")
    assert [found.may_be_by(limit) for found in monitor.look()] == [True]
    append(log, "E late\n")
    assert [found.may_be_by(limit) for found in monitor.look()] == [False]


def test_lines_in_many_logs_share_a_sighting(watch, log):
    paths = [log.with_name(f"{number}.log") for number in range(100)]
    monitor = watch("*.log")
    for path in paths:
        append(path, "E\n")
    assert len(monitor.look()) == 100
    assert sum(bool(sighting.occurrences) for sighting in monitor.sightings) < 10


def test_many_logs_are_read_with_few_cursors(watch, log):
    paths = [log.with_name(f"{number}.log") for number in range(200)]
    for path in paths:
        append(path, "old\n")
    next_tick()
    monitor = watch("*.log")
    cursors = len(monitor.sightings)
    for path in paths:
        append(path, "fine\n")
    assert monitor.look() == []
    assert cursors + len(monitor.sightings) < len(paths) / 10


def test_a_cursor_of_state_format_1_is_taken_up(watch, log):
    monitor = watch()
    monitor.stop()
    [track] = monitor.cursor["tracks"]
    checksum = zlib.crc32(b"E old\n")
    old = {"log": str(log), "path": str(log), "identity": track["identity"], "offset": 6}
    old |= {"marks": [checksum, checksum], "mtime": track["mtime"]}
    monitor.cursor = {"begun": ["app.log"], "tracks": [old], "complete": track["mtime"]}
    append(log, "E 1\n")
    rotate(log, "copy")
    assert (monitor.look("line"), monitor.gaps) == (["E 1"], [])


def test_a_cursor_from_before_paths_were_known_by_their_parameters(stepper, log):
    source = LogLines((PathSpec("${APP}.log"),), (("E",),))
    monitor = stepper(monitor_logs, source, log.parent, APP="app")
    assert monitor.look() == []
    monitor.stop()
    monitor.cursor["begun"] = ["${APP}.log"]
    append(log, "E new\n")
    assert monitor.look("line") == ["E new"]


def test_a_log_in_utf_16_is_trouble_and_its_lines_wait_for_the_encoding(watch, log):
    log.write_text("E old\r\n", "utf-16")
    monitor = watch()
    append(log, "E new\r\n".encode("utf-16-le"))
    assert monitor.look() == []
    assert monitor.trouble == f'{log} is in UTF-16; write encoding = "utf-16"'
    mended = watch(encoding="utf-16", first_look=False)
    mended.cursor = monitor.cursor
    assert (mended.look("line"), mended.gaps) == (["E new"], [])
