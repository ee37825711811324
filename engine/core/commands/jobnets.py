"""The commands to a root jobnet as a whole: pause, resume, rename and ack."""

from msgspec.structs import replace

from engine.core.commands import allowed, targets
from engine.core.commands.freeze import parse_end
from engine.core.commands.steer import result_for
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.problems import ENGINE
from engine.core.triggers import outages, timetable
from engine.core.triggers.estate import Estate
from engine.core.triggers.registry import Registry
from engine.model.commands import Ack, CommandResult, Operator, Pause
from engine.model.errors import Misuse, Refusal
from engine.model.limits import MAX_BACKLOG
from engine.model.problems import Topic
from engine.model.target import Target, check_name, parse_target
from engine.schedules.clock import brief


def pause(registry: Registry, command: Pause, user: str) -> CommandResult:
    name = registry.jobnet(command.jobnet).name
    message = f"paused {name}: no new generation starts"
    until = None
    if command.until:
        if copy := registry.problems.find(name, Topic.COPY):
            raise Refusal(f"{name} must not resume by itself: {copy.reason}")
        now = registry.world.now
        timezone = registry.timezone_of(name)
        until = parse_end(command.until, now, now, timezone)
        message += f" until {brief(until, now, timezone)}"
    outages.end_pause(registry, name)
    state = registry.edit_jobnet(name)
    state.paused = user
    if until is not None:
        state.paused_until = registry.timed_pauses[name] = until
        registry.problems.close(name, Topic.PAUSE)
    return CommandResult(message, name)


def resume(estate: Estate, name: str) -> CommandResult:
    registry = estate.registry
    if not allowed.is_stopped(registry.jobnet(name)):
        raise Refusal(f"{name} is not paused")
    state = registry.edit_jobnet(name)
    state.set_aside = False
    timetable.account(registry, name)  # while it is still paused, so nothing fires for the past
    estate.trigger(name)
    outages.end_pause(registry, name)
    state.monitor_ended = ""
    for topic in (Topic.PAUSE, Topic.COPY, Topic.BUG):
        registry.problems.close(name, topic)
    return CommandResult(f"resumed {name}", name)


def check_rename(registry: Registry, old: str, new: str) -> None:
    registry.jobnet(old)
    try:
        check_name(new)
    except ValueError as error:
        raise Misuse(str(error)) from None
    if old == new or new.startswith(("_", ".")):
        raise Misuse("the new name must differ from the old, and not begin with _ or .")
    if registry.history.last_started(new, 1) or registry.queues[new].queued:
        raise Refusal(f"{new} has a history of its own, and two cannot be merged")
    for flow in registry.queues[old].active.values():
        if flow.generation.started:
            raise Refusal(f"{flow.target()} is running under its name; rename once it has ended")


def rename(registry: Registry, old: str, new: str) -> CommandResult:
    """Only the store is changed. The engine then loads a new scheduler from it."""
    check_rename(registry, old, new)
    registry.problems.close(old, Topic.FILE)
    engine = registry.edit_engine()
    former_names = [old, *(former for former, now in engine.renamed.items() if now == old)]
    engine.renamed = engine.renamed | dict.fromkeys(former_names, new)
    changes = registry.world.changes
    changes.renamed.append((old, new))
    changes.jobnets[new] = replace(registry.jobnets[old], name=new, missing=False, error="")
    return CommandResult(f"{old} is now {new}, with its history", new)


def acknowledge(estate: Estate, command: Ack, operator: Operator) -> CommandResult:
    registry = estate.registry
    if not command.target:
        if not registry.problems.acknowledge(ENGINE):
            raise Refusal("the engine itself has no problem; name a jobnet or a generation")
        return CommandResult("acknowledged the problems of the engine itself")
    target = parse_target(command.target)
    name = registry.jobnet(target.jobnet).name
    if command.all:
        if target != Target(name):
            raise Misuse(f"--all takes the name of a jobnet alone: `jobnet ack {name} --all`")
        return _acknowledge_all(estate, name)
    if target == Target(name) and (own := _acknowledge_own(estate, name)):
        return CommandResult(own, name)
    flow, _ = targets.find_to_change(registry, command, operator.caller)
    if flow.generation.problem is None:
        others = registry.history.problem_generations(name, 1)
        hint = (
            f"; {Target(name, others[0].number)} is, and --all takes all of {name}"
            if others
            else ""
        )
        raise Refusal(f"{flow.target()} is not among the problems{hint}")
    _acknowledge_generation(flow)
    return result_for(flow, ROOT, f"acknowledged {flow.target()}")


def _acknowledge_own(estate: Estate, name: str) -> str:
    """Take the problems that belong to no generation. Says what it did, if there were any."""
    registry = estate.registry
    state = registry.jobnets[name]
    count = registry.problems.acknowledge(name)
    if state.missing and state.error:
        registry.edit_jobnet(name).error = ""
        estate.trigger(name)  # the starts that have waited for the file are now skipped
        return f"acknowledged that the file of {name} is gone"
    return f"acknowledged the problem of {name} itself" if count else ""


def _acknowledge_generation(flow: Flow) -> None:
    for problem in flow.edit_generation().problems.values():
        problem.acknowledged = True


def _acknowledge_all(estate: Estate, name: str) -> CommandResult:
    """At most so many at once that no start is held up for long."""
    registry = estate.registry
    count = 1 if _acknowledge_own(estate, name) else 0
    generations = registry.history.problem_generations(name, MAX_BACKLOG)
    for generation in generations:
        if flow := registry.loaded(generation.id):
            _acknowledge_generation(flow)
            continue
        for problem in generation.problems.values():  # it has ended, so no rule needs its units
            problem.acknowledged = True
        generation.root.revision += 1
        registry.world.changes.generations[generation.id] = generation
        registry.world.changes.touched.add(name)
    count += len(generations)
    if not count:
        raise Refusal(f"{name} has no problem")
    message = f"acknowledged {count} {'problem' if count == 1 else 'problems'} of {name}"
    warning = "it may have more; repeat the command" if len(generations) == MAX_BACKLOG else ""
    return CommandResult(message, name, warning=warning)
