"""Reads each record of a journal exactly once.

One cursor of `journalctl` cannot do that. It merges the files of several machines by time, so a
record that arrives late falls behind the cursor. Instead each file is followed by its own sequence
numbers, which no clock can disturb.

A flush copies the records of /run into /var, under new numbers. So the last record of each stream
is remembered too. Records of its boot, up to that one, are copies if they turn up in another stream
that provably shares a record with it.

Another machine's engine may find the same journal, a copy of it, or its own. A stream that it does
not know is then taken up at its end.
"""

import heapq
import time
from contextlib import closing
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field

from engine.monitors.context import Trouble
from engine.monitors.journal import journalctl
from engine.monitors.journal.journalctl import JournalFile, Position, Record

_BATCH = 1000
_FORMER_STREAMS = 8  # how many are remembered after their files have gone
_JITTER = 1.0  # by how much records may be out of order without the clock having been set back
_LOST = "the journal has lost the last record that was read, and perhaps later ones"


class _File(Struct, array_like=True):
    number: int  # of the last record that is accounted for
    stream: str
    is_spent: bool = False  # it is closed, and was read to its end


class _Stream(Struct, array_like=True):
    first_time: float
    last: Position  # the last record that is accounted for


class _Cursor(Struct, omit_defaults=True):
    directory: str = field(name="in")  # as written; a cursor means nothing in another journal
    files: dict[str, _File] = {}  # by id
    streams: dict[str, _Stream] = {}
    # Whether all files have once been listed, so that any other is new and counts from its start.
    has_begun: bool = False
    after: str | None = None  # state format 1 has only this cursor of journalctl's
    machine: str = ""


class Batch(NamedTuple):
    records: list[Record]
    has_more: bool = False
    trouble: str = ""
    gap: str = ""


class JournalReader:
    """Its calls block. One that raises leaves the cursor as it was."""

    def __init__(
        self, directory: str, written: str, stored: Any, since: float, machine: str = ""
    ) -> None:
        self._machine = machine
        self._directory = directory
        self._since = since
        self._cursor = _Cursor(written)
        if stored and stored["in"] == written:
            self._cursor = msgspec.convert(stored, _Cursor)

    def as_cursor(self) -> Any:
        return msgspec.to_builtins(self._cursor)

    def read(self) -> Batch:
        before = self.as_cursor()
        try:
            return self._read()
        except BaseException:
            self._cursor = msgspec.convert(before, _Cursor)
            raise

    def _read(self) -> Batch:
        cursor = self._cursor
        files, trouble = journalctl.list_files(self._directory)
        is_another_journal = self._is_another_journal(files)
        for file in files:
            if file.id not in cursor.files:
                cursor.files[file.id] = _File(self._start_of(file, is_another_journal), file.stream)
        is_gap = False
        if not trouble:
            is_gap = self._forget_removed(files)
            cursor.has_begun = True
            cursor.machine = self._machine

        runs = []
        has_more = False
        for file in files:
            try:
                records, has_more = self._read_file(file, files)
            except Trouble as error:  # the other files go on
                trouble = str(error)
                continue
            runs.append(records)
            if has_more:
                break  # the later files must wait, as they may continue this one
        merged = heapq.merge(*runs, key=lambda record: record.position.time)
        return Batch(list(merged), has_more, trouble, _LOST if is_gap else "")

    def _is_another_journal(self, files: list[JournalFile]) -> bool:
        """Whether the cursor is another machine's, and has followed files that are not here."""
        followed = self._cursor.files.keys()
        is_all_here = bool(followed) and followed <= {file.id for file in files}
        return self._cursor.machine != self._machine and not is_all_here

    def _start_of(self, file: JournalFile, is_another_journal: bool) -> int:
        """The number behind which a file that has just been found is to be read."""
        cursor = self._cursor
        if not cursor.has_begun:
            return self._begin(file)
        if cursor.machine != self._machine and file.stream in cursor.streams:
            return cursor.streams[file.stream].last.number
        return file.last_number if is_another_journal else 0

    def _begin(self, file: JournalFile) -> int:
        """The number of the file's last record from before the wait.

        The clock only decides how far to go back from the end, for what came before this first
        reading. A record from the future, or later than its successor, is from before the clock
        was set back, and so is old.
        """
        since = self._since
        if self._cursor.after:
            since = Position.parse(self._cursor.after).time
        if not file.records or (file.is_closed and file.last_time <= since):
            return file.last_number
        limit = time.time()
        with closing(journalctl.newest_first(file)) as records:
            for record in records:
                if not since < record.position.time <= limit + _JITTER:
                    self._note_last(file, record.position)
                    return record.position.number
                limit = record.position.time
        return 0 if journalctl.is_in_place(file) else file.last_number

    def _note_last(self, file: JournalFile, position: Position) -> None:
        stream = self._cursor.streams.setdefault(file.stream, _Stream(file.first_time, position))
        if position.number > stream.last.number:
            stream.last = position

    def _forget_removed(self, files: list[JournalFile]) -> bool:
        """Return whether records may have gone unread with the files that are no longer there."""
        cursor = self._cursor
        is_gap = False
        if cursor.after and files:
            is_gap = not journalctl.holds(files, Position.parse(cursor.after))
        cursor.after = None
        for file_id in cursor.files.keys() - {file.id for file in files}:
            removed = cursor.files.pop(file_id)
            if not removed.is_spent and not self._was_flushed(removed.stream, files):
                is_gap = True
        present = {file.stream for file in files}
        former = [stream for stream in cursor.streams if stream not in present]
        for stream in former[:-_FORMER_STREAMS]:
            del cursor.streams[stream]
        return is_gap

    def _was_flushed(self, stream: str, files: list[JournalFile]) -> bool:
        known = self._cursor.streams.get(stream)
        others = [file for file in files if file.stream != stream]
        return known is not None and journalctl.holds(others, known.last)

    def _read_file(self, file: JournalFile, files: list[JournalFile]) -> tuple[list[Record], bool]:
        """Its next new records, and whether it has more."""
        state = self._cursor.files[file.id]
        records = []
        if file.records and file.last_number > state.number and not state.is_spent:
            records = journalctl.records_after(file, state.number, _BATCH)
            if not journalctl.is_in_place(file):
                return [], True  # it was rotated meanwhile, and these may be another file's
        has_more = len(records) == _BATCH
        new = self._without_copies(records, file, files)
        if records:
            state.number = records[-1].position.number
            self._note_last(file, records[-1].position)
        state.is_spent = file.is_closed and not has_more
        return new, has_more

    def _without_copies(
        self, records: list[Record], file: JournalFile, files: list[JournalFile]
    ) -> list[Record]:
        own_files = [other for other in files if other.stream == file.stream]
        for name, stream in self._cursor.streams.items():
            suspects = [record for record in records if _lies_within(record.position, stream)]
            if name == file.stream or not suspects:
                continue
            # While the flush lasts the originals are there. After it, the last of them has a copy.
            originals = [other for other in files if other.stream == name]
            is_being_flushed = journalctl.holds(originals, suspects[0].position)
            if is_being_flushed or journalctl.holds(own_files, stream.last):
                records = [each for each in records if not _lies_within(each.position, stream)]
        return records


def _lies_within(position: Position, stream: _Stream) -> bool:
    return (
        position.boot == stream.last.boot
        and position.monotonic <= stream.last.monotonic
        and position.time >= stream.first_time
    )
