"""One try of one unit: how it begins, and what its answer makes of it."""

from msgspec.structs import replace

from engine.core import judgments, variables
from engine.core.flow import Flow
from engine.core.results import end, record_attempt, timed_out
from engine.model.durations import DAY
from engine.model.effects import Deliver, Exit, Launch, Probe, StartMonitor
from engine.model.events import Event, Sighting
from engine.model.state import Process, Ruling
from engine.model.status import SUCCESSFUL, Status
from engine.model.units import Approval, End, EventJob, FileTest, Job, Judgment, SendEvent
from engine.model.variables import STEP, UnusableValue, check_variable, expand, expand_pattern
from engine.schedules.clock import limit_from

_LONGEST_RETRY_DELAY = 365 * DAY


def begin(flow: Flow, i: int, hosts: tuple[str, ...] = ()) -> None:
    world, unit, state = flow.world, flow.graph.units[i], flow.edit(i)
    state.attempts += 1
    state.attempt_started = world.now
    state.started = state.started or world.now
    state.code = state.not_before = None
    flow.set_status(i, Status.RUNNING)
    if unit.timeout:
        state.expires = limit_from(world.now, unit.timeout, flow.generation.timezone)
    if isinstance(unit.kind, Job):
        token = f"{world.epoch}-{flow.generation.id}-{i}-{state.revision}"
        state.process, state.host = Process(token, world.boot, hosts), ",".join(hosts)
    elif state.expires:
        flow.wake_at(state.expires, i)
    carry_out(flow, i)


def carry_out(flow: Flow, i: int) -> None:
    """Ask for what a running unit needs. After a restart it is asked again, to the same result."""
    state, kind, effects = flow.states[i], flow.graph.units[i].kind, flow.world.changes.effects
    began = state.attempt_started or flow.world.now
    try:
        match kind:
            case Job():
                effects.append(_launch(flow, i, kind, state.expires and state.expires - began))
            case Judgment(test=FileTest(place=place)):
                pattern = expand_pattern(place.text, variables.visible(flow, i))
                effects.append(Probe(flow.key(i), replace(place, text=pattern)))
            case Judgment():
                _decide(flow, i, judgments.verdict(flow, i))
            case EventJob():
                effects.append(
                    StartMonitor(flow.key(i), kind, variables.visible(flow, i), began, state.cursor)
                )
            case SendEvent():
                effects.append(Deliver(flow.key(i), _event(flow, i, kind), kind.host))
            case Approval() if not state.reason:
                flow.edit(
                    i
                ).reason = f"needs approval: {expand(kind.message, variables.visible(flow, i))}"
                flow.notify("approval", i, state.reason)
            case End():
                end(
                    flow,
                    i,
                    kind.status,
                    "" if kind.status is Status.SUCCEEDED else "the order ended here",
                )
    except UnusableValue as error:
        end(flow, i, Status.FAILED, str(error))


def _launch(flow: Flow, i: int, job: Job, timeout: float | None) -> Launch:
    """Even one that cannot start ends by way of its keeper, since after a restart it may be running."""
    state, built_ins, values, error = flow.states[i], variables.built_ins(flow, i), {}, ""
    assert state.process
    try:
        values = variables.inherited(flow, i)
    except UnusableValue as fault:
        error = str(fault)
    return Launch(
        flow.key(i), state.process, job, values, built_ins, timeout, bool(state.stop), error
    )


def _event(flow: Flow, i: int, kind: SendEvent) -> Event:
    values, world = variables.visible(flow, i), flow.world
    attributes = {name: expand(value, values) for name, value in kind.attributes.items()}
    event_id, message = expand(kind.id, values), expand(kind.message, values)
    return Event(event_id, world.now, world.host_name, kind.severity, message, attributes)


def _decide(flow: Flow, i: int, verdict: bool) -> None:
    flow.edit(i).verdict = verdict
    end(flow, i, Status.SUCCEEDED)


def probed(flow: Flow, i: int, exists: bool, error: str) -> None:
    kind = flow.graph.units[i].kind
    assert isinstance(kind, Judgment) and isinstance(kind.test, FileTest)
    if error:
        end(flow, i, Status.FAILED, error)
    else:
        _decide(flow, i, exists == kind.test.present)


def sighted(flow: Flow, i: int, sighting: Sighting) -> None:
    state, kind = flow.edit(i), flow.graph.units[i].kind
    assert isinstance(kind, EventJob)
    if sighting.gap or (sighting.trouble and sighting.trouble != state.reason):
        flow.notify("error", i, sighting.gap or sighting.trouble)
    if sighting.gap:
        flow.edit_generation().remark = f"{flow.label(i)}: {sighting.gap}"
    state.cursor, state.reason = sighting.cursor, sighting.trouble
    if not sighting.occurrences:
        return
    occurrence = sighting.occurrences[0]
    if not occurrence.may_be_by(state.expires):
        expire(flow, i)
        return
    try:
        state.writes = passed_values(kind, occurrence.information)
    except UnusableValue as error:
        end(flow, i, Status.FAILED, str(error))
    else:
        state.code, in_doubt = 0, state.expires is not None and occurrence.time > state.expires
        # Among an OR job's members, the one that happened first wins, and not the one that was seen first.
        happened = max(occurrence.earliest or occurrence.time, state.attempt_started or 0)
        reason = "it came unwatched, perhaps after its timeout" * in_doubt
        end(flow, i, Status.SUCCEEDED, reason, happened if i in flow.graph.member_of else None)


def passed_values(job: EventJob, information: dict[str, str]) -> dict[str, str]:
    values = {name: information.get(source, "") for name, source in job.passes.items()}
    for name, value in values.items():
        check_variable(name, value)
    return values


def expire(flow: Flow, i: int) -> None:
    unit = flow.graph.units[i]
    status = unit.kind.on_timeout if isinstance(unit.kind, EventJob) else Status.FAILED
    end(flow, i, status, timed_out(unit.timeout))


def exited(flow: Flow, i: int, exit: Exit) -> None:
    state, job = flow.edit(i), flow.graph.units[i].kind
    assert isinstance(job, Job)
    state.process = state.expires = None
    if exit.host_unreached and not state.stop and not _is_stopping(flow, i):
        # Nothing ran, so this was no attempt: the job goes back to the queue, for another host.
        state.attempts -= 1
        state.attempt_started, state.host = None, ""
        flow.set_status(i, Status.WAITING, exit.error)
        flow.agenda.append(i)
        return
    state.code = exit.code
    state.step = exit.writes.get(STEP, state.step)
    state.writes = state.writes | {
        name: value for name, value in exit.writes.items() if name != STEP
    }
    result = state.stop or _result_of(flow, i, job, exit)
    ran_through = (
        exit.code is not None and exit.code <= job.fail_above and not (exit.error or exit.signal)
    )
    state.took_effect = job.once and (ran_through or bool(exit.lost) or result.status in SUCCESSFUL)
    # A remote clock, or a step of ours, must not put the end before the start or in the future.
    time = min(max(exit.ended, state.attempt_started or 0.0), flow.world.now)
    if _may_retry(flow, i, job, exit, result.status):
        record_attempt(flow, i, result.status, result.reason, time)
        delay = job.retry.delay * job.retry.backoff ** min(state.retries, 64)
        state.not_before = time + min(delay, _LONGEST_RETRY_DELAY)
        state.retries += 1
        state.restarting = True
        flow.set_status(i, Status.WAITING, result.reason)
        flow.wake_at(state.not_before, i)
        flow.agenda.append(i)
    else:
        end(flow, i, result.status, result.reason, time)


def _result_of(flow: Flow, i: int, job: Job, exit: Exit) -> Ruling:
    unit, code = flow.graph.units[i], exit.code or 0
    if exit.killed:
        return Ruling(Status.KILLED, "killed")
    if exit.timed_out:
        return Ruling(Status.FAILED, timed_out(unit.timeout))
    if exit.lost:
        return Ruling(Status.UNKNOWN, exit.lost)
    if exit.error or exit.signal:
        return Ruling(Status.FAILED, exit.error or f"died of {exit.signal}")
    routed = unit.route is not None and bool(unit.route.by_code(code))
    if code > job.fail_above and not routed:
        return Ruling(Status.FAILED, "; ".join(filter(None, [f"exit {code}", exit.remark])))
    if exit.unmet:
        return Ruling(Status.FAILED, exit.unmet)
    if job.warn_above is not None and code > job.warn_above and not routed:
        return Ruling(Status.WARNING, f"exit {code}")
    return (
        Ruling(Status.WARNING, exit.caveat)
        if exit.caveat
        else Ruling(Status.SUCCEEDED, exit.remark)
    )


def _is_stopping(flow: Flow, i: int) -> bool:
    return flow.states[flow.graph.parent[i]].stop is not None


def _may_retry(flow: Flow, i: int, job: Job, exit: Exit, status: Status) -> bool:
    state = flow.states[i]
    if state.retries >= job.retry.count or _is_stopping(flow, i):
        return False
    if status is Status.UNKNOWN:
        return job.retry.on_unknown
    listed = not job.retry.codes or exit.code in job.retry.codes or exit.timed_out
    return status is Status.FAILED and listed and not state.took_effect
