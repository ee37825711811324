"""One jobnet's units by its last generations."""

from engine.api.past_queries import GetGrid
from engine.model.commands import Rerun

FAN_OUT = """
    jobs.list.run = "true"
    jobs.load = { after = "list", run = "true", for_each = { STORE = { lines = "STORES" } } }
    jobs.close = { after = "load", run = "true" }
"""


def cells(grid):
    return {
        row.path: [cell and (cell.status, cell.took) for cell in row.cells] for row in grid.rows
    }


def test_units_are_matched_by_their_paths_across_an_edit(sim):
    sim.define("net", 'jobs.old.run = "true"\njobs.a.run = "true"').start("net")
    sim.advance(5)
    sim.finish_all(a=1)
    sim.define("net", 'jobs.a.run = "true"\njobs.b = { run = "true", after = "a" }').start("net")
    grid = sim.ask(GetGrid("net"))
    assert [view.generation for view in grid.generations] == [1, 2]
    assert cells(grid) == {
        "a": [("failed", 5), ("running", None)],
        "b": [None, ("waiting", None)],
        "old": [("succeeded", 5), None],
    }


def test_the_copies_of_every_column_stand_under_their_fan_out(sim):
    sim.define("net", FAN_OUT)
    for stores in ("east\nwest", "north\neast"):
        sim.finish(sim.start("net") + "/list", STORES=stores)
        sim.finish_all()
    sim.start("net")
    sim.restart()
    grid = sim.ask(GetGrid("net"))
    assert list(cells(grid)) == ["list", "load", "load/north", "load/east", "load/west", "close"]
    assert cells(grid)["load/west"] == [("succeeded", 0), None, None]


def test_a_grid_is_a_window_on_rows_and_columns(sim):
    sim.define("net", "\n".join(f'jobs.{name}.run = "true"' for name in "abcd"))
    for _ in range(5):
        sim.start("net")
        sim.finish_all()
    grid = sim.ask(GetGrid("net", count=2, before=5, first_row=1, rows=2))
    assert [view.generation for view in grid.generations] == [3, 4]
    assert (list(cells(grid)), grid.size, grid.more) == (["b", "c"], 4, True)
    assert not sim.ask(GetGrid("net", count=5)).more


def test_a_nested_jobnets_time_leaves_out_its_waits_for_a_rerun(sim):
    sim.define("net", 'jobs.inner.jobs.a.run = "true"').start("net")
    for code in (1, 1, 0):
        sim.advance(5)
        sim.finish("net/inner/a", code)
        if code:
            sim.advance(3600)
            sim.do(Rerun(target="net/inner/a"))
    sim.restart()
    assert cells(sim.ask(GetGrid("net"))) == {
        "inner": [("succeeded", 15)],
        "inner/a": [("succeeded", 5)],
    }
