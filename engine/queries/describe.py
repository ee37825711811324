"""A definition in the user's words: the facts of a unit, and the edges of the flow."""

import shlex
from collections.abc import Iterator

from engine.api.views import Edge
from engine.core.graph import ROOT, Graph
from engine.model import units as u
from engine.model.durations import Limit, TimeOfDay, format_duration

Fact = tuple[str, str]


def _limit(limit: Limit | None) -> str:
    return (
        ""
        if limit is None
        else str(limit)
        if isinstance(limit, TimeOfDay)
        else format_duration(limit)
    )


def test_in_words(test: u.CodeTest | u.FileTest | u.VariableTest) -> str:
    if isinstance(test, u.CodeTest):
        return f"the code of {test.subject} {test.numbers}"
    if isinstance(test, u.FileTest):
        return f"{test.place.text} {'exists' if test.present else 'does not exist'}"
    if isinstance(test.operand, bool):
        return f"{test.name} is {'set' if test.operand else 'not set'}"
    return (
        f"{test.name} {test.operand}"
        if test.how == "number"
        else f'{test.name} {test.how} "{test.operand}"'
    )


def _job(job: u.Job) -> Iterator[Fact]:
    yield "run", job.run if isinstance(job.run, str) else shlex.join(job.run)
    yield from (("on", job.on), ("user", job.user), ("pre", job.pre), ("post", job.post))
    yield "cwd", "/".join(filter(None, [job.cwd.folder, job.cwd.text]))
    yield from ((f"env.{name}", value) for name, value in job.env.items())
    yield from ((f"capture.{name}", pattern) for name, pattern in job.capture.items())
    yield from (
        ("secrets", ", ".join(job.secrets)),
        ("pools", ", ".join(job.pools)),
        ("once", "true" * job.once),
    )
    yield "warn_above", "" if job.warn_above is None else str(job.warn_above)
    yield "fail_above", str(job.fail_above or "")
    yield "require_file", job.require_file.text if job.require_file else ""
    yield (
        "retry",
        f"up to {job.retry.count}, after {format_duration(job.retry.delay)}"
        if job.retry.count
        else "",
    )
    yield "execution_window", _limit(job.execution_window)


def _kind(kind: u.Kind) -> Iterator[Fact]:
    match kind:
        case u.Job():
            yield from _job(kind)
        case u.Judgment():
            yield from (
                ("judge", test_in_words(kind.test)),
                ("then", kind.then),
                ("else", kind.otherwise),
            )
        case u.EventJob():
            yield "waits for", str(kind.source)
            yield from ((f"pass.{name}", what) for name, what in kind.passes.items())
        case u.AnyOf():
            yield "any_of", ", ".join(kind.members)
        case u.SendEvent():
            yield from (("send_event", kind.id), ("message", kind.message), ("host", kind.host))
        case u.Approval():
            yield from (("approval", kind.message), ("by", ", ".join(kind.by)))
        case u.End():
            yield "end", kind.status
        case u.Nest():
            yield "chain", "true" * kind.chain


def _root(graph: Graph) -> Iterator[Fact]:
    jobnet = graph.jobnet
    for schedule in jobnet.timing.schedules:
        yield (
            "schedule",
            f"cron {schedule.cron}" if schedule.cron else f"at {', '.join(map(str, schedule.at))}",
        )
    yield from (("timezone", jobnet.timing.timezone), ("calendar", jobnet.timing.calendar.name))
    for name, job in jobnet.start.events.items() if jobnet.start else ():
        yield f"start.{name}", str(job.source)
    yield "max_running", f"{jobnet.max_running}, then {jobnet.overlap}"
    yield "initiates", ", ".join(entry.jobnet for entry in jobnet.initiates)


def facts(graph: Graph, i: int) -> list[Fact]:
    unit = graph.units[i]
    route = unit.route or u.Route()
    every = [
        ("description", unit.description),
        *_kind(unit.kind),
        *(_root(graph) if i == ROOT else ()),
        ("after", ", ".join(unit.after)),
        ("recovers", ", ".join(unit.recovers)),
        ("next", route.next),
        ("on_error", "suspend" if route.suspend else route.on_error),
        *((f"on_code.{_codes(low, high)}", node) for low, high, node in route.on_code),
        ("timeout", _limit(unit.timeout)),
        ("deadline", _limit(unit.deadline)),
        ("start_deadline", _limit(unit.start_deadline)),
    ]
    return [(key, value) for key, value in every if value]


def _codes(low: int, high: int) -> str:
    return str(low) if low == high else f"{low}..{high}"


def edges(graph: Graph) -> list[Edge]:
    """Each joins two siblings. What follows a judgment follows its dependents too."""
    found: list[Edge] = []
    for i, unit in enumerate(graph.units):
        needs = graph.needs[i] if unit.after else ()
        found += (
            Edge(need, i, "after") for need in needs if len(graph.dependents.get(need, ())) < 2
        )
        found += (Edge(covered, i, "recovers") for covered in graph.covers[i])
        found += (Edge(member, i, "any_of") for member in graph.members.get(i, ()))
        found += (
            Edge(i, one, "then" if graph.judged_by[one][1] else "else")
            for one in graph.dependents.get(i, ())
        )
        if route := unit.route:
            routes = [("next", route.next, ""), ("on_error", route.on_error, "")]
            routes += (("on_code", node, _codes(low, high)) for low, high, node in route.on_code)
            found += (
                Edge(i, graph.sibling(i, node), kind, label) for kind, node, label in routes if node
            )
    return found
