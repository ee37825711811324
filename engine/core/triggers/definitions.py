"""Puts in force what has been read from the definitions folder.

A file with a mistake changes nothing but the list of problems: the last good definition stays. A
generation that has arrived keeps the definition that it has. One whose time is still to come, or
that only monitors, gets the new one.
"""

from engine.core.faults import Blame
from engine.core.flow.flow import DEFINITION_HOLD, Flow
from engine.core.inputs import FilesRead
from engine.core.notices import Audience
from engine.core.problems import ENGINE
from engine.core.triggers import queueing
from engine.core.triggers.catch_up import AS_USUAL, Treatment
from engine.core.triggers.copies import Originals, order_of_arrival
from engine.core.triggers.estate import Estate
from engine.core.triggers.registry import Registry
from engine.model.codec import digest
from engine.model.durations import HOUR, format_duration
from engine.model.editions import SETTINGS, PutInForce
from engine.model.jobnet import Settings
from engine.model.problems import ProblemKind, Topic
from engine.model.profiles import SettingsText
from engine.model.reasons import Because, Reason, verbatim
from engine.model.variables import BUILT_INS

_SETTINGS = Audience(ENGINE, "_settings.toml")
_BRIEF_ABSENCE = HOUR  # a file that is back sooner has its starts caught up without a question
_PAUSED_AS_COPY = "jobnet, as a copy"

# What the engine has inherited from a job or a receiver that started it means nothing to its jobs.
_NOT_INHERITED = BUILT_INS | {
    "JOBNET_CODE",
    "JOBNET_WINNER",
    "JOBNET_NOTICE",
    "JOBNET_TARGET",
    "JOBNET_REASON",
    "JOBNET_OWNER",
    "JOBNET_RUNBOOK",
    "JOBNET_LOG",
    "OLDPWD",
}


def put_in_force(estate: Estate, files: FilesRead) -> None:
    registry = estate.registry
    if registry.engine.awaits_reload:
        registry.edit_engine().awaits_reload = False
    has_definitions = any(state.definition for state in registry.jobnets.values())
    is_first_start = files.follows_first or not has_definitions
    if files.settings is not None:
        _configure(estate, files.settings, files)
    elif files.settings_error:
        _note_settings_error(registry, files.settings_error)
    others_missing = () if files.present is None else registry.jobnets.keys() - files.present
    for name in (*files.missing, *others_missing):
        _note_missing(estate, name)
    for name, error in files.errors.items():
        _note_error(estate, name, error)

    new_names = [name for name in files.jobnets if not _has_definition(registry, name)]
    for name in sorted(files.jobnets.keys() - new_names):
        _define(estate, name, files)
    originals = Originals(registry) if new_names and not is_first_start else None
    for name in sorted(new_names, key=order_of_arrival):
        jobnet = files.jobnets[name]
        if originals:
            if former := originals.former_name(jobnet):
                _pause_as_copy(registry, name, former, Because.MOVED_FROM(original=former))
            elif original := originals.repeated_by(jobnet):
                _pause_as_copy(registry, name, original, Because.COPY_OF(original=original))
        _define(estate, name, files)
        if originals:
            originals.add(name)
    _note_groups(registry, files)
    _record_editions(estate, files)
    _note_other_secrets(registry, files)
    hide_secrets(registry)


def _note_other_secrets(registry: Registry, files: FilesRead) -> None:
    names = tuple(sorted(files.secret_names))
    if names != registry.engine.other_secrets:
        registry.edit_engine().other_secrets = names


def _note_groups(registry: Registry, files: FilesRead) -> None:
    """A jobnet is in the group of its definition in force or, without one, of its faulty file."""
    never_good = (name for name in files.errors if not _has_definition(registry, name))
    for name in (*files.jobnets, *never_good):
        group = files.groups.get(name, "")
        if name in registry.jobnets and registry.jobnets[name].group != group:
            registry.edit_jobnet(name).group = group


def _record_editions(estate: Estate, files: FilesRead) -> None:
    """The settings come first. The store passes over what equals its last edition."""
    registry = estate.registry
    digests = {}
    if SETTINGS in files.sources:
        digests[SETTINGS] = digest([file.digest for file in files.sources[SETTINGS].files])
    for name in sorted(files.sources.keys() & files.jobnets.keys()):
        if name not in estate.just_set_aside:
            digests[name] = registry.jobnets[name].definition
    registry.world.changes.put_in_force = tuple(
        PutInForce(name, registry.world.now, key, files.sources[name])
        for name, key in digests.items()
    )


def _has_definition(registry: Registry, name: str) -> bool:
    return name in registry.jobnets and bool(registry.jobnets[name].definition)


def _pause_as_copy(registry: Registry, name: str, original: str, reason: Reason) -> None:
    registry.edit_jobnet(name).paused = _PAUSED_AS_COPY
    audience = registry.audience(original)._replace(jobnet=name, target=name)
    registry.problems.open(audience, ProblemKind.ERROR, Topic.COPY, reason)


def _configure(estate: Estate, settings: Settings, files: FilesRead) -> None:
    registry = estate.registry
    engine = registry.engine
    registry.problems.close(ENGINE, Topic.SETTINGS)
    text = SettingsText(files.settings_text, settings.profile, files.overlay_text)
    is_same = engine.settings == settings and engine.last_good_settings == text
    if is_same and not engine.settings_error:
        return
    switches_triggers = settings.triggers != engine.settings.triggers
    engine = registry.edit_engine()
    engine.settings = registry.world.settings = settings
    engine.settings_text = text.base
    engine.overlay_text = text.overlay
    engine.settings_error = ""
    for name in list(registry.jobnets):
        estate.stalls.note_change(name)  # `stall_after` may be shorter now
        if switches_triggers and not estate.is_starting:
            estate.trigger(name)


def _note_settings_error(registry: Registry, error: str) -> None:
    is_new = registry.engine.settings_error != error
    if is_new:
        registry.edit_engine().settings_error = error
    reason = verbatim(error)
    registry.problems.open(_SETTINGS, ProblemKind.ERROR, Topic.SETTINGS, reason, anew=is_new)


def _define(estate: Estate, name: str, files: FilesRead) -> None:
    registry = estate.registry
    jobnet = files.jobnets[name]
    key = files.digests.get(name) or digest(jobnet)
    known = registry.jobnets.get(name)
    if name in estate.just_set_aside:
        return
    with Blame(name):
        if known and known.definition == key and not known.error and not known.missing:
            return
        registry.keep_compiled(name, key, jobnet)
        registry.world.changes.definitions[key] = jobnet
        treatment = _note_present(registry, name)
        state = registry.edit_jobnet(name)
        state.definition = key
        state.error = ""
        state.known_since = state.known_since or registry.world.now
        state.set_aside = False
        registry.problems.close(name, Topic.FILE)
        registry.problems.close(name, Topic.BUG)
        queue = registry.queues[name]
        for flow in [*queue.ahead.values(), *([queue.monitor] if queue.monitor else [])]:
            if flow.generation.definition != key:
                _bring_up_to_date(registry, flow, key)
    if treatment is not None or not estate.is_starting:
        estate.trigger(name, treatment or AS_USUAL)


def _bring_up_to_date(registry: Registry, old: Flow, key: str) -> None:
    flow = registry.redefine(old, key)
    for unit in {*flow.touched(), *flow.graph.held}:
        wanted = DEFINITION_HOLD if flow.graph.units[unit].hold else None
        hold = flow.states[unit].steering.hold
        if hold != wanted and hold in (None, DEFINITION_HOLD):  # an operator's hold stays
            flow.edit(unit).steering.hold = wanted
    queueing.reindex(registry, flow)


def _note_present(registry: Registry, name: str) -> Treatment | None:
    """If the file had been missing: what becomes of the starts that were planned meanwhile."""
    state = registry.edit_jobnet(name)
    if not state.missing:
        return None
    state.missing = False
    if not state.error:  # an operator had accepted the loss
        return Treatment(skip=Because.FILE_WAS_MISSING())
    absence = registry.world.now - state.missing_since
    if absence <= _BRIEF_ABSENCE:
        return AS_USUAL
    return Treatment(hold=Because.HELD_FOR_MISSING_FILE(duration=format_duration(absence)))


def _note_error(estate: Estate, name: str, error: str) -> None:
    registry = estate.registry
    known = registry.jobnets.get(name)
    treatment = None
    is_new = known is None or known.error != error
    if is_new:
        treatment = _note_present(registry, name)
        registry.edit_jobnet(name).error = error
    audience = registry.audience(name)
    registry.problems.open(audience, ProblemKind.ERROR, Topic.FILE, verbatim(error), anew=is_new)
    if treatment is not None:
        estate.trigger(name, treatment)


def _note_missing(estate: Estate, name: str) -> None:
    registry = estate.registry
    if name not in registry.jobnets or registry.jobnets[name].missing:
        return
    state = registry.edit_jobnet(name)
    was_a_copy = registry.problems.find(name, Topic.COPY) is not None
    state.missing = True
    state.missing_since = registry.world.now
    state.error = ""
    for topic in (Topic.FILE, Topic.COPY, Topic.PAUSE):
        registry.problems.close(name, topic)
    if was_a_copy:  # to delete it is the usual repair, and nothing of it has run
        state.paused = _PAUSED_AS_COPY
    elif state.definition:
        reason = Because.FILE_MISSING()
        state.error = str(reason)
        registry.problems.open(registry.audience(name), ProblemKind.ERROR, Topic.FILE, reason)
    estate.trigger(name)


def hide_secrets(registry: Registry) -> None:
    """A variable of the engine that anything names as a secret reaches only who asks for it."""
    hidden = {*_NOT_INHERITED, *registry.engine.other_secrets}
    hidden.update(receiver.url_env for receiver in registry.world.settings.notify)
    for flow in registry.flows.values():
        hidden |= flow.graph.shared.secret_names
    for name, state in registry.jobnets.items():
        if state.definition:
            hidden |= registry.outline(name).secret_names
    environ = registry.world.identity.environ
    registry.world.environ = {name: value for name, value in environ.items() if name not in hidden}
