"""Lays a profile's file over the settings, and knows which of the two each key came from.

Tables are merged key by key, at every depth. Any other value, a list too, replaces the one below.
The merged table is then checked as one file would be, so a profile may give a part of a host.
"""

from typing import Any

from engine.definitions.document import Document
from engine.definitions.keys import displaced_by
from engine.definitions.lines import KeyPath

_Table = dict[str, Any]


class Overlaid(Document):
    """Two files as one document. Both are in one folder, and share their list of mistakes."""

    def __init__(self, base: Document, overlay: Document) -> None:
        super().__init__(base.path, "", base.mistakes)
        self._base = base
        self._overlay = overlay
        self.data = _merged(base.data, overlay.data, ())

    def source_of(self, keys: KeyPath) -> Document:
        lower: Any = self._base.data
        upper: Any = self._overlay.data
        for depth, key in enumerate(keys):
            if not _are_merged(lower, upper, keys[:depth]):
                break
            if key not in upper:
                return self._base
            lower = lower.get(key)
            upper = upper[key]
        return self._overlay


def _merged(lower: _Table, upper: _Table, keys: KeyPath) -> _Table:
    displaced = displaced_by(upper) if _holds_job_keys(keys) else ()
    merged = {key: value for key, value in lower.items() if key not in displaced}
    for key, value in upper.items():
        if _are_merged(merged.get(key), value, (*keys, key)):
            merged[key] = _merged(merged[key], value, (*keys, key))
        else:
            merged[key] = value
    return merged


def _are_merged(lower: object, upper: object, keys: KeyPath) -> bool:
    """Two tables are, but for those that are one value: a lone receiver, and a secret's source."""
    is_secret = _holds_job_keys(keys[:-2]) and keys[-2] == "secrets"
    is_one_value = keys == ("notify",) or is_secret
    return isinstance(lower, dict) and isinstance(upper, dict) and not is_one_value


def _holds_job_keys(keys: KeyPath) -> bool:
    return keys == ("defaults",) or keys[:-1] == ("templates",)
