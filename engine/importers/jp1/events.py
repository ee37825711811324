"""Event jobs, and the job that sends an event."""

import re
from collections.abc import Callable

from engine.importers.conversion import Table, one_or_many
from engine.importers.jp1 import macros
from engine.importers.jp1.agents import Agents
from engine.importers.jp1.units import STRING, NoCounterpart, Param, Unit, unquote
from engine.model.events import SEVERITIES
from engine.model.patterns import compile_pattern

EVENT_TYPES = ("evwj", "flwj", "lfwj", "tmwj", "mlwj", "ntwj", "mqwj", "mswj")
_SEVERITIES = {"no": "notice"} | dict(
    zip(("em", "al", "cr", "er", "wr", "no", "in", "db"), SEVERITIES, strict=True)
)
_CHANGES = {"c": "create", "d": "delete", "s": "size", "m": "mtime"}
_PASSED = {
    "flwj": {"FLFNAME": "path", "FLCOND": "change", "FLCTIME": "mtime", "FLSIZE": "size"},
    "lfwj": {"LFFNAME": "path", "LFDATA": "line"},
    "evwj": {"EVID": "id", "EVHOST": "host", "EVMSG": "message", "EVSEV": "severity"}
    | {"EVDATE": "time", "EVTIME": "time"},
    "mlwj": {"MLRCVADDRESS": "sender", "MLRCVSUBJECT": "subject", "MLRCVBODY": "body"},
}
_SPELLED_OTHERWISE = {
    "change": "create, delete, size or mtime",
    "id": "the id without leading zeros",
    "severity": "a word in lower case",
    **dict.fromkeys(("time", "mtime"), "a date and time in ISO 8601"),
}
_TRAP = rf"\s*(!?)\s*({STRING})\s*"


def path_of(unit: Unit, key: str) -> str:
    return _path(unit, param) if (param := unit.take(key)) else ""


def is_windows_path(text: str) -> bool:
    return bool(re.match(r"[A-Za-z]:[\\/]|\\\\", text))


def is_relative(text: str) -> bool:
    """A macro variable at the start is taken to hold a full path, as those that JP1 passes do."""
    return bool(text) and not (
        text.startswith(("/", "~")) or macros.MACRO.match(text) or is_windows_path(text)
    )


def see_to_path(unit: Unit, param: Param) -> None:
    if re.search(r"\$\w+\$", param.text):
        raise NoCounterpart(
            f"{param} uses a variable that is defined on the agent, not in this file"
        )
    if is_windows_path(param.text):
        unit.needs_mending(f"{param} is a Windows path, which means nothing here", param)


def _path(unit: Unit, param: Param) -> str:
    see_to_path(unit, param)
    if is_relative(param.text):
        unit.note(
            f"{param} now starts from the jobnet's folder, or on a host from the home folder", param
        )
    return macros.template(param.text)


def pattern_of(unit: Unit, param: Param, pattern: str) -> str:
    if macros.MACRO.search(pattern):
        raise NoCounterpart(f"{param}: a pattern cannot hold a variable")
    try:
        compile_pattern(pattern)
    except ValueError as error:
        raise NoCounterpart(f"{param} is {error}") from None
    if re.search(r"\\[({<]", pattern):
        unit.note(
            f"{param} is now read as RE2, where \\(, \\{{ and \\< are plain characters", param
        )
    return pattern


def _words(param: Param, meanings: dict[str, str]) -> list[str]:
    words = [word.strip() for word in param.text.lower().split(":")]
    if not meanings.keys() >= set(words):
        raise NoCounterpart(f"{param} is not a list of {', '.join(meanings)}")
    return [meanings[word] for word in words]


def _event_id(param: Param) -> str:
    """One spelling for senders and receivers: 00000100:00000000 is "100"."""
    if not (found := re.fullmatch(r"([0-9A-F]{1,8})(?::([0-9A-F]{1,8}))?", param.text.upper())):
        raise NoCounterpart(f"{param} is not an event id")
    base, extension = int(found[1], 16), int(found[2] or "0", 16)
    return f"{base:X}:{extension:X}" if extension else f"{base:X}"


def _watched_host(unit: Unit, agents: Agents) -> Table:
    return {"host": agents.host(unit, agent)} if (agent := agents.of(unit)) else {}


def _interval(unit: Unit, key: str) -> Table:
    return {"interval": f"{unit.number(key, 0, 1, 86400)}s"} if unit.peek(key) else {}


def _wait(unit: Unit, _: Agents) -> Table:
    return {"wait": f"{unit.number('tmitv', 10, 1, 1440)}m"}


def _wait_file(unit: Unit, agents: Agents) -> Table:
    path = _path(unit, unit.required("flwf"))
    watch: Table = {"path": re.sub(r"[\[?]", r"[\g<0>]", path)}  # JP1's only wildcard is *
    changes = _words(param, _CHANGES) if (param := unit.take("flwc")) else ["create"]
    if changes != ["create"]:
        watch["on"] = one_or_many(changes)
    if "create" in changes:
        watch["existing"] = unit.flag("flco")
    return {"wait_file": watch | _watched_host(unit, agents)} | _interval(unit, "flwi")


def _traps(unit: Unit, param: Param) -> tuple[list[str], list[str]]:
    """The patterns that a line must match, and those that it must not."""
    if not re.fullmatch(rf"{_TRAP}(?::{_TRAP})*", param.raw):
        raise NoCounterpart(f"{param} is not a list of patterns in quotes")
    found = [
        (sign, pattern_of(unit, param, unquote(raw))) for sign, raw in re.findall(_TRAP, param.raw)
    ]
    return [pattern for sign, pattern in found if not sign], sorted(
        pattern for sign, pattern in found if sign
    )


def _wait_log(unit: Unit, agents: Agents) -> Table:
    unit.required("lffnm")
    if unit.choice("lfdft", {"s": False, "s2": False, "w1": True, "w2": True}):
        unit.refuse("a log that wraps around cannot be watched", "lfdft")
    traps = [_traps(unit, param) for param in unit.take_all("lftpd")]
    if any(unwanted != traps[0][1] for _, unwanted in traps):
        unit.refuse(
            "`exclude` holds for all alternatives, and these negate different patterns", "lftpd"
        )
    exclude: list[str | list[str]] = list(traps[0][1]) if traps else []
    for wanted, unwanted in (_traps(unit, param) for param in unit.take_all("lfmks")):
        if unwanted:
            unit.refuse("`exclude` takes no negated pattern", "lfmks")
        exclude.append(wanted)
    watch: Table = {"path": one_or_many([_path(unit, param) for param in unit.take_all("lffnm")])}
    if traps and all(wanted for wanted, _ in traps):
        watch["match"] = [wanted[0] if len(wanted) == 1 else wanted for wanted, _ in traps]
    if not all(param.raw.isascii() for param in unit.take_all("lftpd")):
        unit.note(
            "the log is read as UTF-8; add `encoding` if it is written otherwise",
            unit.peek("lftpd"),
        )
    watch |= {
        key: value
        for key, value in (("exclude", exclude), ("from_start", unit.flag("lfsrc")))
        if value
    }
    if unit.peek("lfcre") and not unit.flag("lfcre"):
        unit.note(
            "lfcre=n is not carried over: a log that does not exist yet is waited for",
            unit.peek("lfcre"),
        )
    return {"wait_log": watch | _watched_host(unit, agents)} | _interval(unit, "lfsiv")


def _wait_event(unit: Unit, agents: Agents) -> Table:
    filters = ("evdet", "evusr", "evgrp", "evwfr", "evuid", "evgid", "evpid", "evipa", "evtmc")
    unit.refuse("events cannot be told apart by this, and without it too many would fit", *filters)
    wanted: Table = {}
    if param := unit.take("evwid"):
        wanted["id"] = _event_id(param)
    if param := unit.take("evhst"):
        if not (found := re.fullmatch(r"\^?([\w.-]+)\$?", param.text.replace("\\.", "."))):
            raise NoCounterpart(f"{param}: a host must be named in full, not by a pattern")
        if not re.fullmatch(r"\^.*\$", param.text):
            unit.note(f"{param} must now be the whole of the host's name", param)
        wanted["host"] = found[1]
    if param := unit.take("evwsv"):
        wanted["severity"] = one_or_many(_words(param, _SEVERITIES))
    if param := unit.take("evwms"):
        wanted["message"] = pattern_of(unit, param, param.text)
    if (param := unit.take("evesc")) and param.text.lower() != "no":
        wanted["lookback"] = f"{param.number(1, 720)}m"
    if agent := agents.of(unit):
        unit.note(f"it now waits for events sent to this engine, not to {agent}")
    return {"wait_event": wanted}


def _wait_mail(unit: Unit, _: Agents) -> Table:
    mail: Table = {"url": "~/Maildir"}
    for key, ours in (("mladr", "sender"), ("mlsbj", "subject"), ("mltxt", "body")):
        if params := unit.take_all(key):
            if any(macros.MACRO.search(param.text) for param in params):
                unit.refuse("a pattern cannot hold a variable", key)
            mail[ours] = "|".join(
                re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", param.text) for param in params
            )
    if folder := path_of(unit, "mlsfd"):
        mail["save_to"] = folder
    unit.needs_mending(
        "JP1 names no mailbox, so it watches ~/Maildir; set `url` to the right Maildir or IMAP folder"
    )
    return {"wait_mail": mail}


WAITS: dict[str, Callable[[Unit, Agents], Table]] = {
    "tmwj": _wait,
    "flwj": _wait_file,
    "lfwj": _wait_log,
    "evwj": _wait_event,
    "mlwj": _wait_mail,
}


def event_job(unit: Unit, agents: Agents) -> Table:
    job, passes = WAITS[unit.kind](unit, agents), {}
    for param in unit.params.get("jpoif", ()):
        macro, _, what = param.text.partition(":")
        is_attribute = unit.kind == "evwj" and what.startswith("EV:")
        if (
            ours := what[3:]
            if is_attribute
            else _PASSED.get(unit.kind, {}).get(what.strip().upper())
        ):
            passes[macros.variable(macro)], param.carried = ours, True
            if ours in _SPELLED_OTHERWISE:
                unit.note(f"{param} now passes {_SPELLED_OTHERWISE[ours]}", param)
    return job | ({"pass": passes} if passes else {})


def on_timeout(unit: Unit) -> Table:
    result = unit.choice("ets", {"kl": "", "an": "", "nr": "succeeded", "wr": "warning"})
    return {"on_timeout": result} if result else {}


def send_event(unit: Unit, agents: Agents) -> Table:
    event: Table = {
        "id": _event_id(unit.required("evsid")),
        "severity": unit.choice("evssv", _SEVERITIES),
    }
    if message := unit.text("evsms"):
        event["message"] = macros.template(message)
    for param in unit.take_all("evsfr"):
        name, _, value = param.text.partition(":")
        event.setdefault("attributes", {})[name] = macros.template(value)
    if (host := unit.text("evhst").strip()) and host.lower() != "localhost":
        event["host"] = agents.host(unit, host)
        unit.note(
            f"the event goes to an engine on {host}; name its folder with `dir` in [hosts]",
            unit.peek("evhst"),
        )
    elif agent := agents.of(unit):
        unit.note(f"the event now comes from this engine and stays here, not on {agent}")
    return {"send_event": event}
