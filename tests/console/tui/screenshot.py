"""Makes docs/screenshot.svg anew, from `jobnet demo` on a real terminal.

Run it as `python -m tests.console.tui.screenshot`. Textual's own export loads a web font, while
this picture needs nothing but itself.
"""

import re
import tempfile
from html import escape
from itertools import groupby
from typing import NamedTuple

from tests.harness import REPOSITORY, Site
from tests.terminal import Terminal

# In pixels.
CELL_WIDTH = 9
CELL_HEIGHT = 18
BASELINE = 14
MARGIN = 8

FONT = '''font-family="'DejaVu Sans Mono', Menlo, Consolas, monospace" font-size="15"'''
WORD = re.compile(r"[!-~]+|([─█▓░▒])\1*|\S")  # ASCII, a run of a line or bar, or one other symbol

# Keys to type, each with the text to wait for. The demo comes to its deadline only after nightly
# has ended, so these bring that forward, into the same picture.
STEPS = (
    ("", "R and then y rerun it"),
    (":payments\rSy", "started payments@2"),
    (":payments@2/transfer\r", "waiting transfer"),
    ("Mjy\ry", "AT RISK"),
    (":nightly@22/load/stock\r3", "ERROR duplicate key"),
    ("", "1 to approve"),
)


class Colours(NamedTuple):
    text: str
    background: str


def _colours(cell):
    text = "#ddd" if cell.fg == "default" else f"#{cell.fg}"
    background = "#000" if cell.bg == "default" else f"#{cell.bg}"
    if cell.reverse:
        return Colours(background, text)
    return Colours(text, background)


def _runs(row, look_of):
    """Each run of cells that look alike, as its look, its first column and its cells."""
    x = 0
    for look, run in groupby(row, look_of):
        cells = list(run)
        yield look, x, cells
        x += len(cells)


def _backgrounds(row, y, page):
    for colour, x, cells in _runs(row, lambda cell: _colours(cell).background):
        if colour != page:
            corner = f'x="{x * CELL_WIDTH}" y="{y * CELL_HEIGHT}"'
            size = f'width="{len(cells) * CELL_WIDTH}" height="{CELL_HEIGHT}"'
            yield f'<rect {corner} {size} fill="{colour}"/>'


def _texts(row, y):
    for (colour, bold), x, cells in _runs(row, lambda cell: (_colours(cell).text, cell.bold)):
        weight = ' font-weight="bold"' if bold else ""
        words = "".join(_words(cells, x, y))
        if words:
            yield f'<g fill="{colour}"{weight}>{words}</g>'


def _words(cells, x, y):
    """Each word and each symbol is positioned by itself, so the columns line up in any font."""
    # A wide character's second cell is empty.
    characters = "".join(cell.data[:1] or " " for cell in cells)
    for match in WORD.finditer(characters):
        word = match[0]
        attributes = f'x="{(x + match.start()) * CELL_WIDTH}" y="{y * CELL_HEIGHT + BASELINE}"'
        if len(word) > 1:
            attributes += f' textLength="{len(word) * CELL_WIDTH}"'
        yield f"<text {attributes}>{escape(word)}</text>"


def svg(rows):
    """The picture of a screen, from rows of pyte's cells."""
    width = len(rows[0]) * CELL_WIDTH + 2 * MARGIN
    height = len(rows) * CELL_HEIGHT + 2 * MARGIN
    size = f'width="{width}" height="{height}"'
    page = _colours(rows[2][-1]).background  # below the header and the banner
    backgrounds = []
    texts = []
    for y, row in enumerate(rows):
        backgrounds += _backgrounds(row, y, page)
        texts += _texts(row, y)
    lines = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {size}>',
        f'<rect {size} rx="6" fill="{page}"/>',
        f'<g transform="translate({MARGIN} {MARGIN})" {FONT} shape-rendering="crispEdges">',
        *backgrounds,
        *texts,
        "</g></svg>\n",
    )
    return "\n".join(lines)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        site = Site(scratch)
        site.env.pop("NO_COLOR", None)
        with Terminal.of(
            site, "demo", size=(140, 34), COLORTERM="truecolor", JOBNET_THEME="dark"
        ) as terminal:
            for keys, sign in STEPS:
                terminal.type(keys)
                terminal.wait_for(sign)
            rows = terminal.cells
            terminal.press("q")
            terminal.exit_code()
    (REPOSITORY / "docs/screenshot.svg").write_text(svg(rows))


if __name__ == "__main__":
    main()
