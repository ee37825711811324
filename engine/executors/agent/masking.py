"""Keeps a job's secrets out of the files to which its output is copied.

The log shows `***` in place of a secret. The transcript has a numbered placeholder instead, which
the engine, knowing the secrets, turns back into the true text in its own memory.
"""

from __future__ import annotations

import os
import re
from typing import Collection

_SHORTEST_TELLING_LINE = 8
_PLACEHOLDER = b"\0secret %d\0"


def secret_parts(secrets: Collection[str]) -> list[str]:
    """Each secret, and each longer line of one, since a tool may print a key line by line.

    The longest come first, so that a part is never masked in place of the whole.
    """
    if not secrets:
        return []
    parts = set()
    for secret in secrets:
        parts.add(secret)
        parts.update(line for line in secret.splitlines() if len(line) >= _SHORTEST_TELLING_LINE)
    parts.discard("")
    return sorted(parts, key=lambda part: (-len(part), part))


class Masker:
    """Hides one job's secrets in a stream that arrives in pieces of any size."""

    def __init__(self, secrets: Collection[str]) -> None:
        self._parts = [os.fsencode(part) for part in secret_parts(secrets)]
        self._held_back = b""

    def release(self, data: bytes) -> bytes:
        """Take the next piece, and return as much of the stream as cuts no secret in two."""
        if not self._parts:
            return data
        data = self._held_back + data
        end = self._safe_end(data)
        self._held_back = data[end:]
        return data[:end]

    def release_rest(self) -> bytes:
        rest = self._held_back
        self._held_back = b""
        return rest

    def with_stars(self, data: bytes) -> bytes:
        for part in self._parts:
            data = data.replace(part, b"***")
        return data

    def with_placeholders(self, data: bytes) -> bytes:
        present = [part for part in self._parts if part in data]
        if not present:
            return data
        # In one pass, or a short secret could be found inside an earlier one's placeholder.
        any_part = b"|".join(map(re.escape, present))
        return re.sub(any_part, lambda found: _PLACEHOLDER % self._parts.index(found[0]), data)

    def without_placeholders(self, data: bytes) -> bytes:
        for number, part in enumerate(self._parts):
            data = data.replace(_PLACEHOLDER % number, part)
        return data

    def _safe_end(self, data: bytes) -> int:
        end = min(_start_of_unfinished(part, data) for part in self._parts)
        for part in self._parts:  # that place may lie inside a secret that is whole
            start = data.find(part, max(0, end - len(part) + 1))
            if 0 <= start < end:
                end = start
        return end


def _start_of_unfinished(secret: bytes, data: bytes) -> int:
    """Where the data ends in what could be the beginning of the secret; else its length."""
    first_byte = secret[:1]
    start = data.find(first_byte, max(0, len(data) - len(secret) + 1))
    while start >= 0:
        if secret.startswith(data[start:]):
            return start
        start = data.find(first_byte, start + 1)
    return len(data)
