"""Adds to an option of a dialog which jobs its reruns would run, as the engine foresees it."""

from functools import partial

from rich.text import Text

from console.tui.actions.base import Context
from console.tui.actions.offers import MAX_NAMES, listed
from console.tui.dialogs.options import Option
from console.tui.widgets.canvas import styled
from engine.api.queries import PreviewRerun
from engine.model.commands import Command, Rerun
from engine.model.errors import JobnetError, NeedsForce
from engine.model.text import printable


def add_rerun_preview(context: Context, option: Option, commands: list[Command]) -> None:
    """The option's other details must be complete. The engine is asked once it is chosen."""
    reruns = [command for command in commands[:MAX_NAMES] if isinstance(command, Rerun)]
    if reruns:
        option.on_chosen = _RerunPreview(context, option, reruns).fetch


class _RerunPreview:
    """Keeps one line for each rerun at the end of an option's details."""

    def __init__(self, context: Context, option: Option, reruns: list[Rerun]) -> None:
        self._feed = context.feed
        self._theme = context.theme
        self._details = option.details
        self._first_line = len(option.details)
        self._reruns = reruns

    def fetch(self) -> None:
        waiting = Text(self._theme.glyphs("Will run: …"))
        self._details[self._first_line :] = [waiting] * len(self._reruns)
        for number, rerun in enumerate(self._reruns):
            self._feed.ask(
                f"rerun {number}",
                PreviewRerun(rerun),
                on_answer=partial(self._take_paths, number),
                on_error=partial(self._take_refusal, number),
            )

    def _take_paths(self, number: int, paths: list[str]) -> None:
        label = "Will run: "
        if len(self._reruns) > 1:
            label = f"Will run for {printable(self._reruns[number].target)}: "
        line = Text.assemble((label, self._theme.bold), listed(paths) or "no job")
        self._details[self._first_line + number] = line

    def _take_refusal(self, number: int, refusal: JobnetError) -> None:
        label = "Not possible"
        if isinstance(refusal, NeedsForce):
            label = "Only if forced, which y asks about"
        line = styled(f"{label}: {printable(str(refusal))}", self._theme.caution)
        self._details[self._first_line + number] = line
