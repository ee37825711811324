"""The commands that change a generation, a unit or a jobnet. `rerun` has a module of its own.

Each makes its command with an empty target, and `bulk.act` aims that at whatever was named.
"""

import click

from console.cli import options
from console.cli.bulk import Aim, act, aim_options
from console.cli.sending import send
from engine.model import commands
from engine.model.durations import parse_duration
from engine.model.errors import Misuse
from engine.model.limits import MAX_PRIORITY
from engine.model.status import Status


@options.command()
@aim_options()
def hold(aim: Aim) -> None:
    """Keep a unit or a generation from starting.

    What is running goes on.
    """
    act(commands.Hold(target=""), aim)


@options.command()
@aim_options()
def release(aim: Aim) -> None:
    """Lift a hold, whether an operator's or the engine's own.

    It also lets a suspended order try its node again, and ends a generation's wait for a failure
    to be mended or for the other members of its set.
    """
    act(commands.Release(target=""), aim)


@options.command()
@aim_options()
def kill(aim: Aim) -> None:
    """Kill a job with all its processes, or a whole jobnet."""
    act(commands.Kill(target=""), aim)


@options.command()
@aim_options()
def interrupt(aim: Aim) -> None:
    """Let a jobnet's running jobs finish, and start nothing more."""
    act(commands.Interrupt(target=""), aim)


@options.command()
@aim_options()
def approve(aim: Aim) -> None:
    """Let an approval pass."""
    act(commands.Approve(target=""), aim)


@options.command()
@aim_options()
def reject(aim: Aim) -> None:
    """Fail an approval."""
    act(commands.Reject(target=""), aim)


@options.command()
@aim_options("[TARGET]...")
@click.option("--all", "all_of_jobnet", is_flag=True, help="Every problem of the jobnet.")
@click.option("--engine", "of_engine", is_flag=True, help="The problems of the engine itself.")
def ack(aim: Aim, all_of_jobnet: bool, of_engine: bool) -> None:
    """Take a problem off the list, without mending it.

    TARGET is a generation, or a jobnet that has problems of its own, such as a broken file.
    """
    has_target = aim.problems or any(aim.targets)
    if of_engine and has_target:
        raise Misuse("give a target or --engine, but not both")
    if not of_engine and not has_target:
        raise Misuse("say whose problem, as in `jobnet ack payroll@3`, or give --engine")
    if not of_engine:
        act(commands.Ack(target="", all=all_of_jobnet and not aim.problems), aim)
    elif aim.dry_run:
        raise Misuse("--engine takes no --dry-run; `jobnet problems` lists the engine's own first")
    else:
        send(commands.Ack(target=""), aim.note, aim.as_json)


@options.command()
@aim_options()
@click.argument(
    "result", type=click.Choice(["succeeded", "warning", "failed"], case_sensitive=False)
)
def mark(aim: Aim, result: str) -> None:
    """Set the result of a job that has no live process.

    It keeps its code and starts no recovery. What it blocked continues on `jobnet rerun`.
    """
    act(commands.Mark(Status(result), target=""), aim)


@options.command()
@aim_options()
@click.option("--undo", is_flag=True, help="Take the skip back.")
def skip(aim: Aim, undo: bool) -> None:
    """Bypass a unit in its turn, or skip a coming generation."""
    act(commands.Skip(undo=undo, target=""), aim)


@options.command()
@aim_options("TARGET... DURATION")
@click.option("--undo", is_flag=True, help="Take the delay back, and give no DURATION.")
def delay(aim: Aim, undo: bool) -> None:
    """Move a start by a duration such as 2h. Its business date stays."""
    seconds = None
    fewest_targets = 0 if aim.problems else 1
    if len(aim.targets) > fewest_targets:
        try:
            seconds = parse_duration(aim.targets[-1])
            aim.targets = aim.targets[:-1]
        except ValueError as error:
            if not undo:
                raise click.BadParameter(str(error), param_hint="DURATION") from None
    if seconds is None and not undo:
        raise Misuse("say by how much, as in `jobnet delay payroll@next 2h`, or give --undo")
    act(commands.Delay(seconds=None if undo else seconds, target=""), aim)


@options.command(ignore_unknown_options=True)  # so that -5 is a number
@aim_options()
@click.argument("number", metavar="N", type=click.IntRange(-MAX_PRIORITY, MAX_PRIORITY))
def priority(aim: Aim, number: int) -> None:
    """Move work up or down the queue, with N from -100 to 100.

    It beats the file's priorities for everything inside the target. Nothing that runs is stopped.
    """
    for word in aim.targets:
        if word.startswith("--"):
            raise click.NoSuchOption(word)
    act(commands.Prioritize(number, target=""), aim)


@options.command()
@aim_options()
@click.argument("text")
def note(aim: Aim, text: str) -> None:
    """Leave a word for the next shift.

    It shows in `status`, `why` and the console. Put TEXT in quotes.
    """
    if aim.note:
        text += f"; {aim.note}"
    act(commands.LeaveNote(text, target=""), aim)


@options.command()
@aim_options("NAME...")
@click.option("--until", default="", metavar="TIME", help='Resume by itself: "06:00", "2d".')
def pause(aim: Aim, until: str) -> None:
    """Start no new generation of a jobnet.

    Scheduled times are skipped; occurrences of its start condition are kept.
    """
    act(commands.Pause("", until), aim)


@options.command()
@aim_options("NAME...")
def resume(aim: Aim) -> None:
    """End a pause, or begin monitoring again."""
    act(commands.Resume(""), aim)
