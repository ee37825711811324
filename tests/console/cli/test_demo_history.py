"""The demo's made-up past is whole, at whatever time it is opened."""

import pytest

from console.cli import demo, demo_history
from engine.api.folders import Folders
from engine.api.past_queries import GetOverview, SearchLogs
from engine.api.queries import GetProblems
from engine.queries.dispatcher import QueryDispatcher
from engine.queries.offline import stored_state
from engine.queries.past import paging
from engine.queries.snapshot import Snapshot
from tests.sim import at


@pytest.mark.parametrize("opened", ["2027-03-29 01:20", "2027-06-09 04:31"])
def test_all_has_ended_and_every_failure_is_mended(tmp_path, monkeypatch, opened):
    monkeypatch.setattr(paging, "TURN", 1000)
    folders = Folders(tmp_path / "demo", tmp_path / "state", state_is_named=False)
    demo._copy_samples(folders.definitions)
    demo_history.make(folders, at(opened))
    queries = QueryDispatcher(Snapshot.load(stored_state(folders), at(opened)), folders)
    overview = queries.ask(GetOverview(since="4w", incidents=True))
    assert len(overview.bars) > 80 and max(bar.ended for bar in overview.bars) <= at(opened)
    assert [incident.mending.how for incident in overview.incidents] == ["rerun"] * 4
    assert queries.ask(GetProblems()) == []
    assert len(queries.ask(SearchLogs("ERROR duplicate key")).lines) == 2
