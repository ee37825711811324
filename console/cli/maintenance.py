"""The commands for whoever keeps the engine running: health, freezes, backups and the like."""

import os
import time
from contextlib import suppress
from pathlib import Path

import click

from console.cli import options, output
from console.cli.sending import Told, print_result, send
from console.connection import ask
from engine.api.client import Client, NoEngine
from engine.api.queries import LONGEST_SILENCE, GetBoard, GetHealth, GetPulse
from engine.api.views import EngineView, Role
from engine.model.commands import Backup, CommandResult, Freeze, Reload, Rename, Stop, Switch, Thaw
from engine.model.errors import Refusal

_HEALTH_TIMEOUT = 10.0
_PULSE_TIMEOUT = 5.0  # shorter, since this answer waits behind no other
_EXIT_PATIENCE = 1.0  # short, since a console that hosted the engine stays
_SWITCH_PATIENCE = 30.0
_SWITCH_POLL = 0.05
_EXIT_POLL = 0.01


@options.command()
@click.option("--live", is_flag=True, help="Only ask whether the engine is ticking.")
@options.as_json
def health(live: bool, as_json: bool) -> None:
    """Exit 0 only if the engine answers and nothing is broken.

    A failed or stalled job counts only while its jobnet has no receiver to tell of it.
    `jobnet problems` lists them all.
    """
    try:
        faults = _faults_of_pulse() if live else _all_faults()
        exit_code = 1 if faults else 0
    except Refusal as error:
        faults = [str(error)]
        exit_code = error.exit_code
    if as_json:
        output.print_json({"healthy": not faults, "faults": faults})
    else:
        for line in faults or ["healthy"]:
            output.say(line)
    click.get_current_context().exit(exit_code)


def _all_faults() -> list[str]:
    client = Client(options.folders(), timeout=_HEALTH_TIMEOUT)
    return client.ask(GetHealth(metrics=False)).faults


def _faults_of_pulse() -> list[str]:
    silence = Client(options.folders(), timeout=_PULSE_TIMEOUT).ask(GetPulse())
    if silence > LONGEST_SILENCE:
        return [f"the engine has not ticked for {silence:.0f}s"]
    return []


@options.command()
@options.as_json
def metrics(as_json: bool) -> None:
    """Print metrics in Prometheus' text format."""
    text = ask(options.client(), GetHealth()).metrics
    if as_json:
        output.print_json(_samples(text))
    else:
        click.echo(text, nl=False)


def _samples(prometheus_text: str) -> dict[str, float]:
    """Map each sample's name, with its labels, to its value."""
    samples = {}
    for line in prometheus_text.splitlines():
        if not line.startswith("#"):
            name, _, value = line.rpartition(" ")
            samples[name] = float(value)
    return samples


@options.command()
@click.option(
    "--from", "start", default="", metavar="TIME", help='Plan it: "2027-01-10 02:00" [now].'
)
@click.option("--until", default="", metavar="TIME", help='Thaw by itself: "06:00", "2h".')
@options.action
def freeze(start: str, until: str, note: str, as_json: bool) -> None:
    """Start no job anywhere, for maintenance. Running jobs finish.

    In --until, a time of day is the first after --from, and a duration counts from now.
    """
    send(Freeze(start, until), note, as_json)


@options.command()
@options.action
def thaw(note: str, as_json: bool) -> None:
    """End a freeze, or else call off the next that is planned."""
    send(Thaw(), note, as_json)


@options.command()
@options.action
def reload(note: str, as_json: bool) -> None:
    """Have the engine read the files now."""
    send(Reload(), note, as_json)


@options.command()
@options.name
@click.argument("new_name")
@options.action
def rename(name: str, new_name: str, note: str, as_json: bool) -> None:
    """Carry a jobnet's history to a new name.

    Its file is renamed too, unless that has been done.
    """
    send(Rename(name, new_name), note, as_json)


@options.command()
@click.argument("file", type=options.FILE)
@click.option("--no-logs", is_flag=True, help="Leave out the jobs' logs.")
@options.action
def backup(file: Path, no_logs: bool, note: str, as_json: bool) -> None:
    """Write the state and the logs to FILE. The engine may be running."""
    from engine.api.database_setting import read_database_setting
    from engine.store.archive import back_up

    client = options.client()
    address = read_database_setting(client.folders).address
    back_up(client.folders.state, file, logs=not no_logs, address=address)
    with suppress(NoEngine):  # Only an engine writes the audit trail.
        client.tell(Backup(str(file.absolute())), note)
    print_result(client, Told(CommandResult(f"the state is backed up in {file}")), as_json)


@options.command()
@click.argument("file", type=options.FILE)
@options.action
def restore(file: Path, note: str, as_json: bool) -> None:
    """Replace the state with a backup. It starts frozen.

    No engine may be serving. The state that was there is set aside, not deleted, and what it
    knows to be done stays done. Starts planned since the backup are held, and are problems.
    """
    from engine.api.database_setting import read_database_setting
    from engine.service import locks
    from engine.service.server import user_name
    from engine.store import archive

    folders = options.folders(create=True)
    setting = read_database_setting(folders)
    with locks.hold(folders, transient=True):
        user = user_name(os.getuid())
        set_aside = archive.restore(
            file.absolute(), folders.state, user, note, folders.profile, setting
        )
    result = CommandResult(
        "restored, and frozen: start an engine, see what it believes, "
        f"and then `{folders.command} thaw`",
        warning=f"the former state is in {set_aside}" if set_aside else "",
    )
    print_result(Client(folders), Told(result), as_json)


@options.command()
@options.as_json
def bind(as_json: bool) -> None:
    """Tie the state to this definitions folder from now on.

    Each forgets what it belonged to before. No engine may be serving either.
    """
    from engine.service import locks

    folders = options.folders(create=True, checked=False)
    locks.bind(folders)
    message = f"the state in {folders.state} now serves {folders.definitions}"
    if folders.profile:
        message += f" under the profile {folders.profile}"
    print_result(Client(folders), Told(CommandResult(message)), as_json)


@options.command()
@click.argument("to", required=False, default="")
@options.action
def switch(to: str, note: str, as_json: bool) -> None:
    """Have a standby become the active engine: the one named TO, or else any.

    The engine that was active stays as a standby, and running jobs go on.
    """
    client = options.client()
    before = _active_engine(client)
    client.tell(Switch(to), note)
    give_up = time.monotonic() + _SWITCH_PATIENCE
    while (active := _active_engine(client)) in ("", before):
        if time.monotonic() > give_up:
            raise Refusal("no standby has taken over; `jobnet status` shows the engines")
        time.sleep(_SWITCH_POLL)
    print_result(client, Told(CommandResult(f"{active} is now the active engine")), as_json)


def _active_engine(client: Client) -> str:
    """Empty while there is none, or while this machine's engine changes its role."""
    engines: tuple[EngineView, ...] = ()
    with suppress(NoEngine):
        engines = client.ask(GetBoard(glance=True)).engines
    return next((engine.name for engine in engines if engine.role is Role.ACTIVE), "")


@options.command()
@options.action
def stop(note: str, as_json: bool) -> None:
    """Stop the engine. Running jobs go on, and the next engine adopts them."""
    client = options.client()
    pid = client.connect()
    result = client.tell(Stop(), note)
    client.wait_until_gone()
    _wait_for_exit(pid)
    print_result(client, Told(result), as_json)


def _wait_for_exit(pid: int) -> None:
    """Give the process a moment to end, so that a script can start the next engine at once."""
    give_up = time.monotonic() + _EXIT_PATIENCE
    # A zombie still has its folder in /proc, but no working directory.
    while os.path.exists(f"/proc/{pid}/cwd") and time.monotonic() < give_up:
        time.sleep(_EXIT_POLL)
