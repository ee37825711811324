"""What the monitor needs of a mailbox, whether it is on an IMAP server or in a Maildir."""

from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager
from typing import Any, NamedTuple, Protocol

from engine.model.events import CursorParts

# Mail that is dated further ahead is old: it is from before the clock was set back.
CLOCK_SLACK = 2.0


class Delivery(NamedTuple):
    """A message that has arrived, and has not been loaded yet."""

    key: str  # names it in its mailbox, for good
    time: float  # of its arrival
    size: int
    load: Callable[[], bytes | None]  # None if it has gone
    account_for: Callable[[], None]  # moves its mailbox's position past it


class Mailbox(Protocol):
    folders: list[str]  # in which a change means that mail may have come
    gaps: list[str]  # for the monitor to report and remove

    def take_cursor(self) -> tuple[dict[str, Any], CursorParts | None]:
        """JSON from which a new mailbox would go on, and the parts that must be stored with it."""

    def turn(self) -> AbstractAsyncContextManager[None]:
        """Must be held around each use of `deliveries`, as others may share the connection."""

    def deliveries(self) -> Iterator[Delivery]:
        """Those not yet accounted for, oldest first. It blocks, and raises `Trouble`."""
