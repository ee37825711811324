"""An exception in a task that only engines with a shared state have ends nothing."""

import pytest

from engine.model.commands import Switch
from tests.harness import gate, until
from tests.postgres import becomes, roles
from tests.rigged import Rig
from tests.service.test_bugs import OTHER_PARTS, VITAL_PARTS, await_problem, parts_in_source

OF_THE_ACTIVE = [
    "keeping the lease",
    "minding jobs elsewhere",
    "answering standbys",
    "copying logs",
    "pruning",
]
OF_A_STANDBY = ["standing by", "asking the active engine", "copying logs", "reading the files"]
NET = f"""
    jobs.a.run = 'echo a >> ran; echo output; {gate("go")}'
    jobs.b = {{ after = "a", run = 'echo b >> ran' }}
"""


@pytest.fixture
def rigs(engines):
    """By the engines' names. `east` is active."""
    engines.write("net", NET)
    rigs = {name: Rig(engines.add(name)) for name in ("east", "west")}
    for site in engines.sites.values():
        site.serve()
    yield rigs
    for rig in rigs.values():
        rig.take_tracebacks()


def test_every_new_task_is_among_those_that_are_tried():
    tried = {*OF_THE_ACTIVE, *OF_A_STANDBY, *VITAL_PARTS, *OTHER_PARTS}
    assert parts_in_source("engine/service/standby") <= tried


def test_failing_tasks_are_shown_and_then_lose_nothing(engines, rigs):
    east, west = engines.sites.values()
    target = east.start("net")
    until(lambda: east.tell(Switch()), "a standby that is ready")
    becomes(west, "active")
    becomes(east, "standby")
    rigs["west"].set(tasks=OF_THE_ACTIVE)
    rigs["east"].set(tasks=OF_A_STANDBY)
    for site, parts in ((west, OF_THE_ACTIVE), (east, OF_A_STANDBY)):
        for part in parts:
            await_problem(site, f"{part} met a bug in jobnet (Injected(")
    east.touch("go")
    for rig in rigs.values():
        rig.set()
    assert east.ended(target).status == "succeeded"
    assert (east.lines("ran"), west.lines("ran")) == (["a"], ["b"])
    assert west.log("net/a") == b"output\n"

    rigs["west"].set(reports=True)
    await_problem(west, "reporting to the database met a bug in jobnet (Injected(")
    becomes(east, "active")
    rigs["west"].set()
    until(lambda: roles(west) == {"east": "active", "west": "standby"}, "its reports")
