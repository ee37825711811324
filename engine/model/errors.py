"""The errors that a user can cause, split by what the user should do. Anything else is a bug."""

from collections.abc import Iterable

from msgspec import Struct


class Mistake(Struct, frozen=True):
    """One thing wrong in a file. The line is 0 where the whole file is meant."""

    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return (
            f"{self.file}:{self.line}: {self.message}"
            if self.line
            else f"{self.file}: {self.message}"
        )


class JobnetError(Exception):
    exit_code = 3


class Refusal(JobnetError):
    """The request makes sense, but cannot be done now."""


class Misuse(JobnetError):
    """The request names something that does not exist, or is malformed."""

    exit_code = 2


class BadDefinition(Misuse):
    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        self.mistakes = list(mistakes)
        super().__init__("\n".join(map(str, self.mistakes)))


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A hint to append to a message, or nothing."""
    from difflib import get_close_matches  # every command imports this module, and few need a hint

    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(word[:200].lower(), by_lower, n=1)
    return f'; did you mean "{by_lower[close[0]]}"?' if close else ""
