"""Records with what each job's attempt began, so that `jobnet show` can tell it for good.

A rerun may give a generation other parameters, other writes or another definition. So these cannot
be worked out afterwards, and are stored with the launch. What never changes for a unit, such as its
business date or its `for_each` value, is not stored again.
"""

from engine.core.flow.flow import Flow
from engine.core.flow.folders import folder_here
from engine.model.unit_state import Context, UnitId
from engine.model.variables import RESTART_NAMES


def record(flow: Flow, unit: UnitId, values: dict[str, str], built_ins: dict[str, str]) -> None:
    """Give a new attempt its context, which is the last one again if nothing differs."""
    attempts = flow.edit(unit).attempts
    if levels := flow.graph.giving_values(unit):
        each = {name for level in levels for name in flow.graph.units[level].each}
        values = {name: value for name, value in values.items() if name not in each}
    if attempts.restarting:
        values = values | {name: built_ins[name] for name in RESTART_NAMES}
    generation = flow.generation
    last = flow.last_context
    folder = folder_here(flow)
    is_same_source = last and last.definition == generation.definition and last.folder == folder
    if last is None or last.variables != values or not is_same_source:
        whole = Context(flow.revision, generation.jobnet, generation.definition, folder)
        whole.variables = values
        whole.is_whole = True
        stored = _difference(last, whole) if last else whole
        flow.world.changes.contexts.append((generation.id, stored))
        last = flow.last_context = whole
    attempts.context = last.serial


def _difference(earlier: Context, later: Context) -> Context:
    known = earlier.variables
    changed = {name: value for name, value in later.variables.items() if known.get(name) != value}
    unset = tuple(name for name in known if name not in later.variables)
    return Context(later.serial, later.jobnet, later.definition, later.folder, changed, unset)
