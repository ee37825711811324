"""A definition in the user's words: the name of a unit's kind, its facts, and the flow's edges."""

import shlex
from collections.abc import Iterator
from typing import assert_never

from msgspec.structs import replace

from engine.api.views import Edge
from engine.core.flow.graph import ROOT, Graph
from engine.model.copies import for_each_of
from engine.model.durations import Limit, TimeOfDay, format_duration
from engine.model.events import Prerequisite
from engine.model.jobnet import Jobnet
from engine.model.sizes import format_size
from engine.model.unit_state import UnitId
from engine.model.units import (
    ORIGINAL,
    AnyOf,
    Approval,
    CodeTest,
    End,
    EventJob,
    FileList,
    FileTest,
    ForEach,
    Job,
    Judgment,
    Kind,
    LineList,
    Nest,
    Route,
    SendEvent,
    Share,
    Unit,
    VariableTest,
    Weight,
    WrittenList,
)

Fact = tuple[str, str]
"""A key, and its value. One with an empty value is not shown."""


def kind_name(kind: Kind) -> str:
    """As views and JSON have it."""
    match kind:
        case Job():
            return "job"
        case Nest():
            return "chain" if kind.chain else "jobnet"
        case Judgment():
            return "judgment"
        case EventJob():
            return "event"
        case AnyOf():
            return "or"
        case SendEvent():
            return "send"
        case Approval():
            return "approval"
        case End():
            return "end"
        case _:
            assert_never(kind)


def facts(graph: Graph, unit: UnitId) -> list[Fact]:
    definition = graph.units[unit]
    every = [("description", definition.description), *_facts_of_kind(definition.kind)]
    if unit == ROOT:
        every += _facts_of_root(graph.jobnet)
    every += definition.each.items()
    if unit in graph.priorities:
        every.append(("priority", str(graph.priorities[unit])))
    every.append(("after", ", ".join(definition.after)))
    every.append(("recovers", ", ".join(definition.recovers)))
    if definition.route:
        every += _facts_of_route(definition.route)
    every.append(("timeout", _limit(definition.timeout)))
    every.append(("deadline", _limit(definition.deadline)))
    every.append(("start_deadline", _limit(definition.start_deadline)))
    return [(key, value) for key, value in every if value]


def _limit(limit: Limit | None) -> str:
    if limit is None:
        return ""
    return str(limit) if isinstance(limit, TimeOfDay) else format_duration(limit)


def _flag(is_set: bool) -> str:
    return "true" if is_set else ""


def _facts_of_kind(kind: Kind) -> list[Fact]:
    match kind:
        case Job():
            return list(_facts_of_job(kind))
        case Nest():
            return list(_facts_of_jobnet(kind))
        case Judgment():
            return [
                ("judge", test_in_words(kind.test)),
                ("then", kind.then),
                ("else", kind.otherwise),
            ]
        case EventJob():
            return list(_facts_of_event_job(kind))
        case AnyOf():
            return [("any_of", ", ".join(kind.members))]
        case SendEvent():
            return [("send_event", kind.id), ("message", kind.message), ("host", kind.host)]
        case Approval():
            deciders = [("by", ", ".join(kind.by)), ("not_starter", _flag(kind.not_starter))]
            return [("approval", kind.message), *deciders]
        case End():
            return [("end", kind.status)]
        case _:
            assert_never(kind)


def test_in_words(test: CodeTest | FileTest | VariableTest) -> str:
    match test:
        case CodeTest():
            return f"the code of {test.subject} {test.numbers}"
        case FileTest():
            return f"{test.place.text} {'exists' if test.present else 'does not exist'}"
        case VariableTest(how="set"):
            return f"{test.name} is {'set' if test.operand else 'not set'}"
        case VariableTest(how="number"):
            return f"{test.name} {test.operand}"
        case VariableTest():
            return f'{test.name} {test.how} "{test.operand}"'
        case _:
            assert_never(test)


def _pools(weights: dict[str, Weight]) -> str:
    entries = (name if weight == 1 else f"{name} = {weight}" for name, weight in weights.items())
    return ", ".join(entries)


def _facts_of_jobnet(jobnet: Nest) -> Iterator[Fact]:
    yield "chain", _flag(jobnet.chain)
    yield "pools", _pools(jobnet.pools)
    for_each = jobnet.for_each
    if for_each is None:
        return
    yield "for_each", list_in_words(for_each)
    if for_each.max_parallel is not None:
        yield "max_parallel", str(for_each.max_parallel)
    if isinstance(for_each.need, Share):
        yield "need", f"{for_each.need.percent:g}%"
    elif for_each.need is not None:
        yield "need", str(for_each.need)


def list_in_words(for_each: ForEach) -> str:
    match source := for_each.source:
        case WrittenList():
            return f"{for_each.variable} in a written list of {len(source.values)}"
        case LineList():
            return f"{for_each.variable} in the lines of {source.variable}"
        case FileList():
            return f"{for_each.variable} in the files {source.pattern.text}"
        case _:
            assert_never(source)


def _facts_of_job(job: Job) -> Iterator[Fact]:
    yield "run", job.run if isinstance(job.run, str) else shlex.join(job.run)
    yield "on", job.on
    yield "user", job.user
    yield "pre", job.pre
    yield "post", job.post
    yield "cwd", "/".join(part for part in (job.cwd.folder, job.cwd.text) if part)
    for name, value in job.env.items():
        yield f"env.{name}", value
    for name, pattern in job.capture.items():
        yield f"capture.{name}", pattern
    yield "sets", ", ".join(job.sets)
    yield "secrets", ", ".join(job.secrets)
    yield "pools", _pools(job.pools)
    yield "once", _flag(job.once)
    if job.warn_above is not None:
        yield "warn_above", str(job.warn_above)
    if job.fail_above:
        yield "fail_above", str(job.fail_above)
    if job.codes:
        yield "codes.warning", ", ".join(map(str, job.codes.warning))
        yield "codes.succeeded", ", ".join(map(str, job.codes.succeeded))
    if job.max_memory:
        yield "max_memory", format_size(job.max_memory)
    yield "max_silence", _limit(job.max_silence)
    yield "min_duration", _limit(job.min_duration)
    if job.require_file:
        yield "require_file", job.require_file.text
    if job.retry.count:
        yield "retry", f"up to {job.retry.count}, after {format_duration(job.retry.delay)}"
    yield "execution_window", _limit(job.execution_window)


def _facts_of_event_job(event_job: EventJob) -> Iterator[Fact]:
    source = event_job.source
    yield "waits for", str(source)
    if isinstance(source, Prerequisite) and source.match == "date":
        yield "dates", f"{source.dates}d" if isinstance(source.dates, int) else source.dates
        yield "starts", source.starts
    for name, what in event_job.passes.items():
        yield f"pass.{name}", what


def _facts_of_root(jobnet: Jobnet) -> Iterator[Fact]:
    for schedule in jobnet.timing.schedules:
        if schedule.cron:
            yield "schedule", f"cron {schedule.cron}"
        else:
            yield "schedule", f"at {', '.join(map(str, schedule.at))}"
    for rule in jobnet.timing.repeats:
        window = f"from {rule.opening.at[0]} to {rule.closing}"
        yield "schedule", f"repeat {format_duration(rule.wait)} after each end, {window}"
    yield "timezone", jobnet.timing.timezone
    yield "calendar", jobnet.timing.calendar.name
    if jobnet.start:
        for name, event_job in jobnet.start.events.items():
            yield f"start.{name}", str(event_job.source)
    yield "max_running", f"{jobnet.max_running}, then {jobnet.overlap}"
    yield "initiates", ", ".join(map(str, jobnet.all_initiations))


def _facts_of_route(route: Route) -> Iterator[Fact]:
    yield "next", route.next
    yield "on_error", "suspend" if route.suspend else route.on_error
    for low, high, node in route.on_code:
        yield f"on_code.{_code_range(low, high)}", node


def _code_range(low: int, high: int) -> str:
    return str(low) if low == high else f"{low}..{high}"


def graph_to_draw(jobnet: Jobnet) -> Graph:
    """A fan-out whose list is read at run time has no copies yet, so its original stands in."""
    return Graph(replace(jobnet, units=tuple(map(_with_original_as_copy, jobnet.units))))


def _with_original_as_copy(unit: Unit) -> Unit:
    for_each = for_each_of(unit)
    if for_each is None or isinstance(for_each.source, WrittenList):
        return unit
    stand_in = ForEach(list_in_words(for_each), WrittenList((ORIGINAL,)))
    return replace(unit, kind=Nest(for_each=stand_in))


def edges(graph: Graph) -> list[Edge]:
    """Each joins two siblings."""
    return [edge for unit in graph.within(ROOT) for edge in _edges_at(graph, unit)]


def _edges_at(graph: Graph, unit: UnitId) -> Iterator[Edge]:
    definition = graph.units[unit]
    for need in graph.needs[unit] if definition.after else ():
        # What follows a judgment with two dependents is drawn behind those alone.
        if len(graph.dependents.get(need, ())) < 2:
            yield Edge(need, unit, "after")
    for covered in graph.covers[unit]:
        yield Edge(covered, unit, "recovers")
    for member in graph.members.get(unit, ()):
        yield Edge(member, unit, "any_of")
    for dependent in graph.dependents.get(unit, ()):
        yield Edge(unit, dependent, "then" if graph.judged_by[dependent].verdict else "else")
    route = definition.route or Route()
    if route.next:
        yield Edge(unit, graph.sibling(unit, route.next), "next")
    if route.on_error:
        yield Edge(unit, graph.sibling(unit, route.on_error), "on_error")
    for low, high, node in route.on_code:
        yield Edge(unit, graph.sibling(unit, node), "on_code", _code_range(low, high))
