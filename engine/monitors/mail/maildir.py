"""A Maildir, which is only read. The cursor lists the messages that are accounted for.

A message keeps its name, up to the colon, when a reader moves it from new/ to cur/ or flags it.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from engine.monitors.context import Trouble
from engine.monitors.mail.message import Letter

_COARSE = 0.01  # by how much a file's time stamp may lag the clock


class Maildir:
    def __init__(self, path: str, position: Any, since: float) -> None:
        self._path, self._since = os.path.normpath(path), since - _COARSE
        self.folders = [os.path.dirname(self._path), self._path, os.path.join(self._path, "new")]
        self.gap = ""
        self._seen: set[str] | None = None if position is None else set(position)
        self._missing: set[str] = set()

    def position(self) -> Any:
        return None if self._seen is None else sorted(self._seen)

    def close(self) -> None:
        pass

    def _list(self) -> dict[str, str] | None:
        """None while there is no Maildir. new/ comes first, so that no move to cur/ hides a message."""
        paths, is_there = dict[str, str](), False
        for folder in (os.path.join(self._path, name) for name in ("new", "cur")):
            with suppress(FileNotFoundError):
                names, is_there = os.listdir(folder), True
                paths |= {
                    name.partition(":")[0]: os.path.join(folder, name)
                    for name in names
                    if name[0] != "."
                }
        return paths if is_there else None

    def letters(self) -> Iterator[Letter]:
        try:
            paths, is_first = self._list(), self._seen is None
            seen, new = self._seen or set(), []
            for key in (paths or {}).keys() - seen:
                assert paths
                with suppress(FileNotFoundError):
                    status = os.stat(path := paths[key])
                    # Delivery is a rename, which sets the ctime; but in cur/ so does each flag.
                    time = (
                        status.st_ctime
                        if os.path.dirname(path).endswith("new")
                        else status.st_mtime
                    )
                    if is_first and time < self._since:
                        seen.add(key)
                    else:
                        new.append(
                            Letter(
                                key,
                                time,
                                status.st_size,
                                partial(_load, path),
                                partial(seen.add, key),
                            )
                        )
                    continue
                if is_first:
                    return  # it was moved just now, so its age is unknown
        except OSError as error:
            raise Trouble(f"cannot read the Maildir {self._path}: {error.strerror}") from None
        if paths is not None:  # one listing can miss a message that is being flagged
            seen -= self._missing - paths.keys()
            self._missing = seen - paths.keys()
        self._seen = seen
        yield from sorted(new, key=lambda letter: (letter.time, letter.key))


def _load(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes()
    except (FileNotFoundError, IsADirectoryError):
        return None
    except OSError as error:
        raise Trouble(f"cannot read {path}: {error.strerror}") from None
