"""A window of a log's bytes, and its lines made safe for the screen."""

import re
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

from rich.ansi import AnsiDecoder
from rich.cells import chop_cells
from rich.text import Text

from engine.api.views import LogChunk
from engine.model.text import with_colours_only

_KEPT = 2**19
_PIECE = 4096  # a longer line is shown as several
_LINE = re.compile(rb"[^\n]{0,%d}\n|[^\n]{1,%d}" % (_PIECE, _PIECE))


@lru_cache(1024)
def to_text(line: bytes) -> Text:
    """Colours are kept. No other control sequence survives, and nothing is markup."""
    text = (
        line.decode(errors="replace").rstrip("\r\n").rpartition("\r")[2]
    )  # a progress bar's last state
    decoded = AnsiDecoder().decode_line(with_colours_only(text))
    decoded.expand_tabs(8)
    return decoded


def folded(text: Text, width: int) -> list[Text]:
    """At the edge and not at a word, as a terminal does."""
    ends = list(accumulate(map(len, chop_cells(text.plain, max(2, width)))))
    return list(text.divide(ends[:-1])) if len(ends) > 1 else [text]


class Window:
    """Positions are byte offsets in the log, so they hold while the window moves."""

    def __init__(self) -> None:
        self.start = 0
        self.size = 0  # of the whole log
        self.lines: list[bytes] = []
        self.offsets: list[int] = []
        self._data = b""

    @property
    def end(self) -> int:
        return self.start + len(self._data)

    def take(self, chunk: LogChunk) -> None:
        self.size = chunk.size
        if chunk.offset == self.end:
            if not chunk.data:
                return
            data = self._data + chunk.data
            self.start, self._data = self.start + max(0, len(data) - _KEPT), data[-_KEPT:]
        elif chunk.offset + len(chunk.data) == self.start:
            self.start, self._data = chunk.offset, (chunk.data + self._data)[:_KEPT]
        else:
            self.start, self._data = chunk.offset, chunk.data
        self.lines = _LINE.findall(self._data)
        self.offsets = list(accumulate(map(len, self.lines), initial=self.start))[:-1]

    def line_at(self, offset: int) -> int:
        return max(0, bisect_right(self.offsets, offset) - 1)
