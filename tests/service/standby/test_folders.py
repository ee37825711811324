"""A generation that goes on under an engine with another copy of the folder."""

import shutil

from engine.model.commands import Switch
from tests.harness import until
from tests.postgres import becomes

NET = """
    start.events.it.wait_file = { path = "in/*.csv", settle = "0s" }
    start.events.it.pass.FILE = "path"
    jobs.note.run = 'echo "NOTE=$PWD/note" >> $JOBNET_OUTPUT'
    [jobs.load]
    after = "note"
    for_each = { PART = { files = "../parts/*" } }
    run = 'echo "$FILE $PART $NOTE" >> ran; [[ $PART = */a.txt || -e mended ]]'
"""


def test_passed_and_listed_paths_lead_to_the_launching_engines_files(engines):
    engines.write("net", NET)
    east, west = engines.serve("east", "west")
    for site in (east, west):
        site.write("../parts/a.txt", "")
        site.write("../parts/b.txt", "")
    arrived = east.write("in/today.csv", "1")
    (west.folder / "in").mkdir()
    shutil.copy2(arrived, west.folder / "in")
    until(lambda: len(east.lines("ran")) == 2)
    (target,) = [view.target() for view in east.history("net") if not view.monitor]
    assert east.ended(target).status == "failed"

    east.tell(Switch())
    becomes(west, "active")
    west.touch("mended")
    west.jobnet("rerun", f"{target}/load/#2")
    assert west.ended(target).status == "succeeded"
    paths = [west.folder / "in/today.csv", west.root / "parts/b.txt", east.folder / "note"]
    assert west.lines("ran") == [" ".join(map(str, paths))]  # what a job has written stays text
    assert len(west.history("net")) == 2  # the monitor, and the file's one generation
