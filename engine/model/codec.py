"""The one encoding of stored state and of the socket's messages: ASCII JSON.

It goes through the standard `json` because that alone keeps lone surrogates, which stand for
the bytes of file names and values that are not UTF-8.
"""

import hashlib
import json
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")
_encoder = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def encode(value: Any) -> str:
    return _encoder.encode(msgspec.to_builtins(value))


def decode(text: str | bytes, kind: type[T]) -> T:
    return msgspec.convert(json.loads(text), kind)


def digest(value: Any) -> str:
    return hashlib.sha256(encode(value).encode()).hexdigest()[:32]
