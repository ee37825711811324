"""Says where a command would take hold of each open problem, for `--problems`.

These are only candidates: whether the command can act there is for its own rule to say. What is
left out here is what that rule would accept and no operator means, such as to mark a job that is
merely late.
"""

from collections.abc import Iterator
from typing import NamedTuple, assert_never

from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.problems import ENGINE
from engine.model import commands
from engine.model.commands import BulkCommand
from engine.model.errors import Misuse
from engine.model.limits import MAX_TARGETS
from engine.model.problems import Topic
from engine.model.state import Generation
from engine.model.status import FAILURES
from engine.model.target import Target
from engine.model.unit_state import UnitId
from engine.queries import problems
from engine.queries.snapshot import Snapshot


class Candidates(NamedTuple):
    """The targets for one entry of the list of problems. There may be none."""

    problem: str  # that entry's own target
    targets: list[str]


def candidates(snapshot: Snapshot, command: BulkCommand, names: list[str]) -> Iterator[Candidates]:
    """First those of no generation, and then the oldest business date, so that dates run in order.

    With no names, all problems are meant, and so the engine's own too.
    """
    for name in names or [ENGINE, *snapshot.chosen()]:
        if problems.of_jobnet(snapshot, name):
            yield Candidates(name, _for_own_problem(command, name))
    for generation in sorted(_generations(snapshot, names), key=_age):
        whole = str(Target(generation.jobnet, generation.number))
        yield Candidates(whole, _for_generation(snapshot, command, generation, whole))


def _generations(snapshot: Snapshot, names: list[str]) -> list[Generation]:
    found: list[Generation] = []
    for name in names or snapshot.reader.jobnets_with_problems():
        found += snapshot.reader.problem_generations(name, MAX_TARGETS + 1)
        if len(found) > MAX_TARGETS:
            raise Misuse(
                f"that is over the limit of {MAX_TARGETS:,} problems; "
                "name fewer jobnets, or use `jobnet ack NAME --all`"
            )
    return found


def _age(generation: Generation) -> tuple[object, ...]:
    return generation.date, generation.planned, generation.id


def _for_own_problem(command: BulkCommand, name: str) -> list[str]:
    if isinstance(command, commands.Ack):
        return [name]
    is_for_jobnets = isinstance(command, commands.Pause | commands.Resume)
    return [name] if is_for_jobnets and name != ENGINE else []


def _for_generation(
    snapshot: Snapshot, command: BulkCommand, generation: Generation, whole: str
) -> list[str]:
    match command:
        case commands.Start() | commands.Backfill():
            return []
        case commands.Pause() | commands.Resume():
            return [generation.jobnet]
        case commands.Rerun():
            return [whole] if _open_paths(generation, Topic.FAILURE) else []
        case commands.Targeted():
            flow = snapshot.registry.flow_of(generation)
            return [flow.target(unit) for unit in _units(command, flow)]
        case _:
            assert_never(command)


def _units(command: commands.Targeted, flow: Flow) -> list[UnitId]:
    match command:
        case commands.Approve() | commands.Reject():
            return _units_with(flow, Topic.APPROVAL)
        case commands.Mark():
            stalled = (unit for unit in _units_with(flow, Topic.STALL) if flow.is_running(unit))
            return [*_failed_units(flow), *stalled]
        case commands.Kill():
            return _units_with(flow, Topic.STALL) or [ROOT]
        case commands.Release():
            return [unit for unit in flow.touched() if flow.states[unit].visit.suspended] or [ROOT]
        case _:
            return [ROOT]


def _open_paths(generation: Generation, topic: Topic) -> list[str]:
    of_topic = (problem for problem in generation.problems.values() if problem.topic is topic)
    return [problem.unit for problem in of_topic if not problem.acknowledged]


def _units_with(flow: Flow, topic: Topic) -> list[UnitId]:
    by_path = flow.graph.by_path
    return [by_path[path] for path in _open_paths(flow.generation, topic) if path in by_path]


def _failed_units(flow: Flow) -> list[UnitId]:
    if not _open_paths(flow.generation, Topic.FAILURE):
        return []
    graph = flow.graph
    states = flow.states.items()
    failed = {unit for unit, state in states if state.status in FAILURES or state.visit.suspended}
    counted = (unit for unit in graph.in_tree_order(failed) if not graph.units[unit].recovery)
    return [unit for unit in counted if not graph.is_jobnet(unit)]
