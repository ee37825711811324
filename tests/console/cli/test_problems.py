"""`problems`, `ack` and `health`, and what `status` says of problems, against a real engine."""

import signal
from functools import partial

import pytest

from console.cli import problems
from engine.api.client import Client
from engine.api.queries import GetProblems
from engine.model.commands import Reload
from engine.model.errors import BadDefinition
from tests.harness import until

FAILING = 'params.CODE = "3"\njobs.a.run = \'exit "$CODE"\''


@pytest.fixture
def troubled(site):
    """net@1 to net@3 have failed alike, and net@4 otherwise. A file and the settings are broken."""
    site.write("net", FAILING)
    site.serve()
    for code in "3334":
        site.ended(site.start("net", CODE=code))
    site.write("broken", "jobs = [")
    site.write("_settings", "max_job = 1")
    with pytest.raises(BadDefinition):
        site.tell(Reload())
    return site


def test_all_entries_have_the_same_fields_and_the_text_groups_repeats(troubled):
    entries = troubled.json("problems")
    assert [(entry["kind"], entry["jobnet"], entry["generation"]) for entry in entries] == [
        ("error", None, None),
        ("error", "broken", None),
        *(("failed", "net", number) for number in (1, 2, 3, 4)),
    ]
    assert len({tuple(entry) for entry in entries}) == 1
    assert [entry["target"] for entry in entries[:3]] == [None, "broken", "net@1"]
    assert "broken.toml:1" in entries[1]["reason"]
    assert all(entry["since"] for entry in entries)

    text = troubled.jobnet("problems").stdout
    assert text.count("a: exit 3") == 1 and text.count("a: exit 4") == 1
    assert "the same in 2 more, net@1 to net@2" in text
    for advice in ("rerun net@3", "ack net --all", "ack broken", "ack --engine"):
        assert f"jobnet {advice} " in text

    board = troubled.jobnet("status").stdout
    for words in ("ERROR: _settings.toml:1", "ERROR: broken.toml:1", "4 problems", "6 problems:"):
        assert words in board


def test_a_long_list_comes_in_pages(troubled, monkeypatch):
    monkeypatch.setattr(problems, "GetProblems", partial(GetProblems, count=2))
    client = Client(troubled.folders)
    targets = [row.problem.target for row in problems._all_pages(client, fold=False)]
    client.close()
    assert targets == ["", "broken", "net@1", "net@2", "net@3", "net@4"]


def test_the_text_counts_the_repeats_that_the_engine_leaves_out(sim, monkeypatch):
    sim.define("net", FAILING)
    for code in [3] * 20 + [4] + [3] * 20:
        sim.start("net")
        sim.finish_all(a=code)
    monkeypatch.setattr(problems, "GetProblems", partial(GetProblems, count=15))
    rows = list(problems.open_problems(sim, "", fold=True))
    assert len(rows) < 41
    repeats, other = problems._grouped(rows)
    assert [row.problem.target for row in (repeats[-1], *other)] == ["net@41", "net@21"]
    assert "in 39 more, net@1 to net@40" in problems._count_of_earlier(repeats[:-1])


def test_ack_takes_a_generation_a_jobnet_or_the_engine(troubled):
    def targets():
        return [entry["target"] for entry in troubled.json("problems")]

    assert "--engine" in troubled.jobnet("ack", code=2).stderr
    assert "not both" in troubled.jobnet("ack", "net", "--engine", code=2).stderr
    troubled.jobnet("ack", "net@2")
    troubled.jobnet("ack", "--engine")
    assert targets() == ["broken", "net@1", "net@3", "net@4"]
    assert "3 problems" in troubled.jobnet("ack", "net", "--all").stdout
    assert troubled.json("ack", "broken")["target"] == "broken"
    assert targets() == []


def test_live_asks_only_whether_the_engine_ticks(site):
    site.write("net", FAILING)
    site.jobnet("health", "--live", code=3)
    site.serve().ended(site.start("net"))
    assert "no receiver" in site.jobnet("health", code=1).stdout
    assert site.json("health", "--live") == {"healthy": True, "faults": []}
    site.engine.send_signal(signal.SIGSTOP)
    assert "has not answered" in site.jobnet("health", "--live", code=3).stdout


def test_the_log_level_reaches_the_engine(site):
    site.write("net", FAILING)
    log = site.root / "debug.log"
    with log.open("w") as file:
        site.spawn("--no-ui", "--log-level", "debug", stderr=file)
    site.ended(until(lambda: site.start("net")))
    until(lambda: "JobExited" in log.read_text(), log.read_text)


def test_in_a_folder_that_was_never_served_the_commands_agree_on_a_broken_file(site):
    site.write("broken", "jobs = [")
    site.write("net", FAILING)
    assert "1 problem" in site.jobnet("status").stdout
    assert [entry["target"] for entry in site.json("problems")] == ["broken"]
    assert "broken.toml:1" in site.jobnet("why", "broken", code=3).stderr
    assert "net has not run yet" in site.jobnet("why", "net", code=3).stderr
    assert not site.state.exists()
