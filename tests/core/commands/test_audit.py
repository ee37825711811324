"""What the audit trail says of a command."""

from engine.api.queries import GetAudit
from engine.model.commands import Start


def test_options_are_recorded_as_an_operator_would_write_them(sim):
    sim.define("net", 'params = { STORE = "", WHY = "" }\njobs.a.run = "x"')
    sim.do(Start("net", {"STORE": "west", "WHY": "two words"}, hold=True))
    (row,) = sim.ask(GetAudit())
    assert row.record.detail == "STORE=west WHY='two words' hold"
