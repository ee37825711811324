"""Converts the test of a judgment job (`ej`) into the value of `judge`."""

from typing import NamedTuple

from engine.importers.conversion import Table
from engine.importers.jp1 import macros
from engine.importers.jp1.units import LARGEST_NUMBER, NoCounterpart, Unit
from engine.importers.jp1.values import convert_path_pattern

_COMPARISONS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<=", "eq": "==", "ne": "!="}
_INSIDE_RANGE = "ri"
_OUTSIDE_RANGE = "ro"

_CODE_TESTS = (*_COMPARISONS, _INSIDE_RANGE, _OUTSIDE_RANGE)
_FILE_TESTS = {"ef": "file", "nf": "no_file"}
_NUMBER_TESTS = {f"v{test}": test for test in _CODE_TESTS}  # the same tests, of a variable
_TEXT_TESTS = {"sce": "equals", "sne": "differs", "spe": "contains", "spn": "lacks"}
_PRESENCE_TESTS = {"snn": True, "snl": False}
_ALL_TESTS = (*_CODE_TESTS, *_FILE_TESTS, *_NUMBER_TESTS, *_TEXT_TESTS, *_PRESENCE_TESTS)

# Hitachi's manuals describe these tests, but the letters that stand for them are inferred.
_UNCONFIRMED_TESTS = ("ri", "ro", "vri", "vro", "spn")


class _OperandKeys(NamedTuple):
    """The parameters that hold the number to compare with, and the ends of a range."""

    value: str
    lower: str
    upper: str


_OF_CODES = _OperandKeys(value="ejc", lower="ejl", upper="ejh")
_OF_VARIABLES = _OperandKeys(value="eji", lower="ejs", upper="ejg")


def convert_test(unit: Unit) -> Table:
    test = unit.word("ej", *_ALL_TESTS)
    judge = _judge(unit, test)
    if test in _UNCONFIRMED_TESTS:
        key = next(key for key in judge if key != "var")
        message = f'ej={test} is read as {key} = "{judge[key]}", which is not confirmed for JP1'
        unit.note(message, unit.peek("ej"))
    return judge


def _judge(unit: Unit, test: str) -> Table:
    if test in _CODE_TESTS:
        return {"code": _number_test(unit, test, _OF_CODES)}
    if test in _FILE_TESTS:
        return {_FILE_TESTS[test]: convert_path_pattern(unit, unit.required("ejf"))}

    variable = macros.variable(unit.required("ejv").text)
    if test in _TEXT_TESTS:
        return {"var": variable, _TEXT_TESTS[test]: macros.template(unit.required("ejt").text)}
    if test in _NUMBER_TESTS:
        return {"var": variable, "number": _number_test(unit, _NUMBER_TESTS[test], _OF_VARIABLES)}
    return {"var": variable, "set": _PRESENCE_TESTS[test]}


def _number_test(unit: Unit, test: str, keys: _OperandKeys) -> str:
    if test in _COMPARISONS:
        value = unit.number(keys.value, default=0, low=-LARGEST_NUMBER, high=LARGEST_NUMBER)
        return f"{_COMPARISONS[test]} {value}"

    # jobnet's ranges include both ends, so an end that JP1 leaves out moves inward by one.
    lowest = _end_of_range(unit, keys.lower) + unit.choice("ejm", {"ge": 0, "gt": 1})
    highest = _end_of_range(unit, keys.upper) - unit.choice("eju", {"le": 0, "lt": 1})
    if lowest > highest:
        raise NoCounterpart("its range is empty")
    if test == _OUTSIDE_RANGE:
        return f"not {lowest}..{highest}"
    return f"{lowest}..{highest}"


def _end_of_range(unit: Unit, key: str) -> int:
    return unit.required(key).number(low=-LARGEST_NUMBER, high=LARGEST_NUMBER)
