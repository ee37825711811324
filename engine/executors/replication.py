"""Keeps a copy of the definitions and the state on each member of a workgroup with `replicate`.

Every few seconds a snapshot is taken: a backup of the state, and a listing of the definitions
folder with a stamp for each file. A member is sent the files whose stamps it does not hold. Each
member has a task of its own, so a silent one delays no other.
"""

import glob
import os
import re
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import trio

from engine.executors.agent import replica
from engine.executors.ssh.hosts import Hosts
from engine.executors.ssh.link import HostError
from engine.executors.ssh.upload import in_thread, upload
from engine.model.errors import Refusal
from engine.model.events import PathSpec
from engine.model.jobnet import Settings

_SHORTEST_PAUSE = 2.0
# The pause is this many times as long as the snapshot took, so a large state costs little.
_PAUSE_FACTOR = 20
# A member may have lost its copy, or taken over, so it is asked this often even without a change.
_ASK_AGAIN_AFTER = 60.0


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
        self._backed_up_revision: object = None
        self._sending: set[_Copy] = set()
        self._sent: dict[_Copy, _Sent] = {}
        self._troubled: set[_Copy] = set()

    async def run(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        async with trio.open_nursery() as nursery:
            while True:
                began = trio.current_time()
                await self._start_updates(nursery)
                took = trio.current_time() - began
                await trio.sleep(max(_SHORTEST_PAUSE, _PAUSE_FACTOR * took))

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
        for copy in idle:
            if not self._is_current(copy, snapshot):
                self._sending.add(copy)
                nursery.start_soon(self._update, copy, snapshot)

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
        files = await in_thread(_definitions, original.definitions, original.state, secrets)
        files[replica.STATE] = str(backup)
        return _Snapshot(files, await in_thread(_marks, files), generations)

    async def _update(self, copy: _Copy, snapshot: _Snapshot) -> None:
        try:
            await self._send(copy, snapshot)
        except (HostError, OSError) as error:
            self._report_trouble(copy, error)
        else:
            self._sent[copy] = _Sent(snapshot, trio.current_time() + _ASK_AGAIN_AFTER)
            self._clear_trouble(copy)
        finally:
            self._sending.discard(copy)

    async def _send(self, copy: _Copy, snapshot: _Snapshot) -> None:
        link = self._hosts.link(copy.host)
        identity = replica.identity(str(self._original.definitions))
        there = await link.call(replica.inspect, copy.folder, identity)
        if there is None or there["files"] == snapshot.stamps:
            return
        changed = {
            name: snapshot.files[name]
            for name, stamp in snapshot.stamps.items()
            if there["files"].get(name) != stamp
        }
        archive = await upload(link, changed, there["folder"], self._scratch, missing_ok=True)
        manifest = {"files": snapshot.stamps, "generations": snapshot.generations}
        await link.call(replica.update, there["folder"], archive, manifest)

    def _report_trouble(self, copy: _Copy, error: Exception) -> None:
        self._troubled.add(copy)
        self._report(_key(copy), f"the copy on {copy.host} is out of date: {error}")

    def _clear_trouble(self, copy: _Copy) -> None:
        self._troubled.discard(copy)
        self._report(_key(copy), "")


def _key(copy: _Copy) -> str:
    return f"replicate {copy.host}:{copy.folder}"


def _definitions(folder: Path, state: Path, secrets: set[PathSpec]) -> dict[str, str]:
    """Scripts and calendars too, but no hidden file, no secret and nothing of the state."""
    left_out = {str(state)}
    for place in secrets:
        text = os.path.expanduser(place.text.replace("${JOBNET_DIR}", str(folder)))
        # Any value may stand for a variable, and one at the start may be a whole path.
        text = re.sub(r"^\$\{[^}]*\}", "\0\0", text)
        pattern = glob.escape(
            re.sub(r"\$\{[^}]*\}", "\0", os.path.join(folder, place.folder, text))
        )
        left_out.update(
            map(os.path.realpath, glob.glob(pattern.replace("\0", "*"), recursive=True))
        )
    found = {}
    os.stat(folder)  # if it is missing, the copy is all there is
    for parent, folders, names in os.walk(folder, onerror=_unless_gone, followlinks=True):
        real = os.path.realpath(parent)
        if real in left_out:
            folders.clear()
            continue
        left_out.add(real)  # a link may lead back here
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (os.path.join(parent, name) for name in names if not name.startswith(".")):
            if os.path.isfile(path) and os.path.realpath(path) not in left_out:
                found[f"{replica.DEFINITIONS}/{os.path.relpath(path, folder)}"] = path
    return found


def _unless_gone(error: OSError) -> None:
    """A folder that cannot be read must not be taken for an empty one."""
    if not isinstance(error, FileNotFoundError):
        raise error


def _marks(files: dict[str, str]) -> dict[str, list[int]]:
    marks = {}
    for name, path in files.items():
        with suppress(FileNotFoundError):
            status = os.stat(path)
            marks[name] = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return marks
