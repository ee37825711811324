"""Dialogs. Each names what it will act on, waits for `y`, and is left with Esc."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from console.tui import bars
from console.tui.ink import Ink
from engine.model.text import printable

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    AUTO_FOCUS = ""
    BINDINGS = [Binding("escape", "cancel")]

    def __init__(self, title: str, ink: Ink) -> None:
        super().__init__()
        self.heading, self.ink = title, ink

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def hints(self) -> list[tuple[str, str]]:
        return [("y", "yes"), ("Esc", "cancel")]

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(Text(printable(self.heading)), classes="title")
            with VerticalScroll(can_focus=False):
                yield from self.body()
            yield Static(bars.keys(self.hints(), 76, self.ink), classes="hints")

    def action_cancel(self) -> None:
        self.dismiss(None)


@dataclass
class Option:
    label: str
    explanation: str = ""
    key: str = ""  # chooses it and confirms at once


class Choose(Dialog[int]):
    """One of several options, or just yes if there is only one. `preview` is told of each as it is chosen."""

    BINDINGS = [
        Binding("y,enter", "confirm"),
        Binding("n", "cancel"),
        Binding("down,j,tab", "step(1)"),
        Binding("up,k,shift+tab", "step(-1)"),
    ]

    def __init__(
        self, title: str, options: Sequence[Option], ink: Ink, preview: Callable[["Choose", int], None] | None = None
    ) -> None:
        super().__init__(title, ink)
        self.options, self.chosen, self._preview = options, 0, preview
        self._list, self._detail = Static(), Static(classes="detail")

    def body(self) -> ComposeResult:
        yield from (self._list, self._detail)

    def hints(self) -> list[tuple[str, str]]:
        return [*([("j k", "choose")] if len(self.options) > 1 else []), *super().hints()]

    def on_mount(self) -> None:
        self._detail.display = self._preview is not None
        self.action_step(0)

    def action_step(self, step: int) -> None:
        self.chosen = (self.chosen + step) % len(self.options)
        ink, several = self.ink, len(self.options) > 1
        width = max(len(option.label) for option in self.options)
        lines = []
        for position, option in enumerate(self.options):
            style = ink.cursor if several and position == self.chosen else ink.plain
            lead = ("> " if position == self.chosen else "  ") + f"{option.key} " * bool(option.key) if several else ""
            lines.append(
                Text.assemble((f"{lead}{printable(option.label):<{width}} ", style), " ", (option.explanation, ink.dim))
            )
        self._list.update(Text("\n").join(lines))
        if self._preview:
            self._preview(self, self.chosen)

    def show_detail(self, position: int, text: Text) -> None:
        if position == self.chosen and self.is_attached:
            self._detail.update(text)

    def on_key(self, event: events.Key) -> None:
        for position, option in enumerate(self.options):
            if option.key == event.key:
                event.stop()
                self.dismiss(position)

    def action_confirm(self) -> None:
        self.dismiss(self.chosen)


@dataclass
class Field:
    label: str
    value: str = ""
    placeholder: str = ""
    input: Input = field(init=False)

    def __post_init__(self) -> None:
        self.input = Input(printable(self.value), printable(self.placeholder), compact=True)

    @property
    def result(self) -> str:
        """What could not be shown as it is stays as it was, unless it has been edited."""
        return self.value if self.input.value == printable(self.value) else self.input.value


class Form(Dialog[list[str]]):
    """`y` is a letter while a field is being edited, so Enter leaves the last field, and then `y` confirms."""

    BINDINGS = [Binding("y", "confirm"), Binding("n", "cancel"), Binding("enter,down", "edit")]

    def __init__(self, title: str, fields: list[Field], ink: Ink, edit_first: bool = False) -> None:
        super().__init__(title, ink)
        self._fields, self._edit_first = fields, edit_first

    def body(self) -> ComposeResult:
        for one in self._fields:
            with Horizontal(classes="field"):
                yield Static(Text(self.ink.fit(one.label, 18)), classes="label")
                yield one.input

    def hints(self) -> list[tuple[str, str]]:
        if self.focused:
            return [("Enter", "done with this field"), ("Tab", "next"), ("Esc", "cancel")]
        return [("y", "yes"), ("Tab", "edit"), ("Esc", "cancel")]

    def on_mount(self) -> None:
        self.watch(self, "focused", self._show_hints)
        if self._edit_first:
            self.action_edit()

    def _show_hints(self) -> None:
        self.query_one(".hints", Static).update(bars.keys(self.hints(), 76, self.ink))

    def action_edit(self) -> None:
        self.focus_next()

    def on_input_submitted(self) -> None:
        self.set_focus(None)

    def action_confirm(self) -> None:
        self.dismiss([one.result for one in self._fields])


class Notice(Dialog[None]):
    BINDINGS = [
        Binding("q,enter,question_mark", "cancel"),
        Binding("down,j,pagedown", "scroll(1)"),
        Binding("up,k,pageup", "scroll(-1)"),
    ]

    def __init__(self, title: str, text: Text, ink: Ink) -> None:
        super().__init__(title, ink)
        self._text = text

    def body(self) -> ComposeResult:
        yield Static(self._text)

    def hints(self) -> list[tuple[str, str]]:
        return [("j k", "scroll"), ("Esc", "close")]

    def action_scroll(self, direction: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=4 * direction, animate=False)
