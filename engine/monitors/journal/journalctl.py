"""Lists the files of a journal, and reads their records through `journalctl`. All of it blocks.

Only the header of a file is read directly. Its layout is part of systemd's documented Journal File
Format, and it tells without a process whether the file has new records.
"""

import glob
import json
import os
import re
import struct
import subprocess
import tempfile
from collections.abc import Generator
from contextlib import closing
from itertools import islice
from typing import NamedTuple

from engine.model.limits import MAX_LINE_BYTES
from engine.monitors.agent import file_probe
from engine.monitors.context import Trouble
from engine.plain_files import opened

_SYSTEM_FOLDERS = ("/var/log/journal", "/run/log/journal")
_SUBFOLDER = re.compile("[0-9a-f]{32}|remote")  # of a machine, and of systemd-journal-remote
_FILE_ENDINGS = (".journal", ".journal~")
_SIGNATURE = b"LPKSHHRH"
# The signature, state, file_id, seqnum_id, n_entries, tail_entry_seqnum, head_entry_realtime and
# tail_entry_realtime.
_HEADER = struct.Struct("<8s8xB7x16s32x16s64xQQ16xQQ")
_ARCHIVED = 2
_MICRO = 10**6
_LONGEST_COMPLAINT = 300


class JournalFile(NamedTuple):
    path: str
    id: str  # it stays through the renaming at a rotation
    stream: str  # files that one writer numbers in one sequence share this
    is_closed: bool  # it will get no more records
    records: int
    last_number: int
    first_time: float
    last_time: float


class Position(NamedTuple):
    """The parts of a record's cursor. All but the number stay the same in a copy of the record."""

    number: int
    boot: str
    monotonic: int
    time: float

    @classmethod
    def parse(cls, cursor: str) -> "Position":
        parts = dict(part.split("=") for part in cursor.split(";"))
        return cls(
            number=int(parts["i"], 16),
            boot=parts["b"],
            monotonic=int(parts["m"], 16),
            time=int(parts["t"], 16) / _MICRO,
        )

    def is_same_record(self, other: "Position") -> bool:
        return self._replace(number=other.number) == other


class Record(NamedTuple):
    position: Position
    fields: dict[str, str]


class FileList(NamedTuple):
    files: list[JournalFile]  # the oldest first
    trouble: str  # why some are missing


def folders_of(directory: str) -> list[str]:
    """Those that hold the journal's files. The empty directory means this machine's journal."""
    folders = []
    for root in [directory] if directory else _SYSTEM_FOLDERS:
        folders.append(os.path.normpath(root))
        for path in glob.glob(os.path.join(glob.escape(root), "*")):
            if _SUBFOLDER.fullmatch(os.path.basename(path)):
                folders.append(os.path.normpath(path))
    return folders


def list_files(directory: str) -> FileList:
    files = {}
    trouble = ""
    # Twice, since one listing can miss a file that is being renamed.
    for folder in 2 * folders_of(directory):
        try:
            names = [name for name in os.listdir(folder) if name.endswith(_FILE_ENDINGS)]
        except FileNotFoundError:
            continue
        except OSError as error:
            file_probe.raise_if_shortage(error)
            trouble = f"cannot read {folder}: {error.strerror}"
            continue
        for name in names:
            try:
                file = read_header(os.path.join(folder, name))
            except Trouble as error:
                trouble = str(error)
                continue
            if file:
                files[file.id] = file
    if not (files or directory or trouble):
        trouble = "this machine has no journal files"
    return FileList(sorted(files.values(), key=lambda file: file.first_time), trouble)


def read_header(path: str) -> JournalFile | None:
    """None if the file has gone, or is only just being made."""
    try:
        with opened(path) as descriptor:
            header = os.pread(descriptor, _HEADER.size, 0)
    except FileNotFoundError:
        return None
    except OSError as error:
        file_probe.raise_if_shortage(error)
        raise Trouble(f"cannot read {path}: {error.strerror}") from None
    if len(header) < _HEADER.size or not header.startswith(_SIGNATURE):
        return None
    _, state, file_id, stream, records, last_number, first_time, last_time = _HEADER.unpack(header)
    return JournalFile(
        path=path,
        id=file_id.hex(),
        stream=stream.hex(),
        is_closed=state == _ARCHIVED or path.endswith("~"),  # a ~ is for a file left damaged
        records=records,
        last_number=last_number,
        first_time=first_time / _MICRO,
        last_time=last_time / _MICRO,
    )


def is_in_place(file: JournalFile) -> bool:
    """False once it has been rotated or removed. Its path may then lead to another file."""
    now = read_header(file.path)
    return now is not None and now.id == file.id


def records_after(file: JournalFile, number: int, count: int) -> list[Record]:
    with closing(_records(file, f"--cursor=s={file.stream};i={number + 1:x}")) as records:
        newer = (record for record in records if record.position.number > number)
        return list(islice(newer, count))


def newest_first(file: JournalFile) -> Generator[Record, None, None]:
    """The records have no fields but their position."""
    return _records(file, "--reverse", "--output-fields=_BOOT_ID")


def holds(files: list[JournalFile], wanted: Position) -> bool:
    """Whether one of these files has this record, or a copy of it."""
    return any(_holds(file, wanted) for file in reversed(files) if file.records)


def _holds(file: JournalFile, wanted: Position) -> bool:
    # It goes back from the end, since a seek by boot and time can miss a flushed record.
    if file.is_closed and file.last_time < wanted.time:
        return False
    with closing(newest_first(file)) as records:
        for record in records:
            position = record.position
            if position.is_same_record(wanted):
                return True
            if position.boot == wanted.boot:
                is_past_it = position.monotonic < wanted.monotonic
            else:
                is_past_it = position.time < wanted.time
            if is_past_it:
                return False
    return False


def _records(file: JournalFile, *options: str) -> Generator[Record, None, None]:
    command = ["journalctl", "--no-pager", "--all", "--output=json", *options]
    command.append(f"--file={glob.escape(file.path)}")
    try:
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
            ) as child,
        ):
            assert child.stdout
            try:
                yield from (_parse(line) for line in child.stdout if line.startswith(b"{"))
            except GeneratorExit:
                child.kill()
                raise
            if child.wait() and is_in_place(file):
                errors.seek(0)
                complaint = errors.readline(_LONGEST_COMPLAINT).decode(errors="replace").strip()
                raise Trouble(f"journalctl: {complaint or f'exit {child.returncode}'}")
    except OSError as error:
        raise Trouble(f"cannot run journalctl: {error.strerror}") from None


def _parse(line: bytes) -> Record:
    row = json.loads(line.decode(errors="replace"))
    fields = {name: _text(value) for name, value in row.items()}
    return Record(Position.parse(fields["__CURSOR"]), fields)


def _text(value: object) -> str:
    """A field may be text, a list of bytes, or a list of either."""
    if not isinstance(value, list):
        return str(value or "")[:MAX_LINE_BYTES]
    if value and not isinstance(value[0], int):
        return _text(value[0])
    return bytes(value).decode(errors="replace")
