"""The list of all jobnets."""

from engine.api.queries import GetBoard
from engine.core.inputs import FilesRead


def test_a_jobnet_that_has_lost_its_file_keeps_to_the_zone_of_the_settings(sim):
    sim.define("_settings", 'timezone = "Asia/Tokyo"')
    sim.define("net", 'jobs.a.run = "x"').start("net")
    sim.handle(FilesRead(present=frozenset()))
    (view,) = sim.ask(GetBoard()).jobnets
    assert (view.missing, view.timezone) == (True, "Asia/Tokyo")
