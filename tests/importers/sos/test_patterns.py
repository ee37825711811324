"""The usual shapes of a chain, each taken down all of its paths."""

from pathlib import Path

import pytest

PATTERNS = Path(__file__).parent / "patterns"
STEPS = "fetch convert load"
PATHS = [
    ("single_ends", {}, STEPS, "succeeded", "success"),
    ("single_ends", {"fetch": 1}, "fetch", "failed", "error"),
    ("single_ends", {"convert": 1}, "fetch convert", "failed", "error"),
    ("single_ends", {"load": 1}, STEPS, "failed", "error"),
    ("own_ends", {}, STEPS, "succeeded", "success"),
    ("own_ends", {"fetch": 1}, "fetch", "failed", "fetch_error"),
    ("own_ends", {"convert": 1}, "fetch convert", "failed", "convert_error"),
    ("own_ends", {"load": 1}, STEPS, "failed", "load_error"),
    ("skipping", {}, STEPS, "succeeded", "success"),
    ("skipping", {"fetch": 1}, "fetch load", "succeeded", "success"),
    ("skipping", {"convert": 1}, "fetch convert", "failed", "error"),
    ("skipping", {"load": 1}, STEPS, "failed", "error"),
    ("nested", {}, "a1 b1 b2 a2 c1 c2 a3", "succeeded", "success"),
    ("nested", {"a1": 1}, "a1 a2 c1 c2 a3", "succeeded", "success"),
    ("nested", {"a2": 8}, "a1 b1 b2 a2 a3", "succeeded", "success"),
    ("nested", {"a1": 1, "a2": 3}, "a1 a2 a3", "succeeded", "success"),
    ("nested", {"b1": 1}, "a1 b1", "failed", "error"),
    ("nested", {"a2": 4}, "a1 b1 b2 a2", "failed", "error"),
    ("nested", {"c2": 1}, "a1 b1 b2 a2 c1 c2", "failed", "error"),
    ("parallel", {}, "a1 b1 c1 b2 c2 a2", "succeeded", "success"),
    ("parallel", {"a1": 1}, "a1", "failed", "error"),
    ("parallel", {"b1": 1}, "a1 b1 c1 c2", "failed", "error"),
    ("parallel", {"c2": 1}, "a1 b1 c1 b2 c2 a2", "succeeded", "success"),
    ("parallel", {"a2": 1}, "a1 b1 c1 b2 c2 a2", "failed", "error"),
]


def test_nothing_of_them_is_left_to_mend(sos):
    result = sos(PATTERNS)
    assert [note.concern for note in result.notes if note.concern != "check"] == []


@pytest.mark.parametrize(("name", "codes", "jobs", "status", "end_state"), PATHS)
def test_a_path(sos, sim, name, codes, jobs, status, end_state):
    sos(PATTERNS, sim.folder)
    target = sim.read_folder().start(name)
    sim.finish_all(**codes)
    assert [path.rpartition("/")[2] for path in sim.ran()] == jobs.split()
    assert (sim.view(target).status, sim.view(target).end_state) == (status, end_state)
