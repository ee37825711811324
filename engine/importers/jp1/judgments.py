"""The test of a judgment job."""

from engine.importers.conversion import Table
from engine.importers.jp1 import macros
from engine.importers.jp1.events import path_of
from engine.importers.jp1.units import NoCounterpart, Unit

_COMPARISONS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<=", "eq": "==", "ne": "!="}
_OF_NUMBERS = (*_COMPARISONS, "ri", "ro")
_OF_FILES = {"ef": "file", "nf": "no_file"}
_OF_TEXT = {"sce": "equals", "sne": "differs", "spe": "contains", "spn": "lacks"}
_TESTS = (*_OF_NUMBERS, *_OF_FILES, *(f"v{test}" for test in _OF_NUMBERS), *_OF_TEXT, "snn", "snl")
_UNCONFIRMED = ("ri", "ro", "vri", "vro", "spn")
_LARGEST = 2**32


def judge(unit: Unit) -> Table:
    test = unit.choice("ej", {test: test for test in _TESTS})
    if test in _OF_NUMBERS:
        result: Table = {"code": _numbers(unit, test, "ejc", "ejl", "ejh")}
    elif test in _OF_FILES:
        unit.required("ejf")
        result = {_OF_FILES[test]: path_of(unit, "ejf")}
    else:
        result = {"var": macros.variable(unit.required("ejv").text)}
        if test in _OF_TEXT:
            result[_OF_TEXT[test]] = macros.template(unit.required("ejt").text)
        elif test.startswith("v"):
            result["number"] = _numbers(unit, test[1:], "eji", "ejs", "ejg")
        else:
            result["set"] = test == "snn"
    if test in _UNCONFIRMED:
        key, value = list(result.items())[-1]
        unit.note(
            f'ej={test} is read as {key} = "{value}", which is not confirmed for JP1',
            unit.peek("ej"),
        )
    return result


def _numbers(unit: Unit, test: str, operand: str, lower: str, upper: str) -> str:
    if test in _COMPARISONS:
        return f"{_COMPARISONS[test]} {unit.number(operand, 0, -_LARGEST, _LARGEST)}"
    low = unit.required(lower).number(-_LARGEST, _LARGEST) + unit.choice("ejm", {"ge": 0, "gt": 1})
    high = unit.required(upper).number(-_LARGEST, _LARGEST) - unit.choice("eju", {"le": 0, "lt": 1})
    if low > high:
        raise NoCounterpart("its range is empty")
    return f"{'not ' * (test == 'ro')}{low}..{high}"
