"""Which generation an action on a jobnet's row is for."""

from tests.harness import gate

NET = f"""
max_running = 5
params.DO = "true"
jobs.a.run = 'if [ "$DO" = wait ]; then {gate("go")}; else $DO; fi'
"""


def test_r_takes_the_failed_generation_and_asks_if_there_are_several(site, console):
    site.write("net", NET)
    site.serve().ended(site.start("net", DO="false"))
    site.ended(site.start("net"))
    operator = console().sees("net * succeeded * @1 FAILED").is_at("net")
    operator.type("R").sees("Rerun net@1?", "> Failed jobs")
    operator.type("y").sees("rerunning net@1")
    site.ended("net@1")

    site.ended(site.start("net", DO="exit 2"))
    operator.sees("2 failed").type("Ry").sees("Rerun which generation?", "net@3", "net@1")
    operator.type("j<enter>").sees("Rerun net@1?")
    assert [site.view(f"net@{number}/a").attempts for number in (1, 2, 3)] == [2, 1, 1]


def test_kill_and_interrupt_take_the_generation_that_runs(site, console):
    site.write("net", NET)
    site.serve().start("net", DO="wait")
    site.ended(site.start("net"))
    operator = console().sees("1 running").is_at("net")
    operator.type("I").sees("Interrupt net@1?")
    operator.type("<escape>Xy")
    site.reaches("net@1", "killed")


def test_m_on_a_failed_generation_says_where_a_job_is_marked(night, console):
    operator = console().goes_to("nightly@1")
    operator.type("M").sees("to mark a job, go to its row with n")
    operator.type("nM").sees("Mark succeeded")
