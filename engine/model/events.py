"""What event jobs and start conditions wait for, and what monitors report."""

from typing import Any, Literal

from msgspec import Struct

from engine.model.durations import format_duration


class PathSpec(Struct, frozen=True, omit_defaults=True):
    """A path as written. If it is relative once expanded, it starts from its file's `folder`,
    which is itself relative to the definitions folder, so that the whole can be moved."""

    text: str
    folder: str = ""


class _Source(Struct, frozen=True, omit_defaults=True, tag=True):
    pass


class Interval(_Source, frozen=True):
    seconds: float

    def __str__(self) -> str:
        return format_duration(self.seconds)


class Files(_Source, frozen=True):
    path: PathSpec
    on: tuple[Literal["create", "delete", "size", "mtime"], ...] = ("create",)
    # Whether a file that is there when the wait begins counts as created. With "always" it does
    # so even if this event job took it for another business date, as a standing marker needs.
    existing: bool | Literal["always"] = True
    settle: float | None = None
    count: int = 1
    host: str = ""
    exclude: tuple[str, ...] = ()  # wildcard patterns for names, or for the ends of paths

    def __str__(self) -> str:
        return f"{self.host}:{self.path.text}" if self.host else self.path.text


class LogLines(_Source, frozen=True):
    paths: tuple[PathSpec, ...]
    match: tuple[tuple[str, ...], ...]  # any of the groups, and all patterns of that group
    exclude: tuple[tuple[str, ...], ...] = ()
    encoding: str = "utf-8"
    from_start: bool = False
    host: str = ""

    def __str__(self) -> str:
        where = ", ".join(path.text for path in self.paths)
        return f"a line in {self.host}:{where}" if self.host else f"a line in {where}"


class Events(_Source, frozen=True):
    ids: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    severities: tuple[str, ...] = ()
    message: str = ""
    lookback: float = 0.0

    def __str__(self) -> str:
        what = f"event {' or '.join(self.ids)}" if self.ids else "an event"
        return f"{what} from {' or '.join(self.hosts)}" if self.hosts else what


class Journal(_Source, frozen=True):
    log: str = ""
    levels: tuple[str, ...] = ()
    audit: Literal["", "success", "failure"] = ""
    identifiers: tuple[str, ...] = ()
    message: str = ""
    directory: PathSpec | None = None

    def __str__(self) -> str:
        return f"a record in the {self.log} journal" if self.log else "a record in the journal"


class Mail(_Source, frozen=True):
    url: PathSpec  # an imap:// or imaps:// URL, or a Maildir
    password_env: str = ""
    sender: str = ""
    subject: str = ""
    body: str = ""
    save_to: PathSpec | None = None
    # Shell text or an argument list. It runs in the definitions folder, and prints an OAuth2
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


Source = Interval | Files | LogLines | Events | Journal | Mail | Prerequisite


class CountedFile(Struct, frozen=True, omit_defaults=True):
    """One file, as it was when `wait_file` counted it. A deletion has no such record."""

    # Its lasting name: the path, relative to the definitions folder if it lies inside, and with
    # "HOST:" in front if it is on another host.
    subject: str
    # Stands for this file with this content. It survives a rename, and a move or `cp -a` of the
    # folder. It differs once the file is changed, or has left and returned.
    fingerprint: str
    # When this content came to be under this name, by the engine's clock.
    changed_at: float
    # Whether it was counted before, and has since been appended to in place.
    grew: bool = False


class Occurrence(Struct, frozen=True, omit_defaults=True):
    time: float
    information: dict[str, str] = {}  # what `pass` can name
    earliest: float | None = None  # if all that is known is that it lay between this and `time`
    files: tuple[CountedFile, ...] = ()  # of `wait_file`: all N files of a `count = N`

    def may_be_by(self, time: float | None) -> bool:
        return time is None or (self.earliest or self.time) <= time


class Sighting(Struct, frozen=True):
    """One report of a monitor. It is stored in one transaction with all that it causes."""

    cursor: Any  # JSON from which the monitor would go on after a restart
    occurrences: tuple[Occurrence, ...] = ()
    trouble: str = ""  # why it cannot look now; empty once it can
    gap: str = ""  # says that occurrences may have been lost, and why
    note: str = ""  # for the unit's row, and no trouble; like `trouble`, it holds until the next


class Event(Struct, frozen=True, omit_defaults=True):
    id: str
    time: float
    host: str
    severity: str = "notice"
    message: str = ""
    attributes: dict[str, str] = {}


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
    word = _SPELLINGS.get(text.lower(), text.lower())
    if word not in SEVERITIES:
        raise ValueError(f'"{text}" is not a severity; use one of {", ".join(SEVERITIES)}')
    return word
