"""Commands that change a generation, a unit or a jobnet."""

import click

from console.cli import options, output
from console.cli.options import command
from console.cli.waiting import wait_for
from console.connection import ask
from engine.api.client import Client, caller
from engine.api.queries import GetGeneration, PreviewRerun
from engine.model import commands as c
from engine.model.errors import Misuse
from engine.model.status import Status
from engine.model.target import Target, parse_target


def tell(order: c.Command, note: str, as_json: bool, client: Client | None = None) -> None:
    client = client or options.client()
    report(client, client.tell(order, note), as_json)


def report(client: Client, outcome: c.CommandResult, as_json: bool) -> None:
    if not as_json:
        output.say(outcome.message)
    else:
        whole = str(Target(outcome.jobnet, outcome.generation))
        generation = (
            output.generation_json(ask(client, GetGeneration(whole))) if outcome.generation else {}
        )
        output.print_json(
            generation | {"target": outcome.target or None, "message": outcome.message}
        )
    warn(outcome)


def warn(outcome: c.CommandResult) -> None:
    if outcome.warning:
        output.say(f"jobnet: {outcome.warning}", err=True)


def _on_target(kind: type[c.Targeted], text: str) -> click.Command:
    def act(target: str, note: str, as_json: bool) -> None:
        tell(kind(target=target), note, as_json)

    act.__doc__ = text
    return command(kind.__name__.lower())(options.target(options.action(act)))


hold = _on_target(c.Hold, "Keep a unit or a generation from starting.\n\nWhat is running goes on.")
release = _on_target(c.Release, "Lift a hold, or let a suspended order try its node again.")
kill = _on_target(c.Kill, "Kill a job with all its processes, or a whole jobnet.")
interrupt = _on_target(c.Interrupt, "Let a jobnet's running jobs finish, and start nothing more.")
approve = _on_target(c.Approve, "Let an approval pass.")
reject = _on_target(c.Reject, "Fail an approval.")
ack = _on_target(c.Ack, "Take a generation off the list of problems.")

_WAYS = {
    c.RerunMode.AFTER_FAILED: "Turn failed jobs into warnings, and go on after them.",
    c.RerunMode.FAILED_JOBNET: "All of each innermost jobnet with a failed job, and what follows.",
    c.RerunMode.ALL: "Everything.",
    c.RerunMode.WARNINGS: "Only the jobs that ended with a warning.",
    c.RerunMode.ONLY: "The named unit alone.",
    c.RerunMode.NEXT: "Only what follows the named unit; if it failed, it becomes a warning.",
}


def _way_options(function: options.F) -> options.F:
    for way, text in reversed(_WAYS.items()):
        function = click.option(f"--{way}", way.name.lower(), is_flag=True, help=text)(function)
    return function


@command()
@options.target
@_way_options
@click.option("--unknown", is_flag=True, help="Also the jobs whose result was lost.")
@click.option("--hold", "held", is_flag=True, help="Hold the restart points.")
@click.option("--current", is_flag=True, help="With the job keys that the file has now.")
@click.option("--force", is_flag=True, help="Even if that repeats a job with once = true.")
@click.option("--dry-run", is_flag=True, help="Print what would run, and change nothing.")
@click.option(
    "--wait", is_flag=True, help="Wait for the generation to end; exit 0 if it ends well."
)
@options.action
def rerun(
    target: str,
    unknown: bool,
    held: bool,
    current: bool,
    force: bool,
    dry_run: bool,
    wait: bool,
    note: str,
    as_json: bool,
    **ways: bool,
) -> None:
    """Run again what failed, and what it blocked.

    With a unit in the target: that unit, and all that follows it.
    """
    chosen = [c.RerunMode[name.upper()] for name, given in ways.items() if given] or [
        c.RerunMode.USUAL
    ]
    if len(chosen) > 1:
        raise Misuse(f"choose one of --{chosen[0]} and --{chosen[1]}")
    order = c.Rerun(chosen[0], unknown, held, current, force, target=target)
    client, inside, wanted = options.client(), caller(), parse_target(target)
    if dry_run:
        paths = ask(client, PreviewRerun(order))
        output.print_json(paths) if as_json else output.print_table([(path,) for path in paths])
    elif not wait:
        tell(order, note, as_json, client)
    elif (
        inside and inside.jobnet == wanted.jobnet and wanted.generation in (None, inside.generation)
    ):
        raise Misuse(
            "a job cannot --wait for its own generation, which cannot end before the job does"
        )
    else:
        warn(outcome := client.tell(order, note))
        wait_for(client, outcome.target, None, as_json)


@command()
@options.target
@click.argument(
    "result", type=click.Choice(["succeeded", "warning", "failed"], case_sensitive=False)
)
@options.action
def mark(target: str, result: str, note: str, as_json: bool) -> None:
    """Set the result of a job that has no live process.

    It keeps its code and starts no recovery. What it blocked continues on `jobnet rerun`.
    """
    tell(c.Mark(Status(result), target=target), note, as_json)


@command()
@options.target
@click.option("--undo", is_flag=True, help="Take the skip back.")
@options.action
def skip(target: str, undo: bool, note: str, as_json: bool) -> None:
    """Bypass a unit in its turn, or skip a coming generation."""
    tell(c.Skip(undo, target=target), note, as_json)


@command()
@options.target
@click.argument("duration", type=options.DURATION, required=False)
@click.option("--undo", is_flag=True, help="Take the delay back.")
@options.action
def delay(target: str, duration: float | None, undo: bool, note: str, as_json: bool) -> None:
    """Move a start by a duration such as 2h. Its business date stays."""
    if duration is None and not undo:
        raise Misuse("say by how much, as in `jobnet delay payroll@next 2h`, or give --undo")
    tell(c.Delay(None if undo else duration, target=target), note, as_json)


@command()
@options.name
@options.action
def pause(name: str, note: str, as_json: bool) -> None:
    """Start no new generation of a jobnet.

    Scheduled times are skipped; occurrences of its start condition are kept.
    """
    tell(c.Pause(name), note, as_json)


@command()
@options.name
@options.action
def resume(name: str, note: str, as_json: bool) -> None:
    """End a pause, or begin monitoring again."""
    tell(c.Resume(name), note, as_json)
