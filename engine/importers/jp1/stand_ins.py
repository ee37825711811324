"""Makes the units that stand in for what could not be converted.

To leave such a unit out would let the units after it run without it. A stand-in keeps its position
in the flow, and fails in its turn with the cause.
"""

import re

from engine.importers.conversion import Table, shorten
from engine.importers.jp1.units import NoCounterpart, Unit
from engine.model.variables import literal

_TYPES_WITHOUT_COUNTERPART = {
    "htpj": "an HTTP connection job",
    "cmsj": "a status report job",
    "nc": "a jobnet connector",
    **dict.fromkeys(("cj", "cpj"), "a custom job"),
    **dict.fromkeys(("pwlj", "pwrj"), "power control"),
    **dict.fromkeys(("mqwj", "mswj", "mqsj", "mssj"), "a message queue job"),
}
_MAX_TYPE_LENGTH = 10


def unknown_type(unit: Unit) -> NoCounterpart:
    """Make the error for a type of unit that is not converted."""
    what = _TYPES_WITHOUT_COUNTERPART.get(unit.kind, "this type of unit")
    return NoCounterpart(f"{what} (ty={shorten(unit.type)}) has no counterpart")


def failing_job(cause: str) -> Table:
    message = literal(f"not imported from JP1: {cause}")
    return {"run": ["sh", "-c", 'echo "$0" >&2; exit 1', message]}


def stand_in_for(unit: Unit, cause: str, *, must_be_event: bool) -> Table:
    """Report that a unit is not imported, and return what stands in for it."""
    unit.forget()
    outcome = "never occurs" if unit.is_in_start_condition else "fails in its turn"
    unit.needs_mending(f"NOT IMPORTED, so it {outcome}: {cause}")

    description = f"NOT IMPORTED: {cause}"
    if comment := unit.text("cm"):
        description += f"; {comment}"
    work = failing_event_job(unit.type) if must_be_event else failing_job(cause)
    return {"description": description} | work


def failing_event_job(what: str) -> Table:
    """It fails for want of a variable, whose name shows `what` was not imported in the reason."""
    letters = re.sub(r"[^a-z]", "", what)[:_MAX_TYPE_LENGTH]
    return {"wait_event": "${NOT_IMPORTED_FROM_JP1_" + letters + "}"}
