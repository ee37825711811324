"""Problems of every kind: how they are counted, found, explained and put away."""

import time
from contextlib import suppress

from engine.api.queries import GetProblems
from engine.model.commands import Reload
from engine.model.durations import DAY, HOUR
from engine.model.errors import BadDefinition
from tests.console.outages import be_down_since, schedule_at
from tests.harness import gate, until

JOB = 'jobs.a.run = "true"\n'
FAR_OFF = 'schedule = [{ at = "02:00", from = 2090-01-01 }]\n'


def reload(site):
    with suppress(BadDefinition):
        site.tell(Reload())


def problems(site):
    return [row.problem.target for row in site.ask(GetProblems())]


def test_problems_without_a_generation_have_rows(site, console):
    site.write("pay", JOB + FAR_OFF)
    site.serve()
    site.write("pay2", JOB + FAR_OFF)
    site.write("broken", "jobs = [")
    reload(site)
    site.write("_settings", "max_job = 1")
    reload(site)
    operator = console().sees("✗3 errors", "> * ! engine ERROR: _settings.toml:1")
    operator.sees("! ERROR: broken.toml:1", "! ERROR: it is a copy of pay", "jobnet ack --engine")
    for key in "23456HRXISM":  # No pane and no action needs a jobnet.
        operator.type(f"{key}<escape>")
    operator.type("4!").misses("pay  ").sees("! engine", "broken", "pay2")

    operator.type("nn").is_at("pay2").sees(
        "problem * error: pay2", "jobnet resume pay2", "H resume"
    )
    operator.type("H").sees("✗2 errors")
    operator.type("gA").sees("Acknowledge the engine's own problems?", "max_job")
    operator.type("y").sees("✗1 error ").misses("! engine")
    operator.type("nA").sees("Acknowledge broken?")
    operator.type("y").sees("There are no problems")
    operator.type("<escape>").sees("broken * broken.toml:1")
    assert problems(site) == []


def test_dropped_held_and_stalled_work_is_counted_found_and_settled(site, console):
    now = int(time.time())
    site.write("daily", JOB + schedule_at(*(now - days * DAY for days in range(1, 21))))
    clock = time.gmtime(now)
    near_noon = f'timezone = "Etc/GMT{clock.tm_hour - 12:+}"\n'  # so that no date ends meanwhile
    site.write("often", f'{near_noon}{JOB}schedule.cron = "{(clock.tm_min + 30) % 60} * * * *"')
    site.write("slow", f'stall_after = "1s"\njobs.a.run = "{gate("go")}"')
    site.touch("go")
    site.serve()
    for _ in range(3):
        site.ended(site.start("slow"))
    be_down_since(site, {"daily": now - 21 * DAY, "often": now - 2 * HOUR})
    (site.folder / "go").unlink()
    site.serve().start("slow")
    until(lambda: len(problems(site)) == 3, lambda: problems(site))

    operator = console(size=(160, 40)).sees("!1 stalled  !1 late  ○1 dropped")
    operator.sees("often * @1 DROPPED", " a * running * STALLED")
    operator.resize(50, 24).sees("✗3 problems").resize(160, 40)
    for target in ("daily@1", "often@1", "slow@4/a"):
        operator.type("n").is_at(target)
    operator.type("4").sees("problem * stalled: slow@4", "jobnet kill slow@4/a")

    operator.goes_to("often").type("M").sees("Change often@1?", "Undo the skip")
    operator.type("y").misses("1 dropped")
    operator.goes_to("daily").sees("H release").type("H").sees("Release or pause daily?")
    operator.type("y").sees("released 20 generations").misses("1 late")


def test_all_problems_of_a_jobnet_are_acknowledged_at_once(site, console):
    site.write("net", 'jobs.a.run = "false"')
    site.serve()
    for _ in range(3):
        site.ended(site.start("net"))
    operator = console().sees("✗3 failed").type("4").sees("and the same in 2 more")
    operator.type("A").sees("Which problem?", "> All 3 problems")
    operator.type("j<enter>").sees("Acknowledge net@3?")
    operator.type("y").sees("✗2 failed")
    operator.type("A<enter>").sees("the 2 problems of net", "net@1 FAILED: a: exit 1")
    operator.type("y").sees("acknowledged 2 problems")
    assert problems(site) == []


def test_info_says_what_a_prerequisite_lacks(site, console):
    site.write("daily", 'jobs.a.run = "false"')
    site.write("week", 'jobs.all.wait_jobnet = { target = "daily", dates = "7d" }')
    site.serve().ended(site.start("daily"))
    site.start("week")
    operator = console(size=(100, 40)).goes_to("week@1/all").type("4z")
    operator.sees("waits for daily: ", "failed daily@1", "dates * 7d", "starts * all")
