"""Commands for whoever keeps the engine running."""

import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

import click

from console.cli import options, output
from console.cli.act import report, tell
from console.cli.options import command
from console.connection import JOBNET, ask
from engine.api.client import Client, NoEngine
from engine.api.queries import GetHealth
from engine.model import commands as c
from engine.model.errors import Refusal

_HEALTH_PATIENCE = 10.0


@command()
@options.as_json
def health(as_json: bool) -> None:
    """Exit 0 only if the engine answers and nothing is broken.

    A failed job is not a broken engine: `jobnet problems` lists those.
    """
    try:
        faults, code = (
            Client(options.folders(), _HEALTH_PATIENCE).ask(GetHealth(metrics=False)).faults,
            1,
        )
    except Refusal as error:
        faults, code = [str(error)], error.exit_code
    if as_json:
        output.print_json({"healthy": not faults, "faults": faults})
    for line in () if as_json else faults or ["healthy"]:
        output.say(line)
    click.get_current_context().exit(code if faults else 0)


@command()
@options.as_json
def metrics(as_json: bool) -> None:
    """Print metrics in Prometheus' text format."""
    text = ask(options.client(), GetHealth()).metrics
    if as_json:
        samples = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
        output.print_json({name: float(value) for name, _, value in samples})
    else:
        click.echo(text, nl=False)


@command()
@options.action
def freeze(note: str, as_json: bool) -> None:
    """Start no job anywhere, for maintenance. Running jobs finish."""
    tell(c.Freeze(), note, as_json)


@command()
@options.action
def thaw(note: str, as_json: bool) -> None:
    """End a freeze."""
    tell(c.Thaw(), note, as_json)


@command()
@options.action
def reload(note: str, as_json: bool) -> None:
    """Have the engine read the files now."""
    tell(c.Reload(), note, as_json)


@command()
@options.name
@click.argument("new_name")
@options.action
def rename(name: str, new_name: str, note: str, as_json: bool) -> None:
    """Carry a jobnet's history to a new name.

    Its file is renamed too, unless that has been done.
    """
    tell(c.Rename(name, new_name), note, as_json)


@command()
@click.argument("file", type=options.FILE)
@click.option("--no-logs", is_flag=True, help="Leave out the jobs' logs.")
@options.action
def backup(file: Path, no_logs: bool, note: str, as_json: bool) -> None:
    """Write the state and the logs to FILE. The engine may be running."""
    from engine.store.archive import back_up

    client = options.client()
    back_up(client.folders.state, file, logs=not no_logs)
    outcome = c.CommandResult(f"the state is backed up in {file}")
    with suppress(NoEngine):  # only an engine writes the audit trail
        client.tell(c.Backup(str(file.absolute())), note)
    report(client, outcome, as_json)


@command()
@click.argument("file", type=options.FILE)
@options.action
def restore(file: Path, note: str, as_json: bool) -> None:
    """Replace the state with a backup. It starts frozen.

    No engine may be serving. The state that was there is set aside, not deleted.
    """
    from engine.model.state import AuditRecord
    from engine.service import locks
    from engine.service.server import user_name
    from engine.store import archive

    folders = options.folders(create=True)
    record = AuditRecord(
        time.time(), user_name(os.getuid()), "restore", "", f"file={file.absolute()}", note
    )
    with locks.hold(folders, transient=True):
        aside = archive.restore(file, folders.state, record)
    message = "restored, and frozen: start an engine, see what it believes, and then `jobnet thaw`"
    report(
        Client(folders),
        c.CommandResult(message, warning=f"the former state is in {aside}" if aside else ""),
        as_json,
    )


def _unit_word(text: str) -> str:
    text = text.replace("%", "%%")
    return (
        text
        if re.fullmatch(r"[\w/.:=%@+-]+", text)
        else '"' + re.sub(r'(["\\])', r"\\\1", text).replace("\n", "\\n") + '"'
    )


@command("systemd-unit")
def systemd_unit() -> None:
    """Print a unit file that keeps the engine running."""
    script, is_root = Path(sys.argv[0]).absolute(), os.geteuid() == 0
    program = [str(script)] if script.name == "jobnet" else JOBNET
    folders = options.folders()
    words = (*program, *folders._replace(state_is_named=True).arguments(), "--no-ui")
    path = os.pathsep.join(dict.fromkeys((*os.get_exec_path(), str(Path(program[0]).parent))))
    user_steps = "# systemctl --user enable --now jobnet\n# loginctl enable-linger   # or it ends when you log out"
    click.echo(f"""\
# Save as {"/etc/systemd/system" if is_root else "~/.config/systemd/user"}/jobnet.service, and then:
{"# systemctl enable --now jobnet" if is_root else user_steps}
[Unit]
Description=jobnet batch scheduler
After=network-online.target time-sync.target remote-fs.target

[Service]
ExecStart={" ".join(_unit_word(word).replace("$", "$$") for word in words)}
Environment={_unit_word(f"PATH={path}")}
{"User=root" + os.linesep if is_root else ""}Restart=on-failure
RestartSec=2
# Jobs outlive the engine, and the next one adopts them.
KillMode=process
# A job that runs out of memory must not take the engine with it.
OOMPolicy=continue

[Install]
WantedBy={"multi-user" if is_root else "default"}.target""")


@command()
@options.action
def stop(note: str, as_json: bool) -> None:
    """Stop the engine. Running jobs go on, and the next engine adopts them."""
    client = options.client()
    process = Path(f"/proc/{client.connect()}/cwd")  # which a zombie no longer has
    outcome = client.tell(c.Stop(), note)
    client.wait_until_gone()
    give_up = time.monotonic() + 1  # a console that hosted it stays
    while os.path.exists(process) and time.monotonic() < give_up:
        time.sleep(0.01)
    report(client, outcome, as_json)
