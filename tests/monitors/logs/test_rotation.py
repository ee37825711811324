"""The real logrotate, in the modes that its manual offers."""

import gzip
import os
import subprocess
from itertools import count

import pytest

from tests.harness import require_program
from tests.monitors.rigs import append, expect_runs, next_tick, outage
from tests.monitors.rigs import monitor as start_monitor

XZ = "compress; compresscmd /usr/bin/xz; uncompresscmd /usr/bin/unxz"
LOSSLESS = [
    "create",
    "nocreate",
    "copy",
    "copytruncate",
    "renamecopy",
    "create; compress",
    "nocreate; compress",
    "copy; compress",
    "copytruncate; compress",
    "renamecopy; compress",
    "create; compress; delaycompress",
    "copytruncate; compress; delaycompress",
    f"create; {XZ}; compressext .xz",
    f"create; {XZ}; compressext .gz",
    "create; compress; compresscmd /usr/bin/bzip2; compressext .bz2",
    "create; compress; compresscmd /usr/bin/zstd; compressext .zst",
    "create; dateext; dateformat -%Y%m%d-NUMBER",
    "copytruncate; compress; dateext; dateyesterday; dateformat .%Y-%m-%d_NUMBER",
    "create; extension .log",
    "nocreate; compress; extension .log",
    "create; compress; addextension .old",
    "create; start 0",
    "create; olddir old",
    "nocreate; compress; olddir old",
    "copytruncate; compress; olddir old",
    "renamecopy; olddir old",
    "create; compress; shred; shredcycles 1",
    "create; compress; rotate 1",
]
FAR = "olddir ../../far/away"


@pytest.fixture
def logrotate(log, tmp_path):
    program = require_program("logrotate")
    numbers = count()
    for folder in ("old", "../archive", "../../far/away"):
        (log.parent / folder).mkdir(parents=True)

    def run(options):
        lines = options.replace("NUMBER", str(next(numbers))).split("; ")
        for line in lines:
            if line.startswith("compresscmd"):
                require_program(os.path.basename(line))
        config = tmp_path / "logrotate.conf"
        config.write_text("\n".join([f"{log} {{", "rotate 9", "missingok", *lines, "}\n"]))
        config.chmod(0o644)
        command = [program, "--force", "--state", tmp_path / "status", config]
        subprocess.run(command, check=True)

    return run


@pytest.mark.parametrize("options", LOSSLESS)
def test_a_line_just_before_each_rotation_counts_once(watch, log, logrotate, options):
    monitor = watch()
    for number in range(5):
        append(log, f"E {number}\n")
        logrotate(options)
        assert monitor.look("line") == [f"E {number}"]
    assert (monitor.look(), monitor.gaps, monitor.trouble) == ([], [], "")


@pytest.mark.parametrize("killed", [True])
@pytest.mark.parametrize("options", [each for each in LOSSLESS if "rotate 1" not in each])
def test_five_rotations_during_an_outage_keep_their_order(watch, log, logrotate, options):
    monitor = watch()
    for number in range(5):
        append(log, f"E {number}\n")
        logrotate(options)
    append(log, "E 5\n")
    assert monitor.look("line") == [f"E {number}" for number in range(6)]
    assert (monitor.look(), monitor.gaps, monitor.trouble) == ([], [], "")


@pytest.mark.parametrize("options", ["create; compress", "nocreate; compress", "copytruncate"])
def test_the_same_line_counts_each_time(watch, log, logrotate, options):
    monitor = watch()
    for _ in range(3):
        append(log, "E again\n")
        logrotate(options)
        assert monitor.look("line") == ["E again"]


@pytest.mark.parametrize("options", ["create; compress", "copytruncate; compress; delaycompress"])
def test_to_rotate_a_quiet_log_is_no_gap(watch, logrotate, options):
    monitor = watch()
    for _ in range(3):
        logrotate(options)
        assert (monitor.look(), monitor.gaps) == ([], [])


@pytest.mark.parametrize("killed", [True])
@pytest.mark.parametrize(
    "name",
    [
        "app.log2027010{}",
        "app2027010{}.log",
        "app__2027-01-0{}_00-00-00.log",
        "app.log.0{}Jan2027",
        "app.log.2027010{}T100000Z",
    ],
)
def test_rotations_between_two_looks_are_found_by_any_usual_name(watch, log, name):
    monitor = watch()
    for number in range(1, 4):
        append(log, f"E {number}\n")
        log.rename(log.with_name(name.format(number)))
        next_tick()
    log.with_name("app2.log").write_text("E of another program\n")
    assert monitor.look("line") == ["E 1", "E 2", "E 3"]


def rotate_to(log, *names):
    """Each of the old files holds one new line, which has its name."""
    for name in names:
        append(log, f"E {name}\n")
        log.rename(log.with_name(name))
        next_tick()


@pytest.mark.parametrize("killed", [True])
def test_so_are_those_that_are_named_for_a_weekday(watch, log):
    monitor = watch()
    rotate_to(log, "app.log.Mon", "app.log.Tue", "app.log-Wednesday")
    append(log.with_name("app-mon.log"), "E of another program\n")
    assert monitor.look("line") == ["E app.log.Mon", "E app.log.Tue", "E app.log-Wednesday"]
    assert monitor.gaps == []


def test_a_rotation_under_an_unknown_name_is_a_gap_if_it_was_never_seen_as_the_log(watch, log):
    append(log.with_name("@40a0.s"), "E older\n")
    monitor = watch()
    rotate_to(log, "@40a9.s")
    append(log.with_name("state"), "of another kind\n")
    append(log, "E 1\n")
    assert (monitor.look("line"), monitor.gaps) == (["E @40a9.s", "E 1"], [])
    next_tick()
    rotate_to(log, "@40b1.s", "@41ff.s")
    assert (monitor.look("line"), monitor.look()) == (["E @40b1.s"], [])
    assert monitor.gaps == [
        f"{log.parent}/@41ff.s seems to be a rotation of {log}; its lines may have been missed"
    ]


def test_an_old_rotation_that_is_touched_beside_an_empty_log_does_not_count(watch, log):
    old = log.rename(log.with_name("app.log.1"))
    log.touch()
    monitor = watch()
    next_tick()
    old.touch()
    log.with_name("other.log").touch()
    assert (monitor.look(), monitor.gaps) == ([], [])


@pytest.mark.parametrize("killed", [True])
def test_but_one_that_the_log_is_copied_over_does(watch, log):
    old = log.rename(log.with_name("app.log.1"))
    log.touch()
    monitor = watch()
    next_tick()
    append(log, "E 1\n")
    old.write_bytes(log.read_bytes())
    log.write_text("")
    assert (monitor.look("line"), monitor.gaps) == (["E 1"], [])


@pytest.mark.parametrize("looks_meanwhile", [False, True])
def test_a_log_that_an_editor_saves_beside_its_backup_repeats_nothing(watch, log, looks_meanwhile):
    monitor = watch()
    append(log, "E 1\n")
    backup = log.rename(log.with_name("app.log~"))
    log.touch()
    found = []
    if looks_meanwhile:
        found += monitor.look("line")
    append(log, backup.read_text() + "E 2\n")
    assert (found + monitor.look("line"), monitor.gaps) == (["E 1", "E 2"], [])


@pytest.mark.parametrize("killed", [False])
def test_a_log_that_is_moved_aside_in_another_way_may_say_the_same_again(watch, log):
    monitor = watch()
    log.rename(log.with_name("app.log.bak"))
    append(log, "E old\n")
    assert monitor.look("line") == ["E old"]


@pytest.mark.parametrize(
    "script",
    [
        "tail -n 300 app.log > kept; mv kept app.log",
        "tail -n 300 app.log > kept; cat kept > app.log",
        "sed -i 1,100d app.log",
    ],
)
def test_the_lines_that_a_trimmed_log_keeps_do_not_count_again(watch, log, script):
    append(log, "".join(f"E old {number}\n" for number in range(500)))
    monitor = watch()
    append(log, "E 1\n")
    subprocess.run(script, shell=True, cwd=log.parent, check=True)
    append(log, "E 2\n")
    assert (monitor.look("line"), monitor.look()) == (["E 1", "E 2"], [])


def test_a_log_that_starts_afresh_with_the_same_lines_is_not_taken_for_trimmed(watch, log):
    append(log, "E again\n" * 500)
    monitor = watch()
    log.write_text("E again\n" * 200)
    assert len(monitor.look()) == 200


def test_nor_is_one_that_says_what_an_expired_rotation_has_said(watch, log, logrotate):
    daily_output = "".join(f"step {number}\n" for number in range(200)) + "E failed\n"
    monitor = watch()
    for day in range(3):
        logrotate("create; rotate 1")
        append(log, f"day {day}\n{daily_output}")
        assert monitor.look("line") == ["E failed"]


def test_an_olddir_beside_the_logs_folder_is_found(watch, log, logrotate):
    monitor = watch()
    for number in range(3):
        append(log, f"E {number}\n")
        logrotate("copytruncate; compress; olddir ../archive")
        assert (monitor.look("line"), monitor.gaps) == ([f"E {number}"], [])


@pytest.mark.parametrize(
    "options", [f"create; {FAR}", f"create; compress; {FAR}", "create; rotate 0"]
)
def test_a_running_engine_follows_anywhere_and_a_stopped_one_tells_of_a_gap(
    watch, log, logrotate, options, killed
):
    monitor = watch()
    for number in range(3):
        append(log, f"E {number}\n")
        logrotate(options)
        assert monitor.look("line") == ([] if killed else [f"E {number}"])
    assert len(monitor.gaps) == (3 if killed else 0)


@pytest.mark.parametrize("killed", [False])
def test_an_olddir_that_was_seen_once_is_searched_after_an_outage(watch, log, logrotate):
    monitor = watch()
    for number in range(3):
        append(log, f"E {number}\n")
        logrotate(f"create; compress; {FAR}")
        assert (monitor.look("line"), monitor.gaps) == ([f"E {number}"], [])
        monitor.stop()


@pytest.mark.parametrize(
    "options",
    [
        "copytruncate; rotate 0",
        "create; rotate 0; shred; shredcycles 1",
        f"copytruncate; {FAR}",
        "copytruncate; compress; compresscmd /usr/bin/base64; compressext .b64",
    ],
)
def test_lines_that_rotation_puts_out_of_reach_are_a_gap(watch, log, logrotate, options):
    monitor = watch()
    for number in range(1, 3):
        next_tick()
        append(log, "E lost\n")
        logrotate(options)
        assert (monitor.look(), len(monitor.gaps)) == ([], number)
    append(log, "E next\n")
    assert monitor.look("line") == ["E next"]


@pytest.mark.parametrize("killed", [False])
def test_a_writer_is_followed_in_a_log_that_was_compressed_under_it(watch, log, logrotate):
    monitor = watch()
    with open(log, "a", buffering=1) as writer:
        for number in range(2):
            writer.write(f"E {number}\n")
            logrotate("create; compress")
            assert monitor.look("line") == [f"E {number}"]
    assert (monitor.look(), monitor.gaps) == ([], [])


@pytest.mark.parametrize("killed", [True])
def test_a_damaged_archive_is_read_as_far_as_it_goes_and_is_a_gap(watch, log):
    monitor = watch()
    text = log.read_bytes() + b"E 1\n" + os.urandom(100_000).hex().encode()
    log.with_name("app.log.1.gz").write_bytes(gzip.compress(text)[:-1000])
    log.unlink()
    assert (monitor.look("line"), monitor.look()) == (["E 1"], [])
    assert ["gzip cannot unpack all of it" in gap for gap in monitor.gaps] == [True]


def test_a_wildcard_that_fits_the_archives_repeats_nothing(watch, log, logrotate):
    monitor = watch("app.log*")
    for number in range(3):
        append(log, f"E {number}\n")
        logrotate("create; compress; delaycompress")
        assert (monitor.look("line"), monitor.gaps) == ([f"E {number}"], [])


def test_other_programs_logs_nearby_are_not_taken_for_rotations(watch, log):
    monitor = watch("new.log")
    (log.parent / "other").mkdir()
    for name in ("new-2.log", "new.log.1.sha256", "other/new.log", "other/new.log.1"):
        append(log.parent / name, "E foreign\n")
    assert monitor.look() == []


@pytest.mark.parametrize("killed", [False])
def test_to_delete_a_log_under_a_wildcard_is_no_gap(watch, log):
    monitor = watch(f"{log.parent}/*.log", host="db1")
    log.unlink()
    assert (monitor.look(), monitor.gaps) == ([], [])


def test_an_old_rotation_is_not_new_after_the_clock_was_set_back(watch, log, logrotate):
    logrotate("create")
    ahead = log.stat().st_mtime + 60
    for path in (log.with_name("app.log.1"), log, log.parent):
        os.utime(path, (ahead, ahead))
    monitor = watch()
    append(log, "E new\n")
    assert monitor.look("line") == ["E new"]


@pytest.mark.parametrize("killed", [False])
@pytest.mark.parametrize("calls", range(1, 13))
@pytest.mark.parametrize("options", ["create; compress", "copytruncate"])
def test_a_rotation_at_any_step_of_a_round_loses_and_repeats_nothing(
    watch, log, logrotate, options, calls
):
    monitor = watch()
    append(log, "E 1\n")
    logrotate(options)
    append(log, "E 2\n")

    def rotate_again():
        next_tick()
        logrotate(options)
        append(log, "E 3\n")

    monitor.before_probe = [None] * (calls - 1) + [rotate_again]
    found = []
    while monitor.before_probe:
        found += monitor.look("line")
    found += monitor.look("line") + monitor.look("line")
    assert (found, monitor.gaps) == (["E 1", "E 2", "E 3"], [])


def test_an_engine_starts_one_generation_for_each_line(site, log, logrotate):
    start_monitor(site, f'wait_log = {{ path = "{log}", match = "E" }}', "line")
    for number in range(6):
        with outage(site, killed=number == 3):
            append(log, f"E {number}\n")
            logrotate("create; compress")
    expect_runs(site, *(f"E {number}" for number in range(6)))
