"""The `jobnet` command. A family of commands is imported only when one of them is wanted."""

import errno
import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from console.cli.options import folder_options, folders
from engine.model.errors import BadDefinition, JobnetError, did_you_mean
from engine.model.text import printable

FAMILIES = {  # under each heading of the help: the modules, and their commands
    "Try and run": {"demo": "demo", "run": "run", "start": "start backfill event"},
    "Look": {"look": "status history problems why log audit wait"},
    "Act": {
        "act": "hold release kill interrupt rerun mark skip delay approve reject ack pause resume"
    },
    "Work on files": {"files": "check plan rehearse graph schema", "importing": "import"},
    "Keep the engine": {
        "upkeep": "health metrics freeze thaw reload rename backup restore systemd-unit stop",
        "hosts": "hosts",
    },
}
_MODULES = {
    name: module
    for family in FAMILIES.values()
    for module, names in family.items()
    for name in names.split()
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            if ctx.resilient_parsing:
                return None
            ctx.fail(
                f'there is no command "{printable(cmd_name)}"{did_you_mean(cmd_name, _MODULES)}'
            )
        commands = vars(import_module(f"console.cli.{_MODULES[cmd_name]}")).values()
        return next(
            one for one in commands if isinstance(one, click.Command) and one.name == cmd_name
        )

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, family in FAMILIES.items():
            commands = {
                name: self.get_command(ctx, name)
                for names in family.values()
                for name in names.split()
            }
            with formatter.section(title):
                formatter.write_dl(
                    [(name, one.get_short_help_str(66)) for name, one in commands.items() if one]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BadDefinition as error:
            for mistake in error.mistakes:
                click.echo(printable(str(mistake).removeprefix(f"{os.getcwd()}/")), err=True)
            ctx.exit(error.exit_code)
        except JobnetError as error:
            click.echo("jobnet: " + "\n".join(map(printable, str(error).split("\n"))), err=True)
            ctx.exit(error.exit_code)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try again as it exits
            click.echo(
                f"jobnet: cannot write {error.filename or 'the output'}: {error.strerror}", err=True
            )
            ctx.exit(JobnetError.exit_code)
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="A TARGET is NAME, NAME@3, NAME@next or NAME@2027-01-05, each with an optional /UNIT. "
    "Exit codes: 0 done, 1 the generation did not end well, 2 wrong usage or definition, 3 refused or no engine.",
)
@folder_options
@click.option("--no-ui", is_flag=True, help="Run the engine alone, logging to standard error.")
@click.option(
    "--read-only", is_flag=True, help="Only look: never start an engine, and change nothing."
)
@click.option("--ascii", "ascii_only", is_flag=True, help="Draw with ASCII characters only.")
@click.version_option(package_name="jobnet")
@click.pass_context
def jobnet(ctx: click.Context, no_ui: bool, read_only: bool, ascii_only: bool) -> None:
    """A batch scheduler with an operator's console.

    With no command, opens the console, and runs the engine in it unless one is already serving.
    """
    ctx.meta["ascii"] = ascii_only
    if no_ui and read_only:
        ctx.fail("--read-only never starts an engine, so it does not go with --no-ui")
    if ctx.invoked_subcommand:
        if no_ui or read_only:
            ctx.fail("--no-ui and --read-only take no command")
    elif no_ui:
        from engine.service.hosting import run_headless

        run_headless(folders(create=True))
    else:
        from console.tui.launch import open_console

        open_console(folders(create=not read_only), read_only, ascii_only)


def main() -> None:
    gc.set_threshold(
        50_000
    )  # at the default of 700, the collector takes much of the time to import and to parse
    for name in ("stdout", "stderr"):
        setattr(sys, name, getattr(sys, name) or open(os.devnull, "w"))  # noqa: SIM115  # it was closed
        getattr(sys, name).reconfigure(errors="replace")
    try:
        jobnet(prog_name="jobnet")
    finally:
        gc.freeze()  # or Python would walk every object several times as it exits
