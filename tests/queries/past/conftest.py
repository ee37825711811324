import pytest
from msgspec.structs import replace

from engine.queries.past import paging


@pytest.fixture(params=["whole", "in small pages"])
def pages(request, sim, monkeypatch):
    """Gives all pages of an answer. Each test runs a second time with one step to a page."""
    monkeypatch.setattr(paging, "TURN", 1000 if request.param == "whole" else 0)

    def pages_of(query):
        found = [sim.ask(query)]
        while found[-1].cursor is not None:
            found.append(sim.ask(replace(query, cursor=found[-1].cursor)))
        return found

    return pages_of
