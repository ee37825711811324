"""Turns another scheduler's names into names that jobnet accepts."""

import re
from collections import Counter

# It cannot begin with a dash, so ssh never takes it for an option.
SSH_DESTINATION = re.compile(r"(\w[\w.-]*@)?\w[\w.:-]*")

# With a number and ".toml" behind it, this fits both a file system and jobnet's limit for a name.
_MAX_STEM_BYTES = 180

_TARGET_SEPARATORS = "/@"
_IDEOGRAPHIC_SPACE = "\u3000"  # Common in Japanese names, though Python calls it unprintable.

# The engine passes over the files "_x" and ".x", and a command would take "-x" for an option.
_BAD_FILE_BEGINNINGS = "_.- "


class Names:
    """Gives out names that are valid and distinct, and as close to the wanted ones as can be."""

    def __init__(self, *, for_files: bool = False) -> None:
        self._for_files = for_files
        self._taken: set[str] = set()
        # Counting on from the last clash keeps thousands of namesakes from taking square time.
        self._clashes: Counter[str] = Counter()

    def claim(self, wanted: str) -> str:
        """Return a name that was not given out before: "backup", then "backup-2", and so on."""
        stem = self._valid_form(wanted)
        name = stem
        while name in self._taken:
            self._clashes[stem] += 1
            name = f"{stem}-{self._clashes[stem] + 1}"
        self._taken.add(name)
        return name

    def _valid_form(self, wanted: str) -> str:
        stem = "".join(map(_valid_character, wanted))
        if self._for_files:
            stem = stem.lstrip(_BAD_FILE_BEGINNINGS)
        stem = stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
        return stem.strip() or "unnamed"


def _valid_character(character: str) -> str:
    is_printable = character.isprintable() or character == _IDEOGRAPHIC_SPACE
    if is_printable and character not in _TARGET_SEPARATORS:
        return character
    return "_"
