"""Variables: what one may be, `${NAME}` in templates, and the file in which a job sets them.

Variables reach a job as its environment, so no value is ever pasted into shell text. Only argument
lists, paths, `env` values and messages are templates.
"""

import glob
import re
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from engine.model.limits import MAX_VARIABLE_BYTES

SET_PARAMETER = "SCHEDULE_SET_PARAMETER"
STEP = "SCHEDULE_STEP"
RESTART_NAMES = ("SCHEDULE_RESTART_COUNT", "SCHEDULE_RESTARTING", STEP)
BUILT_INS = frozenset(
    {
        "JOBNET_NAME",
        "JOBNET_GENERATION",
        "JOBNET_UNIT",
        "JOBNET_NODE",
        "JOBNET_ATTEMPT",
        "JOBNET_OUTPUT",
        "JOBNET_DATE",
        "JOBNET_NOMINAL_DATE",
        "JOBNET_SCHEDULED",
        "JOBNET_DIR",
        "JOBNET_STATE",
        "JOBNET_PROFILE",
        "SCHEDULE_RESTART_LIMIT",
        "SCHEDULE_ENTRY",
        "SCHEDULE_SET_ID",
        "SCHEDULE_SET_TAG",
        SET_PARAMETER,
        *RESTART_NAMES,
    }
)

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# Python's globs know neither a shell's named classes nor its second way to negate a set.
_BRACKET_SPELLINGS = {
    "[^": "[!",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:upper:]": "A-Z",
    "[:alpha:]": "A-Za-z",
    "[:alnum:]": "0-9A-Za-z",
}
_REFERENCE = re.compile(
    r"""
    \$\$\{                                   # a literal ${
    | \$\{ (?:
        (?P<name> [A-Za-z_][A-Za-z0-9_]* )
        (?: : (?P<format> [^-=?+{}][^{}]* ) )?  # but not the shell's ${NAME:-default} and its like
        \}
    )?                                       # a ${ with none of this is a mistake
    """,
    re.VERBOSE,
)
_LONGEST_QUOTE = 60

# These names make the programs of later jobs load or run something else.
_STEERING_NAMES = (
    "PATH",
    "HOME",
    "IFS",
    "ENV",
    "SHELLOPTS",
    "RUBYOPT",
    "NODE_OPTIONS",
    "JAVA_TOOL_OPTIONS",
)
_STEERING_PREFIXES = ("BASH_", "LD_", "PYTHON", "PERL5", "GIT_")

_BLOCK_START = re.compile(r"(?P<name>[^=]*?)<<(?P<end>.*)")
# `base64` and `openssl` wrap their output at these widths. A checksum in hex is not such a line.
_FULL_BASE64_LINE_AT_END = re.compile(
    r"""
    (?<![A-Za-z0-9+/])
    (?! (?=[a-fA-F]*[0-9]) [0-9a-fA-F]{64} \Z )
    (?: [A-Za-z0-9+/]{64} | [A-Za-z0-9+/]{76} ) \Z
    """,
    re.VERBOSE,
)
_LAST_BASE64_LINE = re.compile(r"(?:[A-Za-z0-9]{4})*(?:[A-Za-z0-9][AQgw]==|[A-Za-z0-9]{3}=)")


class UnusableValue(ValueError):
    """A name or value that no unit can use. It fails that unit alone."""


def is_too_long(value: str) -> bool:
    return len(value.encode(errors="replace")) > MAX_VARIABLE_BYTES


def check_variable(name: str, value: str = "", *, is_list: bool = False) -> None:
    """Raise `UnusableValue` unless an environment can hold this. A list may be longer."""
    if not _NAME.fullmatch(name):
        raise UnusableValue(
            f'"{name[:_LONGEST_QUOTE]}" is not a variable name; '
            "use letters, digits and _, not a digit first"
        )
    if "\0" in value:
        raise UnusableValue(f"{name} holds a NUL byte, which no variable can")
    if not is_list and is_too_long(value):
        raise UnusableValue(
            f"{name} is over the limit of {MAX_VARIABLE_BYTES // 1024} KB for a variable"
        )


def check_passed_value(
    name: str, value: str, secrets: Collection[str], *, is_list: bool = False
) -> None:
    """As `check_variable`, for what a job passes on. That is stored, so it may hold no secret."""
    _refuse_secrets(value, secrets)
    check_variable(name, value, is_list=is_list)


def _refuse_secrets(text: str, secrets: Collection[str]) -> None:
    if any(secret in text for secret in secrets):
        raise UnusableValue("it holds a secret, and variables are stored")


# Templates


def check_template(template: str) -> None:
    for reference in _REFERENCE.finditer(template):
        if reference[0] == "${":
            shown = template[reference.start() :][:30]
            raise UnusableValue(
                f'"{shown}" is not ${{NAME}} or ${{NAME:%Y%m%d}}; write $${{ for a literal ${{'
            )


def names_in(template: str) -> set[str]:
    return {reference["name"] for reference in _REFERENCE.finditer(template) if reference["name"]}


def literal(text: str) -> str:
    """The template that expands to this text."""
    return text.replace("${", "$${")


def expand(template: str, variables: Mapping[str, str]) -> str:
    """Put each value in as it is. Raises `UnusableValue` for a name that is not set."""
    if "${" not in template:
        return template
    return _REFERENCE.sub(lambda reference: _value_of(reference, variables), template)


def expand_known(template: str, variables: Mapping[str, str]) -> str:
    """As `expand`, for showing: a reference that cannot be expanded stays as it was written."""

    def value_or_reference(reference: re.Match[str]) -> str:
        try:
            return _value_of(reference, variables)
        except UnusableValue:
            return reference[0]

    return _REFERENCE.sub(value_or_reference, template)


def expand_pattern(template: str, variables: Mapping[str, str]) -> str:
    """As `expand`, for a glob: only written wildcards are wildcards, and those in a value text."""
    for in_shell, in_python in _BRACKET_SPELLINGS.items():
        template = template.replace(in_shell, in_python)
    used = names_in(template) & variables.keys()
    return expand(template, {name: glob.escape(variables[name]) for name in used})


def _value_of(reference: re.Match[str], variables: Mapping[str, str]) -> str:
    name = reference["name"]
    if name is None:
        return "${"
    if name not in variables:
        raise UnusableValue(f"${{{name}}} is not set")
    value = variables[name]
    if reference["format"] is None:
        return value
    try:
        return datetime.fromisoformat(value).strftime(reference["format"])
    except ValueError:
        shown = value[:_LONGEST_QUOTE]
        raise UnusableValue(f'{name} is "{shown}", which is no date to format') from None


# $JOBNET_OUTPUT


class OutputRules(NamedTuple):
    """What one job may write to its `$JOBNET_OUTPUT`."""

    secrets: Collection[str] = ()
    sets: Collection[str] = ()
    is_other_user: bool = False  # it has the key `user`, and later jobs may have more rights
    allows_any: bool = False  # it was defined before there was `sets`
    lists: Collection[str] = ()  # the names that a `for_each` reads

    def check_name(self, name: str) -> None:
        """Raise `UnusableValue` for a name that must be listed in `sets`, and is not.

        A lower-case name is most often the second line of a value that was meant to be one.
        """
        if self.allows_any or name in self.sets:
            return
        if name != name.upper():
            why = "has lower-case letters"
        elif name in _STEERING_NAMES or name.startswith(_STEERING_PREFIXES):
            why = "steers programs"
        elif self.is_other_user and not name.startswith("SCHEDULE_"):
            why = "comes from a job under user"
        else:
            return
        raise UnusableValue(
            f'{name} {why}, so the job must have sets = ["{name}"]; '
            "a value of several lines goes between NAME<<END and END"
        )


class Output(NamedTuple):
    writes: dict[str, str]  # those of the entries that are good
    fault: str  # what is wrong with the first that is not


_PLAIN_RULES = OutputRules()


def parse_output(text: str, rules: OutputRules = _PLAIN_RULES) -> Output:
    """Read the entries of an output file: `NAME=value`, or lines between `NAME<<END` and `END`."""
    writes: dict[str, str] = {}
    fault = ""
    previous_value = ""
    lines = enumerate(text.removeprefix("\ufeff").split("\n"), 1)
    for number, line in lines:
        if not line.strip():
            continue
        try:
            _refuse_secrets(line, rules.secrets)  # before any message quotes a part of it
            name, value = _read_entry(line, lines)
            if not rules.allows_any:
                _refuse_wrapped(previous_value, line)
            check_passed_value(name, value, rules.secrets, is_list=name in rules.lists)
            rules.check_name(name)
        except UnusableValue as error:
            fault = fault or f"$JOBNET_OUTPUT line {number}: {error}"
        else:
            writes[name] = value
            previous_value = value
    return Output(writes, fault)


def _read_entry(line: str, following: Iterator[tuple[int, str]]) -> tuple[str, str]:
    """Return a name and its value. A block takes its lines from `following`."""
    has_crlf = line.endswith("\r")  # if not, a CR in a block is part of its value
    line = line.removesuffix("\r")
    block = _BLOCK_START.fullmatch(line)
    if block is None:
        name, equals, value = line.partition("=")
        if not equals:
            raise UnusableValue("it is not NAME=value")
        return name, value

    end = block["end"].strip()
    if not end:
        raise UnusableValue("<< needs a word that ends the value, as in NAME<<END")
    value_lines: list[str] = []
    for _, value_line in following:
        if has_crlf:
            value_line = value_line.removesuffix("\r")
        if value_line == end:
            return block["name"], "\n".join(value_lines)
        value_lines.append(value_line)
    raise UnusableValue(f"no line {end[:_LONGEST_QUOTE]} ends this value")


def _refuse_wrapped(previous_value: str, line: str) -> None:
    """The last line of wrapped base64, such as `QQ==`, would pass for an entry of its own."""
    if _LAST_BASE64_LINE.fullmatch(line) and _FULL_BASE64_LINE_AT_END.search(previous_value):
        raise UnusableValue("it goes on with the base64 before it; use base64 -w0, or NAME<<END")
