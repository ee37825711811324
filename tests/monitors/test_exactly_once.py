"""Start conditions in a real engine: each occurrence starts one generation, whatever happens."""

import os
import shutil
import time

from engine.model.commands import PostEvent, Reload
from tests.harness import gate, until
from tests.monitors.rigs import (
    RECORD,
    append,
    expect_runs,
    has_looked,
    monitor,
    monitor_row,
    outage,
    runs,
)

FILES = 'wait_file = { path = "in/*", settle = "50ms" }'
LOG = 'wait_log = { path = "app.log", match = "ERROR" }'
FILE_AND_EVENT = f"""
{RECORD.replace("$V", "$FILE $EVENT")}
[start]
when = "WHEN"
events.file = {{ {FILES}, pass = {{ FILE = "name" }} }}
events.event = {{ wait_event = "100", pass = {{ EVENT = "message" }} }}
"""


def test_and_of_a_file_and_an_event(site, killed):
    site.write("net", FILE_AND_EVENT.replace("WHEN", "all"))
    has_looked(site.serve())
    site.write("in/1.csv", "")
    site.write("in/2.csv", "")
    until(lambda: monitor_row(site).reason == "in/* (2 unpaired) and event 100")
    with outage(site, killed):
        assert runs(site) == []
    for message in "abc":
        site.tell(PostEvent("100", message=message))
    with outage(site, killed):
        site.write("in/3.csv", "")
    expect_runs(site, "1.csv a", "2.csv b", "3.csv c")


def test_or_of_a_file_and_an_event(site, killed):
    site.write("net", FILE_AND_EVENT.replace("WHEN", "any"))
    has_looked(site.serve())
    site.tell(PostEvent("100", message="a"))
    expect_runs(site, " a")
    with outage(site, killed):
        site.write("in/1.csv", "")
    expect_runs(site, " a", "1.csv ")


def test_a_file_written_in_chunks_and_one_renamed_run_once_each_when_whole(site, killed):
    monitor(site, FILES, "size")
    (site.folder / "in").mkdir()
    with open(slow := site.folder / "in/slow", "wb", buffering=0) as writer:
        writer.write(b"1")
        with outage(site, killed):
            site.write("draft.txt", "12345").rename(site.folder / "in/renamed")
        expect_runs(site, "5")
        writer.write(b"2")
        until(lambda: time.time() > slow.stat().st_ctime + 0.3)  # far past `settle`
        writer.write(b"3")
    expect_runs(site, "5", "3")


def test_files_during_a_run_and_during_an_outage(site):
    monitor(site, FILES, "name", f'{RECORD}\njobs.slow.run = "{gate("go")}"')
    names = [f"{number}.csv" for number in range(8)]
    site.write("in/0.csv", "")
    expect_runs(site, "0.csv")
    for name in names[1:6]:
        site.write(f"in/{name}", "")
    with outage(site):
        for name in names[6:]:
            site.write(f"in/{name}", "")
    site.touch("go")
    expect_runs(site, *names)


def test_an_input_left_in_place_runs_again_only_when_replaced(site):
    site.write("in/a.csv", "1")
    monitor(site, FILES, "size")
    expect_runs(site, "1")
    append(site.folder / "net.toml", 'description = "edited"\n')
    site.tell(Reload())
    site.restart().write("in/b.csv", "22")
    expect_runs(site, "1", "2")
    site.write("in/a.csv", "333")
    expect_runs(site, "1", "2", "3")


def test_a_writer_goes_on_in_a_renamed_log_and_then_opens_a_new_one(site, killed):
    with open(log := site.folder / "app.log", "a", buffering=1) as writer:
        monitor(site, LOG, "line")
        writer.write("ERROR 1\n")
        with outage(site, killed):
            log.rename(site.folder / "app.log.1")
            log.touch()
            writer.write("ERROR 2\n")
        expect_runs(site, "ERROR 1", "ERROR 2")
        with outage(site, killed):
            writer.write("ERROR 3\n")
            append(log, "ERROR 4\n")
    expect_runs(site, "ERROR 1", "ERROR 2", "ERROR 3", "ERROR 4")


def test_a_truncated_log_regrows_past_the_old_offset(site, killed):
    monitor(site, LOG, "line")
    append(log := site.folder / "app.log", "ERROR 1\n")
    expect_runs(site, "ERROR 1")
    with outage(site, killed):
        append(log, "ERROR 2\n")
        shutil.copyfile(log, site.folder / "app.log.1")
        log.write_text("ERROR 3\n" + "quiet\n" * 100 + "ERROR 4\n")
    expect_runs(site, "ERROR 1", "ERROR 2", "ERROR 3", "ERROR 4")


def test_other_and_longer_content_under_the_same_inode_is_read_from_its_start(site):
    monitor(site, LOG, "line")
    append(log := site.folder / "app.log", "ERROR 1\n")
    expect_runs(site, "ERROR 1")
    with outage(site), open(log, "r+") as file:
        file.write("ERROR 2\nERROR 3\n")
    expect_runs(site, "ERROR 1", "ERROR 2", "ERROR 3")
    assert "lines may have been missed" in monitor_row(site).remark


def test_odd_file_names_stay_one_literal_value(site):
    names = ["a b", "it's", "*", "a\ttab", "$(touch x)", "[bold]", os.fsdecode(b"caf\xe9")]
    (site.folder / "in").mkdir()
    monitor(site, FILES, "name")
    for name in names:
        site.touch(f"in/{name}")
    until(lambda: len(runs(site)) == len(names))
    site.restart().touch("in/last")
    until(lambda: "last" in runs(site))
    assert sorted(runs(site)) == sorted([*names, "last"]) and not (site.folder / "x").exists()


def test_a_line_too_long_for_a_variable_fails_only_its_generation(site):
    monitor(site, LOG, "line")
    append(site.folder / "app.log", b"ERROR " + b"\xfe" * 20_000_000 + b"\nERROR 2\n")
    expect_runs(site, "ERROR 2")
    assert site.history("net")[1].reason == "V is over the limit of 64 KB for a variable"


def test_trouble_shows_on_the_row_until_it_is_over(site):
    (log := site.folder / "app.log").mkdir()
    site.write("net", f"{RECORD}\nstart.events.it.{LOG}")
    until(
        lambda: "app.log is not a regular file" in monitor_row(site).reason, site.serve().engine_log
    )
    log.rmdir()
    until(lambda: monitor_row(site).reason == "a line in app.log")


def test_kills_in_a_stream_of_lines_files_and_events(site):
    site.write(
        "net",
        f"""
        {RECORD}
        [start]
        when = "any"
        events.file = {{ {FILES}, pass = {{ V = "name" }} }}
        events.line = {{ {LOG}, pass = {{ V = "line" }} }}
        events.event = {{ wait_event = "go", pass = {{ V = "message" }} }}
        """,
    )
    has_looked(site.serve())
    sent = []
    for number in range(30):
        sent += (f"{number}.csv", f"ERROR {number}", f"event {number}")
        site.write(f"in/{number}.csv", "")
        append(site.folder / "app.log", f"ERROR {number}\n")
        site.tell(PostEvent("go", message=sent[-1]))
        if number % 8 == 4:
            site.restart()
    until(
        lambda: set(runs(site)) == set(sent) and all(view.has_ended for view in site.history()[1:])
    )
    for kind in (".csv", "ERROR", "event"):
        assert [one for one in runs(site) if kind in one] == [one for one in sent if kind in one]
