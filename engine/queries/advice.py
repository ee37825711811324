"""The commands that would help a unit on, for `why`."""

from shlex import quote

from engine.api.views import Advice
from engine.core.flow import fan_out, once
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.triggers import outages, prerequisites, queueing
from engine.core.triggers.prerequisites import Item
from engine.model.limits import MAX_PRIORITY
from engine.model.problems import Topic
from engine.model.status import ENDED, ENDED_WELL, RECOVERABLE, Status
from engine.model.unit_state import UnitId
from engine.model.units import LineList
from engine.queries.explain import status_of
from engine.queries.show import awaited_event
from engine.queries.snapshot import Snapshot
from engine.queries.unset_names import may_write
from engine.schedules.clock import local


def advice_for(snapshot: Snapshot, flow: Flow, unit: UnitId, is_root_cause: bool) -> list[Advice]:
    status = status_of(flow, unit)
    if unit == ROOT and flow.generation.set_aside:
        return [Advice(f"jobnet release {_whole(flow)}", "tries again")]
    if unit == ROOT and flow.generation.behind_failure and not is_root_cause:
        return []  # to mend the failure releases it, and keeps the dates in order
    if status is Status.HELD and (holder := flow.holder(unit)) is not None:
        release = Advice(f"jobnet release {quote(flow.target(holder))}", "lets it go on")
        return [*_look_at_log(flow, unit), release]
    if outage := _for_outage(snapshot, flow, unit):
        return outage
    if unit in flow.graph.prerequisites and flow.is_running(unit):
        return _for_prerequisite(snapshot, flow, unit, is_root_cause)
    if not is_root_cause or flow.graph.units[unit].recovery:
        return []
    return _for_ended(flow, unit, status) if status in ENDED else _for_open(flow, unit)


def _for_outage(snapshot: Snapshot, flow: Flow, unit: UnitId) -> list[Advice]:
    engine = snapshot.registry.engine
    status = status_of(flow, unit)
    if unit == ROOT:
        is_coming = status is Status.WAITING
        name = flow.generation.jobnet
        if is_coming and outages.pause_at(snapshot.registry, name, queueing.start_time(flow)):
            return [Advice(f"jobnet resume {quote(name)}", "ends the pause")]
        return []
    if status is not Status.QUEUED or not engine.frozen:
        return []
    if engine.frozen_until is None:
        return [Advice("jobnet thaw", "lets jobs start again")]
    end = outages.moment(engine.frozen_until, engine.settings.timezone)
    return [Advice("jobnet thaw", f"ends the freeze now; it ends by itself at {end}")]


def _whole(flow: Flow) -> str:
    return quote(flow.target())


def _look_at_log(flow: Flow, unit: UnitId) -> list[Advice]:
    if unit in flow.graph.jobs and flow.states[unit].attempts.count:
        return [Advice(f"jobnet log {quote(flow.target(unit))}", "shows its output")]
    return []


def _for_ended(flow: Flow, unit: UnitId, status: Status) -> list[Advice]:
    rerun = f"jobnet rerun {_whole(flow)}"
    if status is Status.SKIPPED:
        return _for_skipped(flow)
    if status is Status.FAILED and fan_out.lacks_list(flow, unit):
        return _for_bad_list(flow, unit)
    if status not in ENDED_WELL and _was_done_without(flow, unit):
        return _for_spare_copy(flow, unit)
    if once.forbidden_repeat(flow, unit) and status not in ENDED_WELL:
        rerun_anyway = (
            f"{rerun} --unknown --force" if status is Status.UNKNOWN else f"{rerun} --force"
        )
        again = Advice(rerun_anyway, "runs it again, though it must run only once")
        return [*_look_at_log(flow, unit), _mark_as_done(flow, unit), again]
    if status is Status.UNKNOWN:
        again = Advice(f"{rerun} --unknown", "runs it again, if that is safe")
        return [*_look_at_log(flow, unit), again, _mark_as_done(flow, unit)]
    can_be_passed = unit not in flow.graph.approvals and not flow.graph.is_jobnet(unit)
    if status in RECOVERABLE and can_be_passed:
        again = Advice(rerun, "runs it again, and what it blocked")
        go_on = Advice(f"{rerun} --after-failed", "goes on without it")
        return [*_look_at_log(flow, unit), again, go_on]
    if flow.states[unit].punctuality.overdue or status not in ENDED_WELL:
        return [Advice(rerun, "goes on from there")]
    return []


def _for_bad_list(flow: Flow, unit: UnitId) -> list[Advice]:
    """To read the same variable again would only fail again, so its source must be mended."""
    rerun = f"jobnet rerun {_whole(flow)}"
    source = flow.graph.fan_outs[unit].source
    if not isinstance(source, LineList):
        return [Advice(rerun, "lists the files again")]
    writer = _source_of_variable(flow, unit, source.variable)
    if writer is not None:
        again = Advice(f"jobnet rerun {quote(flow.target(writer))}", "makes the list anew")
        return [*_look_at_log(flow, writer), again]
    if source.variable in flow.graph.jobnet.params:
        return [Advice(f"{rerun} -p {source.variable}=LINES", "goes on with another list")]
    return [Advice(f"{rerun} --all --current", f"once a job in the file sets {source.variable}")]


def _source_of_variable(flow: Flow, unit: UnitId, name: str) -> UnitId | None:
    """The unit that wrote the value that this one sees; or else a job that was meant to."""
    seen = flow.scopes.entering(unit).get(name)
    ran = [other for other in flow.touched() if flow.states[other].attempts.count]
    if seen is not None:
        return next((other for other in ran if flow.states[other].writes.get(name) == seen), None)
    jobs = flow.graph.jobs
    return next((other for other in ran if other in jobs and may_write(jobs[other], name)), None)


def _was_done_without(flow: Flow, unit: UnitId) -> bool:
    """Whether it is in a fan-out that had enough copies for its `need`."""
    around = (jobnet for jobnet in flow.graph.ancestors(unit) if jobnet in flow.graph.fan_outs)
    return any(flow.states[jobnet].status is Status.WARNING for jobnet in around)


def _for_spare_copy(flow: Flow, unit: UnitId) -> list[Advice]:
    rerun = f"jobnet rerun {quote(flow.target(unit))}"
    if once.forbidden_repeat(flow, unit):
        again = Advice(f"{rerun} --only --force", "runs it again, though it must run only once")
        return [*_look_at_log(flow, unit), again]
    alone = Advice(f"{rerun} --only", "runs it again alone")
    return [*_look_at_log(flow, unit), alone, Advice(rerun, "runs it again, and all that follows")]


def _mark_as_done(flow: Flow, unit: UnitId) -> Advice:
    effect = "if you know that it did its work; then rerun the generation"
    return Advice(f"jobnet mark {quote(flow.target(unit))} succeeded", effect)


def _for_skipped(flow: Flow) -> list[Advice]:
    generation = flow.generation
    if generation.stands_for == 1:
        return [Advice(f"jobnet skip {_whole(flow)} --undo", "lets it run after all")]
    today = local(flow.world.now, generation.timezone).date()
    command = f"jobnet backfill {quote(generation.jobnet)} --from {generation.date} --to {today}"
    return [Advice(command, "runs each start that has not succeeded")]


def _for_open(flow: Flow, unit: UnitId) -> list[Advice]:
    state = flow.states[unit]
    target = quote(flow.target(unit))
    stall = flow.problem(Topic.STALL)
    has_stalled = stall is not None and stall.unit == flow.graph.units[unit].path
    if unit == ROOT and flow.generation.monitor and has_stalled:
        return [Advice(f"jobnet skip {target}", "drops the occurrence that lacks its partner")]
    if unit in flow.graph.approvals and flow.is_running(unit):
        approve = Advice(f"jobnet approve {target}", "lets it go on")
        return [approve, Advice(f"jobnet reject {target}", "fails it")]
    if unit in flow.graph.event_jobs and flow.is_running(unit):
        event = awaited_event(flow.graph.event_jobs[unit])
        send = [Advice(f"jobnet event {quote(event)}", "sends that event")] if event else []
        return [*send, _stop_waiting(flow, unit)]
    if state.steering.not_before and state.status is Status.WAITING:
        undo = Advice(f"jobnet delay {target} --undo", "takes the delay away")
        return [*_look_at_log(flow, unit), undo]
    if state.status is Status.QUEUED and flow.priority(unit) < MAX_PRIORITY:
        return [Advice(f"jobnet priority {target} {MAX_PRIORITY}", "puts it first in the queue")]
    if not flow.has_process(unit):
        return []
    follow = Advice(f"jobnet log {target} -f", "follows its output")
    return [follow, Advice(f"jobnet kill {target}", "ends it")] if has_stalled else [follow]


def _stop_waiting(flow: Flow, unit: UnitId) -> Advice:
    return Advice(f"jobnet mark {quote(flow.target(unit))} succeeded", "goes on without waiting")


def _for_prerequisite(
    snapshot: Snapshot, flow: Flow, unit: UnitId, is_root_cause: bool
) -> list[Advice]:
    """Work that has a generation is explained there. This is for what has none."""
    wanted = flow.graph.prerequisites[unit]
    verdict = prerequisites.judge(snapshot.registry, wanted, flow.generation)
    not_run = [
        finding.item
        for finding in verdict.lacking
        if finding.generation is None and finding.item.time <= snapshot.now
    ]
    jobnet = snapshot.registry.present_name(wanted.jobnet)
    name = quote(jobnet)
    advice = []
    if len(not_run) > 1 and all(item.start for item in not_run):
        command = f"jobnet backfill {name} --from {not_run[0].day} --to {not_run[-1].day}"
        advice.append(Advice(command, "runs what it waits for"))
    elif not_run or not verdict.lacking:
        item = not_run[0] if not_run else Item(flow.generation.date)
        command = f"jobnet start {name} {_options_for(snapshot, jobnet, item)}"
        advice.append(Advice(command, "runs what it waits for"))
    return [*advice, _stop_waiting(flow, unit)] if is_root_cause else advice


def _options_for(snapshot: Snapshot, name: str, item: Item) -> str:
    if item.start is None:
        return f"--date {item.day}"
    timezone = snapshot.registry.outline(name).timing.timezone
    options = [f"--date {item.day}T{local(item.start.time, timezone):%H:%M}"]
    options += (f"-p {quote(f'{key}={value}')}" for key, value in item.start.params.items())
    return " ".join(options)
