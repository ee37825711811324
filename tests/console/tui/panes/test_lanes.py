"""The flow's drawing."""

import textwrap
from itertools import pairwise
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from console.tui.panes import lanes
from engine.api.queries import GetEdges
from tests.random_jobnets import SETTINGS, random_jobnet
from tests.sim import Sim


def drawn(sim, text):
    target = sim.define("net", text).start("net")
    paths = ["", *sim.statuses(target)]
    return paths, lanes.draw(paths, sim.ask(GetEdges(target)))


def lanes_of(line, drawing):
    return "".join(cell.character for cell in line.cells).ljust(drawing.width)


def picture(sim, text):
    paths, drawing = drawn(sim, text)
    rows = []
    for line in drawing.lines:
        notes = "".join(f" [{note.text}]" for note in drawing.notes.get(line.unit, ()))
        rows.append(f"{lanes_of(line, drawing)}{paths[line.unit or 0]}{notes}".rstrip())
    return "\n".join(rows)


def expect(text):
    return textwrap.dedent(text).strip("\n")


def test_judgment_and_recovery_are_told_apart(sim):
    assert picture(
        sim,
        """
        jobs.check.run = "x"
        jobs.low = { after = "check", judge = { code = 4 }, then = "buy" }
        jobs.buy.run = "x"
        jobs.enter = { after = "low", run = "x" }
        jobs.page = { recovers = "check", run = "x" }
        """,
    ) == expect(
        """
        @     check
        ├═╮
        @ ║   low
        ├╌║╌╮
        │ ║ @ buy [if true]
        ├─║─╯
        @ ║   enter
          @   page [on failure of check]
        """
    )


def test_a_chains_routes(sim):
    assert picture(
        sim,
        """
        chain = true
        jobs.a = { run = "x", on_error = "error" }
        jobs.b = { run = "x", on_code = { "3" = "a" } }
        jobs.error.end = "failed"
        """,
    ) == expect(
        """
        @   a
        ├═╮
        @ ║ b [on code 3 back to a]
          @ error [on error of a]
        """
    )


def test_a_wide_fan_out_takes_three_lanes(sim):
    rows = picture(
        sim,
        f"""
        jobs.load = {{ run = "x", for_each = {{ N = {list(map(str, range(200)))} }} }}
        jobs.merge = {{ after = "load", run = "x" }}
        """,
    ).split("\n")
    assert rows[:3] + rows[-2:] == [
        "@     load",
        "├─@─╮ load/0",
        "├─@─┤ load/1",
        "╰─@─┤ load/199",
        "    @ merge",
    ]


@given(st.integers())
def test_any_jobnet_has_each_unit_once_and_no_loose_ends(tmp_path_factory, seed):
    sim = Sim(tmp_path_factory.mktemp("lanes")).define("_settings", SETTINGS)
    paths, drawing = drawn(sim, random_jobnet(Random(seed))[0])
    assert sorted(line.unit for line in drawing.lines if line.unit) == list(range(1, len(paths)))
    rows = [lanes_of(line, drawing) for line in drawing.lines]
    blank = " " * drawing.width
    for upper, lower in pairwise([blank, *rows, blank]):
        for above, below in zip(upper, lower, strict=True):
            goes_down = above in "│┆║├┤┬┼╮╭"
            goes_up = below in "│┆║├┤┴┼╯╰"
            assert goes_down == goes_up or "@" in (above, below), "\n".join(rows)


def test_a_tangle_stays_narrow_and_says_so(sim):
    text = "".join(
        f"jobs.a{n}.run = 'x'\njobs.b{n} = {{ after = ['a{n}', 'last'], run = 'x' }}\n"
        for n in range(40)
    )
    _, drawing = drawn(sim, text + "jobs.last.run = 'x'")
    assert drawing.width <= 30
    assert "not all its edges are drawn" in str(drawing.notes)
