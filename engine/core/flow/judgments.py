"""Judgments: the tests of a code, a variable or a file, which choose between two dependents."""

import operator
import re
from decimal import Decimal
from typing import assert_never

from msgspec.structs import replace

from engine.core.flow import variables
from engine.core.flow.flow import Flow
from engine.core.flow.folders import folder_here
from engine.core.flow.results import end
from engine.model.effects import Probe
from engine.model.reasons import verbatim
from engine.model.status import SUCCESSFUL, Status
from engine.model.unit_state import UnitId
from engine.model.units import CodeTest, FileTest, Judgment, Numbers, VariableTest
from engine.model.variables import UnusableValue, expand, expand_pattern

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,4})?")
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}


def judge(flow: Flow, unit: UnitId, judgment: Judgment) -> None:
    """Reach a verdict now, or ask for the look at a file that it needs."""
    match test := judgment.test:
        case CodeTest():
            code = _code_of(flow, flow.graph.sibling(unit, test.subject))
            _conclude(flow, unit, code is not None and _holds(test.numbers, Decimal(code)))
        case VariableTest():
            _conclude(flow, unit, _test_variable(test, variables.visible(flow, unit)))
        case FileTest():
            pattern = expand_pattern(test.place.text, variables.visible(flow, unit))
            path = replace(test.place, text=pattern)
            flow.request(Probe(flow.key(unit), path, folder_here(flow)))
        case _:
            assert_never(test)


def file_test(judgment: Judgment) -> FileTest:
    """The test of a judgment that has asked for a look at a file."""
    assert isinstance(judgment.test, FileTest)
    return judgment.test


def probed(flow: Flow, unit: UnitId, exists: bool, error: str) -> None:
    if error:
        end(flow, unit, Status.FAILED, verbatim(error))
    else:
        _conclude(flow, unit, exists == file_test(flow.graph.judgments[unit]).present)


def _conclude(flow: Flow, unit: UnitId, verdict: bool) -> None:
    flow.edit(unit).verdict = verdict
    end(flow, unit, Status.SUCCEEDED)


def _code_of(flow: Flow, unit: UnitId) -> int | None:
    """A bypassed unit has no code, and any other that is no job has 0 if it has ended well."""
    state = flow.states[unit]
    if state.status is Status.BYPASSED:
        return None
    if unit in flow.graph.jobs:
        return state.code
    return 0 if state.status in SUCCESSFUL else None


def _holds(numbers: Numbers, value: Decimal) -> bool:
    if numbers.op in _COMPARISONS:
        return bool(_COMPARISONS[numbers.op](value, Decimal(numbers.low)))
    is_inside = Decimal(numbers.low) <= value <= Decimal(numbers.high)
    return is_inside == (numbers.op == "in")


def _test_variable(test: VariableTest, values: dict[str, str]) -> bool:
    value = values.get(test.name)
    if isinstance(test.operand, bool):  # the key `set`
        return bool(value) == test.operand
    if value is None:
        raise UnusableValue(f"{test.name} is not set")
    if isinstance(test.operand, Numbers):
        if not _NUMBER.fullmatch(value.strip()):
            raise UnusableValue(f'{test.name} is "{value[:60]}", which is not a number')
        return _holds(test.operand, Decimal(value.strip()))
    operand = expand(test.operand, values)
    if test.how in ("equals", "differs"):
        return (value == operand) == (test.how == "equals")
    return (operand in value) == (test.how == "contains")
