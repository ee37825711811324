"""The one encoding of stored state and of the socket's messages: ASCII JSON.

msgspec is several times quicker than the standard `json`, but only the latter keeps lone
surrogates, which stand for the bytes of file names and values that are not UTF-8. So msgspec is
tried first, and the standard library takes whatever is not plain ASCII.
"""

import json
from functools import cache
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

_DIGEST_LENGTH = 32


def encode(value: Any) -> str:
    """Return the JSON of a struct, or of plain values that may hold structs."""
    try:
        return msgspec.json.encode(value).decode("ascii")
    except UnicodeError:
        return stable_json(value)


def stable_json(value: Any) -> str:
    """By the standard library alone, since stored digests must not change with msgspec."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":"))


def decode(text: str | bytes, kind: type[T]) -> T:
    """Read JSON as a value of that type. Raises ValueError or msgspec.ValidationError."""
    try:
        value: T = _decoder(kind).decode(text)  # type: ignore[arg-type]
        return value
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(text), kind)


@cache
def _decoder(kind: type[Any]) -> "msgspec.json.Decoder[Any]":
    """To analyse a type takes longer than to read a small value of it."""
    return msgspec.json.Decoder(kind)


def digest(value: Any) -> str:
    """Return a short name for a value's content."""
    return digest_of_json(stable_json(value))


def digest_of_json(text: str) -> str:
    import hashlib  # A client starts faster without it.

    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]
