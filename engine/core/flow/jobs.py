"""Jobs: what is launched for an attempt, and what its exit makes of the unit."""

from engine.core.flow import contexts, once, variables
from engine.core.flow.flow import Flow
from engine.core.flow.folders import folder_here
from engine.core.flow.graph import ROOT
from engine.core.flow.results import end, record_attempt, timed_out
from engine.core.transitions import Step
from engine.model.durations import DAY, format_duration
from engine.model.effects import Exit, Launch, Runaway
from engine.model.reasons import Because, Reason, joined, verbatim
from engine.model.sizes import format_size
from engine.model.status import Status
from engine.model.unit_state import Process, Ruling, UnitId
from engine.model.units import Job
from engine.model.variables import STEP, UnusableValue, is_too_long

_LONGEST_RETRY_DELAY = 365 * DAY
_BROKEN_PIPE = 141  # 128 and SIGPIPE: what a shell reports under pipefail


def assign_process(flow: Flow, unit: UnitId, hosts: tuple[str, ...]) -> None:
    """Give a new attempt its token, and spend a `once` job: both are stored before the launch."""
    state = flow.edit(unit)
    identity = flow.world.identity
    token = f"{identity.epoch}-{flow.generation.id}-{unit}-{state.revision}"
    if hosts:
        state.attempts.process = Process(token, identity.boot, hosts)
    else:
        state.attempts.process = Process(token, identity.boot, (), identity.engine, identity.home)
    state.attempts.host = ",".join(hosts)
    once.spend(flow, unit)


def launch(flow: Flow, unit: UnitId) -> None:
    """Ask for the attempt to be run or adopted.

    Even one that cannot start ends by way of its keeper, since after a restart it may be running.
    """
    state = flow.states[unit]
    assert state.attempts.process
    values: dict[str, str] = {}
    error = ""
    try:
        values = variables.inherited(flow, unit)
    except UnusableValue as fault:
        error = str(fault)
    lists = flow.graph.shared.list_variables
    for name in lists:
        if is_too_long(values.get(name, "")):  # for an environment; only its fan-out gets it
            del values[name]
    built_ins = variables.built_ins(flow, unit)
    if not state.attempts.context:
        contexts.record(flow, unit, values, built_ins)
    expires = state.punctuality.expires
    began = state.attempts.started or flow.world.now
    effect = Launch(
        key=flow.key(unit),
        process=state.attempts.process,
        job=flow.graph.jobs[unit],
        variables=values,
        built_ins=built_ins,
        timeout=None if expires is None else expires - began,
        killed=state.steering.stop is not None,
        error=error,
        folder=folder_here(flow),
        expires=expires,
        lists=lists,
    )
    flow.request(effect)


def exited(flow: Flow, unit: UnitId, exit: Exit) -> None:
    """Take in how an attempt has ended: the job ends, is retried, or queues for another host."""
    state = flow.edit(unit)
    state.attempts.process = None
    state.punctuality.expires = None
    is_spent = once.stays_spent(flow, unit, exit)
    if exit.host_unreached and not state.steering.stop and not _jobnet_is_stopping(flow, unit):
        _queue_again(flow, unit, exit)
        return

    state.code = exit.code
    state.attempts.cpu_seconds = exit.cpu_seconds
    state.attempts.peak_memory = exit.peak_memory
    writes = dict(exit.writes)
    state.attempts.step = writes.pop(STEP, state.attempts.step)
    state.writes = state.writes | writes
    ruling = state.steering.stop
    if ruling is None or _ended_before_jobnet_was_stopped(flow, unit, exit):
        ruling = _result_of(flow, unit, exit)
    # A remote clock, or a step of ours, must not put the end before the start or in the future.
    time = min(max(exit.ended, state.attempts.started or 0.0), flow.world.now)
    if not is_spent and _may_retry(flow, unit, exit, ruling.status):
        _retry(flow, unit, ruling, time)
    else:
        end(flow, unit, ruling.status, ruling.reason, time)


def _ended_before_jobnet_was_stopped(flow: Flow, unit: UnitId, exit: Exit) -> bool:
    """A slow host, or a full disk, lets the rules hear only afterwards of a job that had ended.

    It keeps its own result. What was to follow it has been blocked, and stays so.
    """
    if exit.killed or exit.code is None:
        return False
    killed_at = flow.states[unit].attempts.stuck_since
    while unit != ROOT:
        unit = flow.graph.parent[unit]
        state = flow.states[unit]
        stop = state.steering.stop
        if stop and stop.status is Status.FAILED and state.punctuality.expires is not None:
            return exit.ended < state.punctuality.expires
        if stop and stop.status is Status.KILLED and killed_at and exit.ended < killed_at:
            return True
    return False


def _jobnet_is_stopping(flow: Flow, unit: UnitId) -> bool:
    return flow.states[flow.graph.parent[unit]].steering.stop is not None


def _queue_again(flow: Flow, unit: UnitId, exit: Exit) -> None:
    """Nothing ran, so this was no attempt."""
    attempts = flow.edit(unit).attempts
    attempts.count -= 1
    attempts.started = None
    attempts.stuck_since = None
    attempts.host = ""
    flow.set_status(unit, Step.RETRY, Status.WAITING, verbatim(exit.error))
    flow.agenda.append(unit)


def _result_of(flow: Flow, unit: UnitId, exit: Exit) -> Ruling:
    if exit.killed:
        return Ruling(Status.KILLED, Because.KILLED())
    if exit.timed_out:
        return Ruling(Status.FAILED, timed_out(flow, unit))
    if exit.runaway:
        return Ruling(Status.FAILED, _why_stopped(flow.graph.jobs[unit], exit.runaway))
    if exit.lost:
        return Ruling(Status.UNKNOWN, verbatim(exit.lost))
    if exit.error:
        return Ruling(Status.FAILED, verbatim(exit.error))
    if exit.signal:
        return Ruling(Status.FAILED, Because.DIED_OF(signal=exit.signal))
    return _result_by_code(flow, unit, exit)


def _why_stopped(job: Job, runaway: Runaway) -> Reason:
    if runaway is Runaway.MEMORY:
        return Because.PAST_MAX_MEMORY(limit=format_size(job.max_memory or 0))
    return Because.PAST_MAX_SILENCE(limit=format_duration(job.max_silence or 0))


def _result_by_code(flow: Flow, unit: UnitId, exit: Exit) -> Ruling:
    code = exit.code or 0
    status = flow.graph.status_by_code(unit, code)
    if status is Status.FAILED:
        return Ruling(Status.FAILED, joined(_exit_reason(code), verbatim(exit.remark)))
    if exit.unmet:
        return Ruling(Status.FAILED, verbatim(exit.unmet))
    if status is Status.WARNING:
        return Ruling(Status.WARNING, _exit_reason(code))
    if exit.caveat:
        return Ruling(Status.WARNING, verbatim(exit.caveat))
    shortest = flow.graph.jobs[unit].min_duration
    if shortest is not None and exit.took is not None and exit.took < shortest:
        took = format_duration(exit.took)
        reason = Because.WITHIN_MIN_DURATION(took=took, limit=format_duration(shortest))
        return Ruling(Status.WARNING, reason)
    return Ruling(Status.SUCCEEDED, verbatim(exit.remark))


def _exit_reason(code: int) -> Reason:
    return Because.BROKEN_PIPE() if code == _BROKEN_PIPE else Because.EXIT(code=code)


def _may_retry(flow: Flow, unit: UnitId, exit: Exit, status: Status) -> bool:
    retry = flow.graph.jobs[unit].retry
    if flow.states[unit].attempts.retries >= retry.count or _jobnet_is_stopping(flow, unit):
        return False
    if status is Status.UNKNOWN:
        return retry.on_unknown
    if status is not Status.FAILED or exit.bad_output:
        return False
    was_stopped = exit.timed_out or exit.runaway is not None
    return not retry.codes or exit.code in retry.codes or was_stopped


def _retry(flow: Flow, unit: UnitId, ruling: Ruling, time: float) -> None:
    record_attempt(flow, unit, ruling, time)
    state = flow.edit(unit)
    retry = flow.graph.jobs[unit].retry
    delay = retry.delay * retry.backoff ** min(state.attempts.retries, 64)  # or it would overflow
    state.steering.not_before = time + min(delay, _LONGEST_RETRY_DELAY)
    state.attempts.retries += 1
    state.attempts.restarting = True
    flow.set_status(unit, Step.RETRY, Status.WAITING, ruling.reason)
    flow.wake_at(state.steering.not_before, unit)
    flow.agenda.append(unit)
