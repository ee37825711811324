"""Adds to an option of a dialog what its reruns or backfills would run, as the engine foresees."""

from functools import partial

from rich.text import Text

from console import wording
from console.tui.actions.base import Context
from console.tui.actions.offers import MAX_NAMES, listed, target_of
from console.tui.dialogs.options import Option
from console.tui.widgets.canvas import styled
from engine.api.queries import GetUsersOfResult, PreviewBackfill, PreviewRerun
from engine.api.views import PlanRow
from engine.model.commands import Backfill, Command, Rerun
from engine.model.errors import JobnetError, NeedsForce
from engine.model.text import printable
from engine.schedules.clock import local


def add_preview(context: Context, option: Option, commands: list[Command]) -> None:
    """The option's other details must be complete. The engine is asked once it is chosen."""
    foreseeable = [command for command in commands if isinstance(command, Rerun | Backfill)]
    if foreseeable:
        option.on_chosen = _Preview(context, option, foreseeable).fetch


class _Preview:
    """Keeps one line for each of the first commands at the end of an option's details."""

    def __init__(self, context: Context, option: Option, commands: list[Rerun | Backfill]) -> None:
        self._context = context
        self._feed = context.feed
        self._theme = context.theme
        self._details = option.details
        self._first_line = len(option.details)
        self._commands = commands[:MAX_NAMES]
        self._left_out = len(commands) - len(self._commands)
        # The lines of the reruns for which it is not yet known who has used the former result.
        self._lacking_users: dict[int, Text] = {}

    def fetch(self) -> None:
        self._lacking_users = {}
        waiting = Text(self._theme.glyphs("Will run: …"))
        self._details[self._first_line :] = [waiting] * len(self._commands)
        if self._left_out:
            self._details.append(Text(f"{self._left_out} more are not previewed."))
        for number, command in enumerate(self._commands):
            topic = f"preview {number}"
            on_error = partial(self._take_refusal, number)
            if isinstance(command, Rerun):
                take_paths = partial(self._take_paths, number)
                self._feed.ask(topic, PreviewRerun(command), take_paths, on_error)
            else:
                take_starts = partial(self._take_starts, number)
                self._feed.ask(topic, PreviewBackfill(command), take_starts, on_error)

    def _take_paths(self, number: int, paths: list[str]) -> None:
        self._show(number, listed(paths) or "no job")
        self._lacking_users[number] = self._details[self._first_line + number]
        self._ask_for_users()

    def _ask_for_users(self) -> None:
        """The engine looks through all jobnets for these, so ask singly, and only while shown."""
        if not (self._lacking_users and self._context.dialog):
            return
        number = min(self._lacking_users)
        rerun = self._commands[number]
        assert isinstance(rerun, Rerun)
        take_users = partial(self._take_users, number)
        self._feed.ask("users", GetUsersOfResult(rerun), take_users, lambda _: take_users([]))

    def _take_users(self, number: int, users: list[str]) -> None:
        will_run = self._lacking_users.pop(number, None)
        if will_run and users:
            warning = wording.users_of_result(target_of(self._commands[number]), users)
            line = will_run + styled(f"\n{printable(warning)}", self._theme.caution)
            self._details[self._first_line + number] = line
        self._ask_for_users()

    def _take_starts(self, number: int, starts: list[PlanRow]) -> None:
        has_one_a_date = len({start.date for start in starts}) == len(starts)
        names = []
        for start in starts:
            at = "" if has_one_a_date else f"T{local(start.time, start.timezone):%H:%M}"
            names.append(f"{start.date}{at}")
        if names:
            self._show(number, f"{wording.counted(len(names), 'start')}, for {listed(names)}")
        else:
            self._show(number, "nothing")

    def _show(self, number: int, what: str) -> None:
        label = "Will run: "
        if len(self._commands) > 1:
            label = f"Will run for {printable(target_of(self._commands[number]))}: "
        self._details[self._first_line + number] = Text.assemble((label, self._theme.bold), what)

    def _take_refusal(self, number: int, refusal: JobnetError) -> None:
        label = "Not possible"
        if isinstance(refusal, NeedsForce):
            label = "Only if forced, which y asks about"
        words = wording.without_option_hint(str(refusal))
        line = styled(f"{label}: {printable(words)}", self._theme.caution)
        self._details[self._first_line + number] = line
