"""Reads `_settings.toml`, which holds what the jobnets of a folder share.

Some of its keys are for the engine, and become `Settings`. Others, such as defaults, templates and
calendars, are built into each jobnet that uses them, so the jobnets are read again after a change.
Under a profile, `overlay` first merges that profile's file into it.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec.structs import replace

from engine.definitions.calendars import build_calendar
from engine.definitions.document import Document, Location, collecting_mistakes, unknown_user_in
from engine.definitions.keys import DefaultKeys, NotifyKeys, SettingsKeys
from engine.definitions.overlay import Overlaid
from engine.definitions.tables import given, read_table
from engine.model.errors import Mistake, did_you_mean
from engine.model.jobnet import Access, Cluster, Host, Receiver, Settings, Workgroup
from engine.model.patterns import compile_pattern
from engine.model.profiles import SETTINGS_FILE, SettingsText, overlay_file
from engine.model.timing import Calendar
from engine.model.units import ALL, Weight

_LEAST_MEMORY = 10**6  # a bare number counts bytes, and may have been meant as megabytes

TableOfNames = Literal["calendars", "pools", "templates", "hosts", "workgroups", "clusters"]


@dataclass
class LoadedSettings:
    """What reading the settings gave. With mistakes, it is good only for checking other files."""

    settings: Settings = field(default_factory=Settings)
    text: SettingsText = field(default_factory=SettingsText)
    keys: SettingsKeys = field(default_factory=SettingsKeys)
    calendars: dict[str, Calendar] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)  # all that were read, or tried
    mistakes: list[Mistake] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)  # keys that a mistake has made unusable

    def require(self, location: Location, name: str, *tables: TableOfNames) -> None:
        """Complain at `location` unless one of these tables of the settings defines the name."""
        if any(name in self.keys.get(table, ()) for table in tables):
            return
        if not self.unread.isdisjoint(tables):
            return  # it may well be there, and that table's own mistake has been reported
        known = [other for table in tables for other in self.keys.get(table, ())]
        what = " or ".join(table.removesuffix("s") for table in tables)
        hint = did_you_mean(name, known) or f"; add it under [{tables[0]}] in {SETTINGS_FILE}"
        location.complain(f'there is no {what} "{name}"{hint}')


def settings_files(folder: Path, profile: str) -> list[Path]:
    if profile:
        return [folder / SETTINGS_FILE, folder / overlay_file(profile)]
    return [folder / SETTINGS_FILE]


def read_settings(folder: Path, text: SettingsText) -> LoadedSettings:
    """Read the text as the folder's settings. Nothing is raised: see the result's `mistakes`."""
    path = folder / SETTINGS_FILE
    files = settings_files(folder, text.profile)
    shared = LoadedSettings(text=text, files=files, unread=set(SettingsKeys.__annotations__))
    with collecting_mistakes(path, shared.mistakes):
        document = Document(path, text.base, shared.mistakes)
        if text.profile:
            overlay = Document(folder / overlay_file(text.profile), text.overlay, shared.mistakes)
            document = Overlaid(document, overlay)
        _read(document, shared)
    return shared


def _read(document: Document, shared: LoadedSettings) -> None:
    keys = read_table(document, (), document.data, SettingsKeys)
    shared.keys = keys
    shared.unread = document.data.keys() - keys.keys()
    for name, calendar in keys.get("calendars", {}).items():
        location = document.at("calendars", name)
        shared.calendars[name] = build_calendar(location, calendar, shared.files)
    shared.settings = Settings(
        notify=build_receivers(document, keys.get("notify", ())),
        access=Access(**keys.get("access", {})),
        hosts={name: Host(**host) for name, host in keys.get("hosts", {}).items()},
        workgroups=_build_workgroups(document, keys, shared.text.profile),
        clusters={name: Cluster(**cluster) for name, cluster in keys.get("clusters", {}).items()},
        timezone=keys.get("timezone") or machine_zone(),
        profile=shared.text.profile,
        **given(keys, "max_jobs", "pools", "reload", "host_name", "stall_after"),
        **given(keys, "triggers", "groups"),
    )

    _check_state(document, keys.get("state", ""))
    _check_hosts_and_clusters(document, shared)
    for name, workgroup in shared.settings.workgroups.items():
        _check_workgroup(document.at("workgroups", name), workgroup, shared)
    _check_names_for_on(document, shared.settings)
    if "calendar" in keys:
        shared.require(document.at("calendar"), keys["calendar"], "calendars")
    check_job_keys(document.at("defaults"), keys.get("defaults", {}), shared)
    for name, template in keys.get("templates", {}).items():
        check_job_keys(document.at("templates", name), template, shared)
        if "use" in template:
            document.at("templates", name, "use").complain("a template cannot use another")


def _build_workgroups(document: Document, keys: SettingsKeys, profile: str) -> dict[str, Workgroup]:
    """A profile's standby copy must not take the place of the one that the settings name."""
    workgroups = {}
    for name, table in keys.get("workgroups", {}).items():
        workgroup = Workgroup(**table)
        is_inherited = document.source_of(("workgroups", name, "replicate")).path == document.path
        if profile and workgroup.replicate and is_inherited:
            workgroup = replace(workgroup, replicate=f"{workgroup.replicate.rstrip('/')}.{profile}")
        workgroups[name] = workgroup
    return workgroups


def machine_zone() -> str:
    """Find the name of this machine's time zone.

    With the name in each definition, an engine that starts under another TZ sees an edited
    schedule, and repeats no day. A zone such as TZ=JST-9 has no name. Then this is empty, and the
    C library's local time serves.
    """
    name_or_path = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    if os.path.isabs(name_or_path):
        name_or_path = os.path.realpath(name_or_path)
    name = name_or_path.rpartition("zoneinfo/")[2]
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return ""


def check_job_keys(location: Location, keys: DefaultKeys, shared: LoadedSettings) -> None:
    """Check the keys of a job, a template or a table of defaults.

    This is done where they are written, before they are merged, so that a default's mistake is
    reported once and at its own line.
    """
    check_pools(location, keys.get("pools", {}), shared)
    if "codes" in keys:
        _check_codes(location.at("codes"), keys)
    if keys.get("max_memory", _LEAST_MEMORY) < _LEAST_MEMORY:
        location.at("max_memory").complain(
            'max_memory is less than any process needs; give it a unit, as in "512MB"'
        )
    if "use" in keys:
        shared.require(location.at("use"), keys["use"], "templates")
    if keys.get("on"):
        shared.require(location.at("on"), keys["on"], "hosts", "workgroups", "clusters")
    if "warn_above" in keys and "fail_above" in keys and keys["warn_above"] >= keys["fail_above"]:
        location.at("warn_above").complain(
            "warn_above must be below fail_above, or no code would warn"
        )
    for name, pattern in keys.get("capture", {}).items():
        if not compile_pattern(pattern).groups:
            location.at("capture", name).complain(
                f"capture.{name} needs a (group) around the value"
            )
    for name, secret in keys.get("secrets", {}).items():
        if len(secret) != 1:
            location.at("secrets", name).complain(f'secrets.{name} needs either "file" or "env"')


def check_pools(location: Location, weights: dict[str, Weight], shared: LoadedSettings) -> None:
    sizes = shared.keys.get("pools", {})
    for pool, weight in weights.items():
        shared.require(location.at("pools"), pool, "pools")
        if pool in sizes and weight != ALL and weight > sizes[pool]:
            location.at("pools").complain(
                f"it asks for {weight} slots of pool {pool}, which has {sizes[pool]}; "
                'ask for fewer, or for "all"'
            )


def _check_codes(location: Location, keys: DefaultKeys) -> None:
    if "warn_above" in keys or "fail_above" in keys:
        location.complain("codes does not go with warn_above or fail_above; keep one of the two")
    codes = keys["codes"]
    if twice := set(codes.get("warning", ())).intersection(codes.get("succeeded", ())):
        location.complain(f"codes has {min(twice)} both as a warning and as a success")


def build_receivers(document: Document, tables: tuple[NotifyKeys, ...]) -> tuple[Receiver, ...]:
    """Build the `[[notify]]` tables of the settings or of a jobnet."""
    for position, keys in enumerate(tables):
        if ("run" in keys) == ("url_env" in keys):
            document.at("notify", position).complain('a [[notify]] needs either "run" or "url_env"')
    return tuple(Receiver(**keys, folder=document.folder) for keys in tables)


def _check_state(document: Document, written: str) -> None:
    if user := unknown_user_in(written):
        document.at("state").complain(f'state: there is no user "{user}"')


def _check_hosts_and_clusters(document: Document, shared: LoadedSettings) -> None:
    for name, host in shared.settings.hosts.items():
        if host.ssh.startswith("-") or len(host.ssh.split()) > 1:
            document.at("hosts", name, "ssh").complain(
                "ssh is only the destination; put options in ssh_options"
            )
    for name, cluster in shared.settings.clusters.items():
        if cluster.via:
            shared.require(document.at("clusters", name, "via"), cluster.via, "hosts")


def _check_workgroup(location: Location, workgroup: Workgroup, shared: LoadedSettings) -> None:
    for member in workgroup.hosts:
        shared.require(location.at("hosts"), member, "hosts")
    if len(set(workgroup.hosts)) < len(workgroup.hosts):
        location.at("hosts").complain("a host is listed twice; weights gives it more jobs")
    for stranger in sorted(workgroup.weights.keys() - workgroup.hosts):
        location.at("weights").complain(f'"{stranger}" is not a member of {location.name}')


def _check_names_for_on(document: Document, settings: Settings) -> None:
    """A job's `on` may name a host, a workgroup or a cluster, so no two may share a name."""
    taken = set(settings.hosts)
    for table, names in (("workgroups", settings.workgroups), ("clusters", settings.clusters)):
        for name in sorted(taken.intersection(names)):
            document.at(table, name).complain(
                f'the name "{name}" is taken, so `on` could not tell which is meant'
            )
        taken.update(names)
