"""Facts come before timers: an engine that is kept from its work still judges by what came first.

Each test waits for a real limit to pass, so one engine has all the cases at once.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.model.commands import PostEvent, Reload
from tests.harness import gate, until
from tests.service.crashes.troubles import locked, stopped

LIMIT = 3
TIMEOUT = f'timeout = "{LIMIT}s"'
SHORT_JOB = f"run = 'echo >> began; {gate('go')}; echo >> ended'"
UNITS = f"""
jobs.job = {{ {SHORT_JOB}, {TIMEOUT} }}
jobs.nested = {{ jobs.job = {{ {SHORT_JOB} }}, {TIMEOUT} }}
jobs.file = {{ wait_file = {{ path = "in/early.csv", settle = "0s" }}, {TIMEOUT} }}
jobs.line = {{ wait_log = {{ path = "in/app.log", match = "early" }}, {TIMEOUT} }}
jobs.event = {{ wait_event = "early", {TIMEOUT} }}

jobs.hung_job = {{ run = "sleep 300", {TIMEOUT} }}
jobs.hung_nested = {{ jobs.job.run = "sleep 300", {TIMEOUT} }}
jobs.late_file = {{ wait_file = {{ path = "in/late.csv", settle = "0s" }}, {TIMEOUT} }}
jobs.no_line = {{ wait_log = {{ path = "in/app.log", match = "never" }}, {TIMEOUT} }}
jobs.no_event = {{ wait_event = "never", {TIMEOUT} }}
"""
IN_TIME = ("job", "nested", "nested/job", "file", "line", "event")
TOO_LATE = ("hung_job", "hung_nested", "late_file", "no_line", "no_event")
PERIOD = f"""
jobs.take.run = 'echo "$WHAT" >> taken'

[start]
when = "any"
period = "{LIMIT}s"
events.file = {{ wait_file = {{ path = "in/*.csv", settle = "0s" }}, pass.WHAT = "name" }}
events.line = {{ wait_log = {{ path = "in/app.log", match = "early" }}, pass.WHAT = "line" }}
events.event = {{ wait_event = "early", pass.WHAT = "message" }}
"""
EVENT = PostEvent("early", message="early event")


def sleep_until(moment):
    time.sleep(max(0, moment - time.time()))


def begin(site):
    """Returns the earliest and the latest time at which one of the limits can lie."""
    site.write("in/app.log", "")
    site.write("net", UNITS)
    site.serve().write("period", PERIOD)
    earliest = time.time() + LIMIT
    site.tell(Reload())
    site.start("net")
    latest = time.time() + LIMIT
    until(lambda: len(site.lines("began")) == 2 or time.time() > earliest)
    return earliest, latest


def bring_in_time(site, limit):
    site.write("in/early.csv", "rows")
    with (site.folder / "in/app.log").open("a") as log:
        log.write("early line\n")
    site.touch("go")
    until(lambda: len(site.lines("ended")) == 2 or time.time() > limit)
    if time.time() > limit - 0.5:
        pytest.skip("needs a machine that is quick enough to be in time")


def bring_too_late(site, limit):
    sleep_until(limit + 0.1)
    site.write("in/late.csv", "rows")


def assert_that_what_came_first_counts(site):
    units = {unit.path: unit for unit in site.ended("net").units}
    assert {path: units[path].status for path in IN_TIME} == dict.fromkeys(IN_TIME, "succeeded")
    timed_out = ("failed", f"timed out after {LIMIT}s")
    results = {path: (units[path].status, units[path].reason) for path in TOO_LATE}
    assert results == dict.fromkeys(TOO_LATE, timed_out)
    until(lambda: all(view.has_ended for view in site.history("period")))
    assert sorted(site.lines("taken")) == ["early event", "early line", "early.csv"]


def test_a_stopped_engine(site):
    earliest, latest = begin(site)
    with ThreadPoolExecutor() as threads, stopped(site.engine.pid):
        threads.submit(site.tell, EVENT)
        bring_in_time(site, earliest)
        bring_too_late(site, latest)
    assert_that_what_came_first_counts(site)


def test_a_locked_database(site):
    earliest, latest = begin(site)
    site.tell(EVENT)  # once the state cannot be written, its sender would get a refusal
    with locked(site.state):
        bring_in_time(site, earliest)
        bring_too_late(site, latest)
    assert_that_what_came_first_counts(site)


def test_a_full_disk(small, disk):
    earliest, latest = begin(small)
    small.tell(EVENT)
    with disk.full():
        bring_in_time(small, earliest)
        bring_too_late(small, latest)
    assert_that_what_came_first_counts(small)


def test_a_stop_that_is_too_brief_to_be_noticed(site):
    site.write("net", 'jobs.file = { wait_file = { path = "a", settle = "0s" }, timeout = "1s" }')
    site.serve().start("net")
    limit = site.view("net/file").started + 1
    sleep_until(limit - 0.3)
    with stopped(site.engine.pid):
        site.touch("a")
        if time.time() > limit:
            pytest.skip("needs a machine that is quick enough to be in time")
        sleep_until(limit + 0.05)
    assert site.ended("net").status == "succeeded"
