"""`jobnet run`, which runs one generation in the foreground.

A run is an ordinary client: it starts the generation, and then follows it. Whenever no engine
serves the folder, it hosts a transient one in a thread, which fires no schedule and gives way to
a real engine. Several runs may share one folder. When the one that hosts the engine ends, the
next finds no engine at its next request, hosts one itself, and so adopts its own jobs.
"""

import signal
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click
from msgspec.structs import replace

from console.cli import json_forms, options, output
from console.cli.lifetime import loading_for_good
from console.cli.progress import Progress
from console.cli.sending import Told, print_warning
from console.connection import last_good_settings
from engine.api.client import Client, NoEngine, new_request_id
from engine.api.folders import Folders
from engine.api.queries import GetGeneration, GetHistory, GetLog, Query
from engine.api.views import GenerationView
from engine.model.commands import Command, CommandResult, Kill, Start
from engine.model.errors import BadDefinition, Misuse, Refusal
from engine.model.status import FAILURES, SUCCESSFUL

if TYPE_CHECKING:
    from engine.service.hosting import EngineThread

T = TypeVar("T")

_BUSY_PATIENCE = 30.0  # for an engine that has the locks to begin to answer, or to end
_BUSY_PAUSE = 0.05
_POLL_INTERVAL = 0.2
_MOST_LOGS_SHOWN = 3
_LOG_TAIL_BYTES = 2000


class _HostingClient:
    """A client whose requests always reach an engine, because it hosts one if it must."""

    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._client = Client(folders)
        self._engine: EngineThread | None = None

    @property
    def is_hosting(self) -> bool:
        return self._engine is not None

    def close(self) -> None:
        self._client.close()
        if self._engine:
            self._engine.stop()

    def ask(self, query: Query[T]) -> T:
        return self._insist(lambda: self._client.ask(query))

    def tell(self, command: Command, note: str) -> CommandResult:
        request_id = new_request_id()  # With one id, it acts once however often it is sent.
        return self._insist(lambda: self._client.tell(command, note, request_id))

    def _insist(self, request: Callable[[], T]) -> T:
        while True:
            try:
                return request()
            except NoEngine:
                self._stop_hosting()
                self._find_or_host_engine()

    def _stop_hosting(self) -> None:
        """Let go of an engine that has ended. Unless it only gave way, the run ends with it."""
        if self._engine is None:
            return
        self._engine.stop()
        if self._engine.error:
            raise self._engine.error
        if self._engine.was_stopped_by_operator:
            raise Refusal("the engine was stopped; the next one adopts the running jobs")
        self._engine = None

    def _find_or_host_engine(self) -> None:
        with loading_for_good():
            from engine.service.hosting import EngineThread
            from engine.service.locks import Busy

        give_up = time.monotonic() + _BUSY_PATIENCE
        while not self._client.is_served():
            engine = EngineThread(self._folders, transient=True)
            try:
                engine.start()
            except Busy:
                if time.monotonic() > give_up or self._is_served_with_another_state():
                    raise
                time.sleep(_BUSY_PAUSE)
            else:
                self._engine = engine

    def _is_served_with_another_state(self) -> bool:
        with closing(Client(self._folders._replace(state_is_named=False))) as any_engine:
            return any_engine.is_served() and not self._client.is_served()


class _Run:
    """Follows generations to their ends, and kills the one at hand when it is interrupted."""

    def __init__(self, client: _HostingClient, as_json: bool) -> None:
        self._client = client
        self._as_json = as_json
        self._is_interrupted = False

    def interrupt(self, *_signal_arguments: object) -> None:
        self._is_interrupted = True

    def see_through(self, target: str) -> GenerationView:
        """Show the generation until it ends, and then the jobnets that it has initiated."""
        progress = Progress(to_stderr=self._as_json)
        view = self._follow(target, progress)
        self._show_failed_logs(view, progress)
        progress.conclude(view)
        if self._as_json:
            output.print_json(json_forms.generation_json(self._client.ask(GetGeneration(target))))
        self._follow_initiated(view)
        return view

    def _follow(self, target: str, progress: Progress) -> GenerationView:
        query = GetGeneration(target, unbegun=progress.counts_units)
        shape = None
        has_sent_kill = False
        with closing(progress):
            while True:
                if self._is_interrupted and not has_sent_kill:
                    has_sent_kill = True
                    with suppress(Refusal):  # It may just have ended.
                        self._client.tell(Kill(target=target), "interrupted `jobnet run`")
                view = self._client.ask(query)
                if shape not in (None, view.shape):  # A fan-out has read its list.
                    progress.keep_only(view.units)
                shape = view.shape
                progress.show(view)
                if view.has_ended:
                    return view
                query = replace(query, since=view.revision, patience=_POLL_INTERVAL, shape=shape)

    def _show_failed_logs(self, view: GenerationView, progress: Progress) -> None:
        jobs = [unit for unit in progress.units.values() if unit.kind == "job"]
        failed = [job for job in jobs if job.status in FAILURES]
        for job in failed[:_MOST_LOGS_SHOWN]:
            tail = GetLog(view.target(job.path), offset=-_LOG_TAIL_BYTES)
            progress.show_log(self._client.ask(tail))

    def _follow_initiated(self, first: GenerationView) -> None:
        """Stay for the later members of the job set, which would be left without an engine.

        Of those on other hosts, it stays until their engines have been told.
        """
        shown: set[int] = set()
        while self._client.is_hosting and not self._is_interrupted:
            members = self._client.ask(GetHistory(set_id=first.set_id))
            later = [member for member in members if member.id > first.id]
            oldest = next((member for member in reversed(later) if member.id not in shown), None)
            if oldest is None:
                if not any(member.is_initiating for member in members if member.id >= first.id):
                    return
                time.sleep(_POLL_INTERVAL)
                continue
            shown.add(oldest.id)
            progress = Progress(to_stderr=self._as_json)
            progress.conclude(self._follow(oldest.target(), progress))


@options.command()
@click.argument("file", type=options.JOBNET_FILE)
@options.params
@options.date_of_start
@options.force
@options.log_level
@options.action
def run(
    file: Path,
    params: list[tuple[str, str]],
    dated: options.DateOption,
    force: bool,
    note: str,
    as_json: bool,
) -> None:
    """Run one generation of FILE now, in the foreground. Ctrl-C kills it.

    FILE's folder is the definitions folder, unless that is a group. No engine need be serving.
    It refuses to repeat a job with once = true that has been done for that date.
    """
    _require_root_jobnet(file)
    command = Start(
        file.stem, params=dict(params), date=dated.day, time=dated.time, force=force, fresh=True
    )
    folders = options.folders(file)
    _require_listed(file, folders)
    with closing(_HostingClient(folders)) as client:
        this_run = _Run(client, as_json)
        signal.signal(signal.SIGINT, this_run.interrupt)
        signal.signal(signal.SIGTERM, this_run.interrupt)
        # A dropped link leaves the generation to finish. Jobs would inherit SIG_IGN.
        signal.signal(signal.SIGHUP, lambda *_: None)
        result = client.tell(command, note)
        print_warning(Told(result))
        view = this_run.see_through(result.target)
    click.get_current_context().exit(0 if view.status in SUCCESSFUL else 1)


def _require_root_jobnet(file: Path) -> None:
    if not file.is_file():
        raise Misuse(f"there is no file {file}")
    if file.suffix.lower() != ".toml" or file.name.startswith(("_", ".")):
        raise Misuse(
            f"{file} is no root jobnet: its name must end in .toml, and not begin with _ or ."
        )


def _require_listed(file: Path, folders: Folders) -> None:
    """The engine goes by the name, which may be another file's if this one's is not in a group."""
    if file.parent.samefile(folders.definitions):
        return
    from engine.definitions.folder import load_settings
    from engine.definitions.groups import group_of, is_group

    shared = load_settings(folders.definitions, folders.profile, last_good_settings(folders))
    if shared.mistakes:
        raise BadDefinition(shared.mistakes)
    group = group_of(folders.definitions, file.parent)
    if not is_group(shared.settings.groups, group):
        raise Misuse(f"{group} is not among the groups of {folders.definitions} at present")
