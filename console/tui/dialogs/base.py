"""What all dialogs have in common, and the names of the inputs that are not real keys."""

from abc import ABC, abstractmethod

from rich.style import Style
from rich.text import Text

from console.tui.dialogs.editor import Editor
from console.tui.theme import Theme, clicks
from console.tui.widgets.hints import Hint

# The mouse and the clipboard reach a dialog as keys with these names.
WHEEL_DOWN = "wheel down"
WHEEL_UP = "wheel up"
PASTED = "paste"
NOTE_CLICKED = "note"
_ITEM_CLICKED = "item "

# The keys that move through a list, and by how much. Letters do so only where nothing is typed.
STEPS = {"down": 1, "tab": 1, WHEEL_DOWN: 1, "up": -1, "shift+tab": -1, WHEEL_UP: -1}
STEPS_WITH_LETTERS = STEPS | {"j": 1, "k": -1}


def clicks_item(position: int) -> Style:
    """The style for an option or a field that can be clicked."""
    return clicks(f"{_ITEM_CLICKED}{position}")


def clicked_item(key: str) -> int | None:
    """The position of the option or field, if the key stands for a click on one."""
    if key.startswith(_ITEM_CLICKED):
        return int(key.removeprefix(_ITEM_CLICKED))
    return None


class Dialog(ABC):
    IN_FOOTER = False  # it is one line in the footer's stead, and not a box over the screen
    MAX_WIDTH = 80  # of the box

    def __init__(self, title: str, theme: Theme) -> None:
        self.title = title
        self.theme = theme

    @property
    def editor(self) -> Editor | None:
        """The line that is being typed, which is where pasted text goes."""
        return None

    @abstractmethod
    def hints(self) -> list[Hint]:
        """The keys that work now."""

    @abstractmethod
    def body(self, width: int, height: int) -> list[Text]:
        """The lines between the title and the hints."""

    @abstractmethod
    def press(self, key: str) -> bool:
        """Take a key, and return whether it closes the dialog. Esc does so in any case."""
