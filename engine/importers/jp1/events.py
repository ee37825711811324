"""Converts event jobs with what they pass on, and the job that sends a JP1 event.

The same conversion serves an event job in a flow and one in a start condition. The kinds that look
at files, event logs and mail have modules of their own.
"""

import re

from engine.importers.conversion import Table, one_or_many, without_empty
from engine.importers.jp1 import event_log, files, macros, mail
from engine.importers.jp1.agents import Hosts, agent_of
from engine.importers.jp1.stand_ins import unknown_type
from engine.importers.jp1.units import MINUTES_IN_A_DAY, NoCounterpart, Param, Unit
from engine.importers.jp1.values import checked_pattern, word_list

_SEVERITIES = {
    "no": "notice",  # JP1's default
    "em": "emergency",
    "al": "alert",
    "cr": "critical",
    "er": "error",
    "wr": "warning",
    "in": "info",
    "db": "debug",
}
_RESULTS_OF_TIMEOUT = {"kl": "", "an": "", "nr": "succeeded", "wr": "warning"}  # empty: it fails

# What `jpoif` can name for each type of event job, and what `pass` calls it.
_PASSED = {
    "flwj": {"FLFNAME": "path", "FLCOND": "change", "FLCTIME": "mtime", "FLSIZE": "size"},
    "lfwj": {"LFFNAME": "path", "LFDATA": "line"},
    "ntwj": {"NELOG": "log", "NESOURCE": "source", "NEEVID": "id", "NEDETAIL": "message"},
    "mlwj": {"MLRCVADDRESS": "sender", "MLRCVSUBJECT": "subject", "MLRCVBODY": "body"},
    "evwj": {
        "EVID": "id",
        "EVHOST": "host",
        "EVMSG": "message",
        "EVSEV": "severity",
        "EVDATE": "time",
        "EVTIME": "time",
    },
}
_PASSED_IN_ANOTHER_FORM = {
    "change": "create, delete, size or mtime",
    "id": "the id without leading zeros",
    "severity": "a word in lower case",
    "time": "a date and time in ISO 8601",
    "log": "the log's name as Windows writes it",
    "mtime": "a date and time in ISO 8601",
}
_ATTRIBUTE_PREFIX = "EV:"

_OTHER_FILTERS = ("evdet", "evusr", "evgrp", "evwfr", "evuid", "evgid", "evpid", "evipa", "evtmc")
_EVENT_ID = re.compile(r"(?P<base>[0-9A-F]{1,8})(?::(?P<extension>[0-9A-F]{1,8}))?")
_PLAIN_HOST_PATTERN = re.compile(r"\^?(?P<host>[\w.-]+)\$?")
_DEFAULT_INTERVAL_MINUTES = 10
_MAX_LOOKBACK_MINUTES = 720


def convert_event_job(unit: Unit, hosts: Hosts) -> Table:
    """Convert what an event job waits for, and what it passes on."""
    return _what_it_waits_for(unit, hosts) | without_empty({"pass": _passed_values(unit)})


def on_timeout(unit: Unit) -> Table:
    """Convert how an event job in a flow ends when its time is up."""
    return without_empty({"on_timeout": unit.choice("ets", _RESULTS_OF_TIMEOUT)})


def send_event(unit: Unit, hosts: Hosts) -> Table:
    event: Table = {
        "id": _event_id(unit.required("evsid")),
        "severity": unit.choice("evssv", _SEVERITIES),
    }
    if message := unit.text("evsms"):
        event["message"] = macros.template(message)
    for param in unit.take_all("evsfr"):
        name, _, value = param.text.partition(":")
        event.setdefault("attributes", {})[name] = macros.template(value)

    destination = unit.text("evhst").strip()
    if destination and destination.lower() != "localhost":
        event["host"] = hosts.name_for(unit, destination)
        unit.note(
            f"the event goes to an engine on {destination}; name its folder with `dir` in [hosts]",
            unit.peek("evhst"),
        )
    elif agent := agent_of(unit):
        unit.note(f"the event now comes from this engine and stays here, not on {agent}")
    return {"send_event": event}


def _what_it_waits_for(unit: Unit, hosts: Hosts) -> Table:
    match unit.kind:
        case "tmwj":
            return _wait_interval(unit)
        case "evwj":
            return _wait_event(unit)
        case "flwj":
            return files.wait_file(unit, hosts)
        case "lfwj":
            return files.wait_log(unit, hosts)
        case "ntwj":
            return event_log.wait_eventlog(unit)
        case "mlwj":
            return mail.wait_mail(unit)
        case _:
            raise unknown_type(unit)


def _wait_interval(unit: Unit) -> Table:
    minutes = unit.number("tmitv", default=_DEFAULT_INTERVAL_MINUTES, low=1, high=MINUTES_IN_A_DAY)
    return {"wait": f"{minutes}m"}


def _wait_event(unit: Unit) -> Table:
    unit.refuse(
        *_OTHER_FILTERS,
        because="events cannot be told apart by this, and without it too many would fit",
    )
    wanted: Table = {}
    if param := unit.take("evwid"):
        wanted["id"] = _event_id(param)
    if param := unit.take("evhst"):
        wanted["host"] = _sending_host(unit, param)
    if param := unit.take("evwsv"):
        wanted["severity"] = one_or_many(word_list(param, _SEVERITIES))
    if param := unit.take("evwms"):
        wanted["message"] = checked_pattern(unit, param, param.text)
    lookback = unit.take("evesc")
    if lookback and lookback.text.lower() != "no":
        wanted["lookback"] = f"{lookback.number(low=1, high=_MAX_LOOKBACK_MINUTES)}m"
    if agent := agent_of(unit):
        unit.note(f"it now waits for events sent to this engine, not to {agent}")
    return {"wait_event": wanted}


def _event_id(param: Param) -> str:
    """An id is text in jobnet, so all must spell it alike: 00000100:00000000 becomes "100"."""
    found = _EVENT_ID.fullmatch(param.text.upper())
    if found is None:
        raise NoCounterpart(f"{param} is not an event id")
    base = int(found["base"], 16)
    extension = int(found["extension"] or "0", 16)
    if extension:
        return f"{base:X}:{extension:X}"
    return f"{base:X}"


def _sending_host(unit: Unit, param: Param) -> str:
    """JP1 takes a pattern here and jobnet a name, so only a pattern that is a name will do."""
    found = _PLAIN_HOST_PATTERN.fullmatch(param.text.replace("\\.", "."))
    if found is None:
        raise NoCounterpart(f"{param}: a host must be named in full, not by a pattern")
    is_anchored = param.text.startswith("^") and param.text.endswith("$")
    if not is_anchored:
        unit.note(f"{param} must now be the whole of the host's name", param)
    return found["host"]


def _passed_values(unit: Unit) -> Table:
    """Convert each `jpoif=?AJS2X?:WHAT`. One that jobnet cannot pass is left for the report."""
    passed = {}
    for param in unit.peek_all("jpoif"):
        macro, _, what = param.text.partition(":")
        field = _field_for(unit, what)
        if not field:
            continue
        passed[macros.variable(macro)] = field
        param.carried = True
        if field in _PASSED_IN_ANOTHER_FORM:
            unit.note(f"{param} now passes {_PASSED_IN_ANOTHER_FORM[field]}", param)
    return passed


def _field_for(unit: Unit, what: str) -> str:
    if unit.kind == "evwj" and what.startswith(_ATTRIBUTE_PREFIX):
        return what.removeprefix(_ATTRIBUTE_PREFIX)
    return _PASSED.get(unit.kind, {}).get(what.strip().upper(), "")
