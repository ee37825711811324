"""Whether the engine can be relied on now. It follows from the list of problems.

An `error` always counts. A failure or a stall counts only if no receiver could be told of it, since
an operator may then be asleep in the belief that all is well.
"""

from collections.abc import Iterator

from engine.api.queries import LONGEST_SILENCE
from engine.core.problems import ENGINE
from engine.model.problems import Problem, ProblemKind
from engine.model.target import Target
from engine.queries import problems
from engine.queries.snapshot import Snapshot


def faults(snapshot: Snapshot) -> list[str]:
    engine = snapshot.engine
    found = [problem.reason for problem in problems.unstored(engine, "")]
    if engine is None:
        found.append("no engine is serving")
    elif engine.is_transient:
        found.append("the engine is only that of a `jobnet run`, and fires no schedule")
    elif engine.seconds_since_tick > LONGEST_SILENCE:
        found.append(f"the engine has not ticked for {engine.seconds_since_tick:.0f}s")
    found += engine.own_faults if engine else ()
    for subject, problem in _open_errors(snapshot):
        found.append(_line(subject, problem))
    for subject, problem in _untold(snapshot):
        found.append(
            f"{_line(subject, problem)} ({problem.kind}, and there is no receiver to tell)"
        )
    return found


def _line(subject: str, problem: Problem) -> str:
    first_line = str(problem.reason).partition("\n")[0]
    return f"{subject}: {first_line}" if subject else first_line


def _standalone(snapshot: Snapshot) -> Iterator[Problem]:
    for name in (ENGINE, *snapshot.registry.jobnets):
        yield from snapshot.registry.problems.standalone(name)


def _open_errors(snapshot: Snapshot) -> Iterator[tuple[str, Problem]]:
    """Each with its subject. An error of a generation matters for as long as that has not ended."""
    candidates = [(problem.jobnet, problem) for problem in _standalone(snapshot)]
    for flow in snapshot.registry.flows.values():
        generation = flow.generation
        subject = generation.jobnet if generation.monitor else flow.target()
        candidates += ((subject, problem) for problem in generation.problems.values())
    for subject, problem in candidates:
        if problem.kind is ProblemKind.ERROR and not problem.acknowledged:
            yield subject, problem


def _untold(snapshot: Snapshot) -> Iterator[tuple[str, Problem]]:
    """The newest of each jobnet that has no receiver at all."""
    registry = snapshot.registry
    if registry.world.settings.notify:
        return
    for problem in _standalone(snapshot):
        if problem.must_be_told and not registry.audience(problem.jobnet).receivers:
            yield problem.jobnet, problem
    for name in snapshot.reader.jobnets_with_problems():
        if registry.audience(name).receivers:
            continue
        if generation := snapshot.reader.newest_that_must_be_told(name):
            untold = (problem for problem in generation.problems.values() if problem.must_be_told)
            yield str(Target(name, generation.number)), next(untold)
