"""The types of values in definition files. Each reads one value, or says what would be right."""

import re
from collections.abc import Callable
from datetime import date, time
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetJsonSchemaHandler,
    PlainValidator,
    StrictInt,
    ValidationInfo,
)

from engine.definitions.document import Decimals
from engine.model import durations
from engine.model.dates import parse_date
from engine.model.errors import did_you_mean
from engine.model.events import PathSpec, parse_severity
from engine.model.patterns import compile_pattern
from engine.model.units import Numbers
from engine.model.variables import BUILT_INS, check_template, check_variable

T = TypeVar("T")


def reads(parse: Callable[..., Any], accepts: Any = str) -> PlainValidator:
    return PlainValidator(parse, json_schema_input_type=accepts)


class _OneIsTakenToo:
    def __get_pydantic_json_schema__(
        self, schema: Any, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        many = handler(schema)
        return {"anyOf": [many, many["items"]]}


class Shorthand:
    """In the JSON Schema of a table that may be given as just its main value."""

    def __get_pydantic_json_schema__(
        self, schema: Any, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return {"anyOf": [handler(schema), {"type": ["string", "integer"]}]}


def short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: value if isinstance(value, dict) else {key: value})


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


Many = Annotated[tuple[T, ...], BeforeValidator(_listed), _OneIsTakenToo()]
Some = Annotated[tuple[T, ...], Field(min_length=1), BeforeValidator(_listed), _OneIsTakenToo()]


def text(value: object) -> str:
    """Numbers, dates and booleans count as what was written."""
    if isinstance(value, str):
        if "\0" in value:
            raise ValueError("text cannot hold a NUL character")
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimals):
        return value.text
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, int):
        return str(value)
    raise ValueError("must be text in quotes, not a list or a table")


def _word(value: object) -> str:
    if isinstance(value, bool) or not (word := text(value)).strip():
        raise ValueError("must be text in quotes, and not empty")
    return word


def keyword(*words: str) -> PlainValidator:
    def parse(value: object) -> str:
        if (word := text(value).lower()) not in words:
            hint = did_you_mean(word, words) or f"; use one of {', '.join(words)}"
            raise ValueError(f'"{value}" is not known here{hint}')
        return word

    return reads(parse, Annotated[str, Field(examples=list(words))])


def _template(value: object) -> str:
    check_template(template := text(value))
    return template


def _place(value: object, info: ValidationInfo) -> PathSpec:
    return PathSpec(_template(_word(value)), str(info.context))


def _duration(value: object) -> float:
    if isinstance(value, int | float) and not isinstance(value, bool) and value != 0:
        raise ValueError(f'{value} has no unit; write a duration like "{value}s" or "{value}m"')
    return 0.0 if text(value) == "0" else durations.parse_duration(text(value))


def _span(value: object) -> float:
    if not (seconds := _duration(value)):
        raise ValueError("must be longer than zero; leave the key out for no limit")
    return seconds


def _clock(value: object) -> durations.TimeOfDay:
    return durations.parse_time_of_day(text(value))


def _limit(value: object) -> durations.Limit:
    return _clock(value) if ":" in text(value) else _span(value)


def _size(value: object) -> int:
    found = re.fullmatch(
        r"([0-9]{1,15}(?:\.[0-9]+)?)\s*(?:([kmgt])(i?))?b?", text(value).strip().lower()
    )
    if not found:
        raise ValueError(f'"{value}" is not a size; write one like "500KB", "10MB" or "1GB"')
    size = int(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))
    if size < 1000:
        raise ValueError('must be at least "1KB"')
    return size


_NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?"


def parse_numbers(value: object) -> Numbers:
    written = text(value).strip().lower()
    if found := re.fullmatch(rf"(>=|<=|==|!=|>|<|=|)\s*({_NUMBER})", written):
        return Numbers({"": "==", "=": "=="}.get(found[1], found[1]), found[2])  # type: ignore[arg-type]
    if found := re.fullmatch(rf"(not\s+)?({_NUMBER})\s*\.\.\s*({_NUMBER})", written):
        if Decimal(found[2]) > Decimal(found[3]):
            raise ValueError(f'"{value}" is an empty range; write the lower end first')
        return Numbers("not in" if found[1] else "in", found[2], found[3])
    raise ValueError(
        f'"{value}" is not a test; write one like 4, ">= 4", "!= 0", "2..5" or "not 2..5"'
    )


def _command(value: object) -> str | tuple[str, ...]:
    if not isinstance(value, list):
        if not isinstance(value, str):
            raise ValueError('must be a command in quotes, or a list such as ["ls", "-l"]')
        return _word(value)
    if not value or value[0] == "":
        raise ValueError("the list must begin with a program")
    return tuple(map(_template, value))


def _shell(value: object) -> tuple[str, ...]:
    words = tuple(map(_word, value)) if isinstance(value, list) else tuple(_word(value).split())
    if not words:
        raise ValueError('must name a shell, as in ["sh", "-c"]')
    return words if len(words) > 1 else (*words, "-c")


def _pattern(value: object) -> str:
    compile_pattern(pattern := text(value))
    return pattern


def _pattern_groups(value: object) -> tuple[tuple[str, ...], ...]:
    groups = [
        group if isinstance(group, list) else [group]
        for group in (value if isinstance(value, list) else [value])
    ]
    if not all(groups):
        raise ValueError("an empty list of patterns would match every line")
    return tuple(tuple(map(_pattern, group)) for group in groups)


def _variable_name(value: object) -> str:
    check_variable(name := text(value))
    return name


def _settable(value: object) -> str:
    if (name := _variable_name(value)) in BUILT_INS:
        raise ValueError(f"{name} is set by the engine; choose another name")
    return name


def _sized(value: str) -> str:
    check_variable("value", value)
    return value


def _encoding(value: object) -> str:
    try:
        b"a".decode(name := _word(value), "replace")
    except (LookupError, UnicodeError):
        raise ValueError(
            f'"{value}" is not an encoding; write one like "utf-8", "cp932" or "utf-16"'
        ) from None
    return name


def _existing(value: object) -> bool | str:
    if isinstance(value, bool):
        return value
    if text(value).lower() != "always":
        raise ValueError('must be true or false, without quotes, or "always"')
    return "always"


Existing = Annotated[bool | Literal["always"], reads(_existing, bool | str)]
_Scalar = str | float | bool
Text = Annotated[str, reads(text, _Scalar)]
Word = Annotated[str, reads(_word, str | int)]
Template = Annotated[str, reads(_template, _Scalar)]
Path = Annotated[PathSpec, reads(_place)]
Duration = Annotated[float, reads(_duration)]
Span = Annotated[float, reads(_span)]
TimeOfDay = Annotated[durations.TimeOfDay, reads(_clock)]
Limit = Annotated[durations.Limit, reads(_limit)]
Date = Annotated[date, reads(parse_date)]
Size = Annotated[int, reads(_size, str | int)]
NumberTest = Annotated[Numbers, reads(parse_numbers, str | float)]
Command = Annotated[str | tuple[str, ...], reads(_command, str | list[_Scalar])]
Shell = Annotated[tuple[str, ...], reads(_shell, str | list[str])]
Pattern = Annotated[str, reads(_pattern)]
PatternGroups = Annotated[
    tuple[tuple[str, ...], ...], reads(_pattern_groups, str | list[str | list[str]])
]
VariableName = Annotated[str, reads(_variable_name)]
Settable = Annotated[str, reads(_settable)]
Params = dict[Settable, Annotated[Text, AfterValidator(_sized)]]
Env = dict[Settable, Annotated[Template, AfterValidator(_sized)]]
Severity = Annotated[str, reads(lambda value: parse_severity(text(value)), str | int)]
Encoding = Annotated[str, reads(_encoding)]
Code = Annotated[StrictInt, Field(ge=0, le=255)]
Count = Annotated[StrictInt, Field(ge=0, le=10**9)]
Positive = Annotated[StrictInt, Field(ge=1, le=10**9)]
