"""A ring of `wait_jobnet` units that can never end is a mistake, and no other wait is."""

import pytest

from engine.definitions.folder import load
from tests.definitions.files import JOB, mistakes

AFTER_WAIT = 'jobs.late = { run = "x", after = "w" }\njobs.early.run = "x"\n'
CHAIN = 'chain = true\njobs.early.run = "x"\n'


def waits(target, keys="", dates="same"):
    wait = f'wait_jobnet = {{ target = "{target}", dates = "{dates}" }}'
    return f"jobs.w = {{ {', '.join([wait, keys]).removesuffix(', ')} }}\n"


def on(days):
    return f'schedule = {{ at = "05:00", days = "{days}" }}\n'


@pytest.mark.parametrize(
    ("files", "ring"),
    [
        ({"a": waits("b"), "b": waits("a")}, "a/w -> b -> b/w -> a -> a/w"),
        ({"a": waits("b"), "b": waits("c"), "c": waits("a")}, "b/w -> c -> c/w -> a -> a/w"),
        ({"a": waits("b", dates="7d"), "b": waits("a", dates="month")}, "a/w -> b -> b/w"),
        ({"a": waits("b") + AFTER_WAIT, "b": waits("a/late")}, "b/w -> a/late -> a/w"),
        ({"a": waits("a/late") + AFTER_WAIT}, "a/w -> a/late -> a/w"),
        ({"a": waits("a/w")}, "a/w -> a/w"),
        ({"a": 'jobs.n.jobs.w.wait_jobnet = "b"', "b": waits("a/n")}, "b/w -> a/n -> a/n/w"),
        (
            {"a": waits("b") + 'jobs.n = { after = "w", jobs.x.run = "x" }', "b": waits("a/n/x")},
            "a/n/x -> a/n -> a/w",
        ),
        ({"a": waits("b", "for_each.X = [1]"), "b": waits("a")}, "a -> a/w -> a/w/*"),
        ({"a": waits("b", 'timeout = "1h"'), "b": waits("a")}, "a/w -> b -> b/w"),
        ({"a": waits("b") + 'jobs.o.any_of = "w"', "b": waits("a")}, "a -> a/o -> a/w"),
        ({"a": CHAIN + waits("b") + 'jobs.z.run = "x"', "b": waits("a/z")}, "a/z -> a/w"),
        ({"a": on("mon") + waits("b"), "b": on("daily") + waits("a")}, "a/w -> b -> b/w"),
        ({"a": 'initiates = "b"\n' + waits("b"), "b": JOB}, "a/w -> b -> a -> a/w"),
        (
            {"a": 'initiates = "b"\n' + waits("c/a"), "b": 'initiates = "c"\n' + JOB, "c": JOB},
            "a/w -> c/a -> c -> b -> a -> a/w",
        ),
    ],
)
def test_a_ring_is_named(tmp_path, files, ring):
    first, *_ = mistakes(tmp_path, **files)
    assert first.startswith("a.toml:")
    assert "in a ring, which can never end" in first
    assert ring in first


@pytest.mark.parametrize(
    "first",
    [
        waits("b", dates="previous"),
        waits("b", 'timeout = "1h", on_timeout = "warning"'),
        waits("b") + 'jobs.t.wait = "1h"\njobs.o.any_of = ["w", "t"]',
        waits("b") + 'jobs.j = { judge.file = "f", then = "w" }',
        waits("b", 'recovers = "x"') + 'jobs.x.run = "x"',
        waits("b", 'days = "mon"'),
        'chain = true\nschedule = { at = "05:00", node = "x" }\n' + waits("b") + 'jobs.x.run = "x"',
        'chain = true\njobs.x = { run = "x", next = "e", on_error = "w" }\njobs.e.end = "warning"\n'
        + waits("b"),
    ],
)
def test_a_wait_with_a_way_round_it_is_left_alone(tmp_path, first):
    assert mistakes(tmp_path, a=first, b=waits("a")) == []


@pytest.mark.parametrize(
    "files",
    [
        {"a": waits("a", dates="previous")},
        {"a": waits("b") + AFTER_WAIT, "b": waits("a/early")},
        {"a": CHAIN + waits("b"), "b": waits("a/early")},
        {"a": on("mon") + waits("b"), "b": on("fri") + waits("a")},
        {"a": 'initiates = "b"\n' + JOB, "b": waits("a")},
        {"a": 'initiates = "b"\n' + waits("b"), "b": on("daily") + JOB},
        {"a": 'initiates = "b"\n' + waits("b"), "b": JOB, "c": 'initiates = "b"\n' + JOB},
    ],
)
def test_waits_that_can_end_are_left_alone(tmp_path, files):
    assert mistakes(tmp_path, **files) == []
    _, (alone,) = load(tmp_path, [tmp_path / "a.toml"])
    assert alone.mistakes == []


def test_only_the_waits_on_the_ring_are_blamed(tmp_path):
    found = mistakes(tmp_path, a=waits("b"), b=JOB + "[jobs.w]\nwait_jobnet = 'a'", c=waits("a"))
    assert [mistake.partition(" ")[0] for mistake in found] == ["a.toml:1:", "b.toml:4:"]


@pytest.mark.parametrize(
    "link", ['initiates = "{}"\njobs.a.run = "x"', 'jobs.w.wait_jobnet = "{}"']
)
def test_each_link_of_a_very_long_ring_is_blamed_and_none_that_leads_into_it(tmp_path, link):
    size = 120
    for number in range(size):
        (tmp_path / f"net{number}.toml").write_text(link.format(f"net{(number + 1) % size}"))
    (tmp_path / "outside.toml").write_text(link.format("net0"))
    _, loaded = load(tmp_path)
    blamed = {file.path.stem for file in loaded if file.mistakes}
    assert blamed == {f"net{number}" for number in range(size)}
