"""`once` jobs: when one is spent for its piece of work, and when it is given back.

A job is spent before it is launched, and is refunded only if it has surely done nothing.

The ledger knows a job by its path. To rename it, or to move it into a nested jobnet, must not make
it new, so it is also entered under a digest of its command. That second record counts only when the
path that it names has left the definition, since two jobs may well share a command.

A copy of a `for_each` is known by its value, also where its name is only its position.
"""

from engine.core.flow.flow import Flow
from engine.core.flow.folders import first_folder, value_in_first_folder
from engine.core.flow.results import end
from engine.model.codec import digest
from engine.model.copies import as_defined, can_name
from engine.model.effects import Exit
from engine.model.ledger import Spent
from engine.model.reasons import Because
from engine.model.status import Status
from engine.model.target import Target
from engine.model.unit_state import UnitId
from engine.model.units import FileList

_FIRST_SIGNAL_CODE = 129
_LAST_SIGNAL_CODE = 192


def spent(flow: Flow, unit: UnitId, work_id: int | None = None) -> Spent | None:
    """The record of a `once` job that is spent, for the flow's own work or for another."""
    job = flow.graph.jobs.get(unit)
    if job is None or not job.once:
        return None
    ledger = flow.records.ledger
    work_id = work_id or flow.generation.work
    if by_path := ledger.spent(work_id, _path_key(flow, unit)):
        return by_path
    by_command = ledger.spent(work_id, _command_key(flow, unit))
    if by_command is None or _is_defined(flow, by_command.path):
        return None
    return by_command


def spent_copy(flow: Flow, fan_out: UnitId, work_id: int) -> Spent | None:
    """A record of any job inside a fan-out whose list is not known yet."""
    return flow.records.history.first_spent_under(work_id, f"{_path_key(flow, fan_out)}/")


def _is_defined(flow: Flow, path: str) -> bool:
    defined = flow.graph.shared.defined_paths
    return as_defined(path, defined) in defined


def _path_key(flow: Flow, unit: UnitId) -> str:
    """Its path, with a digest of the value in place of each name such as `#3`."""
    graph = flow.graph
    if not graph.fan_outs:
        return graph.units[unit].path
    names = []
    for level in reversed(graph.lineage(unit)[:-1]):
        values = list(_copy_values(flow, level).values())
        if not values:
            names.append(graph.units[level].name)
        else:
            names.append(values[0] if can_name(values[0]) else f"@{digest(values[0])}")
    return "/".join(names)


def _copy_values(flow: Flow, unit: UnitId) -> dict[str, str]:
    """A file in the definitions folder is the same one if that is moved, or another engine's."""
    found = flow.graph.units[unit].each
    each = {name: value_in_first_folder(flow, name, value) for name, value in found.items()}
    for_each = flow.graph.fan_outs.get(flow.graph.parent[unit])
    if for_each is None or not isinstance(for_each.source, FileList):
        return each
    folder = f"{first_folder(flow)}/"
    return {name: path.removeprefix(folder) for name, path in each.items()}


def _command_key(flow: Flow, unit: UnitId) -> str:
    """No path begins with a slash. Copies of a `for_each` differ by their values."""
    job = flow.graph.jobs[unit]
    levels = flow.graph.lineage(unit)
    values = [_copy_values(flow, level) | flow.graph.units[level].params for level in levels]
    return "/" + digest((job.run, job.env, job.on, [given for given in values if given]))


def _records(flow: Flow, unit: UnitId) -> list[Spent]:
    """Those by which the job's latest attempt is spent."""
    generation = flow.generation
    path = _path_key(flow, unit)
    attempt = flow.states[unit].attempts.count
    return [
        Spent(generation.work, path, generation.number, attempt),
        Spent(generation.work, _command_key(flow, unit), generation.number, attempt, path),
    ]


def forbidden_repeat(flow: Flow, unit: UnitId) -> Spent | None:
    """The ledger's record that keeps a job from running, unless it has been forced."""
    if flow.states[unit].steering.may_repeat:
        return None
    return spent(flow, unit)


def refuse_repeat(flow: Flow, unit: UnitId, record: Spent) -> None:
    """Fail a spent job. It has not run, so no recovery unit may undo what another run has done."""
    other = Target(flow.generation.jobnet, record.number)
    flow.edit(unit).repair.recovery_waived = True
    end(flow, unit, Status.FAILED, Because.ALREADY_SPENT(generation=str(other), own=flow.target()))


def spend(flow: Flow, unit: UnitId) -> None:
    """Enter in the ledger that a unit has, or may have, done its work, if it is a `once` job."""
    job = flow.graph.jobs.get(unit)
    if job and job.once:
        for record in _records(flow, unit):
            flow.records.ledger.spend(record)


def stays_spent(flow: Flow, unit: UnitId, exit: Exit) -> bool:
    """Take in an attempt's end, and refund a `once` job that has surely not done its work."""
    if not flow.graph.jobs[unit].once:
        return False
    if exit.never_ran or exit.host_unreached or _said_that_it_failed(flow, unit, exit):
        for record in _records(flow, unit):
            flow.records.ledger.refund(record)
        return False
    flow.edit(unit).steering.may_repeat = False
    return True


def _said_that_it_failed(flow: Flow, unit: UnitId, exit: Exit) -> bool:
    """Whether the job itself, undisturbed, exited with a failing code.

    A shell whose command died of a signal exits with 128 and its number. That command was cut off
    like any other, and may have done its work first.
    """
    was_stopped = exit.killed or exit.timed_out or exit.runaway
    if exit.code is None or was_stopped or exit.signal or exit.lost or exit.error:
        return False
    if _FIRST_SIGNAL_CODE <= exit.code <= _LAST_SIGNAL_CODE:
        return False
    return flow.graph.status_by_code(unit, exit.code) is Status.FAILED
