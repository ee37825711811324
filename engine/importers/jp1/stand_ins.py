"""Makes the units that stand in for what could not be converted.

To leave such a unit out would let the units after it run without it. A stand-in keeps its position
in the flow, and fails in its turn with the cause.
"""

from engine.importers.conversion import Table, shorten
from engine.importers.failing import failing_event_job, failing_job
from engine.importers.jp1.units import NoCounterpart, Unit

_TYPES_WITHOUT_COUNTERPART = {
    "htpj": "an HTTP connection job",
    "cmsj": "a status report job",
    "nc": "a jobnet connector",
    **dict.fromkeys(("cj", "cpj"), "a custom job"),
    **dict.fromkeys(("pwlj", "pwrj"), "power control"),
    **dict.fromkeys(("mqwj", "mswj", "mqsj", "mssj"), "a message queue job"),
}


def unknown_type(unit: Unit) -> NoCounterpart:
    """Make the error for a type of unit that is not converted."""
    what = _TYPES_WITHOUT_COUNTERPART.get(unit.kind, "this type of unit")
    return NoCounterpart(f"{what} (ty={shorten(unit.type)}) has no counterpart")


def stand_in_for(unit: Unit, cause: str, *, must_be_event: bool) -> Table:
    """Report that a unit is not imported, and return what stands in for it."""
    unit.forget()
    outcome = "never occurs" if unit.is_in_start_condition else "fails in its turn"
    unit.needs_mending(f"NOT IMPORTED, so it {outcome}: {cause}")

    description = f"NOT IMPORTED: {cause}"
    if comment := unit.text("cm"):
        description += f"; {comment}"
    work = failing_event_job("JP1", unit.type) if must_be_event else failing_job("JP1", cause)
    return {"description": description} | work
