"""Converts the job that monitors a Windows event log.

JP1 reads the log on the job's agent. jobnet reads what a forwarder has written to a file, so each
agent is given a folder, and the report asks for a forwarder that fills it.
"""

import re

from engine.importers.conversion import Table, one_or_many
from engine.importers.jp1 import macros
from engine.importers.jp1.agents import agent_of
from engine.importers.jp1.units import NoCounterpart, Unit
from engine.importers.jp1.values import checked_pattern, word_list
from engine.model.events import AUDIT_RESULTS, EVENT_LOG_LEVELS, HIGHEST_EVENT_LOG_ID, NO_AUDIT

_LOGS = {
    "sys": "System",  # JP1's default
    "sec": "Security",
    "app": "Application",
    "dns": "DNS Server",
    "dir": "Directory Service",
    "frs": "File Replication Service",
    "oth": "",  # `ntolg` names it
}
_EVENT_TYPES = {
    "c": "critical",
    "e": "error",
    "w": "warning",
    "i": "information",
    "v": "verbose",
    "s": "success",
    "f": "failure",
}
_SIGNS_OF_A_PATTERN = re.compile(r"[\\^$*+\[|]")
_UNFIT_FOR_A_FOLDER = re.compile(r"^\.|[^\w.-]")


def wait_eventlog(unit: Unit) -> Table:
    unit.refuse("ntcls", because="records cannot be told apart by their category")
    unit.take("ntncl")  # it only says how the category is compared
    wanted: Table = {
        "path": _forwarded_files(unit),
        "log": unit.choice("ntlgt", _LOGS) or macros.template(unit.required("ntolg").text),
    }
    wanted |= _event_types(unit)
    _refuse_negation(unit, "ntnsr", of="ntsrc")
    _refuse_negation(unit, "ntnei", of="nteid")
    if unit.peek("ntsrc"):
        wanted["source"] = _source(unit)
    if param := unit.take("nteid"):
        wanted["id"] = param.number(low=0, high=HIGHEST_EVENT_LOG_ID)
    if param := unit.take("ntdis"):
        wanted["message"] = checked_pattern(unit, param, param.text)
    return {"wait_eventlog": wanted}


def _forwarded_files(unit: Unit) -> str:
    agent = agent_of(unit)
    folder = "eventlog/" + _UNFIT_FOR_A_FOLDER.sub("_", agent or "localhost")
    unit.needs_mending(
        f"have NXLog or Winlogbeat write the event log of {agent or 'the JP1 manager'} into"
        f" {folder}, or change `path`; the filters of JP1/Base's ntevent.conf no longer apply"
    )
    return f"{folder}/*"


def _event_types(unit: Unit) -> Table:
    """To JP1 an audit is a type of its own. To Windows it is information, with a result."""
    param = unit.take("ntevt")
    if param is None or not param.text.strip():
        return {}
    types = word_list(param, _EVENT_TYPES)
    levels = [level for level in EVENT_LOG_LEVELS if level in types]
    audits = [result for result in AUDIT_RESULTS if result in types]
    if not levels:
        return {"audit": one_or_many(audits)}
    wanted: Table = {}
    if len(levels) < len(EVENT_LOG_LEVELS):
        wanted["level"] = one_or_many(levels)
    if "information" not in levels:
        if audits:
            raise NoCounterpart(f"{param}: these levels and these audits need a wait each")
    elif len(audits) < len(AUDIT_RESULTS):
        wanted["audit"] = one_or_many([*audits, NO_AUDIT])
    return wanted


def _refuse_negation(unit: Unit, key: str, *, of: str) -> None:
    if unit.word(key, "y", "n") == "n" and unit.peek(of):
        unit.refuse(key, because=f"`wait_eventlog` cannot wait for all but one {of}")


def _source(unit: Unit) -> str:
    param = unit.required("ntsrc")
    if _SIGNS_OF_A_PATTERN.search(param.text):
        raise NoCounterpart(f"{param}: a source must be named in full, not by a pattern")
    unit.note(f"{param} must be the whole of the name that the forwarder writes", param)
    return macros.template(param.text)
