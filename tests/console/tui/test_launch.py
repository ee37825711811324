"""An engine that the console hosts outlives the terminal, and fires nothing unasked."""

import time

import pytest

from engine.api.queries import GetBoard
from tests.harness import gate, is_alive, until
from tests.terminal import Terminal

NET = f"""
jobs.first.run = 'echo first >> ran; until [ -e go ]; do seq $RANDOM 40000; sleep 0.05; done'
jobs.second = {{ after = "first", run = 'echo second >> ran; {gate("end")}' }}
"""


def engine_pid(site):
    return site.ask(GetBoard(glance=True)).pid


@pytest.fixture
def console(site):
    site.write("net", NET)
    with Terminal.of(site) as terminal:
        terminal.wait_for("net")
        site.start("net")
        terminal.wait_for("first")
        assert engine_pid(site) == terminal.process.pid
        yield terminal


def goes_on_in_the_background(site, console):
    console.exit_code()
    until(lambda: engine_pid(site) != console.process.pid)
    site.touch("go")
    site.touch("end")
    assert site.ended("net").status == "succeeded"
    assert site.lines("ran") == ["first", "second"]


def test_a_frozen_terminal_stops_no_job_and_a_hang_up_hands_over(site, console):
    console.freeze()
    for n in range(40):  # each repaints the screen, until far more is written than a terminal holds
        console.resize(200 + n % 2, 60)
        time.sleep(0.1)
    site.touch("go")
    site.reaches("net/second", "running")
    console.hang_up()
    goes_on_in_the_background(site, console)


def test_quitting_keeps_the_engine_running_by_default(site, console):
    console.press("q")
    console.wait_for("Keep it running")
    console.press("enter")
    assert console.exit_code() == 0 and "goes on in the background" in console.text
    goes_on_in_the_background(site, console)


def test_quitting_can_stop_the_engine_and_leaves_its_jobs(site, console):
    console.press("q")
    console.wait_for("Stop it")
    console.press("s")
    assert (console.exit_code(), site.json("status")["engine"]) == (0, None)
    assert any(map(is_alive, site.processes()))


def test_an_attached_console_survives_a_restart_of_its_engine(site):
    site.write("net", NET)
    site.serve()
    with Terminal.of(site) as console:
        console.wait_for("net")
        site.crash()
        console.wait_for("STALE")
        site.serve().start("net")
        console.wait_for("second")
        console.press("q")
        assert (console.exit_code(), site.engine.poll()) == (0, None)


def test_a_read_only_console_starts_no_engine(site):
    site.jobnet("run", site.write("net", 'jobs.a.run = "false"'), code=1)
    with Terminal.of(site, "--read-only") as console:
        console.wait_for("exit 1")
        assert site.json("status")["engine"] is None


@pytest.mark.parametrize(("key", "status"), [("y", "succeeded"), ("s", "skipped"), ("n", None)])
def test_a_console_asks_before_it_fires_missed_starts(site, key, status):
    site.write("net", 'jobs.a.run = "true"')
    site.serve()
    due = int(time.time()) + 3
    at = time.strftime("%H:%M:%S", time.gmtime(due))
    site.define("net", f'jobs.a.run = "true"\nschedule.at = "{at}"')
    site.stop()
    if site.json("history"):
        pytest.skip("this machine was too slow to stop the engine before the start")
    until(lambda: time.time() > due)
    with Terminal.of(site) as console:
        console.wait_for("do not start it")
        assert "were missed" in console.text and site.json("status")["engine"] is None
        console.press(key)
        if status:
            site.reaches("net@1", status)
        else:
            assert (console.exit_code(), site.json("history")) == (3, [])


@pytest.mark.parametrize("has_been_run", [False, True])
def test_a_console_asks_before_the_first_engine_of_a_folder_with_triggers(site, has_been_run):
    site.write("inbox", 'start.events.file.wait_file = "*.csv"\njobs.a.run = "touch fired"')
    site.write("nightly", 'schedule.at = "02:00"\nschedule.from = 2090-01-01\njobs.a.run = "true"')
    site.touch("old.csv")
    if has_been_run:  # The engine of a run fires nothing, so it is no consent.
        site.jobnet("run", site.write("plain", 'jobs.a.run = "true"'))

    with Terminal.of(site) as console:
        console.wait_for("do not start it")
        assert "inbox" in console.text and "nightly" in console.text
        console.press("n")
        assert console.exit_code() == 3
    with Terminal.of(site) as console:
        console.wait_for("only look")
        console.press("l")
        console.wait_for("next problem")
        assert "nightly" in console.text and "no engine" in console.text
        console.press("q")
        assert console.exit_code() == 0
    assert site.state.exists() == has_been_run
    assert not (site.folder / "fired").exists()

    with Terminal.of(site) as console:
        console.wait_for("do not start it")
        console.type("y\r")
        console.wait_for("monitoring")


def test_a_console_does_not_ask_on_a_state_that_has_had_an_engine(site):
    site.serve().stop()
    site.write("nightly", 'schedule.at = "02:00"\nschedule.from = 2090-01-01\njobs.a.run = "true"')
    with Terminal.of(site) as console:
        console.wait_for("live")


def test_the_console_needs_a_terminal_and_run_shows_live_progress_on_one(site):
    assert "--no-ui" in site.jobnet(code=2).stderr
    with Terminal.of(site, "run", site.write("net", NET)) as terminal:
        terminal.wait_for("1 running, 1 waiting")
        terminal.press("ctrl+c")
        assert terminal.exit_code() == 1 and "killed" in terminal.text
