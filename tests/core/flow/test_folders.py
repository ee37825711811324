"""Generations that go on under an engine with another folder."""

import pytest

from engine.model.commands import Rerun, Start
from engine.model.errors import NeedsForce

EAST = {"engine": "east", "folder": "/east/jobs"}
WEST = {"engine": "west", "folder": "/west/copy"}
FILES = [("in/*", "/east/jobs/in", "/west/copy/in"), ("../in/*", "/east/in", "/west/in")]


def list_on_east(sim, pattern, folder, keys=""):
    sim.restart(**EAST)
    sim.define("net", f'[jobs.load]\nrun = "x"\nfor_each.F.files = "{pattern}"\n{keys}')
    sim.start("net")
    sim.answer_listing(f"{folder}/a", f"{folder}/b")
    sim.finish_all(**{"#2": 1})
    sim.restart(**WEST)


@pytest.mark.parametrize(
    ("pattern", "east", "west"), [*FILES, ("/east/jobs/*", *["/east/jobs"] * 2)]
)
def test_a_file_that_is_listed_anew_keeps_its_copy_and_has_the_path_here(sim, pattern, east, west):
    list_on_east(sim, pattern, east)
    sim.do(Rerun(target="net/load"))
    sim.answer_listing(f"{west}/a", f"{west}/b")
    launch = sim.running[sim.key_of("net/load/#2")]
    assert (launch.variables["F"], launch.folder) == (f"{west}/b", WEST["folder"])
    assert launch.built_ins["JOBNET_ATTEMPT"] == "2"


@pytest.mark.parametrize(("pattern", "east", "west"), FILES)
def test_once_knows_a_file_on_any_machine(sim, pattern, east, west):
    list_on_east(sim, pattern, east, "once = true")
    sim.do(Start("net", force=True))
    sim.answer_listing(f"{west}/a", f"{west}/b")
    sim.finish_all()
    with pytest.raises(NeedsForce, match="load/#2 must run only once"):
        sim.do(Rerun(target="net@1"))
