"""The advice of a problem must not lead an operator to do work twice."""

from engine.api.queries import GetProblems
from engine.core.inputs import FilesRead

PAY = 'jobs.pay = { run = "x", once = true }\n[[schedule]]\nat = "18:00"'


def first_advice(sim):
    (row,) = sim.ask(GetProblems())
    return row.problem.advice[0]


def test_a_missing_file_may_have_been_renamed(sim):
    sim.define("pay", PAY)
    sim.handle(FilesRead(missing=("pay",)))
    assert first_advice(sim).command == "jobnet rename pay NEW_NAME"


def test_resuming_a_copy_is_said_to_run_both(sim):
    sim.define("pay", PAY)
    sim.define("pay - Copy", PAY)
    assert "as well as the original" in first_advice(sim).effect
