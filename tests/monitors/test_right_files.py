"""A real engine takes each file for the right date and once, and says when it cannot be sure."""

import os

import pytest

from tests.harness import gate, until
from tests.monitors.rigs import append, has_looked, monitor_row, next_tick

JANUARY = "2027-01-28"
FEBRUARY = "2027-02-26"
INBOX = """
[start.events.file]
wait_file = { path = "in/*", settle = "50ms" }
pass.FILE = "path"
"""
BOOK = 'cat "$FILE" >> booked'


def start_for(site, day):
    return site.json("start", "net", "--date", day)["target"]


def serve_inbox(site, run):
    (site.folder / "in").mkdir()
    site.write("net", f"jobs.book.run = '''{run}'''\n{INBOX}")
    has_looked(site.serve())


def send(site, text, name="rows.csv"):
    site.write("draft.csv", f"{text}\n").rename(site.folder / "in" / name)


def started(site, count):
    """Waits until the condition has made so many generations, and returns the last one's target."""

    def targets():
        return [view.target() for view in site.history("net") if not view.monitor]

    until(lambda: len(targets()) >= count, f"start {count}")
    assert len(targets()) == count
    return targets()[-1]


def problems(site):
    return [(entry["kind"], entry["target"]) for entry in site.json("problems", code=None)]


def test_januarys_file_is_not_taken_in_february_but_again_for_january(site):
    site.write("net", 'jobs.it.wait_file = { path = "pay.csv", settle = "0s" }')
    site.write("marker", 'jobs.it.wait_file = { path = "pay.csv", existing = "always" }')
    site.write("pay.csv", "January")
    january = site.serve().ended(start_for(site, JANUARY))
    assert january.status == "succeeded"
    for day in (JANUARY, FEBRUARY):
        site.jobnet("run", site.folder / "marker.toml", "--date", day)

    site.jobnet("rerun", f"{january.target()}/it")
    assert site.ended(january.target()).status == "succeeded"
    assert site.view(f"{january.target()}/it").attempts == 2

    february = start_for(site, FEBRUARY)
    until(lambda: "passed over" in site.view(f"{february}/it").reason)
    site.restart()
    assert site.view(f"{february}/it").status == "running"
    site.write("pay.csv", "February")
    assert site.ended(february).status == "succeeded"


@pytest.mark.parametrize("edit", ['sed -i s/A/B/ "$FILE"', 'echo done >> "$FILE"'])
def test_a_job_that_edits_its_file_makes_no_loop(site, edit):
    serve_inbox(site, f"{BOOK}; {edit}")
    send(site, "A")
    second = started(site, 2)
    assert problems(site) == [("late", second)]
    assert site.lines("booked") == ["A"]


def test_a_sender_that_appends_later_has_no_row_booked_twice(site):
    serve_inbox(site, BOOK)
    send(site, "A")
    site.ended(started(site, 1))
    next_tick()
    append(site.folder / "in/rows.csv", "B\n")
    second = started(site, 2)
    assert problems(site) == [("late", second)]
    assert site.lines("booked") == ["A"]

    site.jobnet("release", second)
    site.ended(second)
    assert problems(site) == []


def test_of_three_files_under_one_name_the_later_two_are_held(site):
    serve_inbox(site, f"{BOOK}; {gate('go')}")
    send(site, "A")
    until(lambda: site.lines("booked"))
    held = []
    for number, text in enumerate("BC", start=2):
        send(site, text)
        held.append(("late", started(site, number)))
    site.touch("go")
    until(lambda: site.view("net@2").has_ended)
    assert sorted(problems(site)) == held
    assert site.lines("booked") == ["A"]


def test_so_is_one_that_takes_the_name_of_a_file_whose_generation_has_not_begun(site):
    serve_inbox(site, f"{gate('go')}; {BOOK}")
    send(site, "first", "first.csv")
    send(site, "A")
    started(site, 2)
    next_tick()
    os.unlink(site.folder / "in/rows.csv")
    send(site, "other", "other.csv")  # once this has counted, the name has been seen to be free
    started(site, 3)
    send(site, "B")
    last = started(site, 4)
    assert problems(site) == [("late", last)]


@pytest.mark.parametrize("removal", ['rm "$FILE"', 'mv "$FILE" done.csv'])
def test_a_job_that_takes_its_file_away_makes_room_for_the_next(site, removal):
    serve_inbox(site, f"{BOOK}; {removal}; touch gone; {gate('go')}")
    send(site, "A")
    until((site.folder / "gone").exists)
    send(site, "other", "other.csv")
    started(site, 2)
    send(site, "B")
    last = started(site, 3)
    site.touch("go")
    site.ended(last)
    assert site.lines("booked") == ["A", "other", "B"]
    assert problems(site) == []


def test_a_new_file_under_the_same_name_each_day_is_not_held(site):
    serve_inbox(site, BOOK)
    send(site, "A")
    site.ended(started(site, 1))
    next_tick()
    send(site, "B")
    site.ended(started(site, 2))
    next_tick()
    site.write("in/rows.csv", "longer, and written in place\n")
    site.ended(started(site, 3))
    assert len(site.lines("booked")) == 3
    assert problems(site) == []


def test_a_file_name_with_a_line_break_fails_its_generation_before_any_job(site):
    serve_inbox(site, 'echo "SEEN=$FILE" >> "$JOBNET_OUTPUT"; echo ran >> booked')
    send(site, "A", "x\nIBAN=other")
    spoilt = site.ended(started(site, 1))
    assert spoilt.status == "failed" and "line break" in spoilt.reason
    site.jobnet("rerun", spoilt.target(), code=None)
    send(site, "B")
    assert site.ended(started(site, 2)).status == "succeeded"
    assert site.lines("booked") == ["ran"]


def test_lines_that_cannot_be_read_any_more_are_a_problem_until_it_is_acknowledged(site):
    wait = 'wait_log = { path = "app.log", match = "DONE" }'
    site.write("app.log", "old\n")
    site.write("net", f'jobs.a.run = "true"\nstart.events.it.{wait}')
    site.write("once", f"jobs.it.{wait}")
    waiting = site.serve().start("once")
    has_looked(site)
    has_looked(site, "once/it")
    site.crash()
    append(site.folder / "app.log", "DONE\n")
    os.unlink(site.folder / "app.log")
    site.write("app.log", "a new log\n")
    site.serve()
    gaps = [("gap", monitor_row(site).target()), ("gap", waiting)]
    until(lambda: sorted(problems(site)) == gaps, lambda: problems(site))

    append(site.folder / "app.log", "DONE\n")
    assert site.ended(waiting).status == "succeeded"
    assert sorted(problems(site)) == gaps
    for _, target in gaps:
        site.jobnet("ack", target)
    assert problems(site) == []
