"""`jobnet demo`: the console on a scratch copy of the samples."""

import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import click

from console.cli import demo_story
from console.cli.options import command
from engine.api.client import Client
from engine.api.folders import Folders
from engine.api.queries import GetHistory
from engine.model import commands as c
from engine.model.errors import JobnetError

SAMPLES = Path(__file__).parents[2] / "sample_jobnets"


def _copy_samples(folder: Path) -> None:
    for file in filter(Path.is_file, SAMPLES.rglob("*")):
        (copy := folder / file.relative_to(SAMPLES)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(file.read_bytes())
        copy.chmod(0o700 if os.access(file, os.X_OK) else 0o600)
    shutil.copyfile(Path(__file__).with_name("demo_payments.toml"), folder / "payments.toml")


def _end_all(client: Client) -> None:
    """Jobs outlive an engine, and a demo must leave none behind."""
    with suppress(JobnetError):
        client.tell(c.Freeze())
        give_up = time.monotonic() + 15
        while active := [
            view for view in client.ask(GetHistory(count=10_000)) if not view.has_ended
        ]:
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
    from console.tui.signals import answer_signals
    from engine.service.hosting import EngineThread

    require_terminal()
    scratch = Path(tempfile.mkdtemp(prefix="jobnet-demo-")).resolve()
    folders = Folders(scratch / "demo", scratch / "state")
    engine, over = EngineThread(folders), threading.Event()
    setting_up, ending = threading.Lock(), threading.Lock()
    app = Console(folders, ascii_only=ascii_only or click.get_current_context().meta["ascii"])
    story = threading.Thread(
        target=demo_story.go_on, args=(folders, app.narrate, over), daemon=True, name="story"
    )

    def clean_up() -> None:
        ending.acquire()  # whoever comes second waits here for the process's end
        over.set()
        if story.is_alive():
            story.join(5)
        with closing(Client(folders)) as client:
            _end_all(client)
        engine.stop()
        shutil.rmtree(scratch, ignore_errors=True)

    def leave() -> None:
        try:
            with setting_up:
                clean_up()
        finally:
            os._exit(0)

    os.umask(0o077)
    os.environ["PATH"] += os.pathsep + str(
        Path(sys.argv[0]).absolute().parent
    )  # samples call `jobnet`
    os.environ["TMPDIR"] = str(scratch)  # and make files there
    try:
        with setting_up:
            answer_signals(dict.fromkeys((signal.SIGHUP, signal.SIGTERM, signal.SIGINT), leave))
            _copy_samples(folders.definitions)
            engine.start()
            demo_story.begin(folders)
            story.start()
        app.open_at("nightly")
        app.run()
    finally:
        clean_up()
