"""An operator at the console, through Textual's pilot.

The app runs only while one of the operator's methods is in progress. Most of them return the
operator, so that a test can say in one line what is done and what is then seen.
"""

import asyncio
import re

from textual import events

from console.tui.app import Console
from tests.harness import until

_KEY_NAMES = {" ": "space"}
_KEY = re.compile(r"<([a-z+]+)>|(.)")


class Operator:
    def __init__(self, site, size=(80, 24), **options):
        self._runner = asyncio.Runner()
        self.app = self._run(self._make(site, options))
        self._session = self.app.run_test(size=size)
        self.pilot = self._run(self._session.__aenter__())
        self.waits(lambda: self.app.outline.mirror.board, "the first board")

    async def _make(self, site, options):
        return Console(site.folders, **options)

    def _run(self, coroutine):
        return self._runner.run(coroutine)

    def close(self):
        try:
            self._run(self._session.__aexit__(None, None, None))
        finally:
            self._runner.close()

    def press(self, *keys):
        self._run(self.pilot.press(*keys))
        return self

    def type(self, text):
        """All at once, as it comes over a slow link. Names of keys are in <>."""
        for name, character in _KEY.findall(text):
            if name:
                self.post(events.Key(name, None))
            else:
                self.post(events.Key(_KEY_NAMES.get(character, character), character))
        self._run(self.pilot.pause(0))
        return self

    def post(self, event):
        self.app.post_message(event)

    def click(self, text, **options):
        """Click on the first cell of the text, once that is on the screen."""

        def find():
            for y, line in enumerate(self.lines):
                if text in line:
                    return line.index(text), y
            return None

        self._run(self.pilot.click(offset=self.waits(find, text), **options))
        return self

    def turn_wheel(self, x, y, down=True):
        kind = events.MouseScrollDown if down else events.MouseScrollUp
        self.post(kind(None, x, y, 0, 0, 0, False, False, False))
        return self

    def resize(self, *size):
        self._run(self.pilot.resize_terminal(*size))
        return self

    @property
    def strips(self):
        async def render():
            return self.app.screen._compositor.render_strips()

        return self._run(render())

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.strips]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def cursor(self):
        cursor = self.app.tree_view.cursor
        return cursor.target if cursor else None

    def waits(self, condition, what="the condition"):
        def look():
            self._run(asyncio.sleep(0.02))
            return condition()

        return until(look, lambda: f"{what}, at this screen:\n{self.text}\n")

    def sees(self, *patterns):
        """`*` stands for anything within a line."""
        self.waits(lambda: all(map(self.shows, patterns)), patterns)
        return self

    def misses(self, pattern):
        self.waits(lambda: not self.shows(pattern), f"the end of {pattern}")
        return self

    def shows(self, pattern):
        regex = ".*".join(re.escape(piece) for piece in pattern.split("*"))
        return re.search(regex, self.text) is not None

    def is_at(self, target):
        self.waits(lambda: self.cursor == target, f"the cursor at {target}")
        return self

    def goes_to(self, target):
        return self.type(f":{target}<enter>").is_at(target)
