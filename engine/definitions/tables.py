"""Checks one table against its keys, and puts pydantic's errors into the user's words."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from engine.definitions.document import Document
from engine.definitions.keys import JobnetKeys, SettingsKeys, UnitKeys
from engine.definitions.lines import KeyPath
from engine.model.errors import did_you_mean

Keys = TypeVar("Keys")
_JsonSchema = dict[str, Any]

_MOST_KEYS_LISTED = 12
_MESSAGES = {  # by the type of pydantic's error
    "dict_type": "must be a table, such as { name = value }",
    "bool_type": "must be true or false, without quotes",
    "int_type": "must be a whole number, without quotes",
    "float_type": "must be a number, without quotes",
    "too_short": "cannot be an empty list",
}
_SYNONYMS = {  # what other schedulers call our keys
    **dict.fromkeys(("command", "cmd", "script", "exec"), "run"),
    **dict.fromkeys(("depends", "depends_on", "needs", "requires", "deps"), "after"),
    **dict.fromkeys(("steps", "tasks"), "jobs"),
    "retries": "retry",
    "workdir": "cwd",
}


def read_table(
    document: Document, where: KeyPath, raw: Mapping[str, Any], keys: type[Keys]
) -> Keys:
    """Read the values of a table, and report each faulty key as a mistake.

    The result lacks the faulty keys, so that later checks can go on and find other mistakes.
    """
    table_type: type = keys
    table = {}
    for key, value in raw.items():
        if key not in keys.__annotations__:
            document.at(*where, key).complain(_unknown_key((key,), keys))
            continue
        try:
            table[key] = _validator(table_type, key)(value, context=document.folder)
        except ValidationError as invalid:
            for error in _without_echoes(invalid.errors(include_url=False)):
                path = (key, *error["loc"])
                document.at(*where, *path).complain(_explain(error, path, keys))
    return cast(Keys, table)


@cache
def _validator(keys: type, key: str) -> Callable[..., Any]:
    """Each key has its own, since a file uses few, and to build them all would slow each start."""
    return TypeAdapter(keys.__annotations__[key]).validator.validate_python


def given(table: Mapping[str, Any], *keys: str, **renamed: str) -> dict[str, Any]:
    """Make keyword arguments for the model from those of the keys that the table has.

    `given(table, "until", first="from")` passes the key `from` as the field `first`.
    """
    fields = {key: table[key] for key in keys if key in table}
    for field, key in renamed.items():
        if key in table:
            fields[field] = table[key]
    return fields


def json_schema(settings: bool) -> _JsonSchema:
    """Describe the settings, or a jobnet's file, for editors."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    if settings:
        return {**dialect, **_adapter(SettingsKeys).json_schema(), "title": "jobnet settings"}

    # `jobs` takes anything, as units are read one by one. An editor needs to know more.
    jobnet = _adapter(JobnetKeys).json_schema()
    unit = _adapter(UnitKeys).json_schema()
    jobnet["$defs"].update(unit.pop("$defs"), Unit=unit)
    units_by_name = {"type": "object", "additionalProperties": {"$ref": "#/$defs/Unit"}}
    jobnet["properties"]["jobs"] = units_by_name
    unit["properties"]["jobs"] = units_by_name
    return {**dialect, **jobnet, "title": "jobnet"}


@cache
def _adapter(keys: type) -> TypeAdapter[Any]:
    return TypeAdapter(keys)


def _without_echoes(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """pydantic also calls a list "too short" when all of its items are faulty."""
    with_faulty_items = {error["loc"][:-1] for error in errors if error["loc"]}
    return [
        error
        for error in errors
        if error["type"] != "too_short" or error["loc"] not in with_faulty_items
    ]


def _explain(error: ErrorDetails, path: KeyPath, keys: type) -> str:
    names = [part for part in path if isinstance(part, str) and part != "[key]"]
    if error["type"] == "extra_forbidden":
        return _unknown_key(path, keys)
    if error["type"] == "missing":
        return f'{".".join(names[:-1])} needs the key "{names[-1]}"'
    message = _MESSAGES.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    return f"{'.'.join(names)}: {message.replace('Input should be', 'must be')}"


def _unknown_key(path: KeyPath, keys: type) -> str:
    return f'unknown key "{path[-1]}"{_hint_for_unknown_key(path, keys)}'


def _hint_for_unknown_key(path: KeyPath, keys: type) -> str:
    key = str(path[-1])
    known = _keys_at(keys, path[:-1])
    if _SYNONYMS.get(key) in known:
        return f'; did you mean "{_SYNONYMS[key]}"?'
    if home := _where_it_belongs(key, keys, is_nested=len(path) > 1):
        return f"; it belongs {home}"
    if hint := did_you_mean(key, known):
        return hint
    if len(known) <= _MOST_KEYS_LISTED:
        return f"; the keys here are {', '.join(known)}"
    return ""


def _where_it_belongs(key: str, keys: type, is_nested: bool) -> str:
    """In TOML a key falls into whichever table was begun last, which people often overlook."""
    if keys is SettingsKeys:
        return ""
    if keys is UnitKeys or is_nested:
        if key in JobnetKeys.__annotations__:
            return "at the top of the file, before the first [table]"
        return ""
    if key in UnitKeys.__annotations__:
        return "in a unit's table, [jobs.NAME]"
    if key in SettingsKeys.__annotations__:
        return "in _settings.toml"
    return ""


@cache
def _schema(keys: type) -> _JsonSchema:
    return _adapter(keys).json_schema()


def _keys_at(keys: type, path: KeyPath) -> list[str]:
    """List the keys of the table that lies at `path` inside a table of type `keys`."""
    whole = _schema(keys)
    table = whole
    for part in path:
        if isinstance(part, str):
            value = table.get("properties", {}).get(part) or table["additionalProperties"]
            table = _table_within(value, whole)
    return list(table.get("properties", ()))


def _table_within(node: _JsonSchema, whole: _JsonSchema) -> _JsonSchema:
    """Look through references, shorthands and lists, to the schema of the table itself."""
    if "$ref" in node:
        name = node["$ref"].rpartition("/")[2]
        return _table_within(whole["$defs"][name], whole)
    if "anyOf" in node:
        return _table_within(node["anyOf"][0], whole)
    if "items" in node:
        return _table_within(node["items"], whole)
    return node
