"""Units that appear while a generation runs, with indexes out of the tree's sequence."""

import re

from engine.model.commands import Release, Rerun
from tests.harness import gate

STORES = """
    [jobs.list]
    run = '{{ echo "STORES<<END"; cat stores; echo END; }} >> "$JOBNET_OUTPUT"'
    [jobs.load]
    after = "list"
    hold = true
    for_each = {{ STORE = {{ lines = "STORES" }} }}
    max_parallel = 3
    run = '''{}'''
    [jobs.report]
    after = "load"
    run = "true"
"""


def serve(site, stores, command):
    site.write("net", STORES.format(command))
    (site.folder / "stores").write_text("\n".join(stores) + "\n")
    site.serve().start("net")


def test_copies_appear_in_their_turn_in_every_pane(site, console):
    serve(site, ["east", "a/b", "west"], 'echo "loading $STORE"; [ "$STORE" != a/b ]')
    operator = console(size=(160, 30)).goes_to("net@1/report").type("2 ").sees("load * held")
    site.tell(Release(target="net@1/load"))
    operator.sees("#2 a/b * ✗ failed", "✗ │ * #2 a/b failed", "report * blocked", "1 marked")
    assert re.search(r"east.*\n.*#2 a/b.*\n.*west.*\n\* +report", operator.text)
    operator.type("<escape>n").is_at("net@1/load/#2").sees("loading a/b")
    operator.type("<tab>j").is_at("net@1/load/west").sees("loading west")
    operator.type("3").sees("#2 a/b * ▓", "west *█")
    operator.type("k4").sees("value * a/b", "CPU time", "peak memory")
    operator.type("<escape>/a/b<enter>").misses("west * succeeded").is_at("net@1/load/#2")


def test_the_cursor_and_marks_stay_with_a_value_when_the_list_is_read_afresh(site, console):
    serve(site, ["a/1", "a/2", "a/3"], "false")
    site.tell(Release(target="net@1/load"))
    site.ended("net@1")
    operator = console().goes_to("net@1/load/#1").type("  ").sees("2 marked")
    (site.folder / "stores").write_text("a/3\na/4\na/5\na/2\n")
    site.tell(Rerun(target="net@1/list"))
    operator.sees("load * held")
    site.tell(Release(target="net@1/load"))
    operator.sees("#3 a/5", "1 marked").is_at("net@1/load/#1")
    assert re.search(r"\* +#4 a/2", operator.text)


def test_ten_thousand_copies(site, console):
    serve(site, [f"s{number}" for number in range(10_000)], gate("go"))
    operator = console().goes_to("net@1/report")
    site.tell(Release(target="net@1/load"))
    operator.sees("10005/10005").is_at("net@1/report")
    operator.type("kH").sees("s9999 * held")
    operator.type("2").sees("s9999 * held*\n*report")
    operator.type("1/s99<enter>*H")
    operator.sees("Hold or release these 110?", "90 more", "Left out: *s9999")
    operator.type("yq").sees("110 of 110 done")
    assert operator.app.return_value is None
