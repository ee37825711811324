"""`jobnet run`: one generation in the foreground, on the engine that serves or on one of its own."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from console.cli import options, output
from console.cli.act import warn
from console.cli.options import command
from console.cli.progress import Progress
from engine.api.client import Client, NoEngine
from engine.api.folders import Folders
from engine.api.queries import GetGeneration, GetHistory, GetLog
from engine.api.views import GenerationView
from engine.model.commands import Kill, Start
from engine.model.errors import Misuse, Refusal
from engine.model.status import FAILURES, SUCCESSFUL

if TYPE_CHECKING:
    from engine.service.hosting import EngineThread

T = TypeVar("T")

_BUSY_PATIENCE = 30.0
_LOOK_EVERY = 0.2


class _Run:
    """Whenever no engine serves, it hosts one. So a `run` that ends leaves the others to take over."""

    def __init__(self, folders: Folders) -> None:
        self.client = Client(folders)
        self.hosted: EngineThread | None = None
        self.interrupted = False

    def close(self) -> None:
        self.client.close()
        if self.hosted:
            self.hosted.stop()

    def insist(self, request: Callable[[], T]) -> T:
        while True:
            try:
                return request()
            except NoEngine:
                self._find_engine()

    def _find_engine(self) -> None:
        from engine.service.hosting import EngineThread
        from engine.service.locks import Busy

        if self.hosted:
            self.hosted.stop()
            if self.hosted.error or self.hosted.was_stopped_by_operator:
                raise self.hosted.error or Refusal(
                    "the engine was stopped; the next one adopts the running jobs"
                )
            self.hosted = None
        give_up = time.monotonic() + _BUSY_PATIENCE
        while not self.client.is_served():
            try:
                (thread := EngineThread(self.client.folders, transient=True)).start()
                self.hosted = thread
            except Busy:
                elsewhere = Client(self.client.folders._replace(state_is_named=False))
                with closing(elsewhere):
                    if time.monotonic() > give_up or (
                        elsewhere.is_served() and not self.client.is_served()
                    ):
                        raise
                time.sleep(0.05)

    def follow(self, target: str, progress: Progress) -> GenerationView:
        since, killed = -1, False
        with closing(progress):
            while True:
                if self.interrupted and not killed:
                    killed = True
                    with suppress(Refusal):  # it may just have ended
                        self.insist(
                            lambda: self.client.tell(
                                Kill(target=target), "interrupted `jobnet run`"
                            )
                        )
                query = GetGeneration(
                    target, since=since, patience=_LOOK_EVERY if since >= 0 else 0
                )
                view = self.insist(lambda: self.client.ask(query))  # noqa: B023
                progress.show(view)
                since = view.revision
                if view.has_ended:
                    return view


@command()
@click.argument("file", type=options.FILE)
@options.params
@click.option("--date", "day", type=options.DATE, help="The business date; by default, today's.")
@options.action
def run(
    file: Path, params: list[tuple[str, str]], day: date | None, note: str, as_json: bool
) -> None:
    """Run one generation of FILE now, in the foreground. Ctrl-C kills it.

    FILE's folder is the definitions folder. No engine need be serving.
    """
    if not file.is_file():
        raise Misuse(f"there is no file {file}")
    if file.suffix.lower() != ".toml" or file.name.startswith(("_", ".")):
        raise Misuse(
            f"{file} is no root jobnet: its name must end in .toml, and not begin with _ or ."
        )
    order, request_id = Start(file.stem, dict(params), date=day, fresh=True), os.urandom(16).hex()
    with closing(_Run(options.folders(file))) as runner:
        client = runner.client
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(runner, "interrupted", True))
        signal.signal(signal.SIGHUP, lambda *_: None)  # a dropped link leaves it to finish
        outcome = runner.insist(lambda: client.tell(order, note, request_id, own_folder=True))
        warn(outcome)
        view = runner.follow(outcome.target, progress := Progress(to_stderr=as_json))
        for unit in [
            one for one in progress.units.values() if one.status in FAILURES and one.kind == "job"
        ][:3]:
            chunk = runner.insist(lambda: client.ask(GetLog(view.target(unit.path), offset=-2000)))  # noqa: B023
            progress.show_log(chunk)
        progress.conclude(view)
        if as_json:
            output.print_json(
                output.generation_json(
                    runner.insist(lambda: client.ask(GetGeneration(outcome.target)))
                )
            )
        _see_set_through(runner, view, as_json)
    click.get_current_context().exit(0 if view.status in SUCCESSFUL else 1)


def _see_set_through(runner: _Run, first: GenerationView, as_json: bool) -> None:
    """The jobnets that it has initiated would be left without an engine."""
    shown: set[int] = set()
    while runner.hosted and not runner.interrupted:
        members = runner.insist(lambda: runner.client.ask(GetHistory(set_id=first.set_id)))
        pending = [member for member in members if member.id > first.id and member.id not in shown]
        if not pending:
            return
        shown.add(pending[-1].id)
        progress = Progress(to_stderr=as_json)
        progress.conclude(runner.follow(pending[-1].target(), progress))
