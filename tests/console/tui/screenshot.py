"""`python -m tests.console.tui.screenshot` makes docs/screenshot.svg anew, from `jobnet demo` on a real terminal.

Textual's own export loads a web font. This one needs nothing but itself.
"""

import re
import tempfile
from html import escape
from itertools import groupby

from tests.harness import REPOSITORY, Site
from tests.terminal import Terminal

WIDTH, HEIGHT, MARGIN = 9, 18, 8  # of a cell, in pixels
FONT = '''font-family="'DejaVu Sans Mono', Menlo, Consolas, monospace" font-size="15"'''


# The demo comes to its deadline only after nightly has ended. These keys bring it forward, into the same picture.
STEPS = (
    ("", "R and then y rerun it"),
    (":payments\rSy", "started payments@2"),
    (":payments@2/transfer\r", "waiting transfer"),
    ("Mjy\ry", "AT RISK"),
    (":nightly@1/load/stock\r3", "nightly@1  no history"),
    ("", "1 to approve"),
)


def _colours(cell):
    text, ground = (
        f"#{one}" if one != "default" else usual
        for one, usual in ((cell.fg, "#ddd"), (cell.bg, "#000"))
    )
    return (ground, text) if cell.reverse else (text, ground)


def _texts(cells, x, y):
    """Each word and each symbol has its own place, so the columns line up in any font."""
    characters = "".join(
        cell.data[:1] or " " for cell in cells
    )  # a wide character's second cell is empty
    for word in re.finditer(r"[!-~]+|([─█▓░])\1*|\S", characters):
        length = f' textLength="{len(word[0]) * WIDTH}"' * (len(word[0]) > 1)
        yield f'<text x="{(x + word.start()) * WIDTH}" y="{y * HEIGHT + 14}"{length}>{escape(word[0])}</text>'


def svg(rows):
    """From rows of pyte's cells."""
    width, height, page = (
        len(rows[0]) * WIDTH + 2 * MARGIN,
        len(rows) * HEIGHT + 2 * MARGIN,
        _colours(rows[2][-1])[1],
    )
    grounds, texts = [], []
    for y, row in enumerate(rows):
        for ground, run in groupby(range(len(row)), lambda x, row=row: _colours(row[x])[1]):
            xs = list(run)
            box = (
                f'x="{xs[0] * WIDTH}" y="{y * HEIGHT}" width="{len(xs) * WIDTH}" height="{HEIGHT}"'
            )
            grounds += [f'<rect {box} fill="{ground}"/>'] * (ground != page)
        for (colour, bold), run in groupby(
            range(len(row)), lambda x, row=row: (_colours(row[x])[0], row[x].bold)
        ):
            xs, weight = list(run), ' font-weight="bold"' * bold
            if words := "".join(_texts(row[xs[0] : xs[-1] + 1], xs[0], y)):
                texts.append(f'<g fill="{colour}"{weight}>{words}</g>')
    lines = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}">',
        f'<rect width="{width}" height="{height}" rx="6" fill="{page}"/>',
        f'<g transform="translate({MARGIN} {MARGIN})" {FONT} shape-rendering="crispEdges">',
        *grounds,
        *texts,
        "</g></svg>\n",
    )
    return "\n".join(lines)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        site = Site(scratch)
        site.env.pop("NO_COLOR", None)
        with Terminal.of(
            site, "demo", size=(128, 32), COLORTERM="truecolor", JOBNET_THEME="dark"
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
