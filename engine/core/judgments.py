"""The tests of codes and variables. A file test needs the outside, and is an effect."""

import operator
import re
from decimal import Decimal

from engine.core import variables
from engine.core.flow import Flow
from engine.model.status import SUCCESSFUL, Status
from engine.model.units import CodeTest, Job, Judgment, Numbers, VariableTest
from engine.model.variables import UnusableValue, expand

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,4})?")
_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}


def verdict(flow: Flow, i: int) -> bool:
    kind = flow.graph.units[i].kind
    assert isinstance(kind, Judgment)
    if isinstance(kind.test, CodeTest):
        code = _code_of(flow, flow.graph.sibling(i, kind.test.subject))
        return code is not None and _holds(kind.test.numbers, Decimal(code))
    assert isinstance(kind.test, VariableTest)
    return _test_variable(kind.test, variables.visible(flow, i))


def _code_of(flow: Flow, i: int) -> int | None:
    state = flow.states[i]
    if isinstance(flow.graph.units[i].kind, Job):
        return None if state.status is Status.BYPASSED else state.code
    return 0 if state.status in SUCCESSFUL else None


def _holds(numbers: Numbers, value: Decimal) -> bool:
    if numbers.op in _COMPARE:
        return bool(_COMPARE[numbers.op](value, Decimal(numbers.low)))
    return (Decimal(numbers.low) <= value <= Decimal(numbers.high)) == (numbers.op == "in")


def _test_variable(test: VariableTest, values: dict[str, str]) -> bool:
    value = values.get(test.name)
    if isinstance(test.operand, bool):
        return bool(value) == test.operand
    if value is None:
        raise UnusableValue(f"{test.name} is not set")
    if isinstance(test.operand, Numbers):
        if not _NUMBER.fullmatch(value.strip()):
            raise UnusableValue(f'{test.name} is "{value[:60]}", which is not a number')
        return _holds(test.operand, Decimal(value.strip()))
    operand = expand(test.operand, values)
    found = value == operand if test.how in ("equals", "differs") else operand in value
    return found == (test.how in ("equals", "contains"))
