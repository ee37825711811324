"""The `jobnet` command: its table of subcommands, and how errors become exit codes.

A subcommand's module is imported only when that subcommand is wanted. To add one, write it with
`options.command`, give it a row in `SECTIONS`, and describe it in docs/reference.md.
"""

import errno
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from console.cli import options
from console.cli.lifetime import loading_for_good, run_and_exit_quickly
from engine.model.errors import NO_ROOM, BadDefinition, JobnetError, did_you_mean
from engine.model.text import printable

# Under each heading of the help: a command's name, and its "module:function" in this package.
SECTIONS = {
    "Try and run": {
        "demo": "demo:demo",
        "run": "run:run",
        "start": "start:start",
        "backfill": "start:backfill",
        "event": "start:event",
    },
    "Look": {
        "status": "status:status",
        "history": "history:history",
        "problems": "problems:problems",
        "why": "status:why",
        "impact": "impact:impact",
        "log": "log:log",
        "audit": "history:audit",
        "wait": "waiting:wait",
    },
    "Look back": {
        "report": "report.command:report",
        "stats": "stats:stats",
        "grep": "grep:grep",
        "show": "show:show",
        "changes": "changes:changes",
    },
    "Act": {
        "hold": "actions:hold",
        "release": "actions:release",
        "kill": "actions:kill",
        "interrupt": "actions:interrupt",
        "rerun": "rerun:rerun",
        "mark": "actions:mark",
        "skip": "actions:skip",
        "delay": "actions:delay",
        "priority": "actions:priority",
        "approve": "actions:approve",
        "reject": "actions:reject",
        "ack": "actions:ack",
        "note": "actions:note",
        "pause": "actions:pause",
        "resume": "actions:resume",
    },
    "Work on files": {
        "check": "definitions:check",
        "plan": "plan:plan",
        "rehearse": "rehearse:rehearse",
        "graph": "definitions:graph",
        "schema": "definitions:schema",
        "import": "importing:import_",
    },
    "Keep the engine": {
        "health": "maintenance:health",
        "metrics": "maintenance:metrics",
        "freeze": "maintenance:freeze",
        "thaw": "maintenance:thaw",
        "switch": "maintenance:switch",
        "reload": "maintenance:reload",
        "rename": "maintenance:rename",
        "backup": "maintenance:backup",
        "restore": "maintenance:restore",
        "bind": "maintenance:bind",
        "systemd-unit": "systemd:systemd_unit",
        "stop": "maintenance:stop",
        "hosts": "hosts:hosts",
    },
}
COMMANDS = {name: source for section in SECTIONS.values() for name, source in section.items()}

_SUMMARY_WIDTH = 66
_CANNOT_WRITE = NO_ROOM | {errno.EIO}
_EXIT_INTERRUPTED = 130  # as shells report an end by SIGINT
# At Python's default of 700, the collector takes much of the time to import and to parse.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def _load_command(name: str) -> click.Command:
    module, function = COMMANDS[name].split(":")
    command: click.Command = getattr(import_module(f"console.cli.{module}"), function)
    return command


class _LazyGroup(click.Group):
    """A click group that loads its commands from `SECTIONS`, and reports their errors."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            return _load_command(cmd_name)
        if ctx.resilient_parsing:  # The shell is asking for completions.
            return None
        hint = did_you_mean(cmd_name, COMMANDS)
        raise click.UsageError(f'there is no command "{printable(cmd_name)}"{hint}', ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            rows = [
                (name, _load_command(name).get_short_help_str(_SUMMARY_WIDTH)) for name in names
            ]
            with formatter.section(title):
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except JobnetError as error:
            _print_error(error)
            ctx.exit(error.exit_code)
        except OSError as error:
            if error.errno not in _CANNOT_WRITE:
                raise
            _print_write_error(error)
            ctx.exit(JobnetError.exit_code)
        except KeyboardInterrupt:
            ctx.exit(_EXIT_INTERRUPTED)


def _print_error(error: JobnetError) -> None:
    if isinstance(error, BadDefinition):
        # As a compiler prints them, so that editors can jump to the line.
        here = ""
        with suppress(FileNotFoundError):  # A deployment may have removed the current folder.
            here = f"{os.getcwd()}/"
        for mistake in error.mistakes:
            click.echo(printable(str(mistake).removeprefix(here)), err=True)
        return
    lines = [printable(line) for line in options.addressed(str(error)).split("\n")]
    click.echo("jobnet: " + "\n".join(lines), err=True)


def _print_write_error(error: OSError) -> None:
    # Python flushes standard output as it exits, and would meet the same error again.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    click.echo(f"jobnet: cannot write {error.filename or 'the output'}: {error.strerror}", err=True)


@click.group(
    cls=_LazyGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=(
        "A TARGET is NAME, NAME@3, NAME@next, NAME@2027-01-05 or NAME@2027-01-05T03:00, each "
        "with an optional /UNIT. "
        "Exit codes: 0 done, 1 the generation did not end well, 2 wrong usage or definition, "
        "3 refused or no engine."
    ),
)
@options.folder_options
@click.option("--no-ui", is_flag=True, help="Run the engine alone, logging to standard error.")
@click.option(
    "--read-only", is_flag=True, help="Only look: never start an engine, and change nothing."
)
@options.ascii_only
@options.log_level
@click.version_option(package_name="jobnet")
@click.pass_context
def jobnet(ctx: click.Context, no_ui: bool, read_only: bool) -> None:
    """A batch scheduler with an operator's console.

    With no command, opens the console, and runs the engine in it unless one is already serving.
    """
    if no_ui and read_only:
        ctx.fail("--read-only never starts an engine, so it does not go with --no-ui")
    if ctx.invoked_subcommand:
        if no_ui or read_only:
            ctx.fail("--no-ui and --read-only take no command")
    elif no_ui:
        with loading_for_good():
            from engine.service.hosting import run_headless

        # The engine checks the folders itself, once it has locked them.
        run_headless(options.folders(create=True, checked=False))
    else:
        from console.cli.launch import open_console
        from console.cli.output import is_ascii

        open_console(options.folders(create=not read_only), read_only, is_ascii())


def main() -> None:
    """Run the command that `sys.argv` gives, and exit."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    _make_streams_safe()
    run_and_exit_quickly(lambda: jobnet(prog_name="jobnet"))


def _make_streams_safe() -> None:
    """Let printing work with a stream that the caller closed, or that lacks a character."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        getattr(sys, name).reconfigure(errors="replace")
