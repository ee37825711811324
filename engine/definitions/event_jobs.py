"""Builds an event job, or an event of a start condition, from its `wait…` key.

All that is particular to one source of events is in `_build_source` and `_traits`. Both are
exhaustive, so mypy asks for each when a source is added.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, assert_never, get_args

from engine.definitions.document import Location
from engine.definitions.keys import (
    UnitKeys,
    WaitEventLogKeys,
    WaitJobnetKeys,
    WaitJournalKeys,
    WaitLogKeys,
)
from engine.definitions.settings import LoadedSettings
from engine.definitions.tables import given
from engine.model.errors import did_you_mean
from engine.model.events import (
    EventLog,
    Events,
    Files,
    Interval,
    Journal,
    LogLines,
    Mail,
    Prerequisite,
    Source,
)
from engine.model.patterns import compile_pattern
from engine.model.status import Status
from engine.model.units import EventJob

WaitKey = Literal[
    "wait",
    "wait_file",
    "wait_log",
    "wait_eventlog",
    "wait_event",
    "wait_journal",
    "wait_mail",
    "wait_jobnet",
]
WAIT_KEYS: tuple[WaitKey, ...] = get_args(WaitKey)

_EVERY_LINE = (("",),)
_NAMED_JOURNALS = ("system", "security", "application")
_HOST_AND_PORT = re.compile(r"(\[[0-9a-fA-F:.]+\]|[^\s:\[\]]+)(:[0-9]{1,5})?")


def build_event_job(
    location: Location, key: WaitKey, keys: UnitKeys, shared: LoadedSettings
) -> EventJob:
    source = _build_source(location.at(key), key, keys)
    traits = _traits(source)
    if traits.host:
        shared.require(location, traits.host, "hosts")
    if "interval" in keys and not traits.polls:
        location.at("interval").complain("this event job does not poll, so it has no interval")
    if traits.passes is not None:
        _check_passed(location.at("pass"), keys.get("pass", {}), traits.passes)
    return EventJob(
        source,
        passes=keys.get("pass", {}),
        on_timeout=Status(keys.get("on_timeout", Status.FAILED)),
        interval=keys.get("interval"),
    )


def _build_source(location: Location, key: WaitKey, keys: UnitKeys) -> Source:
    match key:
        case "wait":
            return Interval(keys["wait"])
        case "wait_file":
            return Files(**keys["wait_file"])
        case "wait_log":
            return _log_lines(keys["wait_log"])
        case "wait_eventlog":
            return _event_log(keys["wait_eventlog"])
        case "wait_event":
            lists = given(keys["wait_event"], ids="id", hosts="host", severities="severity")
            return Events(**lists, **given(keys["wait_event"], "message", "lookback"))
        case "wait_journal":
            return _journal(keys["wait_journal"])
        case "wait_mail":
            mail = Mail(**keys["wait_mail"])
            if fault := _fault_of_mailbox(mail):
                location.complain(fault)
            return mail
        case "wait_jobnet":
            return _prerequisite(location, keys["wait_jobnet"])
        case _:
            assert_never(key)


class _Traits(NamedTuple):
    passes: Sequence[str] | None  # what `pass` may name; None for anything
    polls: bool  # whether `interval` means something
    host: str = ""  # the other host on which it looks


def _traits(source: Source) -> _Traits:
    match source:
        case Interval() | Prerequisite():
            return _Traits(passes=(), polls=False)
        case Events():
            return _Traits(passes=None, polls=False)  # any name may be an event's attribute
        case Files():
            passes = ("path", "name", "change", "size", "mtime")
            return _Traits(passes, polls=True, host=source.host)
        case LogLines():
            return _Traits(("path", "line", *_group_names(source)), polls=True, host=source.host)
        case EventLog():
            fields = ("id", "log", "level", "source", "computer", "message", "time")
            return _Traits(fields, polls=True, host=source.host)
        case Journal():
            return _Traits(("message", "level", "identifier", "host", "time"), polls=True)
        case Mail():
            return _Traits(("sender", "subject", "body", "attachments"), polls=True)
        case _:
            assert_never(source)


def _check_passed(location: Location, passed: dict[str, str], offered: Sequence[str]) -> None:
    for variable, what in passed.items():
        if what not in offered:
            hint = did_you_mean(what, offered) or f"; it passes {', '.join(offered) or 'nothing'}"
            location.at(variable).complain(f'this event job has no "{what}" to pass{hint}')


def _log_lines(keys: WaitLogKeys) -> LogLines:
    options = given(keys, "exclude", "encoding", "from_start", "host")
    return LogLines(keys["path"], keys.get("match") or _EVERY_LINE, **options)


def _group_names(log: LogLines) -> list[str]:
    patterns = (pattern for group in log.match for pattern in group)
    return [name for pattern in patterns for name in compile_pattern(pattern).groupindex]


def _event_log(keys: WaitEventLogKeys) -> EventLog:
    names = given(keys, logs="log", sources="source", computers="computer")
    kinds = given(keys, levels="level", audits="audit", ids="id")
    options = given(keys, "message", "encoding", "from_start", "host")
    return EventLog(keys["path"], **names, **kinds, **options)


def _journal(keys: WaitJournalKeys) -> Journal:
    fields = given(keys, "log", "audit", "message", "directory")
    # These three are keywords. Any other value is the name of a unit, in which case matters.
    if keys.get("log", "").lower() in _NAMED_JOURNALS:
        fields["log"] = keys["log"].lower()
    return Journal(**fields, **given(keys, levels="level", identifiers="identifier"))


def _fault_of_mailbox(mail: Mail) -> str:
    """Say what is wrong with the URL or the way to log in, if anything is."""
    scheme, separator, rest = mail.url.text.partition("://")
    is_maildir = not separator or scheme.lower() in ("maildir", "file")
    if is_maildir:
        if mail.token_command:
            return "a Maildir has no login, so it takes no token_command"
        return ""
    if scheme.lower() not in ("imap", "imaps"):
        return "url must be imaps://USER@HOST/FOLDER, imap://…, or the path of a Maildir"
    login, _, server = rest.partition("/")[0].rpartition("@")
    if ":" in login:
        return "a password in the url would be stored and shown; name it with password_env"
    if not login or bool(mail.password_env) == bool(mail.token_command):
        return (
            "IMAP needs a user in the url, as in imaps://USER@HOST/INBOX, "
            "and either password_env or token_command"
        )
    if "${" not in server and not _HOST_AND_PORT.fullmatch(server):
        return f'"{server}" is not a host and port; write one like "mail.example.com:993"'
    return ""


def _prerequisite(location: Location, keys: WaitJobnetKeys) -> Prerequisite:
    if "dates" in keys and keys.get("match") == "set":
        location.at("dates").complain(
            'a set has one business date, so "dates" does not go with match = "set"'
        )
    jobnet, _, unit = keys["target"].partition("/")
    return Prerequisite(jobnet, unit, **given(keys, "match", "dates", "starts"))
