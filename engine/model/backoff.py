"""The one rule for trying again: wait twice as long after each failure, up to a limit."""


class Backoff:
    """Counts the failures of one thing, and says how long to wait before the next try."""

    def __init__(self, first: float, longest: float) -> None:
        self._first = first
        self._longest = longest
        self._next = first

    @property
    def is_at_limit(self) -> bool:
        """Whether it has failed so often that the pauses have stopped growing."""
        return self._next >= self._longest

    def next_pause(self) -> float:
        """Count one more failure, and return the seconds to wait."""
        pause = self._next
        self._next = min(2 * pause, self._longest)
        return pause

    def reset(self) -> None:
        """Forget the failures, after a success."""
        self._next = self._first
