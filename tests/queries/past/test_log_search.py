"""Searching the logs of many runs."""

import re
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.api.past_queries import SearchLogs
from engine.api.past_views import LogPosition
from engine.api.queries import GetLog
from engine.model.commands import Rerun
from engine.model.durations import DAY
from engine.model.errors import Misuse
from engine.queries.past.line_finder import LineFinder
from engine.store.database import log_path

BLOCK = 2**18


def write_log(sim, target, data):
    path = Path(log_path(sim.folder / "state", *sim.key_of(target)))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


@pytest.fixture
def grep(pages):
    def lines(pattern, **options):
        return [line for page in pages(SearchLogs(pattern, **options)) for line in page.lines]

    return lines


@pytest.fixture
def job(sim):
    return sim.define("net", 'jobs.a.run = "true"').start("net") + "/a"


def test_every_attempt_of_every_run_is_searched_newest_first(sim, job, grep):
    write_log(sim, job, b"fine\nERROR one\n")
    sim.finish_all(a=1)
    sim.do(Rerun(target="net@1"))
    write_log(sim, job, b"ERROR two")
    sim.finish_all()
    sim.advance(2 * DAY)
    sim.define("other", 'jobs.quiet.run = "true"\njobs.b.run = "true"').start("other")
    write_log(sim, "other@1/b", b"ERROR while it runs\n")
    assert [(line.target, line.attempt, line.number, line.text) for line in grep("ERROR")] == [
        ("other@1/b", 1, 1, "ERROR while it runs"),
        ("net@1/a", 1, 2, "ERROR one"),
        ("net@1/a", 2, 1, "ERROR two"),
    ]
    assert len(grep("ERROR", jobnet="net")) == 2
    assert len(grep("ERROR", since="1d")) == 1


@pytest.mark.parametrize(
    ("pattern", "options", "numbers"),
    [
        ("^ERROR duplicate$", {}, [1]),
        ("error", {"ignore_case": True}, [1, 3]),
        ("a.b", {}, [2, 4]),
        ("a.b", {"literal": True}, [4]),
        (r"duplicate\sa", {}, []),
        ("^$", {}, [5]),
        ("在庫", {}, [6]),
        ("", {}, [1, 2, 3, 4, 5, 6]),
    ],
)
def test_lines_are_matched_as_a_reader_sees_them(sim, job, grep, pattern, options, numbers):
    log = b"\x1b[31mERROR\x1b[0m duplicate\r\na\xffb\nerror\na.b\n\n" + "在庫\n".encode()
    write_log(sim, job, log)
    assert [line.number for line in grep(pattern, **options)] == numbers


def test_many_matches_come_once_each_with_their_offsets(sim, job, grep):
    write_log(sim, job, b"".join(b"\x1b[1mrow %d %s\n" % (n, b"x" * 900) for n in range(1, 701)))
    lines = grep("row")
    assert [line.number for line in lines] == list(range(1, 701))
    assert sim.ask(GetLog(job, offset=lines[-1].offset, size=11)).data == b"\x1b[1mrow 700"


@pytest.mark.parametrize("before", [0, BLOCK - 10, BLOCK - 3, BLOCK, 3 * BLOCK])
def test_a_long_line_matches_once_and_is_cut_around_the_match(sim, job, grep, before):
    write_log(sim, job, b"x" * before + b"needle" + b"x" * 2 * BLOCK + b"needle\nneedle")
    first, second = grep("needle")
    assert (first.number, second.number, second.text) == (1, 2, "needle")
    assert "needle" in first.text and len(first.text) < 2100 and first.text.endswith("…")
    assert grep("x$") == [] and len(grep("^x")) == (before > 0)


def test_memory_does_not_grow_with_a_line(sim, job, grep):
    with write_log(sim, job, b"").open("wb") as log:
        log.seek(50 * 2**20)
        log.write(b"needle")
    grep("warm", since="now")
    tracemalloc.start()
    (line,) = grep("needle$")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert line.text.endswith("needle") and peak < 3 * 2**20


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(", r"missing \): \($"), ("x" * 1001, "at most 1,000"), (r"\pL{900}", "too large")],
)
def test_a_pattern_that_will_not_do_is_refused(sim, pattern, message):
    with pytest.raises(Misuse, match=message):
        sim.ask(SearchLogs(pattern))


def test_a_pattern_that_would_backtrack_for_ever_ends(sim, job, grep):
    write_log(sim, job, b"a" * 100_000 + b"!\n")
    assert grep("^(a+)+$") == []


def test_a_log_that_cannot_be_read_is_named(sim, job):
    path = write_log(sim, job, b"")
    path.unlink()
    path.mkdir()
    assert "net@1/a" in sim.ask(SearchLogs("x")).unreadable[0]


@given(st.lists(st.text("ab ", max_size=6)), st.sampled_from(["ab", "^a", "b$", "^$", "a.*b"]))
def test_it_finds_what_a_search_line_by_line_does(tmp_path_factory, lines, pattern):
    path = tmp_path_factory.getbasetemp() / "log"
    path.write_text("".join(f"{line}\n" for line in lines))
    finder = LineFinder(pattern, literal=False, ignore_case=False)
    found = []
    position = LogPosition()
    with path.open("rb") as log:
        while position:
            hits, position = finder.search_block(log.fileno(), position, most=2)
            found += [(hit.number, hit.text) for hit in hits]
    assert found == [entry for entry in enumerate(lines, 1) if re.search(pattern, entry[1])]


@pytest.mark.parametrize("literal", [False, True])
def test_a_byte_that_is_not_utf_8_finds_such_a_byte_and_is_no_operator(sim, job, grep, literal):
    write_log(sim, job, b"ca\ncaf?\ncaf\xe9\n")
    assert [line.number for line in grep("caf\udce9", literal=literal)] == [3]
