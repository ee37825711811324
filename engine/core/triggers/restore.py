"""Makes a state safe that is older than what may have happened: after a restore, or after damage.

Work may have been done since, of which this state knows nothing. So the engine is frozen, and all
that was under way, or has been planned since, is held until a person has looked. Whatever the
replaced state could still tell of the time since is entered into the ledger, and stays done.
"""

from msgspec.structs import replace

from engine.core.changes import Audited
from engine.core.flow.flow import Flow
from engine.core.inputs import StateRestored
from engine.core.notices import Audience
from engine.core.problems import ENGINE
from engine.core.triggers import admission, endings, skipping
from engine.core.triggers.registry import Registry
from engine.model.ledger import Work, WorkKind
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import Because
from engine.model.state import AuditRecord


def make_safe(registry: Registry, restored: StateRestored) -> None:
    now = registry.world.now
    engine = registry.edit_engine()
    engine.frozen = f"{restored.by}, by a restore"
    engine.frozen_until = None
    engine.restored = now
    if restored.source:  # whichever engine starts next is meant to read its files
        engine.active = ""
        engine.awaits_reload = False
    # No number is given twice, since logs, notices and people still know the lost generations.
    engine.next_id = max(engine.next_id, restored.next_id)
    for name, number in restored.numbers.items():
        if name in registry.jobnets and number > registry.jobnets[name].numbers:
            registry.edit_jobnet(name).numbers = number

    done = _merge_ledger(registry, restored)
    for flow in list(registry.flows.values()):
        _put_in_doubt(registry, flow)
    for work in done:
        endings.work_is_done(registry, work)

    reason = (
        Because.STATE_DAMAGED(damage=restored.damage) if restored.damage else Because.RESTORED()
    )
    audience = Audience(ENGINE, registry.world.identity.state or "the state")
    registry.problems.close(ENGINE, Topic.RESTORE)
    registry.problems.open(audience, ProblemKind.ERROR, Topic.RESTORE, reason)
    detail = restored.damage or f"file={restored.source}"
    record = AuditRecord(now, restored.by, "restore", "", detail, restored.note)
    registry.world.changes.audit.append(Audited(record))


def _merge_ledger(registry: Registry, restored: StateRestored) -> list[Work]:
    """Enter the replaced state's records. Returns the work that is newly known to be done."""
    own_ids = {work.id: _own_id(registry, work) for work in restored.work}
    done = []
    for theirs in restored.work:
        own = registry.ledger.work(own_ids[theirs.id])
        if own and own.changed >= theirs.changed:
            continue
        initiated = [own_ids.get(work_id, work_id) for work_id in theirs.initiated]
        merged = replace(theirs, id=own_ids[theirs.id], initiated=initiated)
        if own is None:
            registry.ledger.add(merged)
        else:
            merged.success = merged.success or own.success
            registry.ledger.save(merged)
        if theirs.success and theirs.jobnet in registry.jobnets:
            done.append(merged)
    for spent in restored.spent:
        registry.ledger.spend(replace(spent, work=own_ids[spent.work]))
    return done


def _own_id(registry: Registry, theirs: Work) -> int:
    """Ids agree if the backup was made of the replaced state. It may have been made of another."""
    same_id = registry.ledger.work(theirs.id)
    if same_id and same_id.jobnet == theirs.jobnet and same_id.date == theirs.date:
        return theirs.id
    if theirs.kind in (WorkKind.PLANNED, WorkKind.HAND):
        ledger = registry.ledger
        alike = ledger.like(theirs.jobnet, theirs.date, theirs.params, theirs.kind, theirs.planned)
        if alike:
            return alike[0].id
    return registry.records.take_ids(1) if same_id else theirs.id


def _put_in_doubt(registry: Registry, flow: Flow) -> None:
    generation = flow.generation
    if generation.monitor:
        return
    for unit in flow.touched():
        if flow.states[unit].steering.may_repeat:  # that --force may have been used up since
            flow.edit(unit).steering.may_repeat = False
    work = registry.ledger.work(generation.work)
    has_finished = work and work.success and work.success.generation == generation.id
    for unit in flow.running_units():
        attempts = flow.states[unit].attempts
        if attempts.process and has_finished:
            flow.edit(unit).attempts.process = None
        elif attempts.process:
            flow.edit(unit)
            attempts.process = replace(attempts.process, boot="")  # adopted, or else unknown
    if has_finished:
        skipping.skip(registry, flow, Because.FINISHED_SINCE_BACKUP(), tell=False)
    elif generation.due or generation.joining:
        admission.hold_in_doubt(flow, Because.HELD_FOR_RESTORE())
