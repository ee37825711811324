"""Looking across generations: the Night and Grid panes, impact, and the search of all logs."""

import pytest

from console.tui.panes.grid_cells import short_duration
from engine.api.queries import GetAudit
from engine.model.commands import Rerun


@pytest.fixture
def nights(night):
    """nightly@1 has been mended, @2 has ended well, and @3 has failed. other@1 ran last."""
    night.touch("mended")
    night.tell(Rerun(target="nightly@1"))
    night.reaches("nightly@1", "succeeded")
    night.ended(night.start("nightly"))
    (night.folder / "mended").unlink()
    night.ended(night.start("nightly"))
    night.define("other", "jobs.a.run = 'echo duplicate KEY; seq 500'")
    night.ended(night.start("other"))
    return night


def test_the_night_has_a_bar_for_each_generation_and_leads_to_it(nights, console):
    operator = console().type("7").sees("nightly@3 ✗ failed * last 24h", "✓ other *█").misses("WHY")
    operator.type("hh").sees("nightly@1 ✓ succeeded * 1 failure", "▒")
    operator.type("H").sees("Enter goes to it first")
    nights.ended(nights.start("other"))
    operator.sees("other * x2")
    operator.type("[").sees("Nothing ran in the 24h to")
    operator.type("]+").sees("last 12h", "other * x2")
    operator.type("j<enter>").is_at("other@2").sees("[1 Log]", "WHY", "500")
    assert "hold" not in [row.record.action for row in nights.ask(GetAudit())]
    operator.type("7").sees("✓ other *█")
    nights.jobnet("rename", "other", "renamed")
    operator.sees("✓ renamed *█").misses("✓ other")


def test_a_cell_of_the_grid_leads_to_its_log(nights, console):
    operator = console().goes_to("nightly@3/stock").type("8")
    operator.sees("nightly@3/stock ✗ failed  took", "@1 * @2 * @3", "stock *✓*s ✓*s ✗*s")
    operator.type("hh").sees("nightly@1/stock ✓ succeeded * 2 attempts")
    nights.ended(nights.start("nightly"))
    operator.sees("@3 * @4", "nightly@1/stock ✓")
    operator.type("<enter>").is_at("nightly@1/stock").sees("attempt 2/2", "try 2")
    operator.type("8").click("merge").sees("nightly@1/merge ✓")
    operator.type("n").is_at("nightly@4/stock").sees("[1 Log]")


def test_the_grid_pages_through_many_units(site, console):
    copies = f"jobs.b = {{ after = 'a', run = 'true', for_each.N = {list(range(400))} }}"
    site.write("wide", f"jobs.a.run = 'false'\n{copies}")
    site.serve().ended(site.start("wide"))
    operator = console().goes_to("wide").type("8").sees("(all) ✗")
    operator.type("G").sees("wide@1/b/399 - blocked")
    operator.type("<enter>").is_at("wide@1/b/399")


@pytest.mark.parametrize(
    "seconds, text",
    [(0.04, "0.0s"), (9.96, "10s"), (99, "99s"), (100, "1.7m"), (5400, "90m"), (400_000, "4.6d")],
)
def test_a_duration_fits_its_cell(seconds, text):
    assert short_duration(seconds) == text


def test_a_search_of_all_logs_leads_to_the_line_in_its_attempt(nights, console):
    operator = console().type("sDuplicate k<enter>")
    operator.sees("3 lines", "> other@1/a * duplicate KEY", "nightly@1/stock * ERROR duplicate key")
    operator.type("<enter>").is_at("other@1/a").sees(" duplicate KEY", "paused").misses("500")
    operator.type("s<down><down><enter>").is_at("nightly@1/stock").sees("attempt 1/2", "ERROR")
    operator.type("s<tab>").sees("Search the logs of nightly", "2 lines")
    operator.type("<ctrl+u>(<enter>").sees("0 lines")


def test_info_and_a_rerun_tell_what_depends_on_it(site, console):
    site.write("load", "jobs.a.run = '[ -e mended ]'\njobs.b = { after = 'a', run = 'true' }")
    site.write("bill", "jobs.wait.wait_jobnet = 'load'\ndeadline = '1h'")
    site.serve().ended(site.start("load"))
    site.start("bill")
    operator = console().goes_to("load@1/a").type("4z")
    operator.sees("impact * bill@1 AT RISK: due by", "  - b\n")
    site.touch("mended")
    operator.type("Ry")
    site.reaches("bill@1", "succeeded")
    operator.sees("status * succeeded").type("R").sees("Will run: a, b", "│*bill@1")
