"""A Maildir, which is only read. Its position is the list of the messages that are accounted for.

A message keeps its name, up to the colon, when a reader moves it from new/ to cur/ or flags it.
A long list is stored in parts, as a large folder's files are, so that one message costs one row.

Where engines share the state, another machine's copy may still have a message that has gone here.
So the newest of those stay in the list. Names begin with the time of delivery, and one name stands
for all older ones that have been forgotten.
"""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from engine.model.events import CursorParts
from engine.monitors.context import MonitorContext, Trouble
from engine.monitors.files.parts import Entries, Parts
from engine.monitors.mail.mailbox import CLOCK_SLACK, Delivery
from engine.plain_files import open_regular

_COARSE = 0.01  # by how much a file's time stamp may lag the clock
_MOST_GONE = 1000


class _Position(Struct, omit_defaults=True):
    """State format 1 has only the list."""

    seen: list[str] = []  # empty while the cursor has parts
    machine: str = ""
    forgotten: str = ""  # the last name that has left the list
    absent_since: float | None = None  # when the wait began, if no Maildir has been there yet


class Maildir:
    def __init__(
        self, path: str, cursor: Any, stored_parts: dict[int, Entries], context: MonitorContext
    ) -> None:
        position = cursor.get("at")
        if isinstance(position, list):
            position = {"seen": position}
        stored = msgspec.convert(position or {}, _Position)
        self._path = os.path.normpath(path)
        self._since = stored.absent_since or context.since - _COARSE
        self._has_begun = position is not None and stored.absent_since is None
        self._machine = context.machine
        self._seen: Entries = dict.fromkeys(stored.seen, "")  # only the keys say anything
        self._parts = Parts(cursor.get("parts", ""), context.owner)
        self._parts.load(stored_parts, self._seen, shelved={})
        self._listed_on = stored.machine
        self._forgotten = stored.forgotten
        self._missing: set[str] = set()  # seen ones that the last listing lacked
        self.folders = [os.path.dirname(self._path), self._path, os.path.join(self._path, "new")]
        self.gaps: list[str] = []

    def take_cursor(self) -> tuple[dict[str, Any], CursorParts | None]:
        if not self._has_begun:
            return {"at": msgspec.to_builtins(_Position(absent_since=self._since))}, None
        changed = self._parts.take_changes(self._seen, shelved={})
        position = _Position(machine=self._listed_on, forgotten=self._forgotten)
        if self._parts.name:
            return {"at": msgspec.to_builtins(position), "parts": self._parts.name}, changed
        position.seen = sorted(self._seen)
        return {"at": msgspec.to_builtins(position)}, None

    def turn(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    def deliveries(self) -> Iterator[Delivery]:
        try:
            paths = self._list()
            if paths is None:
                self._refuse_another_folder()
                return  # it may yet be mounted, with mail from before the wait
            new = self._new_deliveries(paths)
        except OSError as error:
            raise Trouble(f"cannot read the Maildir {self._path}: {error.strerror}") from None
        # One listing can miss a message that is being flagged, so it takes two to forget one.
        self._forget(self._missing - paths.keys())
        self._missing = self._seen.keys() - paths.keys()
        yield from sorted(new, key=lambda delivery: (delivery.time, delivery.key))

    def _account_for(self, key: str) -> None:
        self._seen[key] = ""
        self._parts.note_files([key])

    def _forget(self, gone: set[str]) -> None:
        if self._machine:
            gone = set(sorted(gone)[:-_MOST_GONE])
            self._forgotten = max([self._forgotten, *gone])
        for key in gone:
            del self._seen[key]
        self._parts.note_files(gone)

    def _list(self) -> dict[str, str] | None:
        """The path of each message by its key, or None while there is no Maildir."""
        paths = None
        for subfolder in ("new", "cur"):  # in this order, so that no move to cur/ hides a message
            folder = os.path.join(self._path, subfolder)
            try:
                names = os.listdir(folder)
            except FileNotFoundError:
                continue
            paths = paths or {}
            for name in names:
                if not name.startswith("."):
                    key, _, _ = name.partition(":")
                    paths[key] = f"{folder}/{name}"
        return paths

    def _refuse_another_folder(self) -> None:
        """Such as the one above a Maildir, or its new/. An empty one may yet become a Maildir."""
        with suppress(FileNotFoundError):
            names = {name for name in os.listdir(self._path) if not name.startswith(".")}
            if names and names.isdisjoint(("tmp", "new", "cur")):
                raise Trouble(f"{self._path} is no Maildir: it has no folder new or cur")

    def _new_deliveries(self, paths: dict[str, str]) -> list[Delivery]:
        """At the first listing, this also sets aside the mail from before the wait."""
        new = []
        for key in paths.keys() - self._seen.keys():
            try:
                delivery = self._delivery(key, paths[key])
            except FileNotFoundError:
                if self._has_begun:
                    continue
                return []  # it was moved just now, so its age is unknown until the next listing
            if self._is_new(delivery, paths[key]):
                new.append(delivery)
            else:
                self._account_for(key)
        self._has_begun = True
        self._listed_on = self._machine
        return new

    def _is_new(self, delivery: Delivery, path: str) -> bool:
        if not self._has_begun:
            return self._since <= delivery.time <= time.time() + CLOCK_SLACK
        if self._listed_on == self._machine:
            return True
        # After a take-over. A copy keeps only the mtime.
        with suppress(FileNotFoundError):
            return delivery.key > self._forgotten and os.path.getmtime(path) >= self._since
        return True

    def _delivery(self, key: str, path: str) -> Delivery:
        status = os.stat(path)
        # Delivery is a rename, which sets the ctime. But in cur/, so does each change of a flag.
        is_unread = os.path.basename(os.path.dirname(path)) == "new"
        return Delivery(
            key=key,
            time=status.st_ctime if is_unread else status.st_mtime,
            size=status.st_size,
            load=partial(_load, path),
            account_for=partial(self._account_for, key),
        )


def _load(path: str) -> bytes | None:
    if not os.path.isfile(path):
        return None
    try:
        with open_regular(path) as file:
            return file.read()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Trouble(f"cannot read {path}: {error.strerror}") from None
