"""What an operator may do to a row, as views report it, so that no console has to derive it."""

from enum import IntEnum


class Action(IntEnum):
    """Each is one bit, since a view may have 100,000 rows."""

    HOLD = 1 << 0
    RELEASE = 1 << 1
    KILL = 1 << 2
    INTERRUPT = 1 << 3
    RERUN = 1 << 4
    MARK = 1 << 5
    SKIP = 1 << 6
    UNDO_SKIP = 1 << 7
    DELAY = 1 << 8
    UNDO_DELAY = 1 << 9
    DECIDE = 1 << 10  # approve or reject
    ACK = 1 << 11
    START = 1 << 12
    PAUSE = 1 << 13
    RESUME = 1 << 14
    PRIORITY = 1 << 15
