"""A Maildir, which is only read. Its position is the list of the messages that are accounted for.

A message keeps its name, up to the colon, when a reader moves it from new/ to cur/ or flags it.
"""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Any

from engine.monitors.context import Trouble
from engine.monitors.mail.mailbox import CLOCK_SLACK, Delivery
from engine.plain_files import open_regular

_COARSE = 0.01  # by how much a file's time stamp may lag the clock


class Maildir:
    def __init__(self, path: str, position: Any, since: float) -> None:
        self._path = os.path.normpath(path)
        self._since = since - _COARSE
        self._has_begun = position is not None
        self._seen: set[str] = set(position or ())
        self._missing: set[str] = set()  # seen ones that the last listing lacked
        self.folders = [os.path.dirname(self._path), self._path, os.path.join(self._path, "new")]
        self.gaps: list[str] = []

    def position(self) -> Any:
        return sorted(self._seen) if self._has_begun else None

    def turn(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    def deliveries(self) -> Iterator[Delivery]:
        try:
            paths = self._list()
            new = self._new_deliveries(paths or {})
        except OSError as error:
            raise Trouble(f"cannot read the Maildir {self._path}: {error.strerror}") from None
        if paths is not None:
            # One listing can miss a message that is being flagged, so it takes two to forget one.
            self._seen -= self._missing - paths.keys()
            self._missing = self._seen - paths.keys()
        yield from sorted(new, key=lambda delivery: (delivery.time, delivery.key))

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
                    paths[key] = os.path.join(folder, name)
        return paths

    def _new_deliveries(self, paths: dict[str, str]) -> list[Delivery]:
        """At the first listing, this also sets aside the mail from before the wait."""
        new = []
        for key in paths.keys() - self._seen:
            try:
                delivery = self._delivery(key, paths[key])
            except FileNotFoundError:
                if self._has_begun:
                    continue
                return []  # it was moved just now, so its age is unknown until the next listing
            if self._has_begun or self._since <= delivery.time <= time.time() + CLOCK_SLACK:
                new.append(delivery)
            else:
                self._seen.add(key)
        self._has_begun = True
        return new

    def _delivery(self, key: str, path: str) -> Delivery:
        status = os.stat(path)
        # Delivery is a rename, which sets the ctime. But in cur/, so does each change of a flag.
        is_unread = os.path.basename(os.path.dirname(path)) == "new"
        return Delivery(
            key=key,
            time=status.st_ctime if is_unread else status.st_mtime,
            size=status.st_size,
            load=partial(_load, path),
            account_for=partial(self._seen.add, key),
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
