"""`jobnet demo`, which opens the console on a scratch copy of the samples.

The engine, the jobs and the console are the real ones. `demo_history` gives them a past, and
`demo_story` something to do. However the demo ends, by a key or by a signal, it leaves no file
and no process.
"""

import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from console.cli import demo_story, options, output
from engine.api.client import Client
from engine.api.folders import Folders
from engine.api.queries import GetHistory
from engine.model.commands import Freeze, Kill
from engine.model.errors import JobnetError

SAMPLES = Path(__file__).parents[2] / "sample_jobnets"

_STORY_PATIENCE = 5.0
_KILL_PATIENCE = 15.0
_KILL_POLL = 0.05
_ALL_GENERATIONS = 10_000


@options.command()
@options.ascii_only
def demo() -> None:
    """Open the console on a scratch copy of the samples. It leaves nothing behind."""
    from console.cli.launch import require_terminal
    from console.tui.app import Console

    require_terminal()
    stage = _Stage()
    try:
        app = Console(stage.folders, ascii_only=output.is_ascii())
        stage.set_up(app.narrate)
        app.open_at("nightly")
        app.run()
    finally:
        stage.clean_up()


class _Stage:
    """All that the demo needs behind the console: a scratch folder, an engine and the story."""

    def __init__(self) -> None:
        from engine.service.hosting import EngineThread

        self._scratch = Path(tempfile.mkdtemp(prefix="jobnet-demo-")).resolve()
        definitions = self._scratch / "demo"
        self.folders = Folders(
            definitions,
            self._scratch / "state",
            state_is_named=False,  # or it would be remembered in the user's home folder
            options=("-C", str(definitions)),
        )
        self._engine = EngineThread(self.folders)
        self._story: threading.Thread | None = None
        self._is_over = threading.Event()
        self._setting_up = threading.Lock()
        self._cleaning_up = threading.Lock()

    def set_up(self, narrate: Callable[[str], None]) -> None:
        from console.cli import demo_history
        from console.tui.signals import answer_signals

        os.umask(0o077)
        # The samples call `jobnet`, and make temporary files.
        os.environ["PATH"] += os.pathsep + str(Path(sys.argv[0]).absolute().parent)
        os.environ["TMPDIR"] = str(self._scratch)
        with self._setting_up:
            endings = (signal.SIGHUP, signal.SIGTERM, signal.SIGINT)
            answer_signals(dict.fromkeys(endings, self._leave_at_once))
            _copy_samples(self.folders.definitions)
            demo_history.make(self.folders, time.time())
            self._engine.start()
            demo_story.begin(self.folders)
            self._story = threading.Thread(
                target=demo_story.play,
                args=(self.folders, narrate, self._is_over),
                daemon=True,
                name="story",
            )
            self._story.start()

    def clean_up(self) -> None:
        # The lock is never released: whoever comes second waits here for the process's end.
        self._cleaning_up.acquire()
        self._is_over.set()
        if self._story:
            self._story.join(_STORY_PATIENCE)
        with closing(Client(self.folders)) as client, suppress(JobnetError):
            _kill_everything(client)
        self._engine.stop()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _leave_at_once(self) -> None:
        """Clean up after a signal, without waiting for the console, which may be stuck."""
        try:
            with self._setting_up:
                self.clean_up()
        finally:
            os._exit(0)


def _copy_samples(folder: Path) -> None:
    """Copy them with modes of our own, since a root engine refuses files that others can write."""
    for file in SAMPLES.rglob("*"):
        if not file.is_file():
            continue
        copy = folder / file.relative_to(SAMPLES)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
        copy.chmod(0o700 if os.access(file, os.X_OK) else 0o600)
    shutil.copyfile(Path(__file__).with_name("demo_payments.toml"), folder / "payments.toml")


def _kill_everything(client: Client) -> None:
    """Kill every generation, since jobs would outlive the engine."""
    client.tell(Freeze())
    give_up = time.monotonic() + _KILL_PATIENCE
    while time.monotonic() < give_up:
        generations = client.ask(GetHistory(count=_ALL_GENERATIONS))
        active = [view for view in generations if not view.has_ended]
        if not active:
            return
        for view in active:
            with suppress(JobnetError):  # It may just have ended.
                client.tell(Kill(target=view.target()))
        time.sleep(_KILL_POLL)
