"""Records that another engine is active than the one before, where several share a state."""

from engine.core.changes import Audited
from engine.core.notices import TAKE_OVER, Audience
from engine.core.problems import ENGINE
from engine.core.triggers.registry import Registry
from engine.model.reasons import Because
from engine.model.state import AuditRecord

_FOLDERS_KEPT = 20  # of each engine, whose deployments may each bring a new one


def note_active_engine(registry: Registry, was_handed_over: bool) -> None:
    """The new engine's files may be others, so those in force stay until it has compared."""
    name = registry.world.identity.engine
    _note_folder(registry)
    before = registry.engine.active
    if name == before:
        return
    engine = registry.edit_engine()
    engine.active = name
    engine.awaits_reload = bool(name and before)
    if not engine.awaits_reload:  # the state has only moved to another kind of store
        return
    code = Because.WAS_HANDED_OVER if was_handed_over else Because.TOOK_OVER
    reason = code(engine=name, before=before)
    record = AuditRecord(registry.world.now, "jobnet", "takeover", name, str(reason), "")
    registry.world.changes.audit.append(Audited(record))
    registry.records.outbox.send(Audience(ENGINE, name), TAKE_OVER, reason)


def _note_folder(registry: Registry) -> None:
    """By this the others know which of a generation's paths are this machine's."""
    identity = registry.world.identity
    known = registry.engine.folders
    own = known.get(identity.engine, ())
    if identity.engine and identity.folder not in own:
        latest = (*own, identity.folder)[-_FOLDERS_KEPT:]
        registry.edit_engine().folders = known | {identity.engine: latest}
