"""Turns the bytes of a file that another program wrote into text.

Exports and holiday lists do not say which encoding they are in, and the same bytes can be good
text in several: half-width kana in CP932 are also kanji in EUC-JP. A wrong guess would change
names and paths without a word, so nothing here guesses. The library lists the readings that the
bytes allow, and a file is accepted only if they agree.

Files of jobnet's own are always UTF-8, and do not come through here.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from charset_normalizer import from_bytes

UNICODE_OR_JAPANESE = ("utf_8", "utf_16", "cp932", "euc_jp")

# Nearly any bytes are text in CP1252, so this suits only a caller that reads a part of the text.
UNICODE_JAPANESE_OR_WESTERN = (*UNICODE_OR_JAPANESE, "cp1252")


class Reading(NamedTuple):
    """What some bytes say in one encoding. The text has no byte order mark."""

    encoding: str
    text: str


class UnclearEncoding(ValueError):
    """The bytes have no reading, or several that differ. The caller adds the file and the cure."""

    def __init__(self, readings: Sequence[Reading]) -> None:
        names = sorted(reading.encoding.replace("_", "-") for reading in readings)
        if names:
            super().__init__(f"this could be {' or '.join(names)}, which read differently")
        else:
            super().__init__("this is not text in a known encoding")


def plausible_readings(
    content: bytes, encodings: Sequence[str] = UNICODE_OR_JAPANESE
) -> list[Reading]:
    """Return each different text that `content` can be. Their order means nothing."""
    matches = from_bytes(
        content,
        cp_isolation=list(encodings),
        # By default the library drops a reading that looks unlike prose, as the true reading of
        # a list of commands may. A false one would then be left without a rival.
        threshold=math.inf,
        # A "charset=..." within the file belongs to some command, and says nothing of the file.
        preemptive_behaviour=False,
    )
    return [Reading(match.encoding, str(match).removeprefix("\ufeff")) for match in matches]


def decode(content: bytes, encodings: Sequence[str] = UNICODE_OR_JAPANESE) -> Reading:
    """Return the reading of `content`, or raise `UnclearEncoding`."""
    readings = plausible_readings(content, encodings)
    if len({reading.text for reading in readings}) != 1:
        raise UnclearEncoding(readings)
    return readings[0]
