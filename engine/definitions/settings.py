"""`_settings.toml`."""

import os
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from engine.definitions.document import Document
from engine.definitions.keys import CalendarKeys, DefaultKeys, NotifyKeys, SettingsKeys
from engine.definitions.lines import KeyPath
from engine.definitions.tables import given, read_table
from engine.model.durations import DAY
from engine.model.errors import BadDefinition, Mistake, did_you_mean
from engine.model.jobnet import Access, Cluster, Host, Receiver, Settings, Workgroup
from engine.model.patterns import compile_pattern
from engine.model.timing import Calendar
from engine.schedules.days import BusinessDays, days_between

SETTINGS_FILE = "_settings.toml"


@dataclass
class LoadedSettings:
    """The settings as the engine needs them, and as the jobnets' files draw on them."""

    settings: Settings = field(default_factory=Settings)
    keys: SettingsKeys = field(default_factory=SettingsKeys)
    calendars: dict[str, Calendar] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)  # all that were read, or tried
    mistakes: list[Mistake] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)  # keys that a mistake has made unusable


def read_settings(folder: Path, text: str) -> LoadedSettings:
    common = LoadedSettings(files=[folder / SETTINGS_FILE])
    try:
        document = Document(folder / SETTINGS_FILE, text, common.mistakes)
    except BadDefinition as error:
        common.mistakes += error.mistakes
        common.unread = set(SettingsKeys.__annotations__)
        return common
    common.keys = keys = read_table(document, (), document.data, SettingsKeys)
    common.unread = document.data.keys() - keys.keys()
    for name, calendar in keys.get("calendars", {}).items():
        common.calendars[name] = _calendar(document, name, calendar, common)
    common.settings = Settings(
        notify=read_notify(document, keys.get("notify", ())),
        access=Access(**keys.get("access", {})),
        hosts={name: Host(**host) for name, host in keys.get("hosts", {}).items()},
        workgroups={name: Workgroup(**group) for name, group in keys.get("workgroups", {}).items()},
        clusters={name: Cluster(**cluster) for name, cluster in keys.get("clusters", {}).items()},
        timezone=keys.get("timezone") or _machine_zone(),
        **given(keys, "max_jobs", "pools", "reload", "host_name", "stall_after"),
    )
    _check_places(document, common)
    if "calendar" in keys:
        require(document, ("calendar",), keys["calendar"], common, "calendars")
    check_job_keys(document, ("defaults",), keys.get("defaults", {}), common)
    for name, template in keys.get("templates", {}).items():
        check_job_keys(document, ("templates", name), template, common)
        if "use" in template:
            document.complain(("templates", name, "use"), "a template cannot use another")
    return common


def _machine_zone() -> str:
    """By name, so that an engine under another TZ sees an edited schedule, and repeats no day.

    Empty for a zone that has none, such as TZ=JST-9: the C library's local time then serves.
    """
    name = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    try:
        return ZoneInfo(
            (os.path.realpath(name) if name.startswith("/") else name).rpartition("zoneinfo/")[2]
        ).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return ""


def require(
    document: Document, where: KeyPath, name: str, common: LoadedSettings, *tables: str
) -> None:
    """A name must be one of those that the settings define in these tables."""
    known = [one for table in tables for one in common.keys.get(table, ())]  # type: ignore[attr-defined]
    if name not in known and common.unread.isdisjoint(tables):
        what = " or ".join(table.removesuffix("s") for table in tables)
        hint = did_you_mean(name, known) or f"; add it under [{tables[0]}] in {SETTINGS_FILE}"
        document.complain(where, f'there is no {what} "{name}"{hint}')


def check_job_keys(
    document: Document, where: KeyPath, keys: DefaultKeys, common: LoadedSettings
) -> None:
    """Where they are written, so that a default's mistake is reported once and at its own line."""
    for pool in keys.get("pools", ()):
        require(document, (*where, "pools"), pool, common, "pools")
    if "use" in keys:
        require(document, (*where, "use"), keys["use"], common, "templates")
    if keys.get("on"):
        require(document, (*where, "on"), keys["on"], common, "hosts", "workgroups", "clusters")
    if keys.get("warn_above", -1) >= keys.get("fail_above", 256):
        document.complain(
            (*where, "warn_above"), "warn_above must be below fail_above, or no code would warn"
        )
    for name, pattern in keys.get("capture", {}).items():
        if not compile_pattern(pattern).groups:
            document.complain(
                (*where, "capture", name), f"capture.{name} needs a (group) around the value"
            )
    for name, secret in keys.get("secrets", {}).items():
        if len(secret) != 1:
            document.complain(
                (*where, "secrets", name), f'secrets.{name} needs either "file" or "env"'
            )


def read_notify(document: Document, tables: tuple[NotifyKeys, ...]) -> tuple[Receiver, ...]:
    for position, keys in enumerate(tables):
        if ("run" in keys) == ("url_env" in keys):
            document.complain(("notify", position), 'a [[notify]] needs either "run" or "url_env"')
    return tuple(Receiver(**keys) for keys in tables)


def _check_places(document: Document, common: LoadedSettings) -> None:
    settings = common.settings
    for name, host in settings.hosts.items():
        if host.ssh.startswith("-") or len(host.ssh.split()) > 1:
            document.complain(
                ("hosts", name, "ssh"), "ssh is only the destination; put options in ssh_options"
            )
    for name, group in settings.workgroups.items():
        for member in group.hosts:
            require(document, ("workgroups", name, "hosts"), member, common, "hosts")
        if len(set(group.hosts)) < len(group.hosts):
            document.complain(
                ("workgroups", name, "hosts"), "a host is listed twice; weights gives it more jobs"
            )
        for member in group.weights.keys() - group.hosts:
            document.complain(
                ("workgroups", name, "weights"), f'"{member}" is not a member of {name}'
            )
    for name, cluster in settings.clusters.items():
        if cluster.via:
            require(document, ("clusters", name, "via"), cluster.via, common, "hosts")
    taken = set(settings.hosts)
    for table, names in (("workgroups", settings.workgroups), ("clusters", settings.clusters)):
        for name in taken.intersection(names):
            document.complain(
                (table, name), f'the name "{name}" is taken, so `on` could not tell which is meant'
            )
        taken.update(names)


def _calendar(
    document: Document, name: str, keys: CalendarKeys, common: LoadedSettings
) -> Calendar:
    listed: list[date] = []
    for file in keys.get("closed_file", ()):
        from engine.definitions.closed_file import (
            read_closed_file,  # its libraries are slow to import
        )

        common.files.append(path := document.path.parent / Path(file).expanduser())
        if not path.exists():
            document.complain(
                ("calendars", name, "closed_file"), f'closed_file: there is no file "{file}"'
            )
            continue
        try:
            listed += read_closed_file(path)
        except BadDefinition as error:
            common.mistakes += error.mistakes
    closed, opened = keys.get("closed", ()), keys.get("open", ())
    calendar = Calendar(
        name,
        closed_weekdays=tuple(day for day in closed if isinstance(day, int)),
        closed_yearly=tuple(day for day in closed if isinstance(day, tuple)),
        closed_dates=tuple(sorted({*listed, *(day for day in closed if isinstance(day, date))})),
        open_weekdays=tuple(day for day in opened if isinstance(day, int)),
        open_yearly=tuple(day for day in opened if isinstance(day, tuple)),
        open_dates=tuple(day for day in opened if isinstance(day, date)),
        listed_until=max(listed, default=None),
        **given(keys, "holidays", "base_day", "base_time"),
    )
    if calendar.base_time.seconds >= DAY:
        document.complain(("calendars", name, "base_time"), 'base_time must be before "24:00"')
    any_year = days_between(date(2000, 1, 1), date(2000, 1, 1) + timedelta(days=366))
    if not calendar.open_dates and not any(map(BusinessDays(calendar).is_open, any_year)):
        document.complain(("calendars", name), f"calendar {name} has no open day")
    return calendar
