"""Reading one table against its keys, with pydantic's errors put into the user's words."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from engine.definitions.document import Document
from engine.definitions.keys import JobnetKeys, SettingsKeys, UnitKeys
from engine.definitions.lines import KeyPath
from engine.model.errors import did_you_mean

T = TypeVar("T")

_WORDS = {
    "dict_type": "must be a table, such as { name = value }",
    "bool_type": "must be true or false, without quotes",
    "int_type": "must be a whole number, without quotes",
    "float_type": "must be a number, without quotes",
    "too_short": "cannot be an empty list",
}
_OTHER_WORDS = {  # what other schedulers call our keys
    **dict.fromkeys(("command", "cmd", "script", "exec"), "run"),
    **dict.fromkeys(("depends", "depends_on", "needs", "requires", "deps"), "after"),
    **dict.fromkeys(("steps", "tasks"), "jobs"),
    "retries": "retry",
    "workdir": "cwd",
}


@cache
def adapter(keys: type) -> TypeAdapter[Any]:
    return TypeAdapter(keys)


def read_table(document: Document, where: KeyPath, raw: Mapping[str, Any], keys: type[T]) -> T:
    """The table without its faulty keys, so that the checks that follow still find the other mistakes."""
    kind: type = keys
    try:
        table: T = adapter(kind).validate_python(raw, context=document.folder)
    except ValidationError as invalid:
        errors = invalid.errors(include_url=False)
        inner = {
            error["loc"][:-1] for error in errors
        }  # a list is "too short" once its faulty items are gone
        for error in (
            one for one in errors if not (one["type"] == "too_short" and one["loc"] in inner)
        ):
            document.complain((*where, *error["loc"]), _explain(error, keys))
        faulty = {error["loc"][0] for error in errors}
        sound = {key: value for key, value in raw.items() if key not in faulty}
        table = adapter(kind).validate_python(sound, context=document.folder)
    return table


def _explain(error: ErrorDetails, keys: type) -> str:
    names = [part for part in error["loc"] if isinstance(part, str) and part != "[key]"]
    if error["type"] == "extra_forbidden":
        return f'unknown key "{names[-1]}"{_hint(error["loc"], keys)}'
    if error["type"] == "missing":
        return f'{".".join(names[:-1])} needs the key "{names[-1]}"'
    message = _WORDS.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    return f"{'.'.join(names)}: {message.replace('Input should be', 'must be')}"


def _hint(location: KeyPath, keys: type) -> str:
    key, known = (
        str(location[-1]),
        _keys_at(keys, tuple(0 if isinstance(p, int) else p for p in location[:-1])),
    )
    if _OTHER_WORDS.get(key) in known:
        return f'; did you mean "{_OTHER_WORDS[key]}"?'
    if (
        keys is not SettingsKeys
        and key in _keys_at(JobnetKeys, ())
        and (keys is UnitKeys or len(location) > 1)
    ):
        return "; it belongs at the top of the file, before the first [table]"
    if keys is JobnetKeys and len(location) == 1 and key in _keys_at(UnitKeys, ()):
        return "; it belongs in a unit's table, [jobs.NAME]"
    if keys is JobnetKeys and len(location) == 1 and key in _keys_at(SettingsKeys, ()):
        return "; it belongs in _settings.toml"
    return did_you_mean(key, known) or (
        f"; the keys here are {', '.join(known)}" if len(known) < 12 else ""
    )


@cache
def _schema(keys: type) -> dict[str, Any]:
    return adapter(keys).json_schema()


def _keys_at(keys: type, location: KeyPath) -> list[str]:
    whole = _schema(keys)

    def table_in(node: dict[str, Any]) -> dict[str, Any]:
        while inner := node.get("$ref") or node.get("anyOf") or node.get("items"):
            node = (
                whole["$defs"][inner.rpartition("/")[2]]
                if "$ref" in node
                else inner[0]
                if "anyOf" in node
                else inner
            )
        return node

    node = whole
    for part in location:
        if isinstance(part, str):
            node = table_in(node.get("properties", {}).get(part) or node["additionalProperties"])
    return list(node.get("properties", ()))


def given(table: Mapping[str, Any], *same: str, **renamed: str) -> dict[str, Any]:
    """Keyword arguments for the model from the keys that are there; the model has the defaults."""
    fields = dict(zip(same, same, strict=True)) | renamed
    return {field: table[key] for field, key in fields.items() if key in table}


def json_schema(settings: bool) -> dict[str, Any]:
    """For editors."""
    schema = adapter(SettingsKeys if settings else JobnetKeys).json_schema()
    if not settings:
        unit = adapter(UnitKeys).json_schema()
        schema["$defs"] |= unit.pop("$defs") | {"Unit": unit}
        for holder in (schema, unit):
            holder["properties"]["jobs"] = {
                "type": "object",
                "additionalProperties": {"$ref": "#/$defs/Unit"},
            }
    title = "jobnet settings" if settings else "jobnet"
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": title}
