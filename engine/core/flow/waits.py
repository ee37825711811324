"""Event jobs, which wait for something to happen; OR jobs over them; and `send_event`."""

from engine.core.flow import variables
from engine.core.flow.flow import Flow
from engine.core.flow.folders import folder_here
from engine.core.flow.results import end, overrule, timed_out
from engine.model.effects import Deliver, StartMonitor
from engine.model.events import Event, EventLog, Events, Files, Mail, Occurrence, Sighting
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import NO_REASON, Because, joined, verbatim
from engine.model.status import RECOVERABLE, SUCCESSFUL, Status
from engine.model.unit_state import Ruling, UnitId
from engine.model.units import EventJob, SendEvent
from engine.model.variables import UnusableValue, check_variable, expand

_FILE_NAME_FIELDS = ("path", "name")  # of what a `wait_file` can pass


def start_waiting(flow: Flow, unit: UnitId, event_job: EventJob) -> None:
    """Ask for a monitor, from where this unit's last one stood."""
    if unit in flow.graph.prerequisites:  # the scheduler itself judges these, by the ledger
        flow.new_prerequisites.append(unit)
        flow.mark_dirty()
        return
    state = flow.states[unit]
    since = state.attempts.started or flow.world.now
    if _counts_from_planned_start(flow, unit, event_job):
        since = flow.generation.planned
    elif state.attempts.cursor is None:
        flow.edit(unit).attempts.cursor = first_cursor(flow, event_job)
    effect = StartMonitor(
        key=flow.key(unit),
        job=event_job,
        variables=variables.visible(flow, unit),
        since=since,
        cursor=state.attempts.cursor,
        taken=_files_to_pass_over(flow, unit),
        folder=folder_here(flow),
    )
    flow.request(effect)


def _counts_from_planned_start(flow: Flow, unit: UnitId, event_job: EventJob) -> bool:
    """Had the engine been up, the wait would have seen what came after the planned start."""
    is_first_wait = flow.states[unit].attempts.count == 1
    keeps_its_times = isinstance(event_job.source, Events | Mail)
    return flow.generation.missed and is_first_wait and keeps_its_times


def first_cursor(flow: Flow, event_job: EventJob) -> int | None:
    """A wait for a stored event begins at a position, since the clock may have stepped back."""
    source = event_job.source
    if isinstance(source, Events) and not source.lookback:
        return flow.records.history.last_event()
    return None


def _takes_each_file_once(event_job: EventJob) -> bool:
    return isinstance(event_job.source, Files) and event_job.source.existing != "always"


def _files_to_pass_over(flow: Flow, unit: UnitId) -> frozenset[str]:
    if not _takes_each_file_once(flow.graph.event_jobs[unit]):
        return frozenset()
    return flow.records.ledger.taken_for_other_dates(flow.generation, flow.graph.units[unit].path)


def sighted(flow: Flow, unit: UnitId, sighting: Sighting) -> None:
    """Take in a report of an event job's monitor. Its first occurrence ends the wait."""
    state = flow.edit(unit)
    note_health(flow, unit, flow.graph.units[unit].path, sighting)
    state.attempts.cursor = sighting.cursor
    store_cursor_parts(flow, sighting)
    state.reason = verbatim(sighting.trouble or sighting.note)
    if not sighting.occurrences:
        return
    occurrence = sighting.occurrences[0]
    fingerprints = {file.fingerprint for file in occurrence.files}
    if not occurrence.may_be_by(state.punctuality.expires):
        expire(flow, unit)
    elif fingerprints and not fingerprints.isdisjoint(_files_to_pass_over(flow, unit)):
        # The generation of another date, waiting at the same time, was first.
        state.attempts.cursor = None
        start_waiting(flow, unit, flow.graph.event_jobs[unit])
    else:
        _take(flow, unit, occurrence, sighting.note)


def store_cursor_parts(flow: Flow, sighting: Sighting) -> None:
    if sighting.parts:
        flow.world.changes.cursor_parts += (sighting.parts,)


def note_health(flow: Flow, unit: UnitId, monitor: str, sighting: Sighting) -> None:
    """A monitor's trouble is a problem while it lasts. A gap stays one until it is acknowledged."""
    if sighting.gap:
        reason = Because.IN_UNIT(path=monitor, cause=verbatim(sighting.gap))
        flow.edit_generation().remark = reason
        flow.open_problem(ProblemKind.GAP, Topic.GAP, reason, unit, anew=True)
    if not sighting.trouble:
        flow.close_problem(Topic.MONITOR, monitor)
        return
    reason = Because.IN_UNIT(path=monitor, cause=verbatim(sighting.trouble))
    known = flow.problem(Topic.MONITOR, monitor)
    if known is None or known.reason != reason:
        flow.open_problem(ProblemKind.ERROR, Topic.MONITOR, reason, unit, detail=monitor)


def _take(flow: Flow, unit: UnitId, occurrence: Occurrence, note: str) -> None:
    state = flow.edit(unit)
    event_job = flow.graph.event_jobs[unit]
    try:
        state.writes = passed_values(event_job, occurrence)
    except UnusableValue as error:
        end(flow, unit, Status.FAILED, verbatim(str(error)))
        return
    if _takes_each_file_once(event_job):
        path = flow.graph.units[unit].path
        for file in occurrence.files:
            flow.records.ledger.take_file(flow.generation, path, file.subject, file.fingerprint)
    state.code = 0
    expires = state.punctuality.expires
    may_be_late = expires is not None and occurrence.time > expires
    reason = Because.CAME_UNWATCHED() if may_be_late else NO_REASON
    if isinstance(event_job.source, EventLog):  # one of the lines passed over may have mattered
        reason = joined(reason, verbatim(note))
    ended = None
    if unit in flow.graph.member_of:  # the one that happened first wins, not the one seen first
        ended = max(occurrence.earliest or occurrence.time, state.attempts.started or 0)
    end(flow, unit, Status.SUCCEEDED, reason, ended)


def passed_values(event_job: EventJob, occurrence: Occurrence) -> dict[str, str]:
    """The variables that `pass` makes of an occurrence. Raises `UnusableValue`."""
    values = {}
    for name, field in event_job.passes.items():
        value = occurrence.information.get(field, "")
        check_variable(name, value)
        # A sender chooses a file's name. Echoed to $JOBNET_OUTPUT, a second line would set more.
        is_file_name = isinstance(event_job.source, Files) and field in _FILE_NAME_FIELDS
        if is_file_name and ("\n" in value or "\r" in value):
            raise UnusableValue(f"{name} would be a file name with a line break: {value!r}")
        values[name] = value
    return values


def expire(flow: Flow, unit: UnitId) -> None:
    """A unit without a process has reached its timeout."""
    event_job = flow.graph.event_jobs.get(unit)
    end(flow, unit, event_job.on_timeout if event_job else Status.FAILED, timed_out(flow, unit))


def tend_or_job(flow: Flow, unit: UnitId) -> None:
    """End an OR job when one of its event jobs has won, or when none can."""
    members = flow.graph.members[unit]
    winners = [member for member in members if flow.states[member].status in SUCCESSFUL]
    if winners:
        _declare_winner(flow, unit, min(winners, key=lambda member: flow.states[member].ended or 0))
    elif all(flow.has_ended(member) for member in members):
        statuses = {flow.states[member].status for member in members}
        if statuses == {Status.BYPASSED}:
            end(flow, unit, Status.BYPASSED, Because.ALL_BYPASSED())
        elif statuses & RECOVERABLE:
            end(flow, unit, Status.FAILED, Because.NO_EVENT())
        else:
            end(flow, unit, Status.BLOCKED, Because.NO_EVENT())


def _declare_winner(flow: Flow, unit: UnitId, winner: UnitId) -> None:
    members = flow.graph.members[unit]
    # After an outage, another monitor may yet report something that came earlier.
    is_sure_at = flow.world.once_seen(flow.states[winner].ended or 0.0)
    if flow.world.now < is_sure_at and any(flow.is_running(member) for member in members):
        flow.wake_at(is_sure_at, unit)
        return
    name = flow.graph.units[winner].name
    reason = Because.CAME_FIRST(name=name)
    state = flow.edit(unit)
    state.writes = {"JOBNET_WINNER": name}
    state.started = flow.world.now
    end(flow, unit, Status.SUCCEEDED, reason)
    for member in members:
        has_begun = flow.states[member].status in {Status.RUNNING, *RECOVERABLE, *SUCCESSFUL}
        if member != winner and has_begun:
            overrule(flow, member, Ruling(Status.BYPASSED, reason))
    flow.agenda.extend(members)


def send(flow: Flow, unit: UnitId, sender: SendEvent) -> None:
    """Ask for a `send_event` unit's event to be delivered."""
    began = flow.states[unit].attempts.started or flow.world.now
    effect = Deliver(
        key=flow.key(unit),
        event=event_of(flow, unit),
        host=sender.host,
        began=began,
        may_have_arrived=began < flow.world.now,
    )
    flow.request(effect)


def event_of(flow: Flow, unit: UnitId) -> Event:
    """The event that a `send_event` unit sends. Raises `UnusableValue`."""
    sender = flow.graph.senders[unit]
    values = variables.visible(flow, unit)
    return Event(
        id=expand(sender.id, values),
        time=flow.world.now,
        host=flow.world.host_name,
        severity=sender.severity,
        message=expand(sender.message, values),
        attributes={name: expand(value, values) for name, value in sender.attributes.items()},
    )


def sent(flow: Flow, unit: UnitId) -> None:
    """End a `send_event`. An event for this engine is stored in the same commit."""
    if not flow.graph.senders[unit].host:
        flow.world.changes.events.append(event_of(flow, unit))
    end(flow, unit, Status.SUCCEEDED)
