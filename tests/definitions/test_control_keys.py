"""The keys that control the work: lists, slots, priorities, exit codes and limits."""

import textwrap
import tomllib

import jsonschema
import pytest

from engine.definitions.folder import load_one
from engine.definitions.tables import json_schema
from engine.model.units import Codes, ForEach, LineList, Share
from tests.definitions.files import JOB, mistakes

POOLS = "pools = { db = 3, tape = 1 }"
EVERY_KEY = """
    priority = 10
    owner = "finance-ops"
    runbook = "https://wiki.example.com/load"
    [jobs.load]
    for_each = { STORE = { lines = "STORES" } }
    max_parallel = 4
    need = "90%"
    priority = -5
    run = "x"
    codes = { warning = 3, succeeded = [24] }
    pools = { db = 2, tape = "all" }
    max_memory = "2GB"
    max_silence = "10m"
    min_duration = "5s"
    [jobs.files]
    for_each.FILE.files = "in/*.csv"
    need = 0
    pools = "db"
    jobs.a = { run = "x", pools = { db = 2, tape = 1 } }
    jobs.b.wait_file = { path = "x", count = "${N}" }
    [jobs.written]
    for_each.N = [1, 2.50, "three"]
    run = "x"
"""


def test_every_key_is_read_and_the_json_schema_takes_it(tmp_path):
    assert mistakes(tmp_path, _settings=POOLS, net=EVERY_KEY) == []
    jsonschema.validate(tomllib.loads(textwrap.dedent(EVERY_KEY)), json_schema(settings=False))
    units = {unit.path: unit for unit in load_one(tmp_path / "net.toml")[1].units}
    assert (units[""].priority, units[""].owner, units["load"].priority) == (10, "finance-ops", -5)
    assert units["load"].kind.for_each == ForEach("STORE", LineList("STORES"), 4, Share(90))
    job = units["load/*"].kind
    assert (job.codes, job.pools) == (Codes((3,), (24,)), {"db": 2, "tape": "all"})
    assert (job.max_memory, job.max_silence, job.min_duration) == (2 * 10**9, 600, 5)
    assert units["files/*"].kind.pools == {"db": 2, "tape": 1}
    assert units["written"].kind.for_each.source.values == ("1", "2.50", "three")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("for_each = { A = [1], B = [2] }", "one variable"),
        ("for_each = {}", "one variable"),
        ("for_each = [1, 2]", "must be a table"),
        ("for_each.A = {}", "is one list"),
        ("for_each.A = { lines = 'B', files = 'c' }", "is one list"),
        ("for_each.A.lines = '${B}'", "not a variable name"),
        ("for_each.A.line = 'B'", 'did you mean "lines"'),
        ("for_each.A.files = '${B'", "is not ${NAME}"),
        ("for_each.A = []", "empty list"),
        ("for_each.A = [1, '1']", "a value twice"),
        ("for_each.A = '${B}'", 'lines = "NAME"'),
        ("for_each.JOBNET_DATE = [1]", "set by the engine"),
        ("max_parallel = 2", 'needs "for_each"'),
        ("need = 1", 'needs "for_each"'),
        ("need = 3\nfor_each.A = [1, 2]", "has only 2"),
        ("need = '101%'\nfor_each.A = [1]", 'up to "100%"'),
        ("need = 0.9\nfor_each.A = [1]", 'up to "100%"'),
        ("need = -1\nfor_each.A = [1]", "not a number of copies"),
        ("max_parallel = 0\nfor_each.A = [1]", "greater than or equal to 1"),
        ("pools = ['db', 'db']", "pools = { db = 2 }"),
        ("pools.db = 4", "asks for 4 slots of pool db, which has 3"),
        ("pools.db = 0", "1 or more"),
        ("pools.db = true", "1 or more"),
        ("pools.dbs = 1", 'did you mean "db"'),
        ("codes = [3]", "must be a table"),
        ("codes.warning = 256", "255"),
        ("codes.failed = 1", "the keys here are warning, succeeded"),
        ("codes = { warning = 3, succeeded = 3 }", "both as a warning and as a success"),
        ("codes.warning = 3\nfail_above = 4", "does not go with warn_above or fail_above"),
        ("priority = 101", "100"),
        ("priority = 'high'", "whole number"),
        ("owner = ['a', 'b']", "must be text"),
        ("max_memory = 2048", '"512MB"'),
        ("max_memory = 'lots'", "is not a size"),
        ("max_silence = 10", "has no unit"),
        ("min_duration = '0'", "longer than zero"),
    ],
)
def test_a_mistake_is_reported_once_at_its_line(tmp_path, line, words):
    (found,) = mistakes(tmp_path, _settings=POOLS, net=JOB + line)
    assert found.startswith("net.toml:3: ") and words in found


@pytest.mark.parametrize("count", ["0", "'six'", "1.5", "true", "'${N'"])
def test_a_count_of_files_is_a_number_or_a_variable(tmp_path, count):
    (found,) = mistakes(tmp_path, net=f"\njobs.a.wait_file = {{ path = 'x', count = {count} }}")
    assert found.startswith("net.toml:2: wait_file.count: ")


def test_codes_and_thresholds_replace_each_other_across_defaults(tmp_path):
    net = "jobs.a = { run = 'x', fail_above = 4 }\njobs.b.run = 'x'"
    assert mistakes(tmp_path, _settings="defaults.codes.warning = 3", net=net) == []
    _, own, inherited = load_one(tmp_path / "net.toml")[1].units
    assert (own.kind.codes, inherited.kind.codes) == (None, Codes((3,)))


@pytest.mark.parametrize(
    ("unit", "queues"),
    [
        ("wait = '1s'", False),
        ("approval = 'go?'", False),
        ("jobs.w.wait = '1s'", False),
        ("wait = '1s'\nfor_each.A = [1, 2]", False),
        ("jobs.w.wait = '1s'\npools = 'db'", True),
        ("jobs.n.jobs.a.run = 'x'", True),
        ("run = 'x'\nfor_each.A.lines = 'B'", True),
    ],
)
def test_a_priority_needs_something_that_queues(tmp_path, unit, queues):
    found = mistakes(tmp_path, _settings=POOLS, net=f"[jobs.a]\npriority = 1\n{unit}")
    assert [line.partition(" slot")[0] for line in found] == (
        [] if queues else ["net.toml:2: a never waits for a"]
    )


OTHER = """
    jobs.free.run = "x"
    jobs.two = { run = "x", pools.db = 2 }
    jobs.later = { run = "x", after = "two" }
    jobs.nest = { pools = "tape", jobs.a.run = "x" }
"""


@pytest.mark.parametrize(
    ("pools", "wait", "needs"),
    [
        ("{ db = 2 }", "'other'", "other/two needs slots of pool db"),
        ("{ db = 'all' }", "'other/later'", "other/two needs slots of pool db"),
        ("{ db = 2 }", "'relay'", "other/two needs slots of pool db"),
        ("'tape'", "'other/nest/a'", "other/nest needs slots of pool tape"),
        ("'tape'", "{ target = 'net', dates = 'previous' }", "net/first needs slots of pool tape"),
        ("'db'", "'other'", ""),
        ("{ db = 2 }", "'other/free'", ""),
        ("{ db = 2 }", "'other'\ntimeout = '1h'", ""),
        ("'tape'", "'net/held/inside'", ""),
        ("'tape'", "'net/first'", ""),
    ],
)
def test_a_wait_must_not_hold_the_slots_that_its_target_needs(tmp_path, pools, wait, needs):
    net = (
        f"[jobs.held]\nafter = 'first'\npools = {pools}\njobs.inside.run = 'x'\n"
        f"[jobs.held.jobs.w]\nwait_jobnet = {wait}\n"
        "[jobs.first]\nrun = 'x'\npools = 'tape'"
    )
    relay = "jobs.w.wait_jobnet = 'other/two'"
    found = mistakes(tmp_path, _settings=POOLS, net=net, other=OTHER, relay=relay)
    if not needs:
        assert found == []
        return
    (mistake,) = found
    assert mistake.startswith(f"net.toml:6: held/w could never end: {needs}")
    assert mistake.endswith("put the wait before held")


def test_a_units_keys_beat_those_of_its_included_file_also_for_its_copies(tmp_path):
    part = f'priority = 1\nowner = "shops"\n{JOB}'
    net = 'jobs.load = { include = "_part.toml", priority = 9, for_each.STORE = ["001"] }'
    assert mistakes(tmp_path, _part=part, net=net) == []
    _, whole, original, _ = load_one(tmp_path / "net.toml")[1].units
    assert (whole.priority, original.priority, original.owner) == (9, None, "shops")
