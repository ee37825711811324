"""A line in one of very many logs costs one look, and counts as it would among few."""

import shutil

import pytest

from engine.monitors.logs import monitor as logs
from tests.monitors.rigs import append

OTHERS = 20


@pytest.fixture
def waiting(watch, log, monkeypatch):
    """A monitor that has read all logs, and is in no hurry to scan again."""
    monkeypatch.setattr(logs, "LEAST_LOGS", OTHERS)
    for number in range(OTHERS):
        log.with_name(f"other{number}.log").write_text("E old\n")
    waiting = watch("*.log")
    waiting.restart_with(interval=3600)
    assert waiting.look() == waiting.look() == []
    return waiting


def test_a_new_line_costs_no_look_at_the_other_logs(waiting, log, killed, looked_at):
    for line in ("E 1", "E 2"):
        append(log, f"quiet\n{line}\n")
        waiting.tell(log)
        assert waiting.look("line") == [line]
    assert killed or not [path for path in looked_at if "/other" in path]
    waiting.stop()
    assert waiting.look() == []


@pytest.mark.parametrize("rotate", [shutil.move, shutil.copyfile])
@pytest.mark.parametrize("new_text", ["E 2\n", "E 2\n" + "longer than the old log\n" * 3])
def test_a_rotation_is_followed_though_only_the_log_is_told_of(waiting, log, rotate, new_text):
    append(log, "E 1\n")
    rotate(log, log.with_name("app.log.1"))
    log.write_text(new_text)
    waiting.tell(log)
    assert waiting.look("line") == ["E 1", "E 2"]
    assert waiting.gaps == []


def test_a_new_log_and_a_line_of_which_nothing_was_told_are_found_by_a_whole_round(waiting, log):
    append(log, "E untold\n")
    append(log.with_name("new.log"), "E new\n")
    waiting.tell(log.with_name("new.log"))
    assert waiting.look("line") == ["E untold", "E new"]
