"""`jobnet rerun`, which runs a part of a generation again."""

from fnmatch import fnmatchcase

import click

from console.cli import options, output
from console.cli.bulk import Aim, act_on_each, aim_options, sole_target
from console.cli.sending import print_result, print_users, print_warning, tell
from console.cli.waiting import wait_for
from console.connection import Asker
from engine.api.client import Client, caller
from engine.api.queries import GetUsersOfResult, PreviewRerun
from engine.model.commands import Rerun, RerunMode, aimed_at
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
@aim_options()
@_mode_flags
@click.option("--unknown", is_flag=True, help="Also the jobs whose result was lost.")
@click.option("--hold", is_flag=True, help="Hold the restart points.")
@click.option("--current", is_flag=True, help="With the job keys that the file has now.")
@options.params
@options.force
@click.option(
    "--wait", is_flag=True, help="Wait for the generation to end; exit 0 if it ends well."
)
def rerun(
    aim: Aim,
    unknown: bool,
    hold: bool,
    current: bool,
    params: list[tuple[str, str]],
    force: bool,
    wait: bool,
    **mode_flags: bool,
) -> None:
    """Run again what failed, and what it blocked.

    With a unit in the target: that unit, and all that follows it. A parameter given with -p holds
    for whatever runs from now on, and voids the generation's approvals.
    """
    command = Rerun(
        _chosen_mode(mode_flags),
        target="",
        unknown=unknown,
        hold=hold,
        current=current,
        force=force,
        params=dict(params),
    )
    if wait and not aim.dry_run and _may_mean_callers_generation(aim):
        raise Misuse(
            "a job cannot --wait for its own generation, which cannot end before the job does"
        )
    client = options.client()
    target = sole_target(client, command, aim)
    if target is None:
        act_on_each(client, command, aim, wait=wait)
    command = aimed_at(command, target)
    if aim.dry_run:
        _preview(client, command, aim.as_json)
        return
    told = tell(client, command, aim.note)
    if wait:
        print_warning(told)
        wait_for(client, told.result.target, as_json=aim.as_json)
    print_result(client, told, aim.as_json)


def _chosen_mode(flags: dict[str, bool]) -> RerunMode:
    chosen = [RerunMode[name.upper()] for name, is_given in flags.items() if is_given]
    if not chosen:
        return RerunMode.USUAL
    if len(chosen) > 1:
        raise Misuse(f"choose one of --{chosen[0]} and --{chosen[1]}")
    return chosen[0]


def _preview(client: Client, command: Rerun, as_json: bool) -> None:
    asker = Asker(client)
    paths = asker.ask(PreviewRerun(command))
    if as_json:
        output.print_json(paths)
    else:
        output.print_table([(path,) for path in paths])
    print_users(command.target, asker.ask(GetUsersOfResult(command)))


def _may_mean_callers_generation(aim: Aim) -> bool:
    """Whether this command runs inside a job of a generation that it may name."""
    job = caller()
    if job is None:
        return False
    if aim.problems and not aim.targets:
        return True
    for target in map(parse_target, aim.targets):
        is_own_jobnet = job.jobnet == target.jobnet or fnmatchcase(job.jobnet, target.jobnet)
        if is_own_jobnet and target.generation in (None, job.generation):
            return True
    return False
