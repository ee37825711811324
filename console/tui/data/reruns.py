"""Leaves out those of several reruns that another takes in, as the command line does.

The engine would refuse them, since their units are waiting by then. An operator who is told
"not done" of a job that has in fact run again would run it a third time.
"""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from engine.api.client import Client
from engine.api.queries import SelectTargets
from engine.model.commands import Command, CommandResult, Rerun
from engine.model.errors import JobnetError


def without_repeats(client: Client, commands: list[Command]) -> Iterator[Command | CommandResult]:
    """Yield each command as it is to be sent, or its result if it need not be."""
    covered = _covered(client, commands)
    left_out: Counter[str] = Counter()
    for command in commands:
        if not isinstance(command, Rerun):
            yield command
            continue
        generation = command.target.partition("/")[0]
        if command.target in covered:
            left_out[generation] += 1
            yield CommandResult(covered[command.target])
        elif command.seen is None:
            yield command
        else:  # Its stamp counts on every earlier rerun of its generation.
            yield replace(command, seen=command.seen - left_out[generation])


def _covered(client: Client, commands: list[Command]) -> dict[str, str]:
    """The engine's words for each such target. The reruns of one question all have one mode."""
    reruns = [command for command in commands if isinstance(command, Rerun)]
    if len(reruns) <= 1:
        return {}
    targets = tuple(rerun.target for rerun in reruns)
    try:
        selection = client.ask(SelectTargets(replace(reruns[0], seen=None), targets))
    except JobnetError:  # The reruns themselves will say what is wrong.
        return {}
    return {entry.target: entry.message for entry in selection.targets if entry.is_covered}
