"""`jobnet rerun`, which runs a part of a generation again."""

import click

from console.cli import options, output
from console.cli.sending import print_warning, send
from console.cli.waiting import wait_for
from console.connection import ask
from engine.api.client import caller
from engine.api.queries import PreviewRerun
from engine.model.commands import Rerun, RerunMode
from engine.model.errors import Misuse
from engine.model.target import parse_target

# Each of these modes is a flag of the same name.
_MODE_HELP = {
    RerunMode.AFTER_FAILED: "Turn failed jobs into warnings, and go on after them.",
    RerunMode.FAILED_JOBNET: "All of each innermost jobnet with a failed job, and what follows.",
    RerunMode.ALL: "Everything.",
    RerunMode.WARNINGS: "Only the jobs that ended with a warning.",
    RerunMode.ONLY: "The named unit alone.",
    RerunMode.NEXT: "Only what follows the named unit; if it failed, it becomes a warning.",
}


def _mode_flags(function: options.F) -> options.F:
    # The decorator that is applied last comes first in the help.
    for mode, help_text in reversed(_MODE_HELP.items()):
        flag = click.option(f"--{mode}", mode.name.lower(), is_flag=True, help=help_text)
        function = flag(function)
    return function


@options.command()
@options.target
@_mode_flags
@click.option("--unknown", is_flag=True, help="Also the jobs whose result was lost.")
@click.option("--hold", is_flag=True, help="Hold the restart points.")
@click.option("--current", is_flag=True, help="With the job keys that the file has now.")
@options.params
@options.force
@click.option("--dry-run", is_flag=True, help="Print what would run, and change nothing.")
@click.option(
    "--wait", is_flag=True, help="Wait for the generation to end; exit 0 if it ends well."
)
@options.action
def rerun(
    target: str,
    unknown: bool,
    hold: bool,
    current: bool,
    params: list[tuple[str, str]],
    force: bool,
    dry_run: bool,
    wait: bool,
    note: str,
    as_json: bool,
    **mode_flags: bool,
) -> None:
    """Run again what failed, and what it blocked.

    With a unit in the target: that unit, and all that follows it. A parameter given with -p holds
    for whatever runs from now on, and voids the generation's approvals.
    """
    command = Rerun(
        _chosen_mode(mode_flags),
        target=target,
        unknown=unknown,
        hold=hold,
        current=current,
        force=force,
        params=dict(params),
    )
    if dry_run:
        _preview(command, as_json)
    elif wait:
        _rerun_and_wait(command, note, as_json)
    else:
        send(command, note, as_json)


def _chosen_mode(flags: dict[str, bool]) -> RerunMode:
    chosen = [RerunMode[name.upper()] for name, is_given in flags.items() if is_given]
    if not chosen:
        return RerunMode.USUAL
    if len(chosen) > 1:
        raise Misuse(f"choose one of --{chosen[0]} and --{chosen[1]}")
    return chosen[0]


def _preview(command: Rerun, as_json: bool) -> None:
    paths = ask(options.client(), PreviewRerun(command))
    if as_json:
        output.print_json(paths)
    else:
        output.print_table([(path,) for path in paths])


def _rerun_and_wait(command: Rerun, note: str, as_json: bool) -> None:
    if _is_callers_generation(command.target):
        raise Misuse(
            "a job cannot --wait for its own generation, which cannot end before the job does"
        )
    client = options.client()
    result = client.tell(command, note)
    print_warning(result)
    wait_for(client, result.target, as_json=as_json)


def _is_callers_generation(target_text: str) -> bool:
    """Whether this command runs inside a job of the generation that it names."""
    job = caller()
    target = parse_target(target_text)
    if job is None or job.jobnet != target.jobnet:
        return False
    return target.generation in (None, job.generation)
