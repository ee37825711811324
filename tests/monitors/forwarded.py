"""Writes one record of a Windows event log in each form that a forwarder gives it."""

import json
from typing import NamedTuple

_NXLOG_WORDS = {0: "INFO", 1: "CRITICAL", 2: "ERROR", 3: "WARNING", 4: "INFO", 5: "VERBOSE"}
_SEVERITY_VALUES = {"DEBUG": 1, "INFO": 2, "WARNING": 3, "ERROR": 4, "CRITICAL": 5}
_WINDOWS_WORDS = ["Information", "Critical", "Error", "Warning", "Information", "Verbose"]
_MASKS = {"": 0x8000000000000000, "success": 0x8020000000000000, "failure": 0x8010000000000000}


class Logged(NamedTuple):
    """By default, a logon that has succeeded."""

    message: str = "An account was successfully logged on.\r\n\r\nAccount Name:\tbatch"
    id: int = 4624
    log: str = "Security"
    level: int = 0
    audit: str = "success"
    source: str = "Microsoft-Windows-Security-Auditing"
    computer: str = "DC1.corp.example"


def line(fields, end="\n"):
    return json.dumps(fields, ensure_ascii=False) + end


def nxlog_community(record, **changes):
    event_type = _NXLOG_WORDS[record.level]
    severity = event_type.replace("VERBOSE", "DEBUG")
    if record.audit:
        event_type = f"AUDIT_{record.audit.upper()}"
    if record.audit == "failure":
        severity = "ERROR"
    fields = {
        "EventTime": "2027-01-04 09:30:00",
        "Hostname": record.computer,
        "Keywords": _MASKS[record.audit] - 2**64,
        "EventType": event_type,
        "SeverityValue": _SEVERITY_VALUES[severity],
        "Severity": severity,
        "EventID": record.id,
        "SourceName": record.source,
        "Channel": record.log,
        "Message": record.message,
        "SourceModuleType": "im_msvistalog",
    }
    return line(fields | changes, end="\r\n")


def nxlog_enterprise(record):
    time = "2027-01-04T09:30:00.169332+09:00"
    return nxlog_community(record, EventTime=time, Keywords=str(_MASKS[record.audit]))


def winlogbeat_6(record, **changes):
    fields = {
        "@timestamp": "2027-01-04T00:30:00.169Z",
        "beat": {"hostname": "collector"},
        "computer_name": record.computer,
        "event_id": record.id,
        "keywords": _keywords(record),
        "level": _WINDOWS_WORDS[record.level],
        "log_name": record.log,
        "message": record.message.replace("\r\n", "\n"),
        "source_name": record.source,
        "type": "wineventlog",
    }
    return line(fields | changes)


def winlogbeat_8(record, level=None, keywords=None):
    event = {"code": str(record.id), "kind": "event", "provider": record.source}
    if record.audit:
        event["outcome"] = record.audit
    fields = {
        "@timestamp": "2027-01-04T00:30:00.169Z",
        "event": event,
        "host": {"name": "collector"},
        "log": {"level": level or _WINDOWS_WORDS[record.level].lower()},
        "message": record.message.replace("\r\n", "\n"),
        "winlog": {
            "channel": record.log,
            "computer_name": record.computer,
            "event_id": str(record.id),
            "keywords": keywords or _keywords(record),
            "provider_name": record.source,
        },
    }
    return line(fields)


def _keywords(record):
    return [f"Audit {record.audit.title()}"] if record.audit else ["Classic"]


FORMS = (nxlog_community, nxlog_enterprise, winlogbeat_6, winlogbeat_8)
