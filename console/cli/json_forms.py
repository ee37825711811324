"""Views as the JSON that `--json` prints.

Scripts rely on these fields, which docs/reference.md lists. They are therefore written out here,
apart from the views, which are free to change. What is absent is null, and never "" or 0.
"""

from typing import Any

import msgspec

from console.wording import file_trouble
from engine.api.views import (
    Board,
    Cause,
    Dependent,
    GenerationView,
    JobnetView,
    PlanRow,
    ProblemRow,
    UnitView,
    Why,
)
from engine.model.state import AuditRecord, Note, PlannedFreeze
from engine.schedules.clock import iso

Json = dict[str, Any]

# For the entry of a problem that has no generation, so that all entries have the same fields.
_GENERATION_FIELDS = (
    *("jobnet", "generation", "status", "reason", "date", "nominal_date", "scheduled", "started"),
    *("ended", "end_state", "late", "at_risk", "forecast", "held", "origin", "by", "count"),
    *("params", "set_id", "set_tag", "group", "took", "failures", "reruns"),
    *("acknowledged", "notes"),
)


def _iso_or_none(instant: float | None, timezone: str) -> str | None:
    if instant is None:
        return None
    return iso(instant, timezone)


def board_json(board: Board) -> Json:
    is_frozen = bool(board.frozen)
    engine = None
    if board.pid:
        engine = {"pid": board.pid, "frozen": is_frozen, "trouble": board.trouble}
    return {
        "engine": engine,
        "frozen": is_frozen,
        "frozen_until": _iso_or_none(board.frozen_until, board.timezone),
        "freeze_note": board.freeze_note or None,
        "planned_freezes": [
            _freeze_json(freeze, board.timezone) for freeze in board.planned_freezes
        ],
        "triggers": board.triggers,
        "engines": [{"name": each.name, "role": each.role.value} for each in board.engines],
        "profile": board.profile or None,
        "jobnets": [_jobnet_json(view) for view in board.jobnets],
    }


def _freeze_json(freeze: PlannedFreeze, zone: str) -> Json:
    return {
        "from": iso(freeze.start, zone),
        "until": _iso_or_none(freeze.until, zone),
        "by": freeze.by,
        "note": freeze.note or None,
    }


def _notes_json(notes: tuple[Note, ...], zone: str) -> list[Json]:
    return [
        {
            "time": iso(note.time, zone),
            "user": note.user,
            "text": note.text,
            "action": note.action or None,
            "unit": note.unit or None,
        }
        for note in notes
    ]


def _jobnet_json(view: JobnetView) -> Json:
    latest = None
    if view.latest:
        latest = generation_json(view.latest, with_units=False)
    return {
        "name": view.name,
        "next": _iso_or_none(view.next, view.timezone),
        "group": view.group or None,
        "owner": view.owner or None,
        "runbook": view.runbook or None,
        "paused": view.paused,
        "paused_until": _iso_or_none(view.paused_until, view.timezone),
        "notes": _notes_json(view.notes, view.timezone),
        "error": file_trouble(view) or None,
        "missing": view.missing,
        "monitoring": view.monitor is not None,
        "problems": view.problems,
        "latest": latest,
    }


def generation_json(view: GenerationView, with_units: bool = True) -> Json:
    zone = view.timezone
    reasons = [text for text in (view.reason, view.remark) if text]
    fields: Json = {
        "jobnet": view.jobnet,
        "generation": view.generation or None,
        "status": view.status,
        "reason": "; ".join(reasons) or None,
        "date": view.date.isoformat(),
        "nominal_date": view.nominal_date.isoformat(),
        "scheduled": _iso_or_none(view.scheduled, zone),
        "started": _iso_or_none(view.started, zone),
        "ended": _iso_or_none(view.ended, zone),
        "end_state": view.end_state,
        "late": view.late,
        "at_risk": view.at_risk,
        "forecast": _iso_or_none(view.forecast, zone),
        "held": view.held,
        "origin": view.origin,
        "by": view.by or None,
        "count": view.count,
        "params": view.params,
        "set_id": view.set_id or None,
        "set_tag": view.set_tag,
        "group": view.group or None,
        "took": view.took,
        "failures": view.failures,
        "reruns": view.reruns,
        "acknowledged": view.acknowledged,
        "notes": _notes_json(view.notes, zone),
    }
    if with_units:
        fields["priority"] = view.priority
        fields["owner"] = view.owner or None
        fields["runbook"] = view.runbook or None
        fields["units"] = {unit.path: _unit_json(unit, zone) for unit in view.units}
    return fields


def _unit_json(unit: UnitView, zone: str) -> Json:
    return {
        "kind": unit.kind,
        "status": unit.status,
        "reason": unit.reason or None,
        "code": unit.code,
        "attempts": unit.attempts,
        "started": _iso_or_none(unit.started, zone),
        "ended": _iso_or_none(unit.ended, zone),
        "verdict": unit.verdict,
        "end_state": unit.end_state,
        "host": unit.host or None,
        "held": unit.held,
        "late": unit.late,
        "value": unit.value,
        "priority": unit.priority,
        "cpu_seconds": unit.cpu_seconds,
        "peak_memory": unit.peak_memory,
    }


def problem_json(row: ProblemRow) -> Json:
    problem = row.problem
    if row.generation:
        fields = generation_json(row.generation, with_units=False)
    else:
        fields = dict.fromkeys(_GENERATION_FIELDS)
        fields["jobnet"] = problem.jobnet or None
        fields["group"] = row.group or None
        fields["reason"] = problem.reason
    return fields | {
        "kind": problem.kind,
        "target": problem.target or None,
        "since": iso(problem.since, problem.timezone),
        "detail": problem.reason,
    }


def plan_json(row: PlanRow) -> Json:
    return {
        "jobnet": row.jobnet,
        "time": iso(row.time, row.timezone),
        "date": row.date.isoformat(),
        "nominal_date": row.nominal_date.isoformat(),
        "params": row.params,
        "moved": row.moved or None,
        "change": row.change or None,
        "delayed_until": _iso_or_none(row.delayed_until, row.timezone),
        "group": row.group or None,
    }


def why_json(answer: Why) -> Json:
    """The target's own status is at the top, and what led to it is under `causes`."""
    own, *causes = map(_cause_json, answer.causes)
    advice = [{"command": line, "effect": effect} for line, effect in answer.advice]
    return own | {
        "causes": causes,
        "advice": advice,
        "owner": answer.owner or None,
        "runbook": answer.runbook or None,
        "notes": _notes_json(answer.notes, answer.timezone),
    }


def _cause_json(cause: Cause) -> Json:
    return {
        "depth": cause.depth,
        "target": cause.target,
        "status": cause.status,
        "reason": cause.reason,
    }


def dependent_json(view: Dependent) -> Json:
    return {
        "target": view.target,
        "jobnet": view.jobnet,
        "generation": view.generation or None,
        "group": view.group or None,
        "date": view.date.isoformat(),
        "status": view.status,
        "link": view.tie,
        "via": view.via or None,
        "reason": view.reason,
        "depth": view.depth,
        "used": view.has_used,
        "deadline": _iso_or_none(view.deadline, view.timezone),
        "forecast": _iso_or_none(view.expected, view.timezone),
        "at_risk": view.at_risk,
        "late": view.late,
    }


def audit_json(record: AuditRecord, timezone: str) -> Json:
    return {**msgspec.to_builtins(record), "time": iso(record.time, timezone)}
