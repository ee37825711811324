"""Knows the names that rotation gives to old logs."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

_ARCHIVE_ENDINGS = (
    *(".gz", ".bz2", ".xz", ".zst", ".zstd", ".lz4", ".lzo", ".lz", ".lzma", ".Z", ".zip"),
    ".br",
)
# Only a whole date needs no separator, since app2.log is no rotation of app.log.
_START_OF_NUMBER = re.compile(r"(__|[._-])(?=[0-9])|(?<=[A-Za-z])(?=[0-9]{8})")
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_NUMBER_AND_EXTENSION = re.compile(rf"[0-9]([0-9._TZ:+-]|{_MONTH})*(?P<extension>\.[A-Za-z]\w*)?")
# Only at the very end and with a capital, since ceph-mon.log is no rotation of ceph.log.
_WEEKDAY = re.compile(r"[._-](Mon|Tue|Wed|Thu|Fri|Sat|Sun)([a-z]*day)?$")
_ADDED_EXTENSIONS = (None, ".log", ".old", ".txt")  # by logrotate's `addextension`


class Origin(NamedTuple):
    """The name of a log of which some file may be a rotation."""

    name: str
    # app.log.1, app.1.log and app-2.log.gz are old logs. But app-2.log may be another program's.
    is_sure: bool


def is_archive(path: str) -> bool:
    return path.endswith(_ARCHIVE_ENDINGS)


def without_archive_ending(path: str) -> str:
    if is_archive(path):
        return os.path.splitext(path)[0]
    return path


def origins_of(path: str) -> Iterator[Origin]:
    """As app.log is for app.log.1, app.log-20270104.gz and app.1.log. Longer names come first."""
    name = os.path.basename(without_archive_ending(path))
    if weekday := _WEEKDAY.search(name):
        yield Origin(name[: weekday.start()], is_sure=False)
    for separator in reversed(list(_START_OF_NUMBER.finditer(name))):
        stem = name[: separator.start()]
        rest = _NUMBER_AND_EXTENSION.fullmatch(name, separator.end())
        if rest is None:
            continue
        if rest["extension"]:
            yield Origin(stem + rest["extension"], is_sure=is_archive(path) or separator[0] == ".")
        if rest["extension"] in _ADDED_EXTENSIONS:
            yield Origin(stem, is_sure=rest["extension"] is None or "." in stem)


def is_rotation_of(path: str, log: str) -> bool:
    return any(origin.name == os.path.basename(log) for origin in origins_of(path))
