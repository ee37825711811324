"""What the paged queries share: the time that a page may take, and the reading of a span."""

import time

from engine.core.triggers.registry import Registry
from engine.model.errors import Misuse
from engine.schedules.clock import parse_time

TURN = 0.04  # seconds


class Turn:
    """The time for one page. A query asks after each step, so every page makes some progress."""

    def __init__(self) -> None:
        self._end = time.monotonic() + TURN

    @property
    def is_over(self) -> bool:
        return time.monotonic() >= self._end


def past_time(registry: Registry, text: str, jobnet: str = "") -> float | None:
    """Read a `since` or an `until`, if one is given."""
    if not text:
        return None
    return parse_time(text, registry.world.now, registry.timezone_of(jobnet), past=True)


def check_order(since: float | None, until: float | None) -> None:
    if since is not None and until is not None and since > until:
        raise Misuse("--since is later than the end of the span, so nothing can lie between them")
