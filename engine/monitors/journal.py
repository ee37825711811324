"""`wait_journal`, through `journalctl`. The cursor is the journal's own, of the last record looked at."""

import fnmatch
import glob
import json
import os
import re
import subprocess
import tempfile
import time
from itertools import islice
from typing import NamedTuple

import trio

from engine.model.events import SEVERITIES, Journal, Occurrence, Sighting
from engine.model.limits import MAX_LINE_BYTES, MAX_VARIABLE_BYTES
from engine.model.patterns import compile_pattern
from engine.monitors.context import MonitorContext, Trouble
from engine.monitors.threads import in_thread
from engine.schedules.clock import iso

Record = dict[str, str]

_AT_ONCE = 1000
_BEFORE_ALL = ""  # the cursor in a folder that had no records when the wait began
_QUIET_REPORTS = 5.0  # records that do not fit can be read again, so they need no commit each
_SYSTEM_FOLDERS = ("/var/log/journal", "/run/log/journal")
_UNIT_FIELDS = ("_SYSTEMD_UNIT", "UNIT", "OBJECT_SYSTEMD_UNIT", "_SYSTEMD_USER_UNIT", "USER_UNIT")
_RESULT_FIELDS = ("_AUDIT_FIELD_RES", "AUDIT_FIELD_RES", "_AUDIT_FIELD_SUCCESS")
_SECURITY_FACILITIES = {"4", "10", "13"}  # auth, authpriv and audit
_APPLICATION_FACILITIES = {"", "1", *map(str, range(16, 24))}  # user, and local0 to local7
_FAILURE = re.compile(
    r"^(failed|invalid user|illegal user)|authentication failure|incorrect password|not in sudoers|\bres=(fail|no|0)",
    re.IGNORECASE,
)
_SUCCESS = re.compile(
    r"^accepted |^(pam_\S+: )?session opened|^successful |\bres=(success|yes|1)", re.IGNORECASE
)


class _Batch(NamedTuple):
    records: list[Record]
    complaint: str  # as that only a part of the journal may be read


def _text(value: object) -> str:
    """A field may be text, a list of bytes, or a list of either."""
    if isinstance(value, list):
        return (
            bytes(value).decode(errors="replace")
            if not value or isinstance(value[0], int)
            else _text(value[0])
        )
    return str(value or "")[:MAX_LINE_BYTES]


def _journalctl(directory: str, *options: str, count: int) -> _Batch:
    if directory and not os.path.lexists(directory) and os.access(_nearest(directory), os.X_OK):
        return _Batch([], "")
    where = f"--directory={directory}" if directory else "--merge"
    command = ["journalctl", "--no-pager", "--all", "--output=json", where, *options]
    try:
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
            ) as child,
        ):
            assert child.stdout
            rows = (
                json.loads(line.decode(errors="replace"))
                for line in child.stdout
                if line.startswith(b"{")
            )
            records = [
                {name: _text(value) for name, value in row.items()} for row in islice(rows, count)
            ]
            if len(records) == count:
                child.kill()
            code = child.wait()
            errors.seek(0)
            said = errors.readline(300).decode(errors="replace").strip()
    except OSError as error:
        raise Trouble(f"cannot run journalctl: {error.strerror}") from None
    if directory and said.startswith("No journal files were found"):
        return _Batch([], "")
    if code and len(records) < count:
        raise Trouble(f"journalctl: {said or f'exit {code}'}")
    return _Batch(records, said and f"journalctl: {said}")


def _nearest(folder: str) -> str:
    while not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return folder


def _folders(directory: str) -> list[str]:
    roots = [directory] if directory else _SYSTEM_FOLDERS
    below = [
        folder for root in roots for folder in glob.glob(os.path.join(glob.escape(root), "*", ""))
    ]
    return [os.path.normpath(folder) for folder in (*map(_nearest, roots), *below)]


def _log_of(record: Record) -> str:
    facility, transport = record.get("SYSLOG_FACILITY", ""), record.get("_TRANSPORT")
    if transport == "audit" or facility in _SECURITY_FACILITIES:
        return "security"
    if transport in ("kernel", "driver") or record.get("_PID") == "1":
        return "system"
    return (
        "application" if transport == "stdout" or facility in _APPLICATION_FACILITIES else "system"
    )


def _is_in(log: str, record: Record) -> bool:
    if log in ("system", "security", "application"):
        return _log_of(record) == log
    units = [record[field] for field in _UNIT_FIELDS if field in record]
    return log in units or any(
        fnmatch.fnmatchcase(unit, name) for unit in units for name in (log, f"{log}.service")
    )


def _audit_of(record: Record) -> str:
    if _log_of(record) != "security":
        return ""
    if result := next((record[field] for field in _RESULT_FIELDS if field in record), ""):
        return "success" if result.strip("'\"") in ("success", "yes", "1") else "failure"
    message = record.get("MESSAGE", "")
    return "failure" if _FAILURE.search(message) else "success" if _SUCCESS.search(message) else ""


def _occurrence(source: Journal, record: Record) -> Occurrence | None:
    level = dict(zip("01234567", SEVERITIES, strict=True)).get(record.get("PRIORITY", ""), "info")
    identifier, message = (
        record.get("SYSLOG_IDENTIFIER") or record.get("_COMM", ""),
        record.get("MESSAGE", ""),
    )
    fits = (
        (not source.log or _is_in(source.log, record))
        and (not source.levels or level in source.levels)
        and (not source.audit or source.audit == _audit_of(record))
        and (not source.identifiers or identifier in source.identifiers)
        and compile_pattern(source.message).search(message)
    )
    if not fits:
        return None
    moment = int(record["__REALTIME_TIMESTAMP"]) / 10**6
    message = message[: MAX_VARIABLE_BYTES + 1].replace("\0", "\ufffd")
    information = {
        "message": message,
        "level": level,
        "identifier": identifier,
        "host": record.get("_HOSTNAME", ""),
    }
    return Occurrence(min(moment, time.time()), information | {"time": iso(moment, "")})


class _Found(NamedTuple):
    sighting: Sighting
    has_more: bool


def _look(source: Journal, directory: str, cursor: str | None, since: float) -> _Found:
    if cursor is None:
        last = _journalctl(directory, "--reverse", f"--until=@{since:.6f}", count=1)
        cursor = last.records[0]["__CURSOR"] if last.records else _BEFORE_ALL if directory else None
    # Not --after-cursor, which cannot tell whether the cursor's own record is still there.
    start = (
        [f"--since=@{since:.6f}"] if cursor is None else [f"--cursor={cursor}"] if cursor else []
    )
    batch, gap = _journalctl(directory, *start, count=_AT_ONCE), ""
    cursors = [record["__CURSOR"] for record in batch.records]
    new = (
        batch.records[cursors.index(cursor) + 1 :]
        if cursor and cursor in cursors
        else batch.records
    )
    if cursor and cursors and cursor not in cursors:
        gap = "the journal has lost the last record that was read, and perhaps later ones"
    occurrences = tuple(filter(None, (_occurrence(source, record) for record in new)))
    sighting = Sighting(cursors[-1] if cursors else cursor, occurrences, batch.complaint, gap)
    return _Found(sighting, len(cursors) == _AT_ONCE)


async def monitor_journal(source: Journal, context: MonitorContext) -> None:
    directory = context.path(source.directory) if source.directory else ""
    spelling = (
        source.directory.text if source.directory else ""
    )  # a cursor means nothing in another journal
    cursor = (
        context.cursor["after"] if context.cursor and context.cursor["in"] == spelling else None
    )
    last, reported_at = None, 0.0
    with context.notifier.subscribe() as bell:
        while True:
            bell.listen(await in_thread(_folders, directory))
            try:
                found, has_more = await in_thread(_look, source, directory, cursor, context.since)
            except Trouble as trouble:
                found, has_more = Sighting(cursor, trouble=str(trouble)), False
            cursor = found.cursor
            is_news = (
                last is None or found.occurrences or found.gap or found.trouble != last.trouble
            )
            if is_news or (
                last and cursor != last.cursor and time.monotonic() - reported_at > _QUIET_REPORTS
            ):
                last, reported_at = found, time.monotonic()
                position = {"in": spelling, "after": cursor}
                await context.report(
                    Sighting(position, found.occurrences, found.trouble, found.gap)
                )
            if not has_more:
                await trio.sleep(min(0.25, context.interval or 0.25))  # each look costs a process
                await bell.wait(context.interval or context.notifier.rescan_period())
