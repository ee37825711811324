"""The dialog that searches the logs of all jobs, and leads to a line that it has found.

There is only one, which keeps its search while it is closed, so that the operator can come back to
it for the next line.
"""

import re
from collections.abc import Callable

from rich.cells import cell_len
from rich.text import Text

from console import wording
from console.tui.data.feed import Feed
from console.tui.data.found_lines import MAX_LINES, FoundLines
from console.tui.dialogs.base import STEPS, Dialog, clicked_item, clicks_item
from console.tui.dialogs.editor import Editor
from console.tui.theme import Theme
from console.tui.widgets.canvas import clamp, highlighted, styled
from console.tui.widgets.hints import Hint
from engine.api.past_queries import SearchLogs
from engine.api.past_views import LogLine

_PROMPT = "/ "
_PAGE = 10
_STEPS = STEPS | {"pagedown": _PAGE, "pageup": -_PAGE}
_LEAD = 12  # characters that stay before a match that is far into its line
_MIN_LINES_SHOWN = 6
_MAX_LINES_SHOWN = 30


class LogFinder(Dialog):
    MAX_WIDTH = 140

    def __init__(self, feed: Feed, theme: Theme, go_to: Callable[[LogLine, str], None]) -> None:
        """`go_to` gets the chosen line, and the text that was sought."""
        super().__init__("", theme)
        self._feed = feed
        self._go_to = go_to
        self._editor = Editor()
        self._found: FoundLines | None = None
        self._chosen = 0
        self._cursors_jobnet = ""
        self._jobnet = ""  # to which the search is narrowed

    def reopen(self, cursors_jobnet: str) -> None:
        self._cursors_jobnet = cursors_jobnet
        self._narrow_to(self._jobnet)
        if self._found:
            self._found.go_on()

    def _narrow_to(self, jobnet: str) -> None:
        self._jobnet = jobnet
        self.title = f"Search the logs of {jobnet or 'all jobnets'}, newest first"

    @property
    def editor(self) -> Editor:
        return self._editor

    @property
    def _query(self) -> SearchLogs:
        return SearchLogs(self._editor.text, self._jobnet, literal=True, ignore_case=True)

    @property
    def _lines(self) -> list[LogLine]:
        """Those that were found for the text as it stands now."""
        if self._found and self._found.query == self._query:
            return self._found.lines
        return []

    def hints(self) -> list[Hint]:
        hints = [Hint("Enter", "search")]
        if self._lines:
            hints = [Hint("Enter", "go to it"), Hint("Up Down", "choose", "down")]
        if self._jobnet:
            hints.append(Hint("Tab", "all jobnets"))
        elif self._cursors_jobnet:
            hints.append(Hint("Tab", f"only {self.theme.clip(self._cursors_jobnet, _LEAD)}"))
        return [*hints, Hint("Esc", "close")]

    def press(self, key: str) -> bool:
        clicked = clicked_item(key)
        if clicked is not None:
            self._chosen = clicked
        if self._lines and (key == "enter" or clicked is not None):
            self._pause()
            self._go_to(self._lines[self._chosen], self._editor.text)
            return True
        if key == "escape":
            self._pause()
        elif key == "enter":
            self._search()
        elif key == "tab":
            self._narrow_to("" if self._jobnet else self._cursors_jobnet)
            self._search()
        elif key in _STEPS:
            self._chosen = clamp(self._chosen + _STEPS[key], 0, len(self._lines) - 1)
        else:
            self._editor.press(key)
        return False

    def _search(self) -> None:
        self._pause()
        self._chosen = 0
        self._found = None
        if self._editor.text:
            self._found = FoundLines(self._feed, self._query)
            self._found.go_on()

    def _pause(self) -> None:
        if self._found:
            self._found.pause()

    def body(self, width: int, height: int) -> list[Text]:
        theme = self.theme
        state = theme.clip(self._state(), width // 2)
        room = width - len(_PROMPT) - cell_len(state)
        typed = self._editor.draw(room, theme)
        typed.truncate(max(0, room), pad=True)
        prompt = Text.assemble((_PROMPT, theme.key), typed, (state, theme.dim))

        wanted = clamp(len(self._lines), _MIN_LINES_SHOWN, _MAX_LINES_SHOWN)
        list_height = clamp(height - 1, 1, wanted)
        lines = self._draw_found(width, list_height)
        return [prompt, *lines] + [Text()] * (list_height - len(lines))

    def _state(self) -> str:
        found = self._found
        if found is None or found.query != self._query:
            return "plain text, in either case"
        if found.error:
            return found.error
        state = wording.counted(len(found.lines), "line")
        if not found.is_over:
            state += " so far, searching"
        elif len(found.lines) >= MAX_LINES:
            state = f"the newest {state}"
        if found.unreadable:
            state += f"; {wording.counted(found.unreadable, 'log')} unreadable"
        return state

    def _draw_found(self, width: int, height: int) -> list[Text]:
        theme = self.theme
        top = clamp(self._chosen - height // 2, 0, len(self._lines) - height)
        shown = self._lines[top : top + height]
        longest = max((cell_len(line.target) for line in shown), default=0)
        target_width = min(longest, width * 2 // 5)

        lines = []
        for position, found in enumerate(shown, start=top):
            is_chosen = position == self._chosen
            line = Text("> " if is_chosen else "  ")
            line.append(theme.fit(found.target, target_width), theme.accent)
            line.append(f" {found.date:%m-%d} ", theme.dim)
            line += self._draw_text(found.text.strip(), width - line.cell_len)
            line.stylize(clicks_item(position))
            lines.append(highlighted(line, width, theme.cursor if is_chosen else theme.plain))
        return lines

    def _draw_text(self, text: str, width: int) -> Text:
        """The line from its start, or from near the match if that would be out of view."""
        sought = re.compile(re.escape(self._editor.text), re.IGNORECASE)
        match = sought.search(text)
        if match and match.start() > _LEAD and cell_len(text[: match.end()]) >= width:
            text = self.theme.glyphs("…") + text[match.start() - _LEAD :]
        drawn = styled(self.theme.clip(text.expandtabs(1), width), self.theme.plain)
        drawn.highlight_regex(sought, self.theme.caution + self.theme.bold)
        return drawn
