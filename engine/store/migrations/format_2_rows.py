"""Format 2: how single rows of format 1 are rewritten.

A unit's flat fields go into parts, and its reason becomes a code. The words of format 1 are kept as
they are, but for the few that a rule needs to recognise.
"""

from typing import Any

Json = dict[str, Any]

_OLD_SHELL = ["bash", "-e", "-o", "pipefail", "-c"]
_ASKS = "needs approval: "

_PARTS = {  # from the flat field to its part, and to its name there
    "attempts": ("attempts", "count"),
    "attempt_started": ("attempts", "started"),
    "process": ("attempts", "process"),
    "host": ("attempts", "host"),
    "cursor": ("attempts", "cursor"),
    "retries": ("attempts", "retries"),
    "restarting": ("attempts", "restarting"),
    "step": ("attempts", "step"),
    "hold": ("steering", "hold"),
    "preset": ("steering", "preset"),
    "stop": ("steering", "stop"),
    "not_before": ("steering", "not_before"),
    "expires": ("punctuality", "expires"),
    "overdue": ("punctuality", "overdue"),
    "late": ("punctuality", "late"),
    "at_risk": ("punctuality", "at_risk"),
    "unused": ("repair", "recovery_unused"),
    "no_recovery": ("repair", "recovery_waived"),
    "reopened": ("repair", "reopened_at"),
    "behind": ("repair", "behind"),
    "at": ("order", "at"),
    "moves": ("order", "moves"),
    "end_state": ("order", "end_state"),
    "visit": ("visit", "move"),
    "visits": ("visit", "count"),
    "carried": ("visit", "carried"),
    "suspended": ("visit", "suspended"),
    "solo": ("visit", "solo"),
}


def reason(words: str) -> list[Any]:
    if not words:
        return ["", {}]
    if words == "held by its definition":
        return ["HELD_BY_DEFINITION", {}]
    if words.startswith("held because ") and words.endswith(" failed"):
        generation = words.removeprefix("held because ").removesuffix(" failed")
        return ["HELD_AFTER_FAILURE", {"generation": generation}]
    if words.startswith("did not initiate "):
        return ["NOT_INITIATED", {"what": words.removeprefix("did not initiate ")}]
    if words.startswith(_ASKS):
        return ["NEEDS_APPROVAL", {"message": words.removeprefix(_ASKS)}]
    if words.startswith("suspended: "):
        return ["SUSPENDED", {"cause": words.removeprefix("suspended: ")}]
    cause, passed_over, user = words.rpartition("; passed over by ")
    if passed_over:
        return ["PASSED_OVER", {"cause": cause, "user": user}]
    return ["TEXT", {"text": words}]


def with_coded_reason(record: Json) -> Json:
    """Of a hold, a preset or a stop."""
    return record | {"reason": reason(record["reason"])}


def unit_state(old: Json) -> Json:
    new: Json = {}
    for field, value in old.items():
        if field in ("hold", "preset", "stop") and value:
            value = with_coded_reason(value)
        if field in _PARTS:
            part, name = _PARTS[field]
            new.setdefault(part, {})[name] = value
        elif field != "took_effect":  # that goes into the ledger
            new[field] = value
    words = old.get("reason", "")
    if words:
        new["reason"] = reason(words)
    if words.startswith(_ASKS):
        new["question"] = {"message": words.removeprefix(_ASKS)}
    if old.get("no_recovery") and words.startswith(("marked by ", "skipped by ")):
        new.setdefault("steering", {})["overruled"] = True
    return new


def definition(old: Json) -> Json:
    """Write out what were the defaults of format 1, so that the definition keeps its meaning."""
    for unit in old["units"]:
        kind = unit["kind"]
        if kind["type"] == "Job":
            kind.setdefault("shell", _OLD_SHELL)
            kind["any_output"] = True
            kind["pools"] = dict.fromkeys(kind.get("pools", ()), 1)
        elif kind["type"] == "EventJob" and kind["source"]["type"] == "Files":
            kind["source"].setdefault("existing", "always")
    old["written"] = [key for key in ("catch_up", "overlap", "startup_window") if key in old]
    return old


def folded(definition: Json) -> Json:
    """Format 1 had every copy of a `for_each`. Keep the first as the original, and list the values.

    The graph makes the same units of that, in the same order, so their ids stay.
    """
    units: list[Json] = []
    kept: dict[str, Json] = {}  # by the old path
    for old in definition["units"]:
        around, _, name = old["path"].rpartition("/")
        if old["path"] and (around not in kept or not _lists(kept[around], old)):
            continue
        unit = kept[old["path"]] = {key: value for key, value in old.items() if key != "each"}
        if around:
            unit["path"] = f"{kept[around]['path']}/{'*' if 'each' in old else name}"
        units.append(unit)
    return definition | {"units": units}


def _lists(jobnet: Json, unit: Json) -> bool:
    """Enter a copy's value in the jobnet around it. Says whether the unit is to be kept."""
    if "each" not in unit:
        return True
    ((variable, value),) = unit["each"].items()
    is_first = "for_each" not in jobnet["kind"]
    if is_first:
        for_each = {"variable": variable, "source": {"type": "WrittenList", "values": []}}
        jobnet["kind"] = jobnet["kind"] | {"for_each": for_each}
    jobnet["kind"]["for_each"]["source"]["values"].append(value)
    return is_first


def definition_key(digest: str) -> str:
    """A file that is read again has the old digest with a new meaning, so the two must differ."""
    return f"1-{digest}" if digest else ""


def problem(kind: str, topic: str, words: str, since: float, **more: Any) -> Json:
    """Nobody is told of it again, and `health` does not fail for want of a receiver."""
    fields = {"kind": kind, "topic": topic, "reason": reason(words), "since": since}
    return fields | {"excused": True} | more


def generation_problems(old: Json) -> dict[str, Json]:
    root = old.get("root", {})
    status = root.get("status", "waiting")
    has_ended = status not in ("waiting", "held", "queued", "running", "monitoring")
    since = root.get("ended") or old.get("started") or old["planned"]
    acknowledged = old.get("acknowledged", False)
    problems = {}
    has_failed = status in ("failed", "killed", "unknown", "interrupted")
    if has_failed or (old.get("failure") and not has_ended):
        words = old.get("failure") or root.get("reason", status)
        problems["failure"] = problem("failed", "failure", words, since, acknowledged=acknowledged)
    if root.get("late") and not has_ended:
        topic = "hold" if root["late"] == ["schedule"] else "deadline"
        words = "dates were missed" if topic == "hold" else "it has missed a deadline"
        problems[topic] = problem("late", topic, words, since, acknowledged=acknowledged)
    return problems


def generation(old: Json) -> Json:
    new = {field: value for field, value in old.items() if field not in ("failure", "acknowledged")}
    new["definition"] = definition_key(old["definition"])
    new["root"] = unit_state(old.get("root", {}))
    new["problems"] = generation_problems(old)
    new["remark"] = reason(old.get("remark", ""))
    job_set = new.setdefault("set", {})
    job_set["start"] = job_set.get("first", 0)
    if old["origin"] in ("hand", "backfill"):
        new["starter"] = old.get("by", "")
    if old.get("due") and not old.get("admitted"):
        new["queued_since"] = max(old["planned"], old["created"])
    if (deferred := old.get("deferred")) and deferred.get("hold"):
        new["deferred"] = deferred | {"hold": with_coded_reason(deferred["hold"])}
    return new
