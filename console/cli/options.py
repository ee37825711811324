"""The options and arguments that commands share, and the folders that they name.

`-C`, `--state`, `--profile` and `--ascii` may stand before the subcommand, so they are not passed
to its function. They are kept in click's `ctx.meta`, which all contexts of one invocation share,
and are read through `folders`, `client` and `wants_ascii`.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from engine.api import suggestions
from engine.api.client import Client
from engine.api.folders import (
    Folders,
    check_owner,
    default_definitions,
    locate,
    locate_definitions,
    profile_variable,
)
from engine.api.pairing import read_owner
from engine.model.dates import parse_business_date
from engine.model.durations import TimeOfDay, parse_duration
from engine.model.errors import JobnetError, Misuse, Refusal
from engine.model.profiles import SETTINGS_FILE, parse_profile
from engine.model.target import parse_dated_start

F = TypeVar("F", bound=Callable[..., Any])

_COMPLETION_TIMEOUT = 2.0
_LOCATED = "located"  # the key in `ctx.meta` of the folders that were last found


def _keep_in_context(ctx: click.Context, option: click.Parameter, value: str | bool | None) -> None:
    was_given = value is not None and value is not False
    if was_given and option.name:
        ctx.meta[option.name] = value


def _folder_option(flag: str, name: str, help_text: str) -> Callable[[F], F]:
    return click.option(
        flag,
        name,
        type=click.Path(file_okay=False, readable=False),
        metavar="DIR",
        expose_value=False,
        callback=_keep_in_context,
        help=help_text,
    )


def folder_options(function: F) -> F:
    """Add `-C`, `--state` and `--profile`."""
    function = click.option(
        "--profile",
        type=Parsed("name", parse_profile),
        expose_value=False,
        callback=_keep_in_context,
        help="Lay _settings.NAME.toml over the settings [JOBNET_PROFILE].",
    )(function)
    function = _folder_option("--state", "state", "The state folder [JOBNET_STATE].")(function)
    return _folder_option("-C", "definitions", "The definitions folder [JOBNET_DIR].")(function)


def command(
    name: str | None = None, **settings: Any
) -> Callable[[Callable[..., Any]], click.Command]:
    """Like `click.command`, and the command also takes `folder_options` after its name."""

    def decorate(function: Callable[..., Any]) -> click.Command:
        return folder_options(click.command(name, context_settings=settings)(function))

    return decorate


def folders(of_file: Path | None = None, create: bool = False, checked: bool = True) -> Folders:
    """Return the folders that this command is about.

    With `of_file`, the definitions folder holds that file, directly or in a group. `create` makes
    the default definitions folder; one that was named must exist. Unless `checked` is false, a
    state that belongs to another definitions folder is refused.
    """
    given = click.get_current_context().meta
    definitions = given.get("definitions")
    if of_file:
        definitions = definitions_folder_of(of_file.parent).absolute()
    try:
        found = locate(definitions, given.get("state"), given.get("profile"))
        given[_LOCATED] = found
        if checked:
            check_owner(found)
        if create and _is_default_folder(found):
            found.definitions.mkdir(0o755, parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(f"cannot use {error.filename or 'the folders'}: {error.strerror}") from None
    # With a named state, its history can be read even though its definitions have gone.
    must_exist = found.definitions_are_named and not found.state_is_named
    if must_exist and not os.path.isdir(found.definitions):
        raise Misuse(
            f"the definitions folder {found.definitions} does not exist, or cannot be entered"
        )
    return found


def _is_default_folder(found: Folders) -> bool:
    return not found.definitions_are_named and found.definitions == default_definitions().resolve()


def definitions_folder() -> Path:
    """Return the definitions folder, for a command that has no use for a state."""
    given = click.get_current_context().meta
    return locate_definitions(given.get("definitions"), given.get("state"))


def definitions_folder_of(folder: Path) -> Path:
    """Return the definitions folder of which this one is a group, or else this one."""
    from engine.definitions import groups

    return groups.definitions_folder_of(folder, _groups_in_force)


def _groups_in_force(folder: Path) -> tuple[str, ...]:
    """Those of the folder's state, whose settings may have gone missing."""
    from console.connection import stored_engine_state

    with suppress(JobnetError, OSError):
        given = click.get_current_context().meta
        found = locate(folder, given.get("state"), given.get("profile"))
        owner = read_owner(found.state)
        if owner and owner.folder == found.definitions and (engine := stored_engine_state(found)):
            return engine.settings.groups
    return ()


def profile_of(folder: Path) -> str:
    """Return the profile under which to read a folder, for a command that can do without a state.

    Unless one is named, it is that of the folder's state.
    """
    given = click.get_current_context().meta
    named: str | None = given.get("profile", profile_variable(folder, given.get("state")))
    if named is not None:
        return named
    with suppress(JobnetError):
        return folders(of_file=folder / SETTINGS_FILE).profile
    return ""


def client() -> Client:
    """Return a client for this command's folders. It connects when it is first used."""
    found = folders()
    if _is_default_folder(found) and not os.path.isdir(found.definitions):
        _warn_of_missing_default(found.definitions)
    return Client(found)


def _warn_of_missing_default(folder: Path) -> None:
    """Whoever forgot to name their folder must not take "There are no problems" at its word."""
    given = click.get_current_context().meta
    if "warned_of_default" not in given:
        given["warned_of_default"] = True
        advice = "name your definitions folder with -C or JOBNET_DIR"
        click.echo(f"jobnet: {folder} does not exist; {advice}", err=True)


def addressed(sentence: str) -> str:
    """Return a sentence of the command's own, with what it suggests made to mean its folders."""
    given = click.get_current_context().meta
    if _LOCATED not in given:
        with suppress(JobnetError):
            folders(checked=False)
    if _LOCATED not in given:
        return sentence
    return suggestions.addressed(sentence, given[_LOCATED])


def wants_ascii() -> bool:
    """Whether `--ascii` was given."""
    context = click.get_current_context(silent=True)
    return context is not None and "ascii" in context.meta


def _set_log_level(_context: click.Context, _option: click.Parameter, level: str | None) -> None:
    """Set the level on jobnet's logger, where any engine that this process starts finds it."""
    if level:
        import logging

        logging.getLogger("jobnet").setLevel(level.upper())


class Parsed(click.ParamType):  # type: ignore[type-arg]  # generic only in recent versions
    """A type of option, made of a function that reads text or raises ValueError."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


class DateOption(NamedTuple):
    """What `--date` names: a business date, and perhaps one of its several planned starts."""

    day: date | None = None
    time: TimeOfDay | None = None


def pairs(
    form: str, parse_value: Callable[[str], Any] = str, key_may_hold_equals: bool = False
) -> Parsed:
    """Return the type of an option such as `NAME=VALUE`, which is its `form` in messages."""

    def parse(text: str) -> tuple[str, Any]:
        if key_may_hold_equals:
            key, equals, value = text.rpartition("=")
        else:
            key, equals, value = text.partition("=")
        if not equals or not key:
            raise ValueError(f'"{text}" is not {form}')
        return key, parse_value(value)

    return Parsed(form, parse)


def _complete_target(ctx: click.Context, _argument: click.Parameter, typed: str) -> list[str]:
    """Offer the shell the jobnets' names, and after a slash their units."""
    with suppress(JobnetError, OSError):
        found = locate(ctx.meta.get("definitions"), ctx.meta.get("state"), ctx.meta.get("profile"))
        return sorted(target for target in _targets(found, typed) if target.startswith(typed))
    return []


def _targets(found: Folders, typed: str) -> list[str]:
    from console.connection import ask
    from engine.api.queries import GetGeneration

    generation, slash, _ = typed.partition("/")
    if not slash:
        return _jobnet_names(found)
    view = ask(Client(found, _COMPLETION_TIMEOUT), GetGeneration(generation))
    return [f"{generation}/{unit.path}" for unit in view.units]


def _jobnet_names(found: Folders) -> list[str]:
    from engine.definitions.groups import written_patterns
    from engine.definitions.root_files import root_files

    return list(root_files(found.definitions, written_patterns(found.definitions)).by_name)


class _JobnetFile(click.Path):
    """Most commands take a jobnet's name, so people give that to these too."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not os.path.lexists(value) and os.path.isfile(f"{value}.toml"):
            raise Misuse(f"there is no file {value}; did you mean {value}.toml?")
        return super().convert(value, param, ctx)


DATE = Parsed("date", parse_business_date)
DATE_AND_TIME = Parsed("date", lambda text: DateOption(*parse_dated_start(text)))
DURATION = Parsed("duration", parse_duration)
FILE = click.Path(path_type=Path, readable=False)
JOBNET_FILE = _JobnetFile(path_type=Path, readable=False)
SET_ID = click.IntRange(1, 2**62)

target = click.argument("target", shell_complete=_complete_target)
name = click.argument("name", shell_complete=_complete_target)
optional_name = click.argument("name", default="", required=False, shell_complete=_complete_target)

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
note = click.option("--note", default="", help="Why; it shows in status, and is audited.")
params = click.option(
    "-p", "--param", "params", type=pairs("NAME=VALUE"), multiple=True, help="Give a parameter."
)
date_of_start = click.option(
    "--date",
    "dated",
    type=DATE_AND_TIME,
    callback=lambda _context, _option, given: given or DateOption(),
    help="The business date; with a time, as in 2027-01-04T03:00, one of its several starts.",
)
since = click.option(
    "--since",
    default="",
    metavar="TIME",
    help='From this time on, or so long ago: "2027-01-04", "22:00", "12h".',
)
until = click.option("--until", default="", metavar="TIME", help="Up to this time, or so long ago.")
group = click.option(
    "--group", default="", metavar="GROUP", help="Only the jobnets of this group and its subgroups."
)
problems = click.option(
    "--problems",
    is_flag=True,
    help="Every problem that it can act on, oldest date first. Targets are then jobnets' names.",
)
dry_run = click.option(
    "--dry-run", is_flag=True, help="Print what it would do, and change nothing."
)
force = click.option("--force", is_flag=True, help="Even if that repeats a job with once = true.")
ascii_only = click.option(
    "--ascii",
    is_flag=True,
    expose_value=False,
    callback=_keep_in_context,
    help="Draw with ASCII characters only.",
)
log_level = click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    metavar="LEVEL",
    expose_value=False,
    callback=_set_log_level,
    help="How much the engine logs: debug, info, warning or error.",
)


def targets(metavar: str) -> Callable[[F], F]:
    """Add an argument for any number of targets."""
    return click.argument("targets", nargs=-1, metavar=metavar, shell_complete=_complete_target)


def action(function: F) -> F:
    """Add the options of every command that changes something: `--note` and `--json`."""
    return note(as_json(function))
