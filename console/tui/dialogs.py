"""Dialogs. Each names what it will act on, waits for `y`, and is left with Esc."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.text import Text

from console.tui.bars import Hint
from console.tui.canvas import highlighted, wrapped
from console.tui.editor import Editor
from console.tui.ink import Ink, clicks

_STEPS = {"down": 1, "tab": 1, "up": -1, "shift+tab": -1, "wheel down": 1, "wheel up": -1}
_LETTER_STEPS = _STEPS | {"j": 1, "k": -1}


class Dialog:
    """It has every key while it is open. `press` returns whether that closes it."""

    def __init__(self, title: str, ink: Ink) -> None:
        self.title, self.ink = title, ink

    @property
    def editor(self) -> Editor | None:
        """The line that is being typed, if any."""
        return None

    def hints(self) -> list[Hint]:
        raise NotImplementedError

    def body(self, width: int, height: int) -> list[Text]:
        raise NotImplementedError

    def press(self, key: str) -> bool:
        raise NotImplementedError


@dataclass
class Option:
    label: str
    then: Callable[[], object]
    explanation: str = ""
    key: str = ""  # chooses it and confirms at once


def _listed(
    options: Sequence[Option], chosen: int, width: int, height: int, ink: Ink
) -> list[Text]:
    top, keyed = (
        max(0, min(chosen - height // 2, len(options) - height)),
        any(one.key for one in options),
    )
    shown = options[top : top + height]
    labels = min(
        width - 2, max((cell_len(one.label) for one in shown if one.explanation), default=0)
    )
    lines = []
    for position, option in enumerate(shown, top):
        line = Text.assemble(
            "> " if position == chosen else "  ",
            (f"{option.key:<2}" * keyed, ink.key),
            ink.fit(option.label, labels if option.explanation else width),
            (f"  {ink.clip(option.explanation, width - labels - 4 - 2 * keyed)}", ink.dim),
        )
        line.stylize(clicks(f"option {position}"))
        lines.append(highlighted(line, width, ink.cursor if position == chosen else ink.plain))
    return lines


class Choose(Dialog):
    """One of several options, or just yes. Only `y` confirms, so that no stray Enter kills a job."""

    def __init__(
        self, title: str, options: Sequence[Option], ink: Ink, harmless: bool = False
    ) -> None:
        super().__init__(title, ink)
        self.options, self.chosen = options, 0
        self.details: dict[int, list[Text]] = {}  # by option
        self.on_chosen: Callable[[int], None] = lambda _: None
        self._confirming = ("y", "enter") if harmless else ("y",)
        self._tallest = 0  # the box must not jump as the choice moves

    def hints(self) -> list[Hint]:
        return [
            Hint("y", "yes"),
            *[Hint("j k", "choose", "j")] * (len(self.options) > 1),
            Hint("Esc", "cancel"),
        ]

    def body(self, width: int, height: int) -> list[Text]:
        ink, only = self.ink, self.options[0]
        details = [
            row for line in self.details.get(self.chosen, ()) for row in wrapped(line, width)
        ]
        if len(self.options) == 1:
            lines = wrapped(
                Text(only.label + f": {only.explanation}" * bool(only.explanation)), width
            )
        else:
            lines = _listed(
                self.options, self.chosen, width, max(1, height - 3 * bool(details)), ink
            )
        lines += [Text(), *details] if details else []
        if len(lines) > height > 1:
            lines[height - 1 :] = [
                Text.assemble((f"and {len(lines) - height + 1} more lines", ink.dim))
            ]
        self._tallest = min(height, max(self._tallest, len(lines)))
        return lines + [Text()] * (self._tallest - len(lines))

    def press(self, key: str) -> bool:
        option = next((one for one in self.options if one.key == key), None)
        if option := self.options[self.chosen] if key in self._confirming else option:
            option.then()
            return True
        if key in _LETTER_STEPS or key.startswith("option "):
            self.chosen = (
                self.chosen + _LETTER_STEPS[key] if key in _LETTER_STEPS else int(key[7:])
            ) % len(self.options)
            self.on_chosen(self.chosen)
        return key in ("n", "q")


class Menu(Dialog):
    """Leads to an action, which then asks for itself. With `find`, its options follow what is typed."""

    def __init__(
        self,
        title: str,
        options: list[Option],
        ink: Ink,
        find: Callable[[str], list[Option]] | None = None,
    ) -> None:
        super().__init__(title, ink)
        self._options, self._find, self._chosen = options, find, 0
        self._editor, self._typed = Editor() if find else None, ""

    @property
    def editor(self) -> Editor | None:
        return self._editor

    def hints(self) -> list[Hint]:
        moving = Hint("Up Down", "choose", "down") if self._editor else Hint("j k", "choose", "j")
        return [Hint("Enter", "do it"), moving, Hint("Esc", "close")]

    def _current(self) -> list[Option]:
        if self._find and self._editor and self._editor.text != self._typed:
            self._options, self._typed, self._chosen = (
                self._find(self._editor.text),
                self._editor.text,
                0,
            )
        return self._options

    def body(self, width: int, height: int) -> list[Text]:
        if not self._editor:
            return _listed(self._options, self._chosen, width, height, self.ink)
        room = max(1, min(12, height - 1))
        lines = _listed(self._current(), self._chosen, width, room, self.ink) or [
            Text("  Nothing matches.")
        ]
        prompt = Text.assemble((": ", self.ink.key), self._editor.line(width - 2, self.ink))
        return [prompt, *lines, *[Text()] * (room - len(lines))]

    def press(self, key: str) -> bool:
        options, steps = self._current(), _STEPS if self._editor else _LETTER_STEPS
        if key in steps:
            self._chosen = (self._chosen + steps[key]) % max(1, len(options))
        elif options and (key == "enter" or key.startswith("option ")):
            options[self._chosen if key == "enter" else int(key[7:])].then()
            return True
        elif self._editor:
            self._editor.press(key)
        elif option := next((one for one in options if one.key == key), None):
            option.then()
            return True
        return not self._editor and key in ("q", "a")


class Form(Dialog):
    """`y` is a letter while a field is being edited, so Enter leaves the field, and then `y` confirms."""

    def __init__(
        self,
        title: str,
        fields: dict[str, str],
        ink: Ink,
        then: Callable[[dict[str, str]], None],
        edit: bool = False,
    ) -> None:
        """`then` raises ValueError to have the form mended."""
        super().__init__(title, ink)
        self._fields = {label: Editor(value) for label, value in fields.items()}
        self._then, self._at, self._editing, self._error = then, 0 if edit else -1, edit, ""

    @property
    def editor(self) -> Editor | None:
        return list(self._fields.values())[self._at] if self._editing else None

    def hints(self) -> list[Hint]:
        if self._editing:
            return [Hint("Enter", "done"), Hint("Tab", "next field"), Hint("Esc", "cancel")]
        return [Hint("y", "yes"), Hint("Tab", "edit"), Hint("Esc", "cancel")]

    def body(self, width: int, height: int) -> list[Text]:
        ink, labels, lines = self.ink, min(width // 3, max(map(cell_len, self._fields))), []
        for position, (label, editor) in enumerate(self._fields.items()):
            room, is_edited = width - labels - 4, editor is self.editor
            value = editor.line(room, ink) if is_edited else Text(ink.clip(editor.text, room))
            head = Text.assemble(
                "> " if is_edited else "  ", (ink.fit(label, labels), ink.dim), "  "
            )
            lines.append(head + highlighted(value, room, ink.resting_cursor))
            lines[-1].stylize(clicks(f"option {position}"))
        error = [
            Text(),
            *wrapped(Text.assemble((ink.clip(self._error, 200), ink.bad)), width),
        ] * bool(self._error)
        room = max(1, height - len(error))
        return lines[max(0, self._at - room + 1) :][:room] + error

    def press(self, key: str) -> bool:
        if key in _STEPS or key.startswith("option "):
            at = max(-1, self._at + _STEPS[key]) if key in _STEPS else int(key[7:])
            self._at = at % len(self._fields)
            self._editing = True
        elif key == "enter":
            self._at, self._editing = max(0, self._at), not self._editing
        elif self.editor:
            self.editor.press(key)
        elif key == "y":
            try:
                self._then({label: editor.text for label, editor in self._fields.items()})
            except ValueError as error:
                self._error = str(error)
            else:
                return True
        return not self._editing and key == "n"


class Notice(Dialog):
    def __init__(self, title: str, text: Callable[[int], list[Text]], ink: Ink) -> None:
        super().__init__(title, ink)
        self._text, self._top, self._scrolls = text, 0, False

    def hints(self) -> list[Hint]:
        return [*[Hint("j k", "scroll for more", "j")] * self._scrolls, Hint("Esc", "close")]

    def body(self, width: int, height: int) -> list[Text]:
        lines = self._text(width)
        self._top, self._scrolls = max(0, min(self._top, len(lines) - height)), len(lines) > height
        return lines[self._top : self._top + height]

    def press(self, key: str) -> bool:
        self._top += 3 * (
            _LETTER_STEPS | {"pagedown": 5, " ": 5, "pageup": -5, "G": 999, "g": -999}
        ).get(key, 0)
        return key in ("q", "enter", "?")


class Prompt(Dialog):
    """A line in the footer's place, which leaves the screen in view."""

    def __init__(
        self, title: str, text: str, ink: Ink, then: Callable[[str], None], live: bool = False
    ) -> None:
        """If it is live, `then` is told of each change, and of an empty line at Esc."""
        super().__init__(title, ink)
        self._editor, self._then, self._live = Editor(text), then, live

    @property
    def editor(self) -> Editor:
        return self._editor

    def body(self, width: int, height: int) -> list[Text]:
        return [
            Text.assemble(
                (f" {self.title} /", self.ink.key), self._editor.line(width - 14, self.ink)
            )
        ]

    def press(self, key: str) -> bool:
        self._editor.press(key)
        if self._live or key == "enter":
            self._then("" if key == "escape" else self._editor.text)
        return key in ("enter", "down", "up")
