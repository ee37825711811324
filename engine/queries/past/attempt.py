"""Tells what one attempt of a job ran: its command, folder, host and variables.

These come from the context that was stored with the launch, and from the definition that it names,
so no later edit, rerun or rename changes them. Neither holds a secret's value or the engine's own
environment. So a `${NAME}` that came from those stays here as it was written.
"""

import os
import shlex
from collections.abc import Mapping

from engine.api.past_views import AttemptRecord
from engine.core.flow import variables
from engine.core.flow.flow import Flow
from engine.model.errors import Misuse, Refusal
from engine.model.unit_state import Context, UnitId
from engine.model.units import Job
from engine.model.variables import BUILT_INS, SET_PARAMETER, STEP, expand_known
from engine.queries.logs import job_to_show
from engine.queries.snapshot import Snapshot

# A context has these only if the attempt went on from an earlier one.
_OF_A_FIRST_TRY = {"SCHEDULE_RESTART_COUNT": "0", "SCHEDULE_RESTARTING": "0", STEP: "0"}


def record(snapshot: Snapshot, flow: Flow, unit: UnitId, number: int | None) -> AttemptRecord:
    unit = job_to_show(flow, unit)
    if unit not in flow.graph.jobs:
        raise Misuse(f"{flow.target(unit)} runs no command; `jobnet why` tells how it stands")
    attempts = flow.states[unit].attempts
    if number is None and not attempts.count:
        raise Refusal(f"{flow.target(unit)} has not run")
    if number is not None and not 1 <= number <= attempts.count:
        raise Misuse(f"{flow.target(unit)} has no attempt {number}; it has had {attempts.count}")

    view, serial = _result(snapshot, flow, unit, number or attempts.count)
    context = snapshot.reader.context(flow.generation.id, serial) if serial else None
    if context:
        _add_context(view, flow, unit, _job_in(snapshot, flow, unit, context), context)
    elif not flow.generation.reruns:  # only a rerun can have given it another definition
        _add_job(view, flow.graph.jobs[unit], {})
    return view


def _result(snapshot: Snapshot, flow: Flow, unit: UnitId, number: int) -> tuple[AttemptRecord, int]:
    """The attempt's times and result, and the serial number of its context."""
    state = flow.states[unit]
    view = AttemptRecord(
        target=flow.target(unit),
        timezone=flow.generation.timezone,
        attempt=number,
        attempts=state.attempts.count,
        status=state.status,
        started=state.attempts.started or 0.0,
        host=state.attempts.host,
    )
    for _, ended in snapshot.reader.attempts(flow.generation.id, range(unit, unit + 1)):
        if ended.number == number:
            view.status = ended.status
            view.reason = ended.reason
            view.code = ended.code
            view.started = ended.started
            view.ended = ended.ended
            view.host = ended.host
            return view, ended.context
    if number < state.attempts.count or state.attempts.started is None:
        raise Refusal(f"attempt {number} of {view.target} is not on record")
    return view, state.attempts.context


def _job_in(snapshot: Snapshot, flow: Flow, unit: UnitId, context: Context) -> Job:
    """The job as the attempt's own definition has it. No rerun changes a unit's path or kind."""
    path = flow.graph.path_as_defined(unit)
    units = snapshot.reader.definition(context.definition).units
    job = next(defined.kind for defined in units if defined.path == path)
    assert isinstance(job, Job)
    return job


def _add_context(view: AttemptRecord, flow: Flow, unit: UnitId, job: Job, context: Context) -> None:
    values = dict(context.variables)
    for level in reversed(flow.graph.lineage(unit)):
        values |= flow.graph.units[level].each
    values |= _built_ins(flow, unit, job, context, view.attempt)
    for name in job.secrets:
        values.pop(name, None)
    for name, template in job.env.items():
        values[name] = expand_known(template, values)
    view.digest = context.definition
    view.variables = dict(sorted(values.items()))
    view.folder = _folder(job, context, values)
    _add_job(view, job, values)


def _built_ins(flow: Flow, unit: UnitId, job: Job, context: Context, number: int) -> dict[str, str]:
    """Today's, with those that can change as they were then."""
    recorded = {name: value for name, value in context.variables.items() if name in BUILT_INS}
    of_that_time = {
        "JOBNET_NAME": context.jobnet,
        "JOBNET_ATTEMPT": str(number),
        "SCHEDULE_RESTART_LIMIT": str(job.retry.count),
        SET_PARAMETER: flow.generation.set.parameter,
    }
    return variables.built_ins(flow, unit) | _OF_A_FIRST_TRY | of_that_time | recorded


def _folder(job: Job, context: Context, values: Mapping[str, str]) -> str:
    """On another host it is as written, since a path there starts from a home folder."""
    cwd = expand_known(job.cwd.text, values)
    is_unresolved = job.cwd.text.startswith("~") or cwd.startswith("${")
    if job.on or is_unresolved:
        return cwd or "~"
    return os.path.normpath(os.path.join(context.folder, job.cwd.folder, cwd))


def _add_job(view: AttemptRecord, job: Job, values: Mapping[str, str]) -> None:
    if isinstance(job.run, str):
        view.command = job.run
        view.shell = shlex.join(job.shell)
    else:
        view.command = shlex.join(expand_known(argument, values) for argument in job.run)
    view.pre = job.pre
    view.post = job.post
    view.user = job.user
    view.secrets = sorted(job.secrets)
