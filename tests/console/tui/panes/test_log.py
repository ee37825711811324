"""The Log pane."""

import re
from pathlib import Path

import pytest
from rich.cells import cell_len

from console.tui.panes.log_text import to_text
from engine.api.queries import SearchLog
from engine.model.commands import Rerun
from engine.store.database import log_path
from tests.harness import gate


def at_the_log(site, console, run):
    site.write("net", f"jobs.a.run = '''{run}'''")
    site.serve().start("net")
    return console().goes_to("net@1/a").type("z").misses("NAME")


def test_following_is_left_and_taken_up_again_even_in_a_short_log(site, console):
    operator = at_the_log(site, console, f"{gate('one')}; echo first; {gate('two')}; seq 1000 1100")
    operator.sees("No output yet", "following")
    operator.type("f").sees("paused")
    operator.type("f").sees("following")
    site.touch("one")
    operator.sees("first")
    operator.type("f").sees("paused")
    site.touch("two")
    operator.sees("1010", "first", "paused")
    operator.type("G").sees("1100", "following")
    operator.type("k").sees("paused").misses("1100")
    operator.type("j").sees("following")
    operator.type("g").sees("first")
    operator.type("<pagedown>").sees("1030").misses("first")


def test_wrap_attempts_and_copy(site, console):
    operator = at_the_log(
        site, console, 'printf "\\033[1mtry $JOBNET_ATTEMPT\\033[0m %0100d END\\n" 0; exit 3'
    )
    operator.sees("try 1", "END", "failed: exit 3")
    operator.type("w").misses("END")
    operator.type("ll").sees("END")
    operator.type("w")
    site.tell(Rerun(target="net@1"))
    operator.sees("try 2", "attempt 2/2")
    operator.type("]").sees("there is no later attempt")
    operator.type("[").sees("try 1", "attempt 1/2")
    operator.type("c").sees("copied 1 line")
    assert operator.app.clipboard == f"try 1 {0:0100} END\n"
    operator.type("]").sees("try 2")


def test_a_gigabyte_opens_at_its_end_and_is_searched_whole(site, console):
    site.write("net", "jobs.a.run = 'echo begin'")
    generation = site.serve().ended(site.start("net"))
    # The file is sparse, so it costs no disk.
    with open(log_path(site.state, generation.id, 1, 1), "r+b") as log:
        for offset, text in (
            (3 * 2**20 - 8, "first NEEDLE"),
            (2**30 - 2**22, "\x1b[31mnee\x1b[0mdle again"),
            (2**30, "the end"),
        ):
            log.seek(offset)
            log.write(f"\n{text}\n".encode())
    operator = console().goes_to("net@1/a").type("z").sees("the end")
    operator.type("/needle<enter>").sees("needle again", "paused, 99%")
    operator.type("n").sees("first NEEDLE", "paused, 0%")
    operator.type("n").sees("/needle searching")
    operator.type("<escape>").misses("/needle")
    operator.type("g").sees("begin")
    operator.type("G").sees("the end")


def test_a_line_longer_than_a_piece_shows_its_end_and_its_start(site, console):
    operator = at_the_log(site, console, "printf 'START%065529dEND' 0")
    operator.waits(lambda: "END" in re.sub(r"\s", "", operator.text), "END, on one row or two")
    operator.type("g").sees("START0").misses("END")


def test_a_search_goes_both_ways_and_says_when_there_is_nothing(site, console):
    operator = at_the_log(site, console, "for n in 1 2 3; do seq 50; echo match $n; done; seq 50")
    site.ended("net@1")
    operator.sees("\n 50")
    operator.type("g/MATCH<enter>").sees("match 1")
    for key, found in (("n", "match 2"), ("N", "match 1"), ("N", "match 3"), ("n", "match 1")):
        operator.type(key).sees(found)
    operator.type("/.*<enter>").sees("not found")


def test_a_match_far_into_a_line_is_in_view_with_wrapping_and_without(site, console):
    run = "seq 50; printf '\\033[1m在\\033[0m%.0s' $(seq 300); echo NEEDLE; seq 1000 1100"
    operator = at_the_log(site, console, run).sees("1100")
    operator.type("/needle<enter>").sees("在NEEDLE")
    operator.type("w").misses("NEEDLE")
    operator.type("n").sees("在NEEDLE")


def test_an_emoji_whose_width_terminals_dispute_is_a_symbol_and_a_space(site, console):
    operator = at_the_log(site, console, "echo '<\u26a0\ufe0f> <\u2705\ufe0f>'")
    is_widened = cell_len("\u26a0\ufe0f") == 2  # older releases of Rich agree with tmux
    operator.sees(("<\u26a0 >" if is_widened else "<\u26a0\ufe0f>") + " <\u2705\ufe0f>")


@pytest.mark.parametrize("backwards", [False, True])
def test_a_match_across_two_pieces_is_found_once(sim, backwards):
    sim.define("net", "jobs.a.run = 'true'").start("net")
    path = Path(log_path(sim.folder / "state", sim.view("net@1").id, 1, 1))
    path.parent.mkdir(parents=True)
    path.write_bytes(b"x" * (2**20 - 2) + "在庫".encode() + b"x" * (2**20 - 4))
    start = 2**21 if backwards else 0
    first = sim.ask(SearchLog("net@1/a", 1, "在庫", start, backwards))
    second = sim.ask(SearchLog("net@1/a", 1, "在庫", first.reached, backwards))
    assert {first.offset, second.offset} == {None, 2**20 - 2}


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        (b"[bold]x[/]\r\n", "[bold]x[/]"),
        (b"a\x1b[2J\x1b[H\x1b]0;title\x07\x1b]52;c;eA==\x1b\\b\x1bc", "ab"),
        (b"10%\r100%\n", "100%"),
        (b"\xff\x07\xc2\x9b31m", "\ufffd\\x07\\x9b31m"),
        (b"\x1b[38;5;999mx\x1b[38;2mx", "xx"),
    ],
)
def test_output_is_only_text(line, shown):
    assert to_text(line).plain == shown


def test_colours_are_kept():
    [span] = to_text(b"an \x1b[31mERROR\x1b[0m here").spans
    assert (span.start, span.end, span.style.color.number) == (3, 8, 1)
