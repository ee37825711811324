"""`start` and `run`: a generation by hand.

A start by hand is the same piece of work as any other with its date and parameters. So it mends a
missed or failed start, and it must not repeat a `once` job that such a start has spent.
"""

import shlex
from datetime import date

from engine.core.commands import actions
from engine.core.commands.steer import result_for
from engine.core.flow import approvals, chains, once
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.triggers import admission, outages, queueing, sets, timetable
from engine.core.triggers.registry import Registry
from engine.core.triggers.work import DateWork, distinguishing
from engine.model.commands import CommandResult, Initiate, Start
from engine.model.copies import may_be_made
from engine.model.errors import Misuse, NeedsForce, Refusal, did_you_mean
from engine.model.jobnet import Jobnet
from engine.model.ledger import Work
from engine.model.limits import MAX_BACKLOG
from engine.model.problems import Topic
from engine.model.reasons import Because
from engine.model.state import Generation, JobSet, Origin
from engine.model.status import Status
from engine.model.target import Target
from engine.model.timing import PlannedStart
from engine.model.unit_state import Ruling, UnitId
from engine.model.variables import UnusableValue, check_variable
from engine.schedules.clock import business_date, local, parse_time

_TIMES_LISTED = 6
_PROBLEMS_SEARCHED = 100


def startable(registry: Registry, name: str) -> Jobnet:
    """The definition in force, unless the jobnet can have no new generation now."""
    require_in_force(registry, name)
    state = registry.jobnets[name]
    if state.paused and (copy := registry.problems.find(name, Topic.COPY)):
        raise Refusal(f"{name} cannot start: {copy.reason}; `jobnet problems` says what to do")
    if pause := outages.pause_at(registry, name, registry.world.now):
        raise Refusal(f"{name} is {pause}; `jobnet resume {name}` ends that")
    if state.set_aside:
        raise Refusal(f"{name} is set aside after a bug; `jobnet resume {name}` tries again")
    require_room(registry, name)
    return registry.last_good(name).jobnet


def require_in_force(registry: Registry, name: str) -> None:
    state = registry.jobnet(name)
    if registry.in_force(name) is None:
        raise Misuse(f"{name} cannot start: {state.error or 'its file is missing'}")


def require_room(registry: Registry, name: str) -> None:
    if registry.queues[name].room <= 0:
        raise Refusal(f"{name} has {MAX_BACKLOG} generations queued, which is the limit")


def check_set_values(command: Start | Initiate) -> None:
    check_value("SCHEDULE_SET_TAG", command.set_tag or "")
    check_value("SCHEDULE_SET_PARAMETER", command.set_parameter or "")


def check_params(name: str, jobnet: Jobnet, params: dict[str, str]) -> None:
    for key, value in params.items():
        if key not in jobnet.params:
            known = ", ".join(jobnet.params) or "no [params]"
            hint = did_you_mean(key, jobnet.params) or f"; it has {known}"
            raise Misuse(f'{name} has no parameter "{key}"{hint}')
        check_value(key, value)


def check_value(name: str, value: str) -> None:
    try:
        check_variable(name, value)
    except UnusableValue as error:
        raise Misuse(str(error)) from None


def start(registry: Registry, command: Start, user: str) -> CommandResult:
    name = command.jobnet
    jobnet = startable(registry, name)
    check_params(name, jobnet, command.params)
    check_set_values(command)
    now = registry.world.now
    time = parse_time(command.when, now, jobnet.timing.timezone) if command.when else now
    member = _member_of_rejoined_set(registry, command)
    day = command.date or (member.date if member else business_date(time, jobnet.timing))

    date_work = DateWork(registry, name, day)
    planned = _planned_start_meant(date_work, command)
    params = planned.params | command.params if planned and command.time else command.params
    nominal = member.nominal_date if member and not command.date else day
    own_start = PlannedStart(time, day, planned.nominal_date if planned else nominal, params)

    # All is tried on a sketch first, so that a refusal leaves no generation behind.
    sketch = registry.sketch(name, Origin.HAND, own_start)
    _enter_at(sketch, command.at)
    if sketch.graph.has_once_jobs and not command.force:
        if command.date is None and member is None:
            _refuse_if_earlier_date_is_open(registry, sketch)
        if planned:
            refuse_repeat(registry, sketch, date_work.of_planned(planned.time, params))
        else:
            refuse_repeat(registry, sketch, date_work.of_unplanned_hand(params))

    flow = _create(registry, command, own_start, member, user)
    if planned:
        date_work.bind_planned(flow, planned.time)
        flow.generation.stands_in_for = planned.time if command.time else None
    else:
        date_work.bind_unplanned_hand(flow)
    if command.force:
        allow_repeats(flow)
    admission.await_time(registry, flow)
    if time <= now:
        admission.arrive(registry, flow)
    return result_for(flow, ROOT, flow.target(), _warning(registry, flow))


def _create(
    registry: Registry, command: Start, start: PlannedStart, member: Generation | None, user: str
) -> Flow:
    job_set = None
    if member:
        job_set = sets.next_member(member.set)
        job_set.start = 0  # a start of the set of its own, so that it initiates the others anew
    elif command.set_id:
        job_set = JobSet(command.set_id, tag=registry.outline(command.jobnet).tag)
    flow = registry.create(command.jobnet, Origin.HAND, start, job_set)
    generation = flow.generation
    generation.by = generation.starter = user
    generation.no_initiates = command.no_initiates
    generation.scheduled = bool(command.when)
    if command.set_tag is not None:
        generation.set.tag = command.set_tag
    if command.set_parameter is not None:
        generation.set.parameter = command.set_parameter
    if command.hold:
        actions.hold(flow, ROOT, user)
    _enter_at(flow, command.at)
    return flow


def _warning(registry: Registry, flow: Flow) -> str:
    if flow.ended:
        return f"skipped: {flow.root.reason}"
    if error := registry.jobnets[flow.generation.jobnet].error:
        return f"its file has a mistake, so the last good definition is used: {error}"
    return ""


def _member_of_rejoined_set(registry: Registry, command: Start) -> Generation | None:
    members = registry.history.in_set(command.set_id) if command.set_id else []
    members = [member for member in members if not member.set.origin]
    if not members:
        return None
    member = members[-1]
    if command.date not in (None, member.date) or command.set_tag not in (None, member.set.tag):
        raise Misuse(
            f'set {member.set.id} has the date {member.date} and the tag "{member.set.tag}"; '
            "give a new id"
        )
    return member


def _planned_start_meant(date_work: DateWork, command: Start) -> PlannedStart | None:
    """The start that the command names by its time, or the only one of its date and parameters."""
    plan = date_work.plan
    alike = plan.starts_with(command.params)
    if command.time is None:
        return alike[0] if len(plan.times_with(command.params)) == 1 else None
    named = [start for start in plan.starts if plan.is_at(start.time, command.time)]
    if fitting := [start for start in named if start in alike]:
        return fitting[0]
    if len(named) == 1 and not command.params:
        return named[0]
    what = f"{command.jobnet} has no start at {command.time} on {command.date}"
    if named:
        options = " or ".join(_as_options(start.params) or "no -p" for start in named)
        raise Misuse(f"{what} with those parameters; give {options}")
    raise Misuse(f"{what}; {_planned_times(plan.starts, date_work.timezone)}")


def _as_options(params: dict[str, str]) -> str:
    return " ".join(f"-p {shlex.quote(f'{name}={value}')}" for name, value in params.items())


def _planned_times(starts: list[PlannedStart], timezone: str) -> str:
    if not starts:
        return "it plans none on that date, so leave out the time"
    times = list(dict.fromkeys(f"{local(start.time, timezone):%H:%M}" for start in starts))
    more = f" and {len(times) - _TIMES_LISTED} more" if len(times) > _TIMES_LISTED else ""
    return f"it plans {', '.join(times[:_TIMES_LISTED])}{more}"


# `once` jobs.


def refuse_repeat(registry: Registry, flow: Flow, work: Work | None) -> None:
    """Refuse a new generation, like this one, that would repeat a `once` job of that work."""
    if work is None:
        return
    name = flow.generation.jobnet
    for unit in (*flow.graph.once_jobs, *flow.graph.unlisted):
        path = flow.graph.units[unit].path
        if unit in flow.graph.unlisted:
            path = f"each copy of {path}"
            spent = once.spent_copy(flow, unit, work.id)
        else:
            spent = once.spent(flow, unit, work.id)
        if spent and _may_be_reached(flow, unit):
            raise NeedsForce(
                f"{path} must run only once for {work.date}, and {Target(name, spent.number)} "
                "has or may have done it; --force repeats it"
            )
    for other in registry.by_work.get(work.id):
        if other.generation.started and not other.root.steering.hold and not other.ended:
            raise NeedsForce(
                f"{other.target()} is doing the work of {work.date} now, and has a job that "
                "must run only once; --force repeats it"
            )


def _may_be_reached(flow: Flow, unit: UnitId) -> bool:
    """Not if the start is at a later unit. A route that leads back to it fails the chain."""
    graph = flow.graph
    for level in graph.lineage(unit):
        if flow.states[level].steering.preset:
            return False
        entry = flow.states[graph.parent[level]].order.at if graph.is_node(level) else None
        if entry is not None and level not in graph.onward(entry):
            return False
    return True


def allow_repeats(flow: Flow) -> None:
    """--force: each `once` job that is spent, or will be by its turn, may run one more time."""
    for unit in (*flow.graph.once_jobs, *flow.graph.unlisted):
        flow.edit(unit).steering.may_repeat = True


def _refuse_if_earlier_date_is_open(registry: Registry, sketch: Flow) -> None:
    """Just past midnight, an operator who means last night's run would pay tonight's instead."""
    name = sketch.generation.jobnet
    today = sketch.generation.date
    open_dates = _dates_with_problems(registry, sketch) | _dates_not_caught_up(registry, sketch)
    earlier = [day for day in open_dates if day < today]
    if earlier:
        day = max(earlier)
        raise Refusal(
            f"the start of {name} for {day} {open_dates[day]}, and it has a job that must run only "
            f"once; say which date you mean; give --date {day} or --date {today}"
        )


def _has_same_params(sketch: Flow, params: dict[str, str]) -> bool:
    jobnet = sketch.graph.jobnet
    return distinguishing(jobnet, params) == distinguishing(jobnet, sketch.generation.params)


def _dates_with_problems(registry: Registry, sketch: Flow) -> dict[date, str]:
    found = {}
    name = sketch.generation.jobnet
    for generation in registry.history.problem_generations(name, _PROBLEMS_SEARCHED):
        if generation.origin is Origin.CONDITION or not _has_same_params(sketch, generation.params):
            continue
        problems = generation.problems.values()
        topics = {problem.topic for problem in problems if not problem.acknowledged}
        if Topic.FAILURE in topics:
            found[generation.date] = f"has failed ({Target(name, generation.number)})"
        elif topics & {Topic.DROP, Topic.HOLD}:
            found[generation.date] = f"was missed ({Target(name, generation.number)})"
    return found


def _dates_not_caught_up(registry: Registry, sketch: Flow) -> dict[date, str]:
    """The starts that no engine has been there for, or that still wait for their place."""
    name = sketch.generation.jobnet
    today = sketch.generation.date
    found = {}
    for flow in registry.queues[name].active.values():
        generation = flow.generation
        is_scheduled = generation.origin is Origin.SCHEDULE and not generation.monitor
        is_overdue = queueing.start_time(flow) <= registry.world.now and not flow.has_attempts()
        if is_scheduled and is_overdue and not flow.root.steering.preset:
            if _has_same_params(sketch, generation.params):
                found[generation.date] = f"has not run yet ({flow.target()})"
    if sketch.graph.jobnet.start:
        return found
    for missed in timetable.missed(registry, name):
        if missed.date >= today:
            break
        if missed.date not in found and _has_same_params(sketch, missed.params):
            work = DateWork(registry, name, missed.date).of_planned(missed.time, missed.params)
            if work is None or work.last is None:  # a run by hand that failed is a problem above
                found[missed.date] = "was missed"
    return found


# --at.


def _enter_at(flow: Flow, path: str) -> None:
    """Have a new generation begin at a unit. What does not follow it is bypassed."""
    if not path:
        return
    graph = flow.graph
    if path not in graph.by_path:
        hint = did_you_mean(path, graph.by_path)
        if may_be_made(graph.jobnet.units, path):
            hint = "; a copy that is made at run time cannot be started at"
        raise Misuse(f'{flow.generation.jobnet} has no unit "{path}"{hint}')
    bypass = Ruling(Status.BYPASSED, Because.START_WAS_AT(unit=path))
    for level in graph.lineage(graph.by_path[path]):
        if graph.is_node(level):
            approvals.refuse_entering_chain_at(flow, level)
            chains.put_order(flow, graph.parent[level], level, {})
            flow.generation.partial |= level != graph.first_node(graph.parent[level])
        elif level != ROOT:
            for unit in _siblings_jumped(flow, level):
                approvals.refuse_passing(flow, unit)
                flow.edit(unit).steering.preset = bypass


def _siblings_jumped(flow: Flow, unit: UnitId) -> list[UnitId]:
    graph = flow.graph
    if graph.units[unit].recovery or unit in graph.judged_by:
        raise Misuse(
            f"{flow.label(unit)} runs only when another unit calls for it; start at that one"
        )
    following = {unit, *graph.members.get(unit, ())}
    jumped = []
    for sibling in graph.in_order(graph.parent[unit]):
        if following.intersection(graph.before(sibling)):
            following.add(sibling)
        elif sibling not in following:
            jumped.append(sibling)
    return jumped
