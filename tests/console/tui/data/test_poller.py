"""What the console asks at each poll."""

import pytest

from console.tui.data.poller import Interest, Poller
from console.tui.data.rows import RowKey
from engine.api.client import LostEngine


def test_a_poll_that_breaks_off_loses_nothing_that_it_had_fetched(night):
    night.ended(night.start("nightly"))
    is_broken = False

    def ask(query):
        if is_broken and getattr(query, "target", "") == "nightly@2":
            raise LostEngine("the connection broke")
        return night.ask(query)

    poller = Poller(ask)
    poller.poll(Interest())
    both = Interest({RowKey("nightly", 1): (), RowKey("nightly", 2): ()})
    is_broken = True
    with pytest.raises(LostEngine):
        poller.poll(both)
    is_broken = False
    assert poller.poll(both).whole == both.generations.keys()
