"""Decides whether a record of the journal fits a `wait_journal`, and what it passes."""

import re
import time
from fnmatch import fnmatchcase

from engine.model.events import SEVERITIES, Journal, Occurrence
from engine.model.limits import MAX_VARIABLE_BYTES
from engine.model.patterns import compile_pattern
from engine.monitors.journal.journalctl import Record
from engine.schedules.clock import iso

_LEVELS = {str(priority): level for priority, level in enumerate(SEVERITIES)}
_UNIT_FIELDS = ("_SYSTEMD_UNIT", "UNIT", "OBJECT_SYSTEMD_UNIT", "_SYSTEMD_USER_UNIT", "USER_UNIT")
_RESULT_FIELDS = ("_AUDIT_FIELD_RES", "AUDIT_FIELD_RES", "_AUDIT_FIELD_SUCCESS")
_SECURITY_FACILITIES = {"4", "10", "13"}  # auth, authpriv and audit
_APPLICATION_FACILITIES = {"", "1", *map(str, range(16, 24))}  # user, and local0 to local7

# OpenSSH 9.8 and 10.0 moved the work on a connection into programs that log under their own names.
_PART_OF = {"sshd-session": "sshd", "sshd-auth": "sshd"}

# sshd, sudo and PAM give no result field, so their words must do. Of a refused key, sshd says
# only that the connection of an "authenticating user" has ended.
_FAILURE = re.compile(
    r"^(failed|invalid user|illegal user)|authentication failure|incorrect password"
    r"|^(connection (closed|reset) by|disconnected from|disconnecting) authenticating user"
    r"|not allowed because|not in sudoers|\bres=(fail|no|0)",
    re.IGNORECASE,
)
_SUCCESS = re.compile(
    r"^accepted |^(pam_\S+: )?session opened|^successful |\bres=(success|yes|1)", re.IGNORECASE
)


def occurrence_of(source: Journal, record: Record) -> Occurrence | None:
    """None unless the record fits."""
    fields = record.fields
    level = _LEVELS.get(fields.get("PRIORITY", ""), "info")
    identifier = fields.get("SYSLOG_IDENTIFIER") or fields.get("_COMM", "")
    identifiers = {identifier, _PART_OF.get(identifier, identifier)}
    message = fields.get("MESSAGE", "")
    fits = (
        (not source.log or _is_in_log(source.log, fields))
        and (not source.levels or level in source.levels)
        and (not source.audit or source.audit == _audit_result(fields))
        and (not source.identifiers or not identifiers.isdisjoint(source.identifiers))
        and compile_pattern(source.message).search(message)
    )
    if not fits:
        return None
    information = {
        "message": message[: MAX_VARIABLE_BYTES + 1].replace("\0", "\ufffd"),
        "level": level,
        "identifier": identifier,
        "host": fields.get("_HOSTNAME", ""),
        "time": iso(record.position.time, ""),
    }
    return Occurrence(min(record.position.time, time.time()), information)


def _log_of(fields: dict[str, str]) -> str:
    """In which of Windows' three event logs such a record would be."""
    facility = fields.get("SYSLOG_FACILITY", "")
    transport = fields.get("_TRANSPORT")
    if transport == "audit" or facility in _SECURITY_FACILITIES:
        return "security"
    if transport in ("kernel", "driver") or fields.get("_PID") == "1":
        return "system"
    if transport == "stdout" or facility in _APPLICATION_FACILITIES:
        return "application"
    return "system"


def _is_in_log(log: str, fields: dict[str, str]) -> bool:
    if log in ("system", "security", "application"):
        return _log_of(fields) == log
    units = [fields[name] for name in _UNIT_FIELDS if name in fields]
    return any(
        unit == log or fnmatchcase(unit, log) or fnmatchcase(unit, f"{log}.service")
        for unit in units
    )


def _audit_result(fields: dict[str, str]) -> str:
    if _log_of(fields) != "security":
        return ""
    for name in _RESULT_FIELDS:
        if fields.get(name):
            is_success = fields[name].strip("'\"") in ("success", "yes", "1")
            return "success" if is_success else "failure"
    message = fields.get("MESSAGE", "")
    if _FAILURE.search(message):
        return "failure"
    if _SUCCESS.search(message):
        return "success"
    return ""
