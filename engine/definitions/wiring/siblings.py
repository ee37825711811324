"""Resolves the names by which a unit refers to the units beside it."""

from collections.abc import Iterable

from engine.definitions.kinds import Draft
from engine.model.errors import did_you_mean

SUSPEND = "suspend"  # as the value of `on_error`, unless a unit has that name

_MOST_HINTS = 20  # each costs a pass over all siblings


class Siblings:
    """The units directly inside one jobnet, by name and in the file's order."""

    def __init__(self, drafts: dict[str, Draft]) -> None:
        self.drafts = drafts
        self.unknown_names = 0

    def complain(self, name: str, key: str, message: str) -> None:
        self.drafts[name].location.at(key).complain(f"{name}: {message}")

    def keys_among(self, name: str, *keys: str) -> list[str]:
        """List those of these keys that a unit has."""
        return [key for key in keys if key in self.drafts[name].keys]

    def named_by(self, name: str, key: str) -> list[str]:
        """List the siblings that a unit's key names, each once, and report names of none."""
        found = []
        for other in dict.fromkeys(_names_in(self.drafts[name].keys.get(key, ()))):
            if other in self.drafts:
                found.append(other)
            elif key != "on_error" or other.lower() != SUSPEND:
                self._complain_of_unknown(name, key, other)
        return found

    def _complain_of_unknown(self, name: str, key: str, unknown: str) -> None:
        message = f'{key} names "{unknown}", which is not a unit beside it'
        self.unknown_names += 1
        if self.unknown_names <= _MOST_HINTS:
            message += did_you_mean(unknown, self.drafts)
        self.complain(name, key, message)


def _names_in(value: object) -> Iterable[str]:
    """A key names units by one name, by a list, or by a table such as `on_code`."""
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, tuple):
        return value
    return [str(value)]
