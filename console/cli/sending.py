"""Sends an operator's command to the engine, and prints what came of it."""

from typing import Any

from console.cli import json_forms, options, output
from console.connection import ask
from engine.api.client import Client
from engine.api.queries import GetGeneration
from engine.model.commands import Command, CommandResult
from engine.model.target import Target


def send(command: Command, note: str, as_json: bool) -> None:
    """Have the engine carry out the command, and print its result."""
    client = options.client()
    print_result(client, client.tell(command, note), as_json)


def print_result(client: Client, result: CommandResult, as_json: bool) -> None:
    """Print the message or, as JSON, also the generation as the command has left it."""
    if as_json:
        output.print_json(_result_json(client, result))
    else:
        output.say(result.message)
    print_warning(result)


def print_warning(result: CommandResult) -> None:
    if result.warning:
        output.say(f"jobnet: {result.warning}", err=True)


def _result_json(client: Client, result: CommandResult) -> dict[str, Any]:
    fields = {"target": result.target or None, "message": result.message}
    if not result.generation:
        return fields
    view = ask(client, GetGeneration(str(Target(result.jobnet, result.generation))))
    return json_forms.generation_json(view) | fields
