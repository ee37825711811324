"""A window on a log's bytes, and how its lines are made safe for the screen."""

import re
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

from rich.ansi import AnsiDecoder
from rich.cells import chop_cells
from rich.text import Text

from engine.api.views import LogChunk
from engine.model.text import with_colours_only

_MAX_WINDOW = 2**19  # bytes
_MAX_LINE = 4096  # bytes; a longer line is shown as several
_LINE = re.compile(rb"[^\n]{0,%d}\n|[^\n]{1,%d}" % (_MAX_LINE, _MAX_LINE))
_TAB_WIDTH = 8


@lru_cache(maxsize=1024)
def to_text(line: bytes) -> Text:
    """A line of a job's output, with its colours. No other control sequence survives.

    The result is shared, so copy it before changing it.
    """
    text = line.decode(errors="replace").rstrip("\r\n")
    text = text.rpartition("\r")[2]  # of a progress bar, only its last state
    decoded = AnsiDecoder().decode_line(with_colours_only(text))
    decoded.expand_tabs(_TAB_WIDTH)
    return decoded


def hard_wrapped(text: Text, width: int) -> list[Text]:
    """Wrap at the edge and not at a word, as a terminal does."""
    pieces = chop_cells(text.plain, max(2, width))
    if len(pieces) <= 1:
        return [text]
    breaks = accumulate(len(piece) for piece in pieces[:-1])
    return list(text.divide(breaks))


class Window:
    """The stretch of a log that the console holds. All offsets count from the start of the log."""

    def __init__(self) -> None:
        self.start = 0
        self.log_size = 0
        self.lines: list[bytes] = []
        self.offsets: list[int] = []  # where each line starts
        self._data = b""

    @property
    def end(self) -> int:
        return self.start + len(self._data)

    @property
    def reaches_end(self) -> bool:
        return self.end >= self.log_size

    def covers(self, offset: int) -> bool:
        """Whether the window has what there is to show at this offset."""
        if offset >= self.log_size and self.reaches_end:
            return True
        return self.start <= offset < self.end

    def line_at(self, offset: int) -> int:
        return max(0, bisect_right(self.offsets, offset) - 1)

    def take(self, chunk: LogChunk) -> None:
        """Add a chunk that adjoins the window, and drop from the far end. Any other replaces it."""
        if chunk.offset == self.end:
            if not chunk.data:
                return
            data = self._data + chunk.data
            self.start += max(0, len(data) - _MAX_WINDOW)
            self._data = data[-_MAX_WINDOW:]
        elif chunk.offset + len(chunk.data) == self.start:
            self.start = chunk.offset
            self._data = (chunk.data + self._data)[:_MAX_WINDOW]
        else:
            self.start = chunk.offset
            self._data = chunk.data
        self.lines = _LINE.findall(self._data)
        boundaries = list(accumulate(map(len, self.lines), initial=self.start))
        self.offsets = boundaries[:-1]
