"""The one list of actions, behind the keys, a row's menu and the palette.

To add an action, write a function of a `Context`, list it here, and give its key a line in `help`.
One that acts on rows needs only a function in `choices`, and an entry made by `_on_rows`.
A key that changes a job is an upper-case one.
"""

from functools import partial

from console.tui.actions import aims, browsing, choices, freezing, menus, prompts, welcome
from console.tui.actions.aims import Aim
from console.tui.actions.base import Action, Context, Run
from console.tui.actions.choices import ChoicesFor
from console.tui.actions.help import show_help
from console.tui.actions.switching import switch
from console.tui.panes.registry import PANES
from console.tui.widgets.canvas import FAR
from console.tui.workspace import Side
from engine.model.commands import Reload


def _on_rows(
    key: str,
    name: str,
    help: str,
    choices_for: ChoicesFor,
    *,
    verb: str = "",
    aim: Aim = aims.as_shown,
    is_repair: bool = False,
) -> Action:
    """An action that asks which of the chosen rows' choices to take. `verb` begins the question."""
    return Action(
        keys=(key,),
        name=name,
        help=help,
        run=partial(prompts.choose, choices_for=choices_for, verb=verb, aim=aim),
        operates=True,
        choices_for=choices_for,
        aim=aim,
        is_repair=is_repair,
    )


def _on_engine(name: str, help: str, run: Run) -> Action:
    """An action for the whole engine. It has no key, so only the palette leads to it."""
    return Action(name=name, help=help, run=run, operates=True)


def _looks(key: str, name: str, help: str, run: Run) -> Action:
    return Action(keys=(key,), name=name, help=help, run=run)


def _unlisted(keys: str, run: Run) -> Action:
    """An action that the palette leaves out. `keys` are separated by spaces."""
    return Action(keys=tuple(keys.split()), run=run)


def _start(context: Context) -> None:
    if context.tree.mirror.jobnets:
        prompts.start(context)
    else:
        welcome.offer_first_jobnet(context)


def _reload(context: Context) -> None:
    prompts.confirm(context, "Reload?", "The files are read now", Reload())


def _show_row_menu(context: Context) -> None:
    menus.show_row_menu(context, ACTIONS)


def _show_palette(context: Context) -> None:
    menus.show_palette(context, ACTIONS)


_OPERATING = (
    Action(
        keys=("H",),
        name="Hold",
        help="or release; on a jobnet, pause or resume",
        run=prompts.hold,
        # From a menu it asks, or a stray Enter would pause a schedule.
        run_from_menu=partial(prompts.choose, choices_for=choices.hold),
        operates=True,
        choices_for=choices.hold,
    ),
    _on_rows(
        "R",
        "Rerun",
        "choose the way, and see which units will run",
        choices.rerun,
        verb="Rerun",
        aim=aims.failed,
        is_repair=True,
    ),
    _on_rows(
        "X", "Kill", "a job, or all of a generation", choices.kill, verb="Kill", aim=aims.under_way
    ),
    _on_rows(
        "I",
        "Interrupt",
        "let running jobs finish, and start no more",
        choices.interrupt,
        verb="Interrupt",
        aim=aims.under_way,
    ),
    Action(
        keys=("S",),
        name="Start",
        help="a new generation, with its parameters",
        run=_start,
        operates=True,
        choices_for=choices.start,
    ),
    _on_rows(
        "M",
        "Mark, skip or delay",
        "set a result, or change what is to come",
        choices.mark_skip_or_delay,
        verb="Change",
        aim=aims.kept_from_starting,
    ),
    _on_rows(
        "A",
        "Acknowledge",
        "a problem; or approve or reject",
        choices.approve_or_acknowledge,
        verb="",  # it depends on the row
        aim=aims.problems,
    ),
    _on_rows(
        "P",
        "Priority",
        "who gets a slot first",
        choices.prioritize,
        verb="Prioritize",
        aim=aims.unfinished,
    ),
    _on_rows("L", "Leave a note", "for the next shift", choices.leave_note),
    _on_rows("U", "Pause until", "a time, and then resume by itself", choices.pause_until),
    _on_rows("B", "Backfill", "the planned starts of past dates", choices.backfill),
    Action(keys=("E",), name="Send an event", run=prompts.send_event, operates=True),
    _on_engine("Freeze", "now or later; no job starts anywhere", freezing.freeze),
    _on_engine("Thaw", "jobs start again", freezing.thaw),
    _on_engine("Call off a freeze", "the next that is planned", freezing.call_off),
    _on_engine("Reload", "the files are read now", _reload),
    _on_engine("Switch", "a standby becomes the active engine", switch),
)

_FINDING = (
    _looks("/", "Filter", "the tree by name or status; in the log, search", browsing.search),
    _looks("s", "Search all logs", "across jobnets and generations", browsing.search_all_logs),
    _looks("!", "Problems only", "", browsing.toggle_problems_only),
    _looks("n", "Next problem", "or match", partial(browsing.find_next, backwards=False)),
    _looks("N", "Previous problem", "or match", partial(browsing.find_next, backwards=True)),
    _looks("*", "Select all", "that the filter has found", browsing.pick_all),
    _looks(" ", "Select row", "to act on several at once", browsing.pick_row),
)

_CHOOSING_PANES = tuple(
    _looks(
        str(position + 1),
        f"{pane.TITLE} pane",
        "",
        partial(browsing.choose_pane_by_number, position=position),
    )
    for position, pane in enumerate(PANES)
)

_VIEWING = (
    _looks("z", "Zoom", "the pane fills the screen", partial(browsing.toggle_zoom, side=Side.PANE)),
    _looks(
        "t", "Tree only", "the tree fills the screen", partial(browsing.toggle_zoom, side=Side.TREE)
    ),
    _looks("f", "Follow", "the log's end, or stay", browsing.toggle_following),
    _looks("w", "Wrap", "the log's long lines", browsing.toggle_wrap),
    _looks("[", "Previous attempt", "", partial(browsing.step_in_time, step=-1)),
    _looks("]", "Next attempt", "", partial(browsing.step_in_time, step=1)),
    _unlisted("+ =", partial(browsing.change_span, step=-1)),
    _unlisted("-", partial(browsing.change_span, step=1)),
    _looks("c", "Copy", "the pane's text to the clipboard", browsing.copy),
    _looks("d", "Theme", "dark or light", browsing.toggle_theme),
)

_GENERAL = (
    _looks("a", "Actions", "for this row", _show_row_menu),
    _unlisted(": ctrl+p", _show_palette),
    Action(keys=("?", "f1"), name="Help", run=show_help),
    Action(keys=("q", "ctrl+c", "ctrl+q"), name="Quit", run=prompts.quit_console),
)

_MOVING = (
    _unlisted("down j", partial(browsing.move, lines=1)),
    _unlisted("up k", partial(browsing.move, lines=-1)),
    _unlisted("pagedown ctrl+f", partial(browsing.move_by_pages, pages=1)),
    _unlisted("pageup ctrl+b", partial(browsing.move_by_pages, pages=-1)),
    _unlisted("end G", partial(browsing.move, lines=FAR)),
    _unlisted("home g", partial(browsing.move, lines=-FAR)),
    _unlisted("right l", partial(browsing.move_sideways, step=1)),
    _unlisted("left h", partial(browsing.move_sideways, step=-1)),
    _unlisted("enter", browsing.go_in),
    _unlisted("escape", browsing.go_back),
    _unlisted("tab", partial(browsing.next_pane, step=1)),
    _unlisted("shift+tab", partial(browsing.next_pane, step=-1)),
)

# Menus and the palette keep this sequence.
ACTIONS = (*_OPERATING, *_FINDING, *_CHOOSING_PANES, *_VIEWING, *_GENERAL, *_MOVING)
ACTION_BY_KEY = {key: action for action in ACTIONS for key in action.keys}
