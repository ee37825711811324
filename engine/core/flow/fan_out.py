"""Fan-out at run time: reads a `for_each`'s list in the unit's turn, and makes its copies.

The list is stored in the commit that opens the fan-out, and so before any copy starts. From then on
the copies are units like any other. A rerun of the whole fan-out reads the list afresh. A value
that is still in it keeps its copy, and the copy of one that has left is *retired*.

Files are listed outside the core. Until that answer comes the unit only waits, so an engine that
restarts simply asks again.
"""

from collections import Counter
from collections.abc import Sequence
from typing import assert_never

from msgspec.structs import replace

from engine.core.flow import variables
from engine.core.flow.deadlines import deadlines
from engine.core.flow.flow import DEFINITION_HOLD, Flow
from engine.core.flow.folders import folder_here, value_here
from engine.core.flow.growth import names_by_value
from engine.core.flow.results import end
from engine.model.copies import needed_of, with_copies
from engine.model.effects import AttemptKey, ListFiles
from engine.model.limits import MAX_UNITS
from engine.model.reasons import NO_REASON, Because, Reason, verbatim
from engine.model.status import Status
from engine.model.unit_state import Batch, Listing, UnitId
from engine.model.units import FileList, LineList, WrittenList
from engine.model.variables import UnusableValue, check_variable, expand_pattern

_LONGEST_QUOTE = 60


def lacks_list(flow: Flow, unit: UnitId) -> bool:
    """Whether it is a fan-out that has yet to read its list."""
    if unit not in flow.graph.unlisted:
        return False
    listing = flow.states[unit].listing
    return listing is None or listing.is_outdated


def read_list(flow: Flow, unit: UnitId) -> None:
    """Take the list now, or ask for the files that make it."""
    try:
        values = variables.visible(flow, unit)
        match source := flow.graph.fan_outs[unit].source:
            case LineList():
                _read_lines(flow, unit, source.variable, values)
            case FileList():
                pattern = replace(source.pattern, text=expand_pattern(source.pattern.text, values))
                folder = folder_here(flow)
                flow.request(ListFiles(_key(flow, unit), pattern, MAX_UNITS, folder))
            case WrittenList():
                raise AssertionError("its copies are in the graph from the start")
            case _:
                assert_never(source)
    except UnusableValue as error:
        end(flow, unit, Status.FAILED, verbatim(str(error)))


def _key(flow: Flow, unit: UnitId) -> AttemptKey:
    """A fan-out has no attempts. Any change to it makes an answer stale."""
    return AttemptKey(flow.generation.id, unit, flow.states[unit].revision)


def _read_lines(flow: Flow, unit: UnitId, variable: str, values: dict[str, str]) -> None:
    if variable not in values:
        end(flow, unit, Status.FAILED, Because.LIST_UNSET(variable=variable))
        return
    lines = values[variable].removeprefix("\ufeff").split("\n")
    _take(flow, unit, [line.removesuffix("\r") for line in lines if line.strip()], variable)


def files_listed(flow: Flow, key: AttemptKey, paths: Sequence[str], error: str) -> None:
    unit = key.unit
    if not lacks_list(flow, unit) or flow.states[unit].status is not Status.WAITING:
        return
    source = flow.graph.fan_outs[unit].source
    is_current = key == _key(flow, unit) and flow.holder(unit) is None
    if not is_current or not isinstance(source, FileList):
        flow.agenda.append(unit)  # which asks again, if the list is still wanted
    elif error:
        end(flow, unit, Status.FAILED, verbatim(error))
    else:
        _take(flow, unit, paths, source.pattern.text)


def _take(flow: Flow, unit: UnitId, values: Sequence[str], source: str) -> None:
    earlier = flow.states[unit].listing or Listing()
    known = {value for batch in earlier.batches for value in batch.values}
    if flow.records.engine.folders:  # a file that another engine has listed keeps its copy
        variable = flow.graph.fan_outs[unit].variable
        as_stored = {value_here(flow, variable, value): value for value in known}
        values = [as_stored.get(value, value) for value in values]
    new = tuple(value for value in values if value not in known)
    size_of_copy = len(with_copies(flow.graph.original(unit)))
    room = (MAX_UNITS + 1 - len(flow.graph.units)) // size_of_copy  # the root is not counted
    if len(new) > room:
        most = room + len(values) - len(new)
        fault = Because.LIST_TOO_LONG(most=f"{most:,}", limit=f"{MAX_UNITS:,}")
    else:
        fault = _fault_of(flow, unit, values, source)
    if fault:
        end(flow, unit, Status.FAILED, fault)
        return

    batches = earlier.batches
    first_new = len(flow.graph.units)
    if new:
        batches += (Batch(first_new, flow.records.take_ids(len(new) * size_of_copy), new),)
    listing = flow.edit(unit).listing = Listing(batches, tuple(values), earlier.readings + 1)
    if new and not earlier.batches:
        flow.add_copies(unit, batches[0], names_by_value(listing))
    elif listing.values != earlier.values:  # this costs as much as the whole generation has units
        flow.regrow()
    _prepare(flow, unit, range(first_new, len(flow.graph.units)))
    flow.agenda.append(unit)


def _fault_of(flow: Flow, unit: UnitId, values: Sequence[str], source: str) -> Reason:
    """A list that can never give enough copies fails before any of them has done its work."""
    for_each = flow.graph.fan_outs[unit]
    needed = needed_of(for_each, len(values))
    if needed and not values:
        return Because.LIST_EMPTY(source=source)
    if len(values) < needed:
        return Because.LIST_TOO_SHORT(count=len(values), need=needed, source=source)
    for value, times in Counter(values).items():
        if times > 1:
            return Because.LIST_REPEATS(value=value[:_LONGEST_QUOTE])
        if "\n" in value or "\r" in value:  # echoed to $JOBNET_OUTPUT, it would set more
            return verbatim(f"{for_each.variable} would have a line break: {value!r}")
        try:
            check_variable(for_each.variable, value)
        except UnusableValue as error:
            return verbatim(str(error))
    return NO_REASON


def _prepare(flow: Flow, fan_out: UnitId, new: range) -> None:
    """Give new copies what a new generation gives its units: holds, timers and --force."""
    graph = flow.graph
    steering = flow.states[fan_out].steering
    for unit in new:
        definition = graph.units[unit]
        if definition.hold:
            flow.edit(unit).steering.hold = DEFINITION_HOLD
        if definition.deadline or definition.start_deadline:
            for time in deadlines(flow, unit).values():
                flow.wake_at(time, unit)
        is_once = unit in graph.jobs and graph.jobs[unit].once
        if steering.may_repeat and (is_once or unit in graph.unlisted):
            flow.edit(unit).steering.may_repeat = True
    steering.may_repeat = False
