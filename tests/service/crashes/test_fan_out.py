"""The engine is killed as a fan-out reads its list, and again among the copies. Each runs once."""

import signal
from collections import Counter

import pytest

from tests.harness import gate, until
from tests.rigged import Rig

VALUES = ["a", "b", "c", "d", "e", "f"]
SOURCES = {"lines": '{ lines = "ITEMS" }', "files": '{ files = "in/*" }'}
NET = f"""
[jobs.list]
run = '''
echo list >> ran
{gate("list.go")}
{{ echo "ITEMS<<END"; ls in; echo END; }} >> "$JOBNET_OUTPUT"
'''

[jobs.load]
after = "list"
for_each.ITEM = SOURCE
max_parallel = 2
run = 'name=$(basename "$ITEM"); echo $name >> ran; {gate("$name.go")}; echo $name >> ended'

[jobs.report]
after = "load"
run = "echo report >> ran"
"""


@pytest.mark.parametrize("source", SOURCES)
def test_each_copy_runs_once(site, source):
    rig = Rig(site)
    for value in VALUES:
        site.write(f"in/{value}.csv", "").rename(site.folder / "in" / value)
    site.write("net", NET.replace("SOURCE", SOURCES[source]))

    rig.set(die_at_list="before")
    site.serve().start("net")
    site.touch("list.go")
    assert site.engine.wait(40) == -signal.SIGKILL
    rig.set(die_at_list="after")
    assert site.spawn("--no-ui").wait(40) == -signal.SIGKILL
    assert site.lines("ran") == ["list"]

    # The list is stored now, so what becomes of the folder changes nothing.
    (site.folder / "in/a").rename(site.folder / "in/latecomer")
    rig.set()
    site.serve().touch("a.go")
    until(lambda: {"b", "c"} <= set(site.lines("ran")))
    site.crash()
    site.touch("b.go")
    until(lambda: "b" in site.lines("ended"))
    site.serve()
    until(lambda: "d" in site.lines("ran"))
    assert "e" not in site.lines("ran")
    for value in VALUES:
        site.touch(f"{value}.go")

    assert site.ended("net").status == "succeeded"
    assert Counter(site.lines("ran")) == Counter(["list", *VALUES, "report"])
