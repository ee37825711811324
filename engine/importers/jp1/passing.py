"""Converts the passing-information-setting job, which sets macro variables from a job's output.

In jobnet the job before it does that itself, with `capture`. The unit stays in the flow, so that
its relations and its name do, and only prints the values.
"""

import re

from engine.importers.conversion import Table
from engine.importers.jp1 import macros
from engine.importers.jp1.units import NoCounterpart, Unit
from engine.importers.jp1.values import checked_pattern
from engine.model.patterns import compile_pattern

_OUTPUT_OPTION = re.compile(r"-o\s+([A-Z0-9._]{1,60})")


def passes_information(unit: Unit) -> bool:
    """JP1 defines this job as a custom PC job of a certain type."""
    custom_type = unit.peek("cty")
    return unit.kind == "cpj" and custom_type is not None and custom_type.text == "AJSVAR"


def variables_set_by(unit: Unit) -> list[str]:
    return [_variable(name) for name in _output_names(unit)]


def convert_passing(unit: Unit, job_before: Table | None) -> Table:
    """Convert the unit, and add `capture` to the job whose output it reads."""
    if job_before is None:
        raise NoCounterpart("it must follow exactly one command, whose output it reads")
    capture = _capture(unit)
    for key in ("cty", "prm", "sc"):
        unit.take(key)
    job_before["capture"] = job_before.get("capture", {}) | capture
    unit.note(
        "the job before it now has `capture`: it takes the last match in its log, "
        "and fails if there is none"
    )
    return {"run": ["echo", *(f"{name}=${{{name}}}" for name in capture)]}


def _output_names(unit: Unit) -> list[str]:
    arguments = unit.peek("prm")
    return _OUTPUT_OPTION.findall(arguments.text) if arguments else []


def _variable(output_name: str) -> str:
    return macros.variable(f"?AJS2{output_name}?")


def _capture(unit: Unit) -> Table:
    """Each `-o NAME` has its pattern in the unit's environment, as AJS2SO_RE_NAME."""
    unused = {param.text.partition("=")[0]: param for param in unit.take_all("env")}
    capture = {}
    for name in _output_names(unit):
        param = unused.pop(f"AJS2SO_RE_{name}", None)
        if param is None:
            raise NoCounterpart(f"it has no pattern AJS2SO_RE_{name}")
        pattern = checked_pattern(unit, param, param.text.partition("=")[2])
        if not compile_pattern(pattern).groups:
            pattern = f"({pattern})"
        capture[_variable(name)] = pattern
    if not capture:
        raise NoCounterpart("it names no variable (prm)")
    for param in unused.values():
        param.carried = False
    return capture
