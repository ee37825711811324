"""`jobnet demo`: the console on a scratch copy of the samples."""

import os
import shutil
import signal
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import click

from console.cli.options import command
from engine.api.client import Client
from engine.api.folders import Folders
from engine.api.queries import GetHistory
from engine.model import commands as c
from engine.model.errors import JobnetError

SAMPLES = Path(__file__).parents[2] / "sample_jobnets"


def _begin(client: Client) -> None:
    client.tell(c.Start("nightly", {"FLAKY": "yes", "PACE": "2"}))
    for name in ("stock_check", "judgments", "file_judgment", "restart_at_step"):
        client.tell(c.Start(name))


def _end_all(client: Client) -> None:
    """Jobs outlive an engine, and a demo must leave none behind."""
    with suppress(JobnetError):
        client.tell(c.Freeze())
        give_up = time.monotonic() + 15
        while active := [view for view in client.ask(GetHistory(count=10_000)) if not view.has_ended]:
            for view in active:
                with suppress(JobnetError):
                    client.tell(c.Kill(target=view.target()))
            if time.monotonic() > give_up:
                return
            time.sleep(0.05)


@command()
@click.option("--ascii", "ascii_only", is_flag=True, help="Draw with ASCII characters only.")
def demo(ascii_only: bool) -> None:
    """Open the console on a scratch copy of the samples. It leaves nothing behind."""
    from console.tui.app import Console
    from console.tui.launch import require_terminal
    from engine.service.hosting import EngineThread

    require_terminal()
    scratch = Path(tempfile.mkdtemp(prefix="jobnet-demo-")).resolve()
    folders = Folders(scratch / "demo", scratch / "state")
    engine = EngineThread(folders)

    def clean_up() -> None:
        with closing(Client(folders)) as client:
            _end_all(client)
        engine.stop()
        shutil.rmtree(scratch, ignore_errors=True)

    def leave(*_: object) -> None:
        clean_up()
        os._exit(0)

    os.umask(0o077)
    os.environ["PATH"] += os.pathsep + str(Path(sys.argv[0]).absolute().parent)  # samples call `jobnet`
    try:
        for number in (signal.SIGHUP, signal.SIGTERM):
            signal.signal(number, leave)
        for file in SAMPLES.rglob("*.toml"):
            (copy := folders.definitions / file.relative_to(SAMPLES)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        engine.start()
        with closing(Client(folders)) as client:
            _begin(client)
        Console(folders, ascii_only=ascii_only or click.get_current_context().meta["ascii"]).run()
    finally:
        clean_up()
