"""The errors that a user can cause, split by what the user should do about them.

Each is shown as a message, without a traceback, and carries the command's exit code. Any other
exception is a bug in jobnet.
"""

import errno
from collections.abc import Iterable

from msgspec import Struct

# The disk or a limit on it leaves no room to write.
NO_ROOM = frozenset({errno.ENOSPC, errno.EDQUOT, errno.EFBIG})

_LONGEST_COMPARED = 200  # comparing costs the square of a word's length


class Mistake(Struct, frozen=True):
    """One thing wrong in a file. The line is 0 where the whole file is meant."""

    file: str
    line: int
    message: str

    def __str__(self) -> str:
        if not self.line:
            return f"{self.file}: {self.message}"
        return f"{self.file}:{self.line}: {self.message}"


class JobnetError(Exception):
    """The base of all errors whose message is meant for the user."""

    exit_code = 3


class Refusal(JobnetError):
    """The request makes sense, but cannot be done now."""


class NeedsForce(Refusal):
    """The request might do work twice, and is carried out only if it is sent again as forced."""


class Misuse(JobnetError):
    """The request names something that does not exist, or is malformed."""

    exit_code = 2


class BadDefinition(Misuse):
    """Files have mistakes. It carries all of them, so that they can be mended in one go."""

    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        self.mistakes = list(mistakes)
        super().__init__("\n".join(map(str, self.mistakes)))


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a hint to append to a message about a mistyped word, or "" if nothing is close."""
    # Every command imports this module, and few need a hint.
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    close = get_close_matches(word[:_LONGEST_COMPARED].lower(), by_lower_case, n=1)
    if not close:
        return ""
    return f'; did you mean "{by_lower_case[close[0]]}"?'


def missing_extra(feature: str, extra: str) -> str:
    """Say how to get an optional part. pipx and uv keep jobnet where a plain pip does not reach."""
    return (
        f"{feature} needs jobnet's {extra} extra; install jobnet again with it, as by "
        '`pipx install --force ".[mail,notify,postgres]"` in its clone, and restart the engine'
    )
