"""The rows of groups: they sum up, fold, hide no problem, and pass actions on."""

import pytest

from console.tui.data import folds
from engine.api.queries import GetBoard

JOBNETS = {
    "backup": "true",
    "finance/ledger": "true",
    "shops/east/prices": "true",
    "shops/east/till": "[ -e $JOBNET_NAME.mended ]",
    "shops/west/stock": "true",
}


@pytest.fixture
def shops(site, monkeypatch):
    """A site with too many jobnets for its groups to begin unfolded."""
    monkeypatch.setattr(folds, "_FEW_JOBNETS", 2)
    site.write("_settings", 'groups = ["finance", "shops/*"]')
    for path, command in JOBNETS.items():
        (site.folder / path).parent.mkdir(mode=0o755, parents=True, exist_ok=True)
        site.write(path, f"jobs.{path.rpartition('/')[2]}_job.run = '{command}'")
    return site.serve()


def test_a_group_sums_up_and_hides_no_problem(shops, console):
    operator = console().sees("backup", "▸ finance/ * 1 jobnet\n", "▸ shops/ * 3 jobnets")
    shops.ended(shops.start("prices"))
    operator.sees("▸ shops/ * succeeded")
    shops.ended(shops.start("till"))
    operator.sees("▾ shops/", "  ▾ east/", "till_job * failed", "  ▸ west/")
    operator.goes_to("till").type("hh").is_at("shops/east/")
    operator.type("hhh").sees("▸ shops/ * failed * 1 problem: till", "till@1 FAILED")
    for pane in "2346":
        operator.type(pane).sees(f"[{pane} ")
    operator.type("n").is_at("till@1/till_job")
    operator.goes_to("ledger").sees("▾ finance/")


def test_a_filter_sees_through_groups(shops, console):
    shops.ended(shops.start("stock"))
    operator = console().sees("▸ shops/").type("/stock_j<enter>").is_at("stock@1/stock_job")
    operator.misses("east/").type("<escape>").sees("▸ east/").is_at("stock@1/stock_job")
    operator.type("/east<enter>").is_at("shops/east/").sees("prices", "till").misses("west/")


def test_an_action_on_a_group_is_for_what_calls_for_it(shops, console):
    for name in ("prices", "till"):
        shops.ended(shops.start(name))
    operator = console().sees("till_job * failed").goes_to("shops/")
    operator.type("X").sees("nothing in shops/ calls for that")
    operator.type("H").sees("Pause these 3?", "For: till, prices, stock")
    assert not any(jobnet.paused for jobnet in shops.ask(GetBoard()).jobnets)
    operator.type("<escape>R").sees("Rerun till@1?", "Will run: till_job")
    operator.type("<escape>Ay").misses("1 failed")
    operator.type("Hy").sees("shops/ * 3 paused")
