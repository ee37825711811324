"""Converts the time fields of an entry, and its `CRON_TZ`.

jobnet's `cron` key takes the fields as they are. But it also takes forms that crons read in
different ways, so those are left off rather than given a meaning that they may never have had.
"""

import re
from typing import NamedTuple

from engine.importers.checking import read_cron, read_zone
from engine.importers.conversion import Table, shorten

_FIELD_NAMES = ("a minute", "an hour", "a day of the month", "a month", "a weekday")
_READ_ALIKE_BY_ALL = re.compile(r"(\*|\w+-\w+)(/[0-9]+)?|[0-9]+|[a-z]{3}")  # not 5/10, L or 1#2
_LONG_NAME = re.compile(r"([a-z]{3})[a-z]+")
_STEP = re.compile(r"/[1-9][0-9]?$")


class Times(NamedTuple):
    """When an entry starts."""

    keys: Table
    left_off_because: str  # empty if the schedule is among the keys


def convert_times(fields: list[str], zone_name: str) -> Times:
    """Convert an entry's time fields. Raise ValueError for what no cron takes."""
    fields = [field.lower() for field in fields]
    if len(fields) == 1:
        objection = _objection_to_nickname(fields[0])
    else:
        fields = [_LONG_NAME.sub(r"\1", field) for field in fields]
        objection = _objection_to_fields(fields)

    keys: Table = {}
    if zone_name:
        try:
            keys["timezone"] = read_zone(zone_name.removeprefix(":"))
        except ValueError:
            objection = objection or f"CRON_TZ={shorten(zone_name)} is not a time zone"
    if not objection:
        # cron knows no closed days, and the settings may give every jobnet a calendar.
        keys["schedule"] = [{"cron": " ".join(fields), "if_closed": "run"}]
    return Times(keys, objection)


def _objection_to_nickname(nickname: str) -> str:
    if nickname == "@reboot":
        return "jobnet has no start at boot; let a systemd unit call `jobnet start` for it"
    read_cron(shorten(nickname))
    return ""


def _objection_to_fields(fields: list[str]) -> str:
    objection = ""
    for position, field in enumerate(fields):
        objection = _objection_to_field(field, position) or objection
    if not objection and not _can_fire(fields):
        return "no date fits it"
    return objection


def _objection_to_field(field: str, position: int) -> str:
    if _is_valid(field, position):
        if all(_READ_ALIKE_BY_ALL.fullmatch(item) for item in field.split(",")):
            return ""
        return f'crons differ on "{shorten(field)}", and some refuse it'

    # jobnet does not take the field. Some cron may, if each of the values in it is valid.
    is_random = "~" in field
    for value in re.split(r"[-~,]", _STEP.sub("", field)):
        is_open_end = is_random and not value
        if not is_open_end and not _is_valid(value, position):
            raise ValueError(f'"{shorten(field)}" is not {_FIELD_NAMES[position]} that cron takes')
    if is_random:
        return "it has a random time"
    return "crons differ on a range that runs backwards"


def _is_valid(field: str, position: int) -> bool:
    fields = ["*"] * len(_FIELD_NAMES)
    fields[position] = field
    return _can_fire(fields)


def _can_fire(fields: list[str]) -> bool:
    try:
        read_cron(" ".join(fields))
    except ValueError:
        return False
    return True
