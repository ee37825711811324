"""What a variable may be, and `${NAME}` in argument lists, paths and messages."""

import glob
import re
from collections.abc import Collection, Mapping
from datetime import datetime

from engine.model.limits import MAX_VARIABLE_BYTES

SET_PARAMETER = "SCHEDULE_SET_PARAMETER"
STEP = "SCHEDULE_STEP"
BUILT_INS = frozenset(
    {
        *("JOBNET_NAME", "JOBNET_GENERATION", "JOBNET_UNIT", "JOBNET_ATTEMPT", "JOBNET_OUTPUT"),
        *("JOBNET_DATE", "JOBNET_NOMINAL_DATE", "JOBNET_SCHEDULED", "JOBNET_DIR", "JOBNET_STATE"),
        *(
            "SCHEDULE_RESTART_COUNT",
            "SCHEDULE_RESTART_LIMIT",
            "SCHEDULE_RESTARTING",
            "SCHEDULE_ENTRY",
        ),
        *("SCHEDULE_SET_ID", "SCHEDULE_SET_TAG", SET_PARAMETER, STEP),
    }
)
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_REFERENCE = re.compile(
    r"\$\$\{|\$\{(?:([A-Za-z_][A-Za-z0-9_]*)(?::(%[^{}]*|[^-=?+{}][^{}]*))?\})?"
)


class UnusableValue(ValueError):
    """A name or value that no unit can use. It fails that unit alone."""


def check_variable(name: str, value: str = "") -> None:
    if not _NAME.fullmatch(name):
        raise UnusableValue(
            f'"{name[:60]}" is not a variable name; use letters, digits and _, not a digit first'
        )
    if "\0" in value:
        raise UnusableValue(f"{name} holds a NUL byte, which no variable can")
    if len(value.encode(errors="replace")) > MAX_VARIABLE_BYTES:
        raise UnusableValue(
            f"{name} is over the limit of {MAX_VARIABLE_BYTES // 1024} KB for a variable"
        )


def check_template(template: str) -> None:
    for found in _REFERENCE.finditer(template):
        if found[0] == "${":
            shown = template[found.start() :][:30]
            raise UnusableValue(
                f'"{shown}" is not ${{NAME}} or ${{NAME:%Y%m%d}}; write $${{ for a literal ${{'
            )


def names_in(template: str) -> set[str]:
    return {found[1] for found in _REFERENCE.finditer(template) if found[1]}


def literal(text: str) -> str:
    """The template that expands to this text."""
    return text.replace("${", "$${")


def expand(template: str, variables: Mapping[str, str]) -> str:
    def value_of(found: re.Match[str]) -> str:
        name, date_format = found.groups()
        if name is None:
            return "${"
        if name not in variables:
            raise UnusableValue(f"${{{name}}} is not set")
        if date_format is None:
            return variables[name]
        try:
            return datetime.fromisoformat(variables[name]).strftime(date_format)
        except ValueError:
            raise UnusableValue(
                f'{name} is "{variables[name][:60]}", which is no date to format'
            ) from None

    return _REFERENCE.sub(value_of, template) if "${" in template else template


def expand_pattern(template: str, variables: Mapping[str, str]) -> str:
    """Only wildcards that were written are wildcards; those in a value are text."""
    return expand(
        template,
        {name: glob.escape(variables[name]) for name in names_in(template) & variables.keys()},
    )


def parse_output(text: str, secrets: Collection[str] = ()) -> tuple[dict[str, str], str]:
    """The variables in a job's `$JOBNET_OUTPUT`, and what is wrong with its first unusable line."""
    writes: dict[str, str] = {}
    fault = ""
    for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        if not line.strip():
            continue
        name, equals, value = line.removesuffix("\r").partition("=")
        try:
            if any(secret in line for secret in secrets):
                raise UnusableValue("it holds a secret, and variables are stored")
            if not equals:
                raise UnusableValue("it is not NAME=value")
            check_variable(name, value)
        except UnusableValue as error:
            fault = fault or f"$JOBNET_OUTPUT line {number}: {error}"
        else:
            writes[name] = value
    return writes, fault
