"""Converts the values that several kinds of unit have: paths, patterns and lists of words."""

import re
from collections.abc import Mapping

from engine.importers.conversion import Table, without_empty
from engine.importers.jp1 import macros
from engine.importers.jp1.units import NoCounterpart, Param, Unit
from engine.model.patterns import compile_pattern

_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_AGENT_VARIABLE = re.compile(r"\$\w+\$")
_WILDCARDS_THAT_JP1_LACKS = re.compile(r"[\[?]")
_SPECIAL_IN_BASIC_PATTERNS = re.compile(r"\\[({<]")


def description(unit: Unit) -> Table:
    """Return the `description` key for a unit's comment, if it has one."""
    return without_empty({"description": unit.text("cm")})


def is_relative(path: str) -> bool:
    """A macro variable at the start is taken to hold a full path, as those that JP1 passes do."""
    if not path or path.startswith(("/", "~")):
        return False
    return not macros.MACRO.match(path) and not _WINDOWS_PATH.match(path)


def check_path(unit: Unit, param: Param) -> None:
    """Refuse or report a path that meant something only on JP1's agent."""
    if _AGENT_VARIABLE.search(param.text):
        raise NoCounterpart(
            f"{param} uses a variable that is defined on the agent, not in this file"
        )
    if _WINDOWS_PATH.match(param.text):
        unit.needs_mending(f"{param} is a Windows path, which means nothing here", param)


def convert_path(unit: Unit, param: Param) -> str:
    """Convert a path for a key of jobnet's."""
    check_path(unit, param)
    if is_relative(param.text):
        unit.note(
            f"{param} now starts from the jobnet's folder, or on a host from the home folder", param
        )
    return macros.template(param.text)


def convert_path_pattern(unit: Unit, param: Param) -> str:
    """Convert a path for a key that takes wildcards, of which JP1 knows only `*`."""
    return _WILDCARDS_THAT_JP1_LACKS.sub(r"[\g<0>]", convert_path(unit, param))


def optional_path(unit: Unit, key: str) -> str:
    param = unit.take(key)
    return convert_path(unit, param) if param else ""


def checked_pattern(unit: Unit, param: Param, pattern: str) -> str:
    """Return a regular expression from a parameter, provided that RE2 can read it."""
    if macros.MACRO.search(pattern):
        raise NoCounterpart(f"{param}: a pattern cannot hold a variable")
    try:
        compile_pattern(pattern)
    except ValueError as error:
        raise NoCounterpart(f"{param} is {error}") from None
    if _SPECIAL_IN_BASIC_PATTERNS.search(pattern):
        unit.note(
            f"{param} is now read as RE2, where \\(, \\{{ and \\< are plain characters", param
        )
    return pattern


def word_list(param: Param, meanings: Mapping[str, str]) -> list[str]:
    """Translate a list with colons, such as `c:m`."""
    words = [word.strip() for word in param.text.lower().split(":")]
    if not all(word in meanings for word in words):
        raise NoCounterpart(f"{param} is not a list of {', '.join(meanings)}")
    return [meanings[word] for word in words]
