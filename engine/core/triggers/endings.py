"""What the end of a generation means beyond itself: to the ledger, and to other generations."""

from engine.core.flow.failures import review_problems_at_end
from engine.core.flow.flow import Flow
from engine.core.notices import RECOVERED
from engine.core.triggers import failure_holds, repeats, sets, skipping, work
from engine.core.triggers.registry import Registry
from engine.model.ledger import Work
from engine.model.problems import Topic
from engine.model.reasons import Because
from engine.model.state import Origin
from engine.model.status import PROBLEMS, SUCCESSFUL, Status
from engine.model.target import Target


def on_end(registry: Registry, flow: Flow) -> None:
    """Called again if a rerun or a mark gives the generation another end."""
    generation = flow.generation
    review_problems_at_end(flow)
    if generation.monitor:
        return
    if generation.origin is Origin.SCHEDULE and generation.steered:
        work.bind_scheduled(registry, flow)  # an operator may have ended it before its time
    if generation.origin is Origin.REPEAT:
        repeats.note_end(registry, flow)
    if generation.started:
        registry.queues[generation.jobnet].last_end = registry.world.now
    was_done = registry.ledger.is_done(generation.work)
    done = registry.ledger.record_end(generation)

    if flow.root.status in SUCCESSFUL:
        _tell_of_success(registry, flow)
    elif flow.root.status in PROBLEMS:
        failure_holds.note_failure(registry, flow)
        _stop_backfill(registry, flow)
    if done:
        work_is_done(registry, done)
        if not was_done:
            _make_up_for_shared_row(registry, done)
    if flow.root.status is not Status.SKIPPED:
        sets.initiate(registry, flow)
    sets.start_joined(registry, generation.set.start)


def _tell_of_success(registry: Registry, flow: Flow) -> None:
    outbox = registry.records.outbox
    outbox.send(flow.audience(), flow.root.status.value, flow.root.reason)
    name = flow.generation.jobnet
    if registry.jobnets[name].reported_failing:
        registry.edit_jobnet(name).reported_failing = False
        outbox.send_grouped(flow.audience(), RECOVERED, Because.RECOVERED(), cause="")


def _stop_backfill(registry: Registry, failed: Flow) -> None:
    backfill = failed.generation.backfill
    if not backfill:
        return
    reason = Because.BACKFILL_STOPPED(generation=failed.target(), status=failed.root.status.value)
    for flow in list(registry.queues[failed.generation.jobnet].queued.values()):
        if flow.generation.backfill == backfill and not flow.generation.started:
            skipping.skip(registry, flow, reason, tell=False)


def work_is_done(registry: Registry, done: Work) -> None:
    """The failures of this work are mended, and starts that would only make up for it are left."""
    assert done.success
    done_by = str(Target(done.jobnet, done.success.number))
    failure_holds.note_mended(registry, done.jobnet, done.id)
    for generation in registry.history.problems_of_work(done.id):
        if generation.id != done.success.generation:
            _mend(registry.flow_of(generation), done_by)
    for flow in registry.making_up.get(done.id):
        if not flow.ended and not flow.has_attempts() and not flow.generation.set_aside:
            flow.generation.started = None  # it may have been admitted, and held
            skipping.skip(registry, flow, Because.ALREADY_DONE(generation=done_by), tell=False)


def _mend(flow: Flow, done_by: str) -> None:
    if flow.ended and (flow.problem(Topic.FAILURE) or flow.problem(Topic.DROP)):
        flow.close_problem(Topic.FAILURE)
        flow.close_problem(Topic.DROP)
        flow.edit_generation().remark = Because.MENDED(generation=done_by)


def _make_up_for_shared_row(registry: Registry, done: Work) -> None:
    """A row that stands for many dropped starts is mended when the last of them has been done."""
    row = registry.flow(done.dropped_in) if done.dropped_in else None
    if row and done.success:
        row.edit_generation().made_up += 1
        if row.generation.made_up >= row.generation.stands_for:
            _mend(row, str(Target(done.jobnet, done.success.number)))
