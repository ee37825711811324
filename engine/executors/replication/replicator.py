"""Keeps a copy of the definitions and the state on each member of a workgroup with `replicate`.

Every few seconds a snapshot is taken: a backup of the state, and a listing of the definitions
folder with a stamp for each file. A member is sent the files whose stamps it does not hold. Each
member has a task of its own, so a silent one delays no other. `agent.replica` is the other side.
"""

import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import trio

from engine.executors.agent import replica
from engine.executors.replication.listing import files_to_copy, stamp_of
from engine.executors.shortage import in_thread
from engine.executors.ssh.errors import HostError
from engine.executors.ssh.hosts import Hosts
from engine.executors.ssh.upload import upload
from engine.model.codec import digest
from engine.model.errors import Refusal
from engine.model.events import PathSpec
from engine.model.jobnet import Settings

_SHORTEST_PAUSE = 2.0
# The pause is this many times as long as the snapshot took, so a large state costs little.
_PAUSE_FACTOR = 20
# A member may have lost its copy, or taken over, so it is asked this often even without a change.
_ASK_AGAIN_AFTER = 60.0
_BETWEEN_NOTES_OF_SERVING = 30.0


@dataclass(frozen=True, kw_only=True)
class Original:
    """The engine that is copied. Only `back_up` is called in a thread."""

    definitions: Path
    state: Path
    settings: Callable[[], Settings]
    revision: Callable[[], object]  # any value that changes whenever the stored state does
    generations: Callable[[], int]  # how many it has ever made; fewer means that it lost its state
    secret_files: Callable[[], Iterable[PathSpec]]  # those that stored definitions name
    back_up: Callable[[Path], object]  # writes a backup without logs; `OSError` or `Refusal`


class _Copy(NamedTuple):
    """Where one copy is kept."""

    host: str
    folder: str


class _Snapshot(NamedTuple):
    files: dict[str, str]  # from the name in the copy to the path here
    stamps: dict[str, list[int]]  # by the same names; a stamp changes with its file
    generations: int


class _Sent(NamedTuple):
    snapshot: _Snapshot
    trusted_until: float


class Replicator:
    """Brings the copies up to date, for as long as `run` runs.

    `report(key, trouble)` hears why the copy with that key is out of date, and an empty text once
    it no longer is.
    """

    def __init__(
        self, original: Original, hosts: Hosts, report: Callable[[str, str], None]
    ) -> None:
        self._original = original
        self._hosts = hosts
        self._report = report
        self._scratch = original.state / "replica"
        self._engine = os.urandom(8).hex()  # by this name, a copy knows this run of the engine
        self._snapshots_taken = 0
        self._backed_up_revision: object = None
        self._sending: set[_Copy] = set()
        self._sent: dict[_Copy, _Sent] = {}
        self._troubled: set[_Copy] = set()

    async def run(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_noting_that_we_serve)
            while True:
                began = trio.current_time()
                await self._start_updates(nursery)
                took = trio.current_time() - began
                await trio.sleep(max(_SHORTEST_PAUSE, _PAUSE_FACTOR * took))

    async def _keep_noting_that_we_serve(self) -> None:
        """If this engine has taken over from a copy, no member may write to that any more."""
        while True:
            with suppress(OSError):
                replica.note_serving(str(self._original.definitions), self._engine)
            await trio.sleep(_BETWEEN_NOTES_OF_SERVING)

    def _wanted_copies(self) -> set[_Copy]:
        copies: set[_Copy] = set()
        for group in self._original.settings().workgroups.values():
            if group.replicate:
                copies.update(_Copy(host, group.replicate) for host in group.hosts)
        return copies

    async def _start_updates(self, nursery: trio.Nursery) -> None:
        wanted = self._wanted_copies()
        for copy in self._troubled - wanted:
            self._clear_trouble(copy)
        idle = wanted - self._sending
        if not idle:
            return
        try:
            snapshot = await self._take_snapshot()
        except (OSError, Refusal) as error:
            for copy in wanted:
                self._report_trouble(copy, error)
            return
        self._snapshots_taken += 1
        for copy in idle:
            if not self._is_current(copy, snapshot):
                self._sending.add(copy)
                nursery.start_soon(self._update, copy, snapshot, self._snapshots_taken)

    def _is_current(self, copy: _Copy, snapshot: _Snapshot) -> bool:
        sent = self._sent.get(copy)
        if sent is None or copy in self._troubled:
            return False
        return sent.snapshot == snapshot and trio.current_time() < sent.trusted_until

    async def _take_snapshot(self) -> _Snapshot:
        original = self._original
        backup = self._scratch / replica.STATE
        revision = original.revision()
        generations = original.generations()
        if revision != self._backed_up_revision:
            self._scratch.mkdir(0o700, exist_ok=True)
            await in_thread(original.back_up, backup)
            self._backed_up_revision = revision
        secrets = set(original.secret_files())
        return await in_thread(_list, original, secrets, backup, generations)

    async def _update(self, copy: _Copy, snapshot: _Snapshot, serial: int) -> None:
        try:
            is_up_to_date = await self._send(copy, snapshot, serial)
        except (HostError, OSError) as error:
            self._report_trouble(copy, error)
        else:
            if is_up_to_date:
                self._sent[copy] = _Sent(snapshot, trio.current_time() + _ASK_AGAIN_AFTER)
                self._clear_trouble(copy)
        finally:
            self._sending.discard(copy)

    async def _send(self, copy: _Copy, snapshot: _Snapshot, serial: int) -> bool:
        """Returns false if a member with the same home came between, so that it must try again."""
        link = self._hosts.link(copy.host)
        identity = replica.identity(str(self._original.definitions))
        upload_name = f"upload-{digest(copy)[:8]}-"
        there: replica.Inspection | None = await link.call(
            replica.inspect, copy.folder, identity, self._engine, upload_name
        )
        if there is None or there["held"] == snapshot.stamps:
            return True
        found = there["manifest"]
        if found["engine"] == self._engine and found["serial"] > serial:
            return True  # such a member has brought a newer snapshot

        lacking = {
            name: snapshot.files[name]
            for name, stamp in snapshot.stamps.items()
            if there["held"].get(name) != stamp
        }
        prefix = f"{there['folder']}/{upload_name}"
        archive = await upload(link, lacking, prefix, self._scratch, missing_ok=True)
        wanted = replica.Manifest(
            files=snapshot.stamps,
            generations=snapshot.generations,
            engine=self._engine,
            serial=serial,
        )
        return bool(await link.call(replica.update, there["folder"], archive, found, wanted))

    def _report_trouble(self, copy: _Copy, error: Exception) -> None:
        self._troubled.add(copy)
        self._report(_key(copy), f"the copy on {copy.host} is out of date: {error}")

    def _clear_trouble(self, copy: _Copy) -> None:
        self._troubled.discard(copy)
        self._report(_key(copy), "")


def _key(copy: _Copy) -> str:
    return f"replicate {copy.host}:{copy.folder}"


def _list(original: Original, secrets: set[PathSpec], backup: Path, generations: int) -> _Snapshot:
    files = {replica.STATE: str(backup)}
    for path in files_to_copy(original.definitions, original.state, secrets):
        files[f"{replica.DEFINITIONS}/{os.path.relpath(path, original.definitions)}"] = path
    stamps = {}
    for name, path in files.items():
        if stamp := stamp_of(path):
            stamps[name] = list(stamp)
    return _Snapshot(files, stamps, generations)
