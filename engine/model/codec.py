"""The one encoding of stored state and of the socket's messages: ASCII JSON.

msgspec is several times quicker, but only the standard `json` keeps lone surrogates, which stand
for the bytes of file names and values that are not UTF-8.
"""

import json
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")


def encode(value: Any) -> str:
    try:
        return msgspec.json.encode(value).decode("ascii")
    except UnicodeError:
        return _encode_slowly(value)


def _encode_slowly(value: Any) -> str:
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":"))


def decode(text: str | bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(text), kind)


def digest(value: Any) -> str:
    """By the standard encoder alone, since digests are stored, and must not change with a library."""
    import hashlib  # which a client starts faster without

    return hashlib.sha256(_encode_slowly(value).encode()).hexdigest()[:32]
