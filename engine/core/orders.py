"""Operators' commands, as inputs to the core."""

from msgspec.structs import replace

from engine.core import admission, rerun, sets, steering, targets, timetable
from engine.core.flow import Flow
from engine.core.graph import ROOT
from engine.core.rerun_choice import choose
from engine.core.roster import Roster
from engine.core.scheduler import Scheduler
from engine.model import commands as c
from engine.model.errors import Misuse, Refusal, did_you_mean
from engine.model.events import Event, parse_severity
from engine.model.jobnet import Jobnet
from engine.model.limits import MAX_BACKLOG
from engine.model.state import JobSet, Origin, Reset
from engine.model.status import SUCCESSFUL, Status
from engine.model.target import check_name, parse_target
from engine.model.timing import PlannedStart
from engine.model.variables import UnusableValue, check_variable
from engine.schedules.clock import brief, business_date, parse_time
from engine.schedules.plan import starts_between


def obey(scheduler: Scheduler, command: c.Command, operator: c.Operator) -> c.CommandResult:
    """Raises `Refusal` or `Misuse`, and has then changed nothing that matters."""
    roster, who = scheduler.roster, operator.name
    match command:
        case c.Start():
            return _start(roster, command, who)
        case c.Rerun():
            return _rerun(scheduler, command, operator)
        case c.Targeted():
            return _to_jobnet(roster, command) or _steer(roster, command, operator)
        case c.Pause(jobnet=name):
            roster.entry(name)
            roster.edit_entry(name).paused = who
            return c.CommandResult(f"paused {name}: no new generation starts", name)
        case c.Resume(jobnet=name):
            if not (roster.entry(name).paused or roster.entry(name).monitor_ended):
                raise Refusal(f"{name} is not paused")
            timetable.account(
                roster, name
            )  # while it is still paused, so that nothing fires for the past
            scheduler.trigger(name)
            entry = roster.edit_entry(name)
            entry.paused = entry.monitor_ended = ""
            return c.CommandResult(f"resumed {name}", name)
        case c.Freeze():
            roster.edit_shared().frozen = who
            return c.CommandResult(
                "frozen: running jobs finish, and no job starts until `jobnet thaw`"
            )
        case c.Thaw():
            roster.edit_shared().frozen = ""
            return c.CommandResult("thawed: jobs start again")
        case c.Rename():
            return _rename(roster, command.jobnet, command.new_name)
        case c.Backfill():
            return _backfill(roster, command, who)
        case c.PostEvent():
            return _post(roster, command)
    raise AssertionError(command)


def stamp(flow: Flow, i: int) -> int:
    """Changes whenever the unit runs again, so that a dialog cannot act on what it did not show."""
    generation = flow.generation
    if not generation.due and generation.started is None:
        return int(generation.planned)  # `@next` moves on when this one's time comes
    return flow.states[i].attempts + generation.reruns


def _outcome(flow: Flow, i: int, verb: str, warning: str = "") -> c.CommandResult:
    generation = flow.generation
    message = verb.replace("{}", flow.target(i), 1)
    return c.CommandResult(
        message, generation.jobnet, generation.number, flow.graph.units[i].path, warning
    )


def _startable(roster: Roster, name: str) -> Jobnet:
    entry, jobnet = roster.entry(name), roster.in_force(name)
    if jobnet is None:
        raise Misuse(f"{name} cannot start: {entry.error or 'its file is missing'}")
    if entry.paused:
        raise Refusal(f"{name} is paused by {entry.paused}; `jobnet resume {name}` ends that")
    if len(roster.lanes[name].queued) >= MAX_BACKLOG:
        raise Refusal(f"{name} has {MAX_BACKLOG} generations queued, which is the limit")
    return jobnet


def check_params(name: str, jobnet: Jobnet, params: dict[str, str]) -> None:
    for key, value in params.items():
        if key not in jobnet.params:
            hint = (
                did_you_mean(key, jobnet.params)
                or f"; it has {', '.join(jobnet.params) or 'no [params]'}"
            )
            raise Misuse(f'{name} has no parameter "{key}"{hint}')
        _check_value(key, value)


def _check_value(name: str, value: str) -> None:
    try:
        check_variable(name, value)
    except UnusableValue as error:
        raise Misuse(str(error)) from None


def _start(roster: Roster, command: c.Start, who: str) -> c.CommandResult:
    name, now = command.jobnet, roster.world.now
    jobnet = _startable(roster, name)
    check_params(name, jobnet, command.params)
    _check_value("SCHEDULE_SET_TAG", command.set_tag or "")
    _check_value("SCHEDULE_SET_PARAMETER", command.set_parameter or "")
    time = parse_time(command.when, now, jobnet.timing.timezone) if command.when else now
    member = roster.history.newest_in_set(command.set_id) if command.set_id else None
    if member and (
        command.date not in (None, member.date) or command.set_tag not in (None, member.set.tag)
    ):
        raise Misuse(
            f'set {member.set.id} has the date {member.date} and the tag "{member.set.tag}"; give a new id'
        )
    day = command.date or (member.date if member else business_date(time, jobnet.timing))
    start = PlannedStart(
        time, day, member.nominal_date if member and not command.date else day, command.params
    )
    if command.at:  # tried on a sketch first, so that a refusal leaves no generation behind
        sketch = rerun.scratch_copy(roster.sketch(name, Origin.HAND, start, roster.world))
        if command.at not in sketch.graph.index:
            raise Misuse(
                f'{name} has no unit "{command.at}"{did_you_mean(command.at, sketch.graph.index)}'
            )
        steering.start_at(sketch, sketch.graph.index[command.at])
    own_set = JobSet(command.set_id, roster.shared.next_id, jobnet.tag) if command.set_id else None
    flow = roster.create(
        name, Origin.HAND, start, sets.next_member(member.set) if member else own_set
    )
    generation = flow.generation
    generation.by, generation.no_initiates, generation.scheduled = (
        who,
        command.no_initiates,
        bool(command.when),
    )
    given = {"tag": command.set_tag, "parameter": command.set_parameter}
    generation.set = replace(
        generation.set, **{key: value for key, value in given.items() if value is not None}
    )
    if command.hold:
        steering.hold(flow, ROOT, who)
    if command.at:
        steering.start_at(flow, flow.graph.index[command.at])
    if time > now:
        flow.wake_at(time, ROOT)
    else:
        admission.arrive(roster, flow)
    error = roster.entries[name].error
    warning = (
        f"its file has a mistake, so the last good definition is used: {error}" if error else ""
    )
    return _outcome(flow, ROOT, "{}", f"skipped: {flow.root.reason}" if flow.ended else warning)


def _to_jobnet(roster: Roster, command: c.Targeted) -> c.CommandResult | None:
    """Two commands also take a jobnet as a whole."""
    name, which, unit = parse_target(command.target)
    entry = roster.entry(name)
    if which is not None or unit:
        return None
    if isinstance(command, c.Ack) and entry.missing and entry.error:
        roster.edit_entry(name).error = ""
        return c.CommandResult(f"acknowledged that the file of {name} is gone", name)
    missed = [
        flow
        for flow in roster.lanes[name].active.values()
        if flow.root.hold and flow.root.hold.group
    ]
    if isinstance(command, c.Release) and missed:
        for flow in missed:
            steering.release(flow, ROOT)
        return c.CommandResult(f"released {len(missed)} generations of {name}", name)
    return None


def _locate(roster: Roster, command: c.Targeted, operator: c.Operator) -> tuple[Flow, int]:
    flow, i = targets.find_to_change(roster, parse_target(command.target), operator.caller)
    if command.seen is not None and command.seen != stamp(flow, i):
        raise Refusal(f"{flow.target(i)} has run again since you looked; look once more")
    return flow, i


def _steer(roster: Roster, command: c.Targeted, operator: c.Operator) -> c.CommandResult:
    flow, i = _locate(roster, command, operator)
    if (
        isinstance(command, c.Mark | c.Hold)
        and flow.ended
        and parse_target(command.target).generation is None
    ):
        raise Refusal(
            f"{flow.target()} has ended, so name it: {flow.target(i)}, or @next for the coming one"
        )
    if flow.generation.monitor and (i != ROOT or isinstance(command, c.Skip | c.Delay | c.Mark)):
        raise Refusal(
            f"{flow.target()} only monitors; hold or kill it, or pause {flow.generation.jobnet}"
        )
    if not flow.generation.number:
        _apply(
            rerun.scratch_copy(flow), i, command, operator
        )  # refused before it is given a number
        flow = targets.make_real(roster, flow)
    outcome = _apply(flow, i, command, operator)
    flow.edit_generation().steered = True
    return replace(
        outcome,
        warning=outcome.warning or targets.caveat(roster, parse_target(command.target), flow),
    )


def _apply(flow: Flow, i: int, command: c.Targeted, operator: c.Operator) -> c.CommandResult:
    who = operator.name
    match command:
        case c.Hold():
            steering.hold(flow, i, who)
            running = flow.states[i].process is not None
            return _outcome(
                flow,
                i,
                "held {}",
                "it is running, so the hold keeps only its next attempt" * running,
            )
        case c.Release():
            steering.release(flow, i)
            return _outcome(flow, i, "released {}")
        case c.Kill():
            steering.kill(flow, i, who)
            return _outcome(flow, i, "killing {}")
        case c.Interrupt():
            steering.interrupt(flow, i, who)
            return _outcome(flow, i, "interrupted {}: running jobs finish, and nothing new starts")
        case c.Mark():
            now = steering.mark(flow, i, command.status, who)
            blocked = (
                now
                and command.status in SUCCESSFUL
                and any(s.status is Status.BLOCKED for s in flow.states)
            )
            hint = f"what was blocked continues on `jobnet rerun {flow.target()}`" * blocked
            return _outcome(
                flow, i, f"marked {{}} {command.status}" + ", from its turn on" * (not now), hint
            )
        case c.Skip(undo=True):
            steering.undo_skip(flow, i)
            return _outcome(flow, i, "{} is no longer skipped")
        case c.Skip():
            steering.skip(flow, i, who)
            return _outcome(flow, i, "skipped {}")
        case c.Delay():
            time = steering.delay(flow, i, command.seconds)
            until = time and brief(time, flow.world.now, flow.generation.timezone)
            return _outcome(
                flow, i, f"delayed {{}} until {until}" if until else "{} is no longer delayed"
            )
        case c.Approve():
            return _outcome(flow, steering.decide(flow, i, True, operator), "approved {}")
        case c.Reject():
            return _outcome(flow, steering.decide(flow, i, False, operator), "rejected {}")
        case c.Ack():
            if not flow.generation.is_problem:
                raise Refusal(f"{flow.target()} is not among the problems")
            flow.edit_generation().acknowledged = True
            return _outcome(flow, ROOT, "acknowledged {}")
    raise AssertionError(command)


def prepare_rerun(
    roster: Roster, command: c.Rerun, operator: c.Operator
) -> tuple[Flow, Reset, bool]:
    """The flow, what would be reset, and whether that must wait for its caller. Changes nothing."""
    flow, i = _locate(roster, command, operator)
    generation, caller = flow.generation, operator.caller
    if generation.started is None and not (
        flow.ended and flow.root.stop and not generation.monitor
    ):
        hint = "; `jobnet skip --undo` brings it back" if flow.root.status is Status.SKIPPED else ""
        raise Refusal(f"{flow.target() if generation.number else command.target} has not run{hint}")
    reset = choose(flow, i, command.way, command.unknown)
    reset.by = operator.name
    reset.hold = steering.hold_by(flow, operator.name, group=True) if command.hold else None
    own = caller and (caller.jobnet, caller.generation) == (generation.jobnet, generation.number)
    waits = rerun.check(
        flow, reset, flow.graph.index.get(caller.unit) if caller and own else None, command.force
    )
    return flow, reset, waits


def _rerun(scheduler: Scheduler, command: c.Rerun, operator: c.Operator) -> c.CommandResult:
    roster = scheduler.roster
    flow, reset, waits = prepare_rerun(roster, command, operator)
    name, warning = flow.generation.jobnet, ""
    entry, current = roster.entries[name], roster.in_force(name)
    if command.current:
        if current is None or entry.error:
            raise Misuse(f"--current needs a good file: {entry.error or 'it is missing'}")
        flow.graph = roster.graph(
            key := roster.store_definition(rerun.with_current_keys(flow.graph, current))
        )
        flow.edit_generation().definition = key
    elif current and entry.definition != flow.generation.definition and _differs(flow, current):
        warning = "the file has changed since; this rerun uses the generation's own definition (see --current)"
    if waits:
        rerun.defer(flow, reset)
        return _outcome(flow, ROOT, "{} reruns once this job has ended", warning)
    rerun.apply(flow, reset)
    return _outcome(
        flow, ROOT, "rerunning {}" + ", held at its restart points" * command.hold, warning
    )


def _differs(flow: Flow, current: Jobnet) -> bool:
    return {unit.path: unit for unit in flow.graph.units} != {
        unit.path: unit for unit in current.units
    } or (flow.graph.jobnet.params != current.params)


def check_rename(roster: Roster, old: str, new: str) -> None:
    roster.entry(old)
    try:
        check_name(new)
    except ValueError as error:
        raise Misuse(str(error)) from None
    if old == new or new.startswith(("_", ".")):
        raise Misuse("the new name must differ from the old, and not begin with _ or .")
    if roster.history.newest_started(new) or roster.lanes[new].queued:
        raise Refusal(f"{new} has a history of its own, and two cannot be merged")
    if busy := [flow for flow in roster.lanes[old].active.values() if flow.generation.started]:
        raise Refusal(f"{busy[0].target()} is running under its name; rename once it has ended")


def _rename(roster: Roster, old: str, new: str) -> c.CommandResult:
    """Only the store is changed: the caller must then load a new scheduler from it."""
    check_rename(roster, old, new)
    roster.world.changes.renamed.append((old, new))
    roster.world.changes.entries[new] = replace(
        roster.entries[old], name=new, missing=False, error=""
    )
    return c.CommandResult(f"{old} is now {new}, with its history", new)


def backfill_starts(roster: Roster, command: c.Backfill) -> list[PlannedStart]:
    """The last start of each past date and set of parameters, unless one has succeeded or is under way."""
    name = command.jobnet
    jobnet = _startable(roster, name)
    if not jobnet.timing.schedules:
        raise Misuse(
            f"{name} has no schedule, so no date is planned; use `jobnet start {name} --date`"
        )
    if not 0 <= (command.last - command.first).days < MAX_BACKLOG or command.first.year < 1971:
        raise Misuse(f"--to must lie 0 to {MAX_BACKLOG} days after --from, and both after 1970")
    planned = starts_between(jobnet.timing, command.first, command.last)
    last = {(s.date, frozenset(s.params.items())): s for s in planned if s.time <= roster.world.now}

    def is_covered(start: PlannedStart) -> bool:
        return any(
            jobnet.params | one.params == jobnet.params | start.params
            and not one.monitor
            and (one.root.status in SUCCESSFUL or one.id in roster.flows)
            for one in roster.history.on_date(name, start.date)
        )

    return sorted(
        (start for start in last.values() if not is_covered(start)), key=lambda start: start.time
    )


def _backfill(roster: Roster, command: c.Backfill, who: str) -> c.CommandResult:
    starts, first = backfill_starts(roster, command), roster.shared.next_id
    for start in starts:
        flow = roster.create(command.jobnet, Origin.BACKFILL, start)
        generation = flow.generation
        generation.by, generation.backfill, generation.parallel = (
            who,
            first,
            max(1, command.parallel),
        )
        admission.arrive(roster, flow)
    if not starts:
        return c.CommandResult(
            f"nothing is queued: no past start of {command.jobnet} in that range is left to run",
            command.jobnet,
        )
    span = f"{starts[0].date} to {starts[-1].date}"
    return c.CommandResult(
        f"queued {len(starts)} generations of {command.jobnet}, {span}", command.jobnet
    )


def _post(roster: Roster, command: c.PostEvent) -> c.CommandResult:
    world = roster.world
    if not command.id.strip():
        raise Misuse("an event needs an id")
    try:
        severity = parse_severity(command.severity)
    except ValueError as error:
        raise Misuse(str(error)) from None
    for value in (command.id, command.message, *command.attributes.values()):
        _check_value("event", value)
    host = command.origin or world.host_name
    world.changes.events.append(
        Event(command.id, world.now, host, severity, command.message, command.attributes)
    )
    return c.CommandResult(f"event {command.id} is stored")
