"""The options that commands share."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click

from engine.api.client import Client
from engine.api.folders import Folders, locate
from engine.model.dates import parse_business_date
from engine.model.durations import parse_duration
from engine.model.errors import JobnetError, Misuse

F = TypeVar("F", bound=Callable[..., Any])


def _remember(ctx: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        ctx.meta[option.name or ""] = value


def folder_options(function: F) -> F:
    """They are taken before or after the command."""
    common: dict[str, Any] = {"type": click.Path(file_okay=False, readable=False), "metavar": "DIR"}
    common |= {"expose_value": False, "callback": _remember}
    function = click.option("--state", help="The state folder [JOBNET_STATE].", **common)(function)
    return click.option("-C", "definitions", help="The definitions folder [JOBNET_DIR].", **common)(
        function
    )


def command(name: str | None = None) -> Callable[[Callable[..., Any]], click.Command]:
    def decorate(function: Callable[..., Any]) -> click.Command:
        made = click.command(name)(function)
        return folder_options(made)

    return decorate


def folders(of_file: Path | None = None, create: bool = False) -> Folders:
    """`create` makes the default definitions folder; one that was named must exist."""
    meta = click.get_current_context().meta
    found = locate(
        of_file.absolute().parent if of_file else meta.get("definitions"), meta.get("state")
    )
    if not (of_file or "definitions" in meta or os.environ.get("JOBNET_DIR")):
        if create:
            found.definitions.mkdir(0o755, parents=True, exist_ok=True)
    elif not os.path.isdir(found.definitions) and not found.state_is_named:
        raise Misuse(
            f"the definitions folder {found.definitions} does not exist, or cannot be entered"
        )
    return found


def client() -> Client:
    return Client(folders())


class _Parsed(click.ParamType):  # type: ignore[type-arg]  # generic only in recent versions
    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


def pairs(name: str, parse: Callable[[str], Any] = str, last: bool = False) -> _Parsed:
    """`last` splits at the last equals sign, for keys that may hold one."""

    def split(text: str) -> tuple[str, Any]:
        key, equals, value = text.rpartition("=") if last else text.partition("=")
        if not equals or not key:
            raise ValueError(f'"{text}" is not {name}')
        return key, parse(value)

    return _Parsed(name, split)


def _complete(ctx: click.Context, _: click.Parameter, begun: str) -> list[str]:
    """Jobnets' names, and after a slash their units."""
    from console.connection import ask
    from engine.api.queries import GetGeneration

    with suppress(JobnetError, OSError):
        found = locate(ctx.meta.get("definitions"), ctx.meta.get("state"))
        head, slash, _rest = begun.partition("/")
        if slash:
            options = [
                f"{head}/{unit.path}" for unit in ask(Client(found, 2), GetGeneration(head)).units
            ]
        else:
            options = [file.stem for file in found.definitions.glob("[!_.]*.toml")]
        return sorted(option for option in options if option.startswith(begun))
    return []


DATE = _Parsed("date", parse_business_date)
DURATION = _Parsed("duration", parse_duration)
FILE = click.Path(path_type=Path, readable=False)

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
note = click.option("--note", default="", help="Why; it is kept in the audit trail.")
target = click.argument("target", shell_complete=_complete)
name = click.argument("name", shell_complete=_complete)
optional_name = click.argument("name", default="", required=False, shell_complete=_complete)
params = click.option(
    "-p", "--param", "params", type=pairs("NAME=VALUE"), multiple=True, help="Give a parameter."
)


def action(function: F) -> F:
    return note(as_json(function))
