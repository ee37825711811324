"""`replicate`: each member of a workgroup keeps a copy of the definitions and of the state."""

import glob
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import trio

from engine.executors.link import HostError
from engine.executors.onhost import replica
from engine.executors.upload import in_thread, upload
from engine.model.errors import Refusal
from engine.model.events import PathSpec
from engine.model.units import Job
from engine.service.loop import Loop
from engine.service.remote import Remote
from engine.store.archive import back_up

log = logging.getLogger("jobnet")

_LEAST_PAUSE = 2.0
_REST = (
    20  # times as long as the snapshot took, so that a large state does not keep the engine busy
)
_EVEN_IF_UNCHANGED = 60.0  # a member may have lost its copy, or taken over


class _Snapshot(NamedTuple):
    files: dict[str, str]  # from the name in the copy to the path here
    marks: dict[str, list[int]]  # which change with the files
    generations: int


class Replicas:
    def __init__(self, loop: Loop, remote: Remote) -> None:
        self._loop, self._remote = loop, remote
        self._scratch = loop.folders.state / "replica"
        self._backed_up: object = None  # the revision
        self._busy: set[tuple[str, str]] = set()
        self._sent: dict[tuple[str, str], tuple[_Snapshot, float]] = {}

    async def run(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        async with trio.open_nursery() as nursery:
            while True:
                groups = self._loop.scheduler.world.settings.workgroups.values()
                copies = {
                    (host, group.replicate)
                    for group in groups
                    if group.replicate
                    for host in group.hosts
                }
                trouble, began = self._loop.serving.trouble, trio.current_time()
                for key in {key for key in trouble if key.startswith("replicate ")} - set(
                    map(_key, copies)
                ):
                    del trouble[key]
                try:
                    snapshot = await self._snapshot() if copies - self._busy else None
                except (OSError, Refusal) as error:
                    for copy in copies:
                        self._complain(copy, str(error))
                else:
                    for copy in copies - self._busy:
                        sent, until = self._sent.get(copy, (None, 0.0))
                        if snapshot and (sent != snapshot or began > until):
                            self._busy.add(copy)
                            nursery.start_soon(self._send, copy, snapshot)
                await trio.sleep(max(_LEAST_PAUSE, _REST * (trio.current_time() - began)))

    def _complain(self, copy: tuple[str, str], cause: str) -> None:
        trouble, text = self._loop.serving.trouble, f"the copy on {copy[0]} is out of date: {cause}"
        if _key(copy) not in trouble:
            log.warning("%s", text)
        trouble[_key(copy)] = text

    def _secret_files(self) -> Iterator[PathSpec]:
        roster = self._loop.scheduler.roster
        jobnets = [roster.in_force(name) for name in roster.entries]
        for jobnet in {
            id(one): one for one in (*jobnets, *(f.graph.jobnet for f in roster.flows.values()))
        }.values():
            for unit in jobnet.units if jobnet else ():
                if isinstance(unit.kind, Job):
                    yield from (secret.file for secret in unit.kind.secrets.values() if secret.file)

    async def _snapshot(self) -> _Snapshot:
        loop, backup = self._loop, self._scratch / replica.STATE
        revision, generations = (
            (loop.serving.instance, loop.serving.revision),
            loop.scheduler.roster.shared.next_id,
        )
        if revision != self._backed_up:
            self._scratch.mkdir(0o700, exist_ok=True)
            await in_thread(partial(back_up, loop.folders.state, backup, logs=False))
            self._backed_up = revision
        files = await in_thread(
            _definitions, loop.folders.definitions, loop.folders.state, set(self._secret_files())
        )
        files[replica.STATE] = str(backup)
        return _Snapshot(files, await in_thread(_marks, files), generations)

    async def _send(self, copy: tuple[str, str], snapshot: _Snapshot) -> None:
        host, folder = copy
        try:
            link = self._remote.link(host)
            if there := await link.call(
                replica.inspect, folder, replica.identity(str(self._loop.folders.definitions))
            ):
                held, marks = there["files"], snapshot.marks
                if held != marks:
                    changed = {
                        name: snapshot.files[name]
                        for name in marks
                        if held.get(name) != marks[name]
                    }
                    archive = await upload(
                        link, changed, there["folder"], self._scratch, missing_ok=True
                    )
                    manifest = {"files": marks, "generations": snapshot.generations}
                    await link.call(replica.update, there["folder"], archive, manifest)
        except (HostError, OSError) as error:
            self._complain(copy, str(error))
        else:
            self._sent[copy] = snapshot, trio.current_time() + _EVEN_IF_UNCHANGED
            self._loop.serving.trouble.pop(_key(copy), None)
        finally:
            self._busy.discard(copy)


def _key(copy: tuple[str, str]) -> str:
    return f"replicate {copy}"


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
