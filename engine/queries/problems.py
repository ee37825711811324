"""The list of problems as views, each with what to do about it."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, assert_never

from engine.api.views import Advice, ProblemView
from engine.core.problems import ENGINE, cause_of
from engine.model.problems import Problem, ProblemKind, Topic
from engine.model.reasons import Because, verbatim
from engine.model.state import Generation
from engine.model.target import Target
from engine.queries.snapshot import EngineStatus, Snapshot

_NEWEST_REPEATS_LISTED = 10


class Listed(NamedTuple):
    generation: Generation
    stands_for: int = 1


def folded(generations: list[Generation]) -> list[Listed]:
    """Keep the first and the newest of each cause. A job may have failed each minute for a year."""
    by_cause = defaultdict(list)
    for generation in generations:
        if problem := generation.problem:
            by_cause[generation.jobnet, _cause(problem)].append(generation)
    listed = []
    for first, *repeats in by_cause.values():
        newest = repeats[-_NEWEST_REPEATS_LISTED:]
        listed.append(Listed(first, stands_for=1 + len(repeats) - len(newest)))
        listed += map(Listed, newest)
    return sorted(listed, key=lambda entry: entry.generation.id)


def _cause(problem: Problem) -> str:
    return f"{problem.key} {cause_of(problem.unit, problem.reason)}"


def of_generation(generation: Generation) -> ProblemView | None:
    problem = generation.problem
    if problem is None:
        return None
    target = Target(generation.jobnet, generation.number)
    return _view(problem, target, generation.timezone)


def of_jobnet(snapshot: Snapshot, name: str) -> list[ProblemView]:
    """The open problems that belong to a jobnet, or to the `ENGINE`, and to no generation."""
    timezone = snapshot.registry.world.settings.timezone
    problems = snapshot.registry.problems.standalone(name)
    open_ones = [problem for problem in problems if not problem.acknowledged]
    return [_view(problem, Target(name), timezone) for problem in open_ones]


def of_engine(snapshot: Snapshot) -> list[ProblemView]:
    timezone = snapshot.registry.world.settings.timezone
    return unstored(snapshot.engine, timezone) + of_jobnet(snapshot, ENGINE)


def unstored(engine: EngineStatus | None, timezone: str) -> list[ProblemView]:
    """That the state cannot be written is the one problem that cannot be stored."""
    if engine is None or not engine.stall:
        return []
    problem = Problem(ProblemKind.ERROR, Topic.STORE, verbatim(engine.stall), engine.stalled_since)
    return [_view(problem, Target(ENGINE), timezone)]


def standalone(snapshot: Snapshot) -> Iterator[ProblemView]:
    yield from of_engine(snapshot)
    for name in snapshot.registry.jobnets:
        yield from of_jobnet(snapshot, name)


def _view(problem: Problem, target: Target, timezone: str) -> ProblemView:
    return ProblemView(
        kind=problem.kind,
        topic=problem.topic,
        jobnet=target.jobnet,
        target=str(target),
        unit=problem.unit,
        since=problem.since,
        reason=str(problem.reason),
        cause=_cause(problem),
        timezone=timezone,
        advice=advice_for(problem, target),
    )


def advice_for(problem: Problem, target: Target) -> list[Advice]:
    """The most likely remedy comes first."""
    whole = shlex.quote(str(target))
    unit = shlex.quote(str(target._replace(unit=problem.unit)))
    remedies = _remedies(problem, whole, unit, target.generation is not None)
    if problem.topic is Topic.STORE:
        return remedies
    acknowledge = f"jobnet ack {whole}" if target.jobnet else "jobnet ack --engine"
    return [*remedies, Advice(acknowledge, "takes it off this list")]


def _remedies(problem: Problem, whole: str, unit: str, is_of_generation: bool) -> list[Advice]:
    why = Advice(f"jobnet why {unit}", "shows the cause, and what would help")
    match problem.topic:
        case Topic.FAILURE if problem.kind is ProblemKind.UNKNOWN:
            return [
                why,
                Advice(f"jobnet rerun {whole} --unknown", "runs it again, if that is safe"),
            ]
        case Topic.FAILURE:
            return [why, Advice(f"jobnet rerun {whole}", "runs what failed, and what that blocked")]
        case (
            Topic.DEADLINE | Topic.STALL | Topic.MONITOR | Topic.GAP | Topic.INITIATION | Topic.DROP
        ):
            return [why]
        case Topic.APPROVAL:
            approve = Advice(f"jobnet approve {unit}", "lets it go on")
            return [approve, Advice(f"jobnet reject {unit}", "fails it")]
        case Topic.HOLD:
            effect = "leaves it undone; if a job of it has run, use kill"
            return [_release_of(problem, whole), Advice(f"jobnet skip {whole}", effect)]
        case Topic.BUG if is_of_generation:
            release = Advice(f"jobnet release {whole}", "tries again")
            return [release, Advice(f"jobnet kill {whole}", "ends it")]
        case Topic.COPY:
            return _remedies_for_copy(problem, whole)
        case Topic.BUG | Topic.PAUSE:
            is_of_jobnet = bool(problem.jobnet)
            return [Advice(f"jobnet resume {whole}", "lets it start")] if is_of_jobnet else []
        case Topic.FILE | Topic.SETTINGS | Topic.CALENDAR:
            return [_remedy_for_file(problem, whole)]
        case Topic.FREEZE | Topic.RESTORE:
            return [Advice("jobnet thaw", "lets jobs start again")]
        case Topic.PART | Topic.STORE:
            return [Advice("jobnet health", "says whether it lasts; it ends with its cause")]
        case _:
            assert_never(problem.topic)


def _release_of(problem: Problem, generation: str) -> Advice:
    if problem.reason.has_code(Because.DATES_MISSED):
        jobnet = shlex.quote(str(problem.reason.arguments["jobnet"]))
        return Advice(f"jobnet release {jobnet}", "lets all those dates run, oldest first")
    return Advice(f"jobnet release {generation}", "lets it run")


def _remedies_for_copy(problem: Problem, name: str) -> list[Advice]:
    resume = f"jobnet resume {name}"
    if not problem.reason.has_code(Because.MOVED_FROM):
        effect = "lets it run as well as the original; if it should not, delete its file"
        return [Advice(resume, effect)]
    former = shlex.quote(str(problem.reason.arguments["original"]))
    rename = Advice(f"jobnet rename {former} {name}", "carries over what it has done")
    return [rename, Advice(resume, "lets it begin with nothing done")]


def _remedy_for_file(problem: Problem, name: str) -> Advice:
    if problem.reason.has_code(Because.FILE_MISSING):
        effect = "if the file was renamed, carries over what it has done; or put the file back"
        return Advice(f"jobnet rename {name} NEW_NAME", effect)
    return Advice("jobnet check", "lists the mistakes; this ends when the file is mended")
