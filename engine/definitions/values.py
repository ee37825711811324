"""The types of the values in definition files. Those that name days are in `day_values`.

Each type is a pydantic annotation around a function, which reads one value as TOML gave it or
raises a ValueError that says what would be right. They are lenient where the meaning is clear:
a number may stand for text, one item for a list, and keywords ignore letter case.
"""

import re
from collections.abc import Callable
from datetime import date, time
from decimal import Decimal
from itertools import pairwise
from typing import Annotated, Any, Literal, TypeVar, cast

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetJsonSchemaHandler,
    PlainValidator,
    StrictInt,
    ValidationInfo,
)

from engine.definitions.document import WrittenFloat
from engine.definitions.groups import parse_pattern
from engine.model import durations
from engine.model.errors import did_you_mean
from engine.model.events import PathSpec, parse_event_log_id, parse_file_count, parse_severity
from engine.model.limits import MAX_PRIORITY
from engine.model.patterns import compile_pattern
from engine.model.profiles import parse_profile
from engine.model.units import ALL, Comparison, Numbers, Share, Weight
from engine.model.variables import BUILT_INS, check_template, check_variable, names_in

HIGHEST_CODE = 255

Item = TypeVar("Item")
_JsonSchema = dict[str, Any]
_Scalar = str | float | bool


# How types are made


def reads(parse: Callable[..., Any], accepts: Any = str) -> PlainValidator:
    """Have a value read by `parse`. `accepts` is what the JSON Schema tells editors to allow."""
    return PlainValidator(parse, json_schema_input_type=accepts)


def keyword(*words: str) -> PlainValidator:
    """Take one of these words, in any letter case."""

    def parse(value: object) -> str:
        word = text(value).lower()
        if word not in words:
            hint = did_you_mean(word, words) or f"; use one of {', '.join(words)}"
            raise ValueError(f'"{value}" is not known here{hint}')
        return word

    return reads(parse, Annotated[str, Field(examples=list(words))])


class ShortFor:
    """Lets a table be given as just the value of its main key, as in `retry = 3`."""

    def __init__(self, key: str, *more_types: str) -> None:
        self._key = key
        self._types = ["string", "integer", *more_types]

    def _as_table(self, value: object) -> object:
        if isinstance(value, dict):
            return value
        return {self._key: value}

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return BeforeValidator(self._as_table).__get_pydantic_core_schema__(source, handler)

    def __get_pydantic_json_schema__(
        self, schema: Any, handler: GetJsonSchemaHandler
    ) -> _JsonSchema:
        return {"anyOf": [handler(schema), {"type": self._types}]}


class _OneOrMore:
    """Lets a list be given as just one item."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return BeforeValidator(_as_list).__get_pydantic_core_schema__(source, handler)

    def __get_pydantic_json_schema__(
        self, schema: Any, handler: GetJsonSchemaHandler
    ) -> _JsonSchema:
        array = handler(schema)
        return {"anyOf": [array, array["items"]]}


def _as_list(value: object) -> list[object]:
    if isinstance(value, list):
        return value
    return [value]


ListOf = Annotated[tuple[Item, ...], _OneOrMore()]
NonEmptyListOf = Annotated[tuple[Item, ...], Field(min_length=1), _OneOrMore()]


# Text


def text(value: object) -> str:
    """Read text. A number, a date or a boolean counts as what was written."""
    match value:
        case str():
            if "\0" in value:
                raise ValueError("text cannot hold a NUL character")
            return value
        case bool():
            return str(value).lower()
        case WrittenFloat():
            return value.text
        case date() | time():
            return value.isoformat()
        case int():
            return str(value)
    raise ValueError("must be text in quotes, not a list or a table")


def _word(value: object) -> str:
    """Read text that cannot be empty, such as a name."""
    if isinstance(value, bool) or not text(value).strip():
        raise ValueError("must be text in quotes, and not empty")
    return text(value)


def _template(value: object) -> str:
    """Read text that may hold `${NAME}`."""
    template = text(value)
    check_template(template)
    return template


def _template_word(value: object) -> str:
    return _template(_word(value))


def _path(value: object, info: ValidationInfo) -> PathSpec:
    """The context of the validation is the folder of the file that is being read."""
    return PathSpec(_template_word(value), folder=str(info.context))


def _group_pattern(value: object) -> str:
    return parse_pattern(_word(value))


def _profile(value: object) -> str:
    return parse_profile(text(value))


def _encoding(value: object) -> str:
    name = _word(value)
    try:
        b"a".decode(name, "replace")
    except (LookupError, UnicodeError):
        raise ValueError(
            f'"{value}" is not an encoding; write one like "utf-8", "cp932" or "utf-16"'
        ) from None
    return name


def _severity(value: object) -> str:
    return parse_severity(text(value))


def _event_log_id(value: object) -> int:
    return parse_event_log_id(text(value))


def _existing(value: object) -> bool | str:
    if isinstance(value, bool):
        return value
    if text(value).lower() != "always":
        raise ValueError('must be true or false, without quotes, or "always"')
    return "always"


Text = Annotated[str, reads(text, _Scalar)]
Word = Annotated[str, reads(_word, str | int)]
Template = Annotated[str, reads(_template, _Scalar)]
TemplateWord = Annotated[str, reads(_template_word, str | int)]
FilePath = Annotated[PathSpec, reads(_path)]
GroupPattern = Annotated[str, reads(_group_pattern, str | int)]
Profile = Annotated[str, reads(_profile)]
Encoding = Annotated[str, reads(_encoding)]
Severity = Annotated[str, reads(_severity, str | int)]
EventLogId = Annotated[int, reads(_event_log_id, int | str)]
Existing = Annotated[bool | Literal["always"], reads(_existing, bool | str)]


# Durations and times of day


def _duration(value: object) -> float:
    if text(value) == "0":
        return 0.0
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if is_number and value != 0:
        raise ValueError(f'{value} has no unit; write a duration like "{value}s" or "{value}m"')
    return durations.parse_duration(text(value))


def _positive_duration(value: object) -> float:
    seconds = _duration(value)
    if not seconds:
        raise ValueError("must be longer than zero; leave the key out for the default")
    return seconds


def _time_of_day(value: object) -> durations.TimeOfDay:
    return durations.parse_time_of_day(text(value))


def _limit(value: object) -> durations.Limit:
    if ":" in text(value):
        return _time_of_day(value)
    return _positive_duration(value)


Duration = Annotated[float, reads(_duration)]
PositiveDuration = Annotated[float, reads(_positive_duration)]
TimeOfDay = Annotated[durations.TimeOfDay, reads(_time_of_day)]
Limit = Annotated[durations.Limit, reads(_limit)]


# Numbers

_SIZE = re.compile(
    r"(?P<number>[0-9]{1,15}(?:\.[0-9]+)?)\s*(?:(?P<prefix>[kmgt])(?P<binary>i)?)?b?"
)
_POWERS = {None: 0, "k": 1, "m": 2, "g": 3, "t": 4}
_SMALLEST_SIZE = 1000
_NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?"
_PERCENTAGE = re.compile(r"(?P<number>[0-9]{1,3}(?:\.[0-9]+)?)\s*%")
_COMPARISON = re.compile(rf"(>=|<=|==|!=|>|<|=|)\s*({_NUMBER})")
_RANGE = re.compile(rf"(not\s+)?({_NUMBER})\s*\.\.\s*({_NUMBER})")


def _size(value: object) -> int:
    found = _SIZE.fullmatch(text(value).strip().lower())
    if not found:
        raise ValueError(f'"{value}" is not a size; write one like "500KB", "10MB" or "1GB"')
    base = 1024 if found["binary"] else 1000
    size = int(float(found["number"]) * base ** _POWERS[found["prefix"]])
    if size < _SMALLEST_SIZE:
        raise ValueError('must be at least "1KB"')
    return size


def parse_numbers(value: object) -> Numbers:
    """Read a test of a number: a comparison such as ">= 4", or a range such as "not 2..5"."""
    written = text(value).strip().lower()
    if found := _COMPARISON.fullmatch(written):
        operator, number = found.groups()
        if operator in ("", "="):
            operator = "=="
        return Numbers(cast(Comparison, operator), number)
    if found := _RANGE.fullmatch(written):
        negated, low, high = found.groups()
        if Decimal(low) > Decimal(high):
            raise ValueError(f'"{value}" is an empty range; write the lower end first')
        return Numbers("not in" if negated else "in", low, high)
    raise ValueError(
        f'"{value}" is not a test; write one like 4, ">= 4", "!= 0", "2..5" or "not 2..5"'
    )


def _need(value: object) -> int | Share:
    written = text(value).strip()
    if found := _PERCENTAGE.fullmatch(written):
        if float(found["number"]) <= 100:
            return Share(float(found["number"]))
    elif written.isascii() and written.isdecimal() and len(written) < 10:
        return int(written)
    raise ValueError(f'"{written}" is not a number of copies, or a share up to "100%"')


def _file_count(value: object) -> int | str:
    """Read a number, or keep text with `${NAME}` for the monitor to expand."""
    if isinstance(value, str) and names_in(_template(value)):
        return value
    return parse_file_count(text(value))


def _weights(value: object) -> dict[str, Weight]:
    """Read `pools`: a table of weights, or names, each of which takes one slot."""
    if isinstance(value, dict):
        return {_word(name): _weight(name, weight) for name, weight in sorted(value.items())}
    names = sorted(map(_word, _as_list(value)))
    for name, following in pairwise(names):
        if name == following:
            raise ValueError(
                f"{name} is there twice; for two slots, write pools = {{ {name} = 2 }}"
            )
    return dict.fromkeys(names, 1)


def _weight(pool: str, value: object) -> Weight:
    if isinstance(value, str) and value.strip().lower() == ALL:
        return ALL
    if type(value) is not int or value < 1:
        raise ValueError(f'{pool} must be a number of slots, 1 or more, or "all"')
    return value


Need = Annotated[int | Share, reads(_need, int | str)]
FileCount = Annotated[int | str, reads(_file_count, int | str)]
Weights = Annotated[dict[str, Weight], reads(_weights, str | list[str] | dict[str, Weight])]
Priority = Annotated[StrictInt, Field(ge=-MAX_PRIORITY, le=MAX_PRIORITY)]
Size = Annotated[int, reads(_size, str | int)]
NumberTest = Annotated[Numbers, reads(parse_numbers, str | float)]
ExitCode = Annotated[StrictInt, Field(ge=0, le=HIGHEST_CODE)]
Count = Annotated[StrictInt, Field(ge=0, le=10**9)]
PositiveCount = Annotated[StrictInt, Field(ge=1, le=10**9)]


# Commands


def _command(value: object) -> str | tuple[str, ...]:
    """Read shell text, or an argument list. Only the list has `${NAME}` expanded by jobnet."""
    if isinstance(value, str):
        return _word(value)
    if not isinstance(value, list):
        raise ValueError('must be a command in quotes, or a list such as ["ls", "-l"]')
    if not value or value[0] == "":
        raise ValueError("the list must begin with a program")
    return tuple(map(_template, value))


def _shell(value: object) -> tuple[str, ...]:
    """Read a shell with its options. A program alone gets "-c"."""
    if not isinstance(value, list):
        value = _word(value).split()
    words = tuple(map(_word, value))
    if not words:
        raise ValueError('must name a shell, as in ["sh", "-c"]')
    if len(words) == 1:
        return (*words, "-c")
    return words


Command = Annotated[str | tuple[str, ...], reads(_command, str | list[_Scalar])]
Shell = Annotated[tuple[str, ...], reads(_shell, str | list[str])]


# Regular expressions


def _pattern(value: object) -> str:
    pattern = text(value)
    compile_pattern(pattern)
    return pattern


def _pattern_groups(value: object) -> tuple[tuple[str, ...], ...]:
    """Read alternatives, each of which is a pattern, or a list of patterns that must all match."""
    groups = [_as_list(group) for group in _as_list(value)]
    if not all(groups):
        raise ValueError("an empty list of patterns would match every line")
    return tuple(tuple(map(_pattern, group)) for group in groups)


Pattern = Annotated[str, reads(_pattern)]
PatternGroups = Annotated[
    tuple[tuple[str, ...], ...], reads(_pattern_groups, str | list[str | list[str]])
]


# Variables


def _variable_name(value: object) -> str:
    name = text(value)
    check_variable(name)
    return name


def _settable_name(value: object) -> str:
    name = _variable_name(value)
    if name in BUILT_INS:
        raise ValueError(f"{name} is set by the engine; choose another name")
    return name


def _fits_a_variable(value: str) -> str:
    check_variable("value", value)
    return value


VariableName = Annotated[str, reads(_variable_name)]
SettableName = Annotated[str, reads(_settable_name)]
Params = dict[SettableName, Annotated[Text, AfterValidator(_fits_a_variable)]]
Env = dict[SettableName, Annotated[Template, AfterValidator(_fits_a_variable)]]
