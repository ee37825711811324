"""The commands that change a generation, a unit or a jobnet. `rerun` has a module of its own."""

import click

from console.cli import options
from console.cli.sending import send
from engine.model import commands
from engine.model.errors import Misuse
from engine.model.limits import MAX_PRIORITY
from engine.model.status import Status


@options.command()
@options.target
@options.action
def hold(target: str, note: str, as_json: bool) -> None:
    """Keep a unit or a generation from starting.

    What is running goes on.
    """
    send(commands.Hold(target=target), note, as_json)


@options.command()
@options.target
@options.action
def release(target: str, note: str, as_json: bool) -> None:
    """Lift a hold, whether an operator's or the engine's own.

    It also lets a suspended order try its node again, and ends a generation's wait for a failure
    to be mended or for the other members of its set.
    """
    send(commands.Release(target=target), note, as_json)


@options.command()
@options.target
@options.action
def kill(target: str, note: str, as_json: bool) -> None:
    """Kill a job with all its processes, or a whole jobnet."""
    send(commands.Kill(target=target), note, as_json)


@options.command()
@options.target
@options.action
def interrupt(target: str, note: str, as_json: bool) -> None:
    """Let a jobnet's running jobs finish, and start nothing more."""
    send(commands.Interrupt(target=target), note, as_json)


@options.command()
@options.target
@options.action
def approve(target: str, note: str, as_json: bool) -> None:
    """Let an approval pass."""
    send(commands.Approve(target=target), note, as_json)


@options.command()
@options.target
@options.action
def reject(target: str, note: str, as_json: bool) -> None:
    """Fail an approval."""
    send(commands.Reject(target=target), note, as_json)


@options.command()
@options.optional_target
@click.option("--all", "all_of_jobnet", is_flag=True, help="Every problem of the jobnet.")
@click.option("--engine", "of_engine", is_flag=True, help="The problems of the engine itself.")
@options.action
def ack(target: str, all_of_jobnet: bool, of_engine: bool, note: str, as_json: bool) -> None:
    """Take a problem off the list, without mending it.

    TARGET is a generation, or a jobnet that has problems of its own, such as a broken file.
    """
    if of_engine and target:
        raise Misuse("give a target or --engine, but not both")
    if not of_engine and not target:
        raise Misuse("say whose problem, as in `jobnet ack payroll@3`, or give --engine")
    send(commands.Ack(target=target, all=all_of_jobnet and not of_engine), note, as_json)


@options.command()
@options.target
@click.argument(
    "result", type=click.Choice(["succeeded", "warning", "failed"], case_sensitive=False)
)
@options.action
def mark(target: str, result: str, note: str, as_json: bool) -> None:
    """Set the result of a job that has no live process.

    It keeps its code and starts no recovery. What it blocked continues on `jobnet rerun`.
    """
    send(commands.Mark(Status(result), target=target), note, as_json)


@options.command()
@options.target
@click.option("--undo", is_flag=True, help="Take the skip back.")
@options.action
def skip(target: str, undo: bool, note: str, as_json: bool) -> None:
    """Bypass a unit in its turn, or skip a coming generation."""
    send(commands.Skip(undo=undo, target=target), note, as_json)


@options.command()
@options.target
@click.argument("duration", type=options.DURATION, required=False)
@click.option("--undo", is_flag=True, help="Take the delay back.")
@options.action
def delay(target: str, duration: float | None, undo: bool, note: str, as_json: bool) -> None:
    """Move a start by a duration such as 2h. Its business date stays."""
    if duration is None and not undo:
        raise Misuse("say by how much, as in `jobnet delay payroll@next 2h`, or give --undo")
    if undo:
        duration = None
    send(commands.Delay(seconds=duration, target=target), note, as_json)


@options.command(ignore_unknown_options=True)  # so that -5 is a number
@options.target
@click.argument("number", metavar="N", type=click.IntRange(-MAX_PRIORITY, MAX_PRIORITY))
@options.action
def priority(target: str, number: int, note: str, as_json: bool) -> None:
    """Move work up or down the queue, with N from -100 to 100.

    It beats the file's priorities for everything inside the target. Nothing that runs is stopped.
    """
    send(commands.Prioritize(number, target=target), note, as_json)


@options.command()
@options.name
@click.option("--until", default="", metavar="TIME", help='Resume by itself: "06:00", "2d".')
@options.action
def pause(name: str, until: str, note: str, as_json: bool) -> None:
    """Start no new generation of a jobnet.

    Scheduled times are skipped; occurrences of its start condition are kept.
    """
    send(commands.Pause(name, until), note, as_json)


@options.command()
@options.name
@options.action
def resume(name: str, note: str, as_json: bool) -> None:
    """End a pause, or begin monitoring again."""
    send(commands.Resume(name), note, as_json)
