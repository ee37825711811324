"""Converts the jobs that monitor files and logs."""

import re
from typing import NamedTuple

from engine.importers.conversion import Table, one_or_many, without_empty
from engine.importers.jp1.agents import Hosts
from engine.importers.jp1.units import STRING, NoCounterpart, Param, Unit, unquote
from engine.importers.jp1.values import checked_pattern, convert_path_pattern, word_list
from engine.model.durations import DAY

_CHANGES = {"c": "create", "d": "delete", "s": "size", "m": "mtime"}
_WRAPS_AROUND = {"s": False, "s2": False, "w1": True, "w2": True}
_SIGNED_PATTERN = rf"\s*(!?)\s*({STRING})\s*"


class _LineTest(NamedTuple):
    """A value such as `"a":"b":!"c"`. A line must match all of one list, and none of the other."""

    wanted: list[str]
    unwanted: list[str]


def wait_file(unit: Unit, hosts: Hosts) -> Table:
    path_param = unit.required("flwf")
    monitor: Table = {"path": convert_path_pattern(unit, path_param)}
    changes = ["create"]
    if param := unit.take("flwc"):
        changes = word_list(param, _CHANGES)
    if changes != ["create"]:
        monitor["on"] = one_or_many(changes)
    if "create" in changes:
        monitor["existing"] = _existing(unit)
    _report_wildcard(unit, path_param)
    monitor |= hosts.key_for_monitor(unit)
    return {"wait_file": monitor} | _interval(unit, "flwi")


def _existing(unit: Unit) -> bool | str:
    """With `flco=y`, a file that is there fires in every run, however often it has before."""
    if not unit.flag("flco"):
        return False
    if not unit.is_in_start_condition:
        return "always"
    message = "a file that stays counts once, and not again each time that monitoring begins"
    unit.note(message, unit.peek("flco"))
    return True


def _report_wildcard(unit: Unit, param: Param) -> None:
    """Say where jobnet's `*` takes fewer files than JP1's. No key changes that."""
    if "*" in param.text:
        unit.note(
            f"{param}: * now passes over a leading dot, and over .tmp, .part and like endings that "
            "the pattern does not name; a file that is renamed within it does not count again",
            param,
        )


def wait_log(unit: Unit, hosts: Hosts) -> Table:
    unit.required("lffnm")
    if unit.choice("lfdft", _WRAPS_AROUND):
        unit.refuse("lfdft", because="a log that wraps around cannot be watched")
    alternatives = [_line_test(unit, param) for param in unit.take_all("lftpd")]
    exclude = _exclusions(unit, alternatives)

    paths = [convert_path_pattern(unit, param) for param in unit.take_all("lffnm")]
    monitor: Table = {"path": one_or_many(paths)}
    # An alternative that only negates lets all other lines through, as having no `match` does.
    if alternatives and all(test.wanted for test in alternatives):
        monitor["match"] = [one_or_many(test.wanted) for test in alternatives]
    if not all(param.raw.isascii() for param in unit.peek_all("lftpd")):
        message = "the log is read as UTF-8; add `encoding` if it is written otherwise"
        unit.note(message, unit.peek("lftpd"))
    monitor |= without_empty({"exclude": exclude, "from_start": unit.flag("lfsrc")})
    if unit.peek("lfcre") and not unit.flag("lfcre"):
        message = "lfcre=n is not carried over: a log that does not exist yet is waited for"
        unit.note(message, unit.peek("lfcre"))
    monitor |= hosts.key_for_monitor(unit)
    return {"wait_log": monitor} | _interval(unit, "lfsiv")


def _interval(unit: Unit, key: str) -> Table:
    param = unit.take(key)
    if param is None:
        return {}
    return {"interval": f"{param.number(low=1, high=int(DAY))}s"}


def _line_test(unit: Unit, param: Param) -> _LineTest:
    if not re.fullmatch(rf"{_SIGNED_PATTERN}(?::{_SIGNED_PATTERN})*", param.raw):
        raise NoCounterpart(f"{param} is not a list of patterns in quotes")
    test = _LineTest(wanted=[], unwanted=[])
    for negation, string in re.findall(_SIGNED_PATTERN, param.raw):
        pattern = checked_pattern(unit, param, unquote(string))
        if negation:
            test.unwanted.append(pattern)
        else:
            test.wanted.append(pattern)
    test.unwanted.sort()
    return test


def _exclusions(unit: Unit, alternatives: list[_LineTest]) -> list[str | list[str]]:
    """Return `exclude`: what the alternatives negate, and the lines that are no data (`lfmks`)."""
    negated = alternatives[0].unwanted if alternatives else []
    if any(test.unwanted != negated for test in alternatives):
        unit.refuse(
            "lftpd",
            because="`exclude` holds for all alternatives, and these negate different patterns",
        )
    exclusions: list[str | list[str]] = list(negated)
    for param in unit.take_all("lfmks"):
        test = _line_test(unit, param)
        if test.unwanted:
            unit.refuse("lfmks", because="`exclude` takes no negated pattern")
        exclusions.append(test.wanted)
    return exclusions
