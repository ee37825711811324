"""Sends an operator's command to the engine, and prints what came of it."""

from contextlib import suppress
from typing import Any, NamedTuple

from console import wording
from console.cli import json_forms, options, output
from console.connection import ask
from engine.api.client import Client
from engine.api.queries import GetGeneration, GetUsersOfResult
from engine.model.commands import Command, CommandResult, Rerun
from engine.model.errors import JobnetError
from engine.model.target import Target


class Told(NamedTuple):
    """What came of a command."""

    result: CommandResult
    used_by: list[str] | None = None  # of a rerun: who has gone on with the former result

    def extra_json(self) -> dict[str, Any]:
        return {} if self.used_by is None else {"used_by": self.used_by}


def send(command: Command, note: str, as_json: bool) -> None:
    """Have the engine carry out the command, and print its result."""
    client = options.client()
    print_result(client, tell(client, command, note), as_json)


def tell(client: Client, command: Command, note: str) -> Told:
    if not isinstance(command, Rerun):
        return Told(client.tell(command, note))
    used_by: list[str] = []
    with suppress(JobnetError):  # The rerun's own answer is the one that counts.
        used_by = client.ask(GetUsersOfResult(command))
    return Told(client.tell(command, note), used_by)


def print_result(client: Client, told: Told, as_json: bool) -> None:
    """Print the message or, as JSON, also the generation as the command has left it."""
    if as_json:
        output.print_json(_result_json(client, told.result) | told.extra_json())
    else:
        output.say(told.result.message)
    print_warning(told)


def print_warning(told: Told) -> None:
    if told.result.warning:
        output.say(f"jobnet: {told.result.warning}", err=True)
    print_users(told.result.target, told.used_by or [])


def print_users(target: str, used_by: list[str]) -> None:
    if used_by:
        output.say(f"jobnet: {wording.users_of_result(target, used_by)}", err=True)


def _result_json(client: Client, result: CommandResult) -> dict[str, Any]:
    fields = {"target": result.target or None, "message": result.message}
    if not result.generation:
        return fields
    view = ask(client, GetGeneration(str(Target(result.jobnet, result.generation))))
    return json_forms.generation_json(view) | fields
