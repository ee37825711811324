"""The `rerun` command: which generation is meant, with which definition, and when."""

from typing import NamedTuple

from msgspec.structs import replace

from engine.core.commands import actions, allowed, targets
from engine.core.commands.start import check_params
from engine.core.commands.steer import result_for
from engine.core.flow import rerun
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT, Graph
from engine.core.flow.growth import graph_with_copies
from engine.core.flow.readiness import arm
from engine.core.flow.rerun_modes import choose
from engine.core.triggers.registry import Registry
from engine.model.commands import CommandResult, Operator, Rerun
from engine.model.copies import for_each_of
from engine.model.errors import Misuse, NeedsForce, Refusal
from engine.model.jobnet import Jobnet
from engine.model.problems import Topic
from engine.model.state import Generation, Reset
from engine.model.status import Status
from engine.model.target import Target, parse_target
from engine.model.unit_state import UnitId
from engine.model.units import AnyOf, ForEach, Judgment, Nest, Unit, WrittenList

_PROBLEMS_SEARCHED = 100


class Prepared(NamedTuple):
    flow: Flow
    reset: Reset
    is_deferred: bool  # it must wait for the end of the job that asks for it


def prepare(registry: Registry, command: Rerun, operator: Operator) -> Prepared:
    """Choose the units and make every check, as a preview does too. Changes nothing."""
    flow, unit = targets.find_to_change(registry, command, operator.caller)
    target = parse_target(command.target)
    if targets.is_left_open(target, operator.caller):
        _refuse_if_an_older_one_failed(registry, flow, target)
    if not allowed.may_rerun(flow.generation):
        raise Refusal(_why_not(flow, command.target))
    _check_params(registry, flow, command)
    reset = choose(flow, unit, command)
    reset.params = command.params
    reset.by = operator.name
    reset.force = command.force
    if command.hold:
        reset.hold = actions.hold_flag(flow, operator.name, group=True)
    is_deferred = rerun.must_wait_for(flow, reset, _calling_job(flow, operator))
    rerun.check(flow, reset, is_deferred)
    return Prepared(flow, reset, is_deferred)


def _check_params(registry: Registry, flow: Flow, command: Rerun) -> None:
    name = flow.generation.jobnet
    current = registry.in_force(name) if command.current else None
    own = flow.graph.jobnet
    jobnet = replace(own, params=current.params | own.params) if current else own
    check_params(name, jobnet, command.params)


def _has_open_failure(generation: Generation) -> bool:
    failure = generation.problems.get(Topic.FAILURE)
    return failure is not None and not failure.acknowledged


def _refuse_if_an_older_one_failed(registry: Registry, newest: Flow, target: Target) -> None:
    """The bare name means the newest generation, but whoever reruns may mean the failed one."""
    if _has_open_failure(newest.generation):
        return
    problems = registry.history.problem_generations(target.jobnet, _PROBLEMS_SEARCHED)
    failed = [generation for generation in problems if _has_open_failure(generation)]
    if failed:
        older = target._replace(generation=failed[-1].number)
        own = target._replace(generation=newest.generation.number)
        raise Refusal(
            f"{older._replace(unit='')} has failed, and {newest.target()} is the newest; "
            f"say which you mean: {older} or {own}"
        )


def _why_not(flow: Flow, as_typed: str) -> str:
    generation = flow.generation
    if generation.set_aside:
        return f"{flow.target()} is set aside; release it to try again, or kill it"
    if generation.unusable:
        return f"{flow.target()} has no usable values ({flow.root.reason}); start it anew with -p"
    message = f"{flow.target() if generation.number else as_typed} has not run"
    if flow.root.status is Status.SKIPPED:
        return f"{message}; `jobnet skip --undo` brings it back"
    return message


def _calling_job(flow: Flow, operator: Operator) -> UnitId | None:
    """The job of this very generation that gives the command, if one does."""
    caller = operator.caller
    generation = flow.generation
    if caller and caller.jobnet == generation.jobnet and caller.generation == generation.number:
        return flow.graph.by_path.get(caller.unit)
    return None


def execute(registry: Registry, command: Rerun, operator: Operator) -> CommandResult:
    flow, reset, is_deferred = prepare(registry, command, operator)
    warning = ""
    if command.current:
        _take_current_keys(registry, flow, reset)
    elif _file_has_changed(registry, flow):
        warning = (
            "the file has changed since, and this rerun uses the generation's own definition; "
            "--current takes the file's job keys"
        )
    if is_deferred:
        rerun.defer(flow, reset)
        return result_for(flow, ROOT, f"{flow.target()} reruns once this job has ended", warning)
    rerun.apply(flow, reset)
    if operator.caller is None:
        registry.records.outbox.expect_news(flow.generation.jobnet)
    suffix = ", held at its restart points" if command.hold else ""
    return result_for(flow, ROOT, f"rerunning {flow.target()}{suffix}", warning)


def _file_has_changed(registry: Registry, flow: Flow) -> bool:
    name = flow.generation.jobnet
    outline = registry.in_force(name)
    if outline is None or outline.digest == flow.generation.definition:
        return False
    current = registry.definition(name)
    own = flow.graph.jobnet
    own_units = {unit.path: unit for unit in own.units}
    return own.params != current.params or own_units != {unit.path: unit for unit in current.units}


def _take_current_keys(registry: Registry, flow: Flow, reset: Reset) -> None:
    name = flow.generation.jobnet
    error = registry.jobnets[name].error
    if registry.in_force(name) is None or error:
        raise Misuse(f"the present job keys need a good file: {error or 'it is missing'}")
    jobnet = _with_current_keys(flow.graph.jobnet, registry.last_good(name).jobnet)
    graph = graph_with_copies(Graph(jobnet), flow.states)
    if not reset.force:
        _refuse_repeat_of_new_once_job(flow, graph, reset)
    _refuse_change_of_held_slots(flow, graph, reset)
    key = registry.store_definition(jobnet)
    flow.regrow(registry.graph(key))
    flow.agenda.extend(flow.touched())  # those that are queued may need other slots now
    arm(flow)  # and any may have another deadline
    generation = flow.edit_generation()
    generation.definition = key
    generation.folder = registry.world.identity.folder  # the file's keys go with its folder


def _refuse_repeat_of_new_once_job(flow: Flow, graph: Graph, reset: Reset) -> None:
    """A job that has only now been given `once` has no record in the ledger, but may have run."""
    for unit in set(graph.once_jobs).intersection(reset.units) - set(flow.graph.once_jobs):
        if flow.states[unit].code == 0 or flow.states[unit].status is Status.UNKNOWN:
            raise NeedsForce(
                f"{flow.target(unit)} must now run only once, and has or may have; "
                "--force repeats it"
            )


def _refuse_change_of_held_slots(flow: Flow, graph: Graph, reset: Reset) -> None:
    """What is under way has its slots, and the rest must be counted against the same ones."""
    for unit in filter(flow.is_running, set(flow.touched()).difference(reset.units)):
        if _slots_of(flow.graph, unit) != _slots_of(graph, unit):
            raise Refusal(
                f"{flow.target(unit)} is running, and the file gives it other pools or another "
                "max_parallel; rerun once it has ended"
            )


def _slots_of(graph: Graph, unit: UnitId) -> object:
    for_each = graph.fan_outs.get(unit)
    job = graph.jobs.get(unit)
    return (graph.pooled.get(unit), for_each and for_each.max_parallel, job and job.pools)


def _with_current_keys(own: Jobnet, current: Jobnet) -> Jobnet:
    """A generation's definition with the file's keys on its units. The flow must be unchanged."""
    own_units = {unit.path: unit for unit in own.units}
    current_units = {unit.path: unit for unit in current.units}
    for path in (*own_units, *current_units):
        if path not in own_units:
            change = f"{path} was added"
        elif path not in current_units:
            change = f"{path} was removed"
        elif _wiring(own_units[path]) != _wiring(current_units[path]):
            change = f"{path or 'the jobnet'} has another kind, place or list"
        else:
            continue
        raise Refusal(
            f"the flow in the file has changed ({change}), so start a new generation instead"
        )
    units = tuple(_with_order_of(unit, current_units[unit.path]) for unit in own.units)
    return replace(own, units=units, params=current.params | own.params)


def _with_order_of(own: Unit, current: Unit) -> Unit:
    """The copies' ids follow from the order of a written list, so that must stay."""
    own_list = for_each_of(own)
    current_list = for_each_of(current)
    if own_list and current_list and isinstance(own_list.source, WrittenList):
        for_each = replace(current_list, source=own_list.source)
        return replace(current, kind=Nest(for_each=for_each))
    return current


def _wiring(unit: Unit) -> object:
    """All that places a unit in the flow, or decides which others there are."""
    own_part: object = None
    match kind := unit.kind:
        case Nest(for_each=ForEach(source=WrittenList(values=values))):
            own_part = set(values)
        case Nest():
            own_part = (kind.chain, kind.for_each is None)
        case Judgment():
            own_part = (kind.then, kind.otherwise)
        case AnyOf():
            own_part = set(kind.members)
    return (type(kind), own_part, set(unit.after), set(unit.recovers), unit.route)
