"""Reads a record of a Windows event log from the line of JSON that a forwarder has made of it.

NXLog (`im_msvistalog` with `to_json()`) writes one flat object. Winlogbeat's is flat up to version
6, and from version 7 has the Elastic Common Schema. The same record reads the same from each, and
as Windows' Event Viewer shows it. In particular, an audit record has the level 0, which is shown
as information, although NXLog gives a failed audit the severity ERROR.

Winlogbeat writes a level only as a word, in the language of its Windows unless it is told
otherwise. A level or an audit result that cannot be told is `UNKNOWN`, and is never guessed.
"""

import json
from typing import Any, NamedTuple

from engine.model.events import NO_AUDIT, parse_event_log_id

UNKNOWN = "unknown"

_AUDIT_FAILURE_BIT = 1 << 52  # of a record's keywords
_AUDIT_SUCCESS_BIT = 1 << 53

# Windows' number, NXLog's word, and Windows' word in English, German, French, Spanish, Japanese
# and Chinese. NXLog's `SeverityValue` counts the other way, and is never looked up here.
_SPELLINGS_OF_LEVELS = {
    "critical": "1 critical kritisch critique crítico 重大 关键",
    "error": "2 error fehler erreur エラー 错误",
    "warning": "3 warning warnung avertissement advertencia 警告",
    "information": "0 4 info information informationen información 情報 信息",
    "verbose": "5 debug verbose ausführlich commentaires detallado 詳細 详细",
}
_LEVELS = {
    spelling: level
    for level, spellings in _SPELLINGS_OF_LEVELS.items()
    for spelling in spellings.split()
}
_LEVELS_OF_SEVERITY_VALUES = {
    "1": "verbose",
    "2": "information",
    "3": "warning",
    "4": "error",
    "5": "critical",
}
_AUDIT_RESULTS = {
    **dict.fromkeys(("audit_success", "audit success"), "success"),
    **dict.fromkeys(("audit_failure", "audit failure"), "failure"),
    **dict.fromkeys(("überwachung erfolgreich", "成功の監査", "审核成功"), "success"),
    **dict.fromkeys(("überwachung gescheitert", "失敗の監査", "审核失败"), "failure"),
}

_Fields = dict[str, Any]


class Record(NamedTuple):
    id: int
    log: str
    level: str
    audit: str  # success, failure, `NO_AUDIT` or `UNKNOWN`
    source: str
    computer: str
    message: str
    time: str  # as the forwarder wrote it


def parse_record(line: str) -> Record | None:
    """None if the line is no record. A record has at least an id and a log or a source."""
    try:
        fields = json.loads(line, strict=False)
        if not isinstance(fields, dict):
            return None
        record = _from_nxlog(fields) if "EventID" in fields else _from_winlogbeat(fields)
    except (ValueError, RecursionError):
        return None
    if not (record.log or record.source):
        return None
    if record.audit == NO_AUDIT and record.log.lower() == "security":  # it holds only audits
        return record._replace(audit=UNKNOWN)
    return record


def _from_nxlog(fields: _Fields) -> Record:
    # A record's own data may take the place of `EventType`, as Sysmon's does.
    event_type = _text(fields, "EventType").lower()
    return Record(
        id=parse_event_log_id(_text(fields, "EventID")),
        log=_text(fields, "Channel"),
        level=_level_of_nxlog(fields, event_type),
        audit=_AUDIT_RESULTS.get(event_type) or _audit_of_mask(_text(fields, "Keywords")),
        source=_text(fields, "SourceName"),
        computer=_text(fields, "Hostname"),
        message=_text(fields, "Message"),
        time=_text(fields, "EventTime"),
    )


def _level_of_nxlog(fields: _Fields, event_type: str) -> str:
    if event_type in _AUDIT_RESULTS:
        return "information"
    if event_type in _LEVELS and not event_type.isdigit():
        return _LEVELS[event_type]
    if level := _LEVELS.get(_text(fields, "Severity").lower()):
        return level
    return _LEVELS_OF_SEVERITY_VALUES.get(_text(fields, "SeverityValue"), UNKNOWN)


def _audit_of_mask(keywords: str) -> str:
    """NXLog's editions write the mask as a signed number, or as decimal or hexadecimal text."""
    try:
        mask = int(keywords, 0)
    except ValueError:
        return NO_AUDIT
    if mask & _AUDIT_FAILURE_BIT:
        return "failure"
    if mask & _AUDIT_SUCCESS_BIT:
        return "success"
    return NO_AUDIT


def _from_winlogbeat(fields: _Fields) -> Record:
    """Each field is looked for under its name in the Elastic Common Schema, and under its old."""
    level = _text(fields, "log.level", "level").lower()
    if level in _AUDIT_RESULTS:  # as Windows Server 2003 has it
        audit = _AUDIT_RESULTS[level]
        level = "information"
    else:
        audit = _audit_of_winlogbeat(fields)
    return Record(
        id=parse_event_log_id(_text(fields, "winlog.event_id", "event.code", "event_id")),
        log=_text(fields, "winlog.channel", "log_name"),
        level=_LEVELS.get(level, UNKNOWN),
        audit=audit,
        source=_text(fields, "winlog.provider_name", "event.provider", "source_name"),
        computer=_text(fields, "winlog.computer_name", "computer_name", "host.name"),
        message=_text(fields, "message"),
        time=_text(fields, "@timestamp"),
    )


def _audit_of_winlogbeat(fields: _Fields) -> str:
    """Newer versions derive `event.outcome` from the mask, so it is the same in any language."""
    keywords = _value(fields, "winlog.keywords") or _value(fields, "keywords")
    for keyword in keywords if isinstance(keywords, list) else [keywords]:
        if result := _AUDIT_RESULTS.get(str(keyword).lower()):
            return result
    outcome = _text(fields, "event.outcome")
    return outcome if outcome in ("success", "failure") else NO_AUDIT


def _value(fields: _Fields, path: str) -> Any:
    """The value at a path with dots, whether that is one key or leads through nested objects."""
    if path in fields:
        return fields[path]
    outer, _, inner = path.partition(".")
    nested = fields.get(outer)
    return nested.get(inner) if isinstance(nested, dict) else None


def _text(fields: _Fields, *paths: str) -> str:
    """The first of these fields that is text or a whole number, fit for RE2 and for a variable."""
    for path in paths:
        value = _value(fields, path)
        if isinstance(value, str | int):
            text = str(value).encode(errors="replace").decode()  # JSON can hold a lone surrogate
            return text.replace("\0", "\ufffd")
    return ""
