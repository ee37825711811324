"""What event jobs and start conditions wait for, and what monitors report.

A *source* holds the keys of one `wait_…`. Its `str` names what is waited for, on the unit's row.
A monitor reports *sightings*, and each time that the awaited thing happened is an *occurrence*.
Sources and occurrences are stored, so fields are only ever added, at the end and with a default.
"""

import re
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from engine.model.durations import format_duration
from engine.model.variables import UnusableValue, expand

_FILE_COUNT = re.compile("0{0,9}[1-9][0-9]{0,9}")
_EVENT_LOG_ID = re.compile("[0-9]{1,10}")

EVENT_LOG_LEVELS = ("critical", "error", "warning", "information", "verbose")
AUDIT_RESULTS = ("success", "failure")
NO_AUDIT = "none"
HIGHEST_EVENT_LOG_ID = 65535


class PathSpec(Struct, frozen=True, omit_defaults=True):
    """A path as it was written, with its variables not yet expanded.

    If it turns out to be relative, it starts from `folder`, which holds the jobnet's file. That is
    itself relative to the definitions folder, so that the whole can be moved.
    """

    text: str
    folder: str = ""


class _Source(Struct, frozen=True, omit_defaults=True, tag=True):
    """The class's name is its tag in stored JSON."""


class Interval(_Source, frozen=True):
    """`wait`: a time passes."""

    seconds: float

    def __str__(self) -> str:
        return format_duration(self.seconds)


FileChange = Literal["create", "delete", "size", "mtime"]


class Files(_Source, frozen=True):
    """`wait_file`: a file that fits a pattern is made, changed or deleted."""

    path: PathSpec
    on: tuple[FileChange, ...] = ("create",)
    # Whether a file that is there when the wait begins counts as created. With "always" it does
    # so even if this event job took it for another business date, as a standing marker needs.
    existing: bool | Literal["always"] = True
    settle: float | None = None  # by default it depends on whether writers can be seen
    count: int | str = 1  # so many files make one occurrence; text holds `${NAME}`
    host: str = ""
    exclude: tuple[str, ...] = ()  # wildcard patterns for names, or with a slash for paths

    def __str__(self) -> str:
        return f"{self.host}:{self.path.text}" if self.host else self.path.text

    def count_with(self, variables: Mapping[str, str]) -> int:
        """Raises `UnusableValue`."""
        if isinstance(self.count, int):
            return self.count
        written = expand(self.count, variables)
        try:
            return parse_file_count(written)
        except ValueError as error:
            raise UnusableValue(f"count is {self.count}, and {error}") from None


def parse_file_count(written: str) -> int:
    if not _FILE_COUNT.fullmatch(written.strip()):
        raise ValueError(f'"{written[:40]}" is not a number of files, 1 or more')
    return int(written)


class LogLines(_Source, frozen=True):
    """`wait_log`: a matching line is written to a log."""

    paths: tuple[PathSpec, ...]
    match: tuple[tuple[str, ...], ...]  # any of the groups, and all patterns of that group
    exclude: tuple[tuple[str, ...], ...] = ()
    encoding: str = "utf-8"
    from_start: bool = False
    host: str = ""

    def __str__(self) -> str:
        return f"a line in {_logs_in_words(self.paths, self.host)}"


class EventLog(_Source, frozen=True):
    """`wait_eventlog`: a forwarder writes a record of a Windows event log to a file.

    An empty key allows any value.
    """

    paths: tuple[PathSpec, ...]
    logs: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    audits: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    ids: tuple[int, ...] = ()
    message: str = ""
    computers: tuple[str, ...] = ()
    encoding: str = "utf-8"
    from_start: bool = False
    host: str = ""

    def __str__(self) -> str:
        words = ["Windows event" if self.ids else "a Windows event"]
        for label, values in (
            ("", self.ids),
            ("of ", self.logs),
            ("at level ", self.levels),
            ("with audit ", self.audits),
            ("from ", self.sources),
            ("on ", self.computers),
        ):
            if values:
                words.append(label + " or ".join(map(str, values)))
        return f"{' '.join(words)} in {_logs_in_words(self.paths, self.host)}"


def _logs_in_words(paths: tuple[PathSpec, ...], host: str) -> str:
    where = ", ".join(path.text for path in paths)
    return f"{host}:{where}" if host else where


def parse_event_log_id(written: str) -> int:
    if not _EVENT_LOG_ID.fullmatch(written) or int(written) > HIGHEST_EVENT_LOG_ID:
        raise ValueError(
            f'"{written[:40]}" is not an event id, which is from 0 to {HIGHEST_EVENT_LOG_ID}'
        )
    return int(written)


class Events(_Source, frozen=True):
    """`wait_event`: an event is stored. An empty key allows any value."""

    ids: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    severities: tuple[str, ...] = ()
    message: str = ""
    lookback: float = 0.0  # events from so many seconds before the wait count too

    def __str__(self) -> str:
        what = f"event {' or '.join(self.ids)}" if self.ids else "an event"
        return f"{what} from {' or '.join(self.hosts)}" if self.hosts else what


class Journal(_Source, frozen=True):
    """`wait_journal`: a record comes into the systemd journal. An empty key allows any value."""

    log: str = ""
    levels: tuple[str, ...] = ()
    audit: Literal["", "success", "failure"] = ""
    identifiers: tuple[str, ...] = ()
    message: str = ""
    directory: PathSpec | None = None

    def __str__(self) -> str:
        return f"a record in the {self.log} journal" if self.log else "a record in the journal"


class Mail(_Source, frozen=True):
    """`wait_mail`: a message arrives. `sender`, `subject` and `body` are patterns."""

    url: PathSpec  # an imap:// or imaps:// URL, or a Maildir
    password_env: str = ""
    sender: str = ""
    subject: str = ""
    body: str = ""
    save_to: PathSpec | None = None
    # Shell text or an argument list. It runs in its file's folder, and prints an OAuth2
    # access token, which takes the place of the password.
    token_command: str | tuple[str, ...] = ""

    def __str__(self) -> str:
        return f"mail at {self.url.text}"


class Prerequisite(_Source, frozen=True):
    jobnet: str
    unit: str = ""
    match: Literal["date", "set"] = "date"
    dates: Literal["same", "previous", "month"] | int = "same"  # a number is so many days
    starts: Literal["all", "last"] = "all"

    def __str__(self) -> str:
        return f"{self.jobnet}/{self.unit}" if self.unit else self.jobnet


Source = Interval | Files | LogLines | EventLog | Events | Journal | Mail | Prerequisite


class CountedFile(Struct, frozen=True, omit_defaults=True):
    """One file, as it was when `wait_file` counted it. A deletion has no such record."""

    # Its lasting name: the path, relative to the definitions folder if it lies inside, and with
    # "HOST:" in front if it is on another host.
    subject: str
    # Stands for this file with this content. Store it, and hand it back in `StartMonitor.taken`,
    # but do not compare it: only `engine.monitors.files.versions` can tell that two fingerprints
    # are of one file, which has been renamed, or copied with its folder.
    fingerprint: str
    # When this content came to be under this name, by the engine's clock.
    changed_at: float
    # Whether it was counted before, and has since been appended to in place. Never true of
    # the changes `size` and `mtime`, since to wait for those is to expect an append.
    grew: bool = False
    # Whether its name was seen to be free before it came, so that it has replaced no other file.
    is_new: bool = False


class Occurrence(Struct, frozen=True, omit_defaults=True):
    """One time that the awaited thing happened. Its time is not that of the sighting."""

    time: float
    information: dict[str, str] = {}  # what `pass` can name
    earliest: float | None = None  # if all that is known is that it lay between this and `time`
    files: tuple[CountedFile, ...] = ()  # of `wait_file`: all N files of a `count = N`

    def may_be_by(self, time: float | None) -> bool:
        """Whether it can have happened by that time. None is no limit."""
        return time is None or (self.earliest or self.time) <= time


class CursorParts(Struct, frozen=True):
    """Rows that belong to a cursor which is too large to be rewritten at each sighting.

    That cursor has their name under its key "parts". They are removed once no cursor has.
    """

    name: str
    changed: dict[int, Any]  # JSON by number; an empty one is removed


class Sighting(Struct, frozen=True):
    """One report of a monitor. It is stored in one transaction with all that it causes."""

    cursor: Any  # JSON from which the monitor would go on after a restart
    occurrences: tuple[Occurrence, ...] = ()
    trouble: str = ""  # why it cannot look now; empty once it can
    gap: str = ""  # says that occurrences may have been lost, and why
    note: str = ""  # for the unit's row, and no trouble; like `trouble`, it holds until the next
    parts: CursorParts | None = None


class Event(Struct, frozen=True, omit_defaults=True):
    """What `jobnet event` or a `send_event` unit has sent."""

    id: str
    time: float
    host: str
    severity: str = "notice"
    message: str = ""
    attributes: dict[str, str] = {}
    sent: float | None = None  # if it had to wait for an engine that was held up


SEVERITIES = ("emergency", "alert", "critical", "error", "warning", "notice", "info", "debug")
_SPELLINGS = {
    "emerg": "emergency",
    "crit": "critical",
    "err": "error",
    "warn": "warning",
    "information": "info",
    "verbose": "debug",
    **{str(priority): word for priority, word in enumerate(SEVERITIES)},
}


def parse_severity(text: str) -> str:
    """Also takes syslog's and Windows' spellings, and syslog's numbers. Raises ValueError."""
    word = _SPELLINGS.get(text.lower(), text.lower())
    if word not in SEVERITIES:
        raise ValueError(f'"{text}" is not a severity; use one of {", ".join(SEVERITIES)}')
    return word
