"""The report as JSON. Unlike the forms for people, it leaves nothing out."""

from operator import itemgetter

from console.cli import json_forms
from console.cli.json_forms import Json
from engine.api.past_views import Bar, Incident, Mishap, Overview, Span
from engine.api.views import ProblemRow
from engine.model.state import AuditRecord
from engine.schedules.clock import iso

_LISTS_BY_TIME = ("ran", "failed", "mended", "late", "dropped")


class Fields:
    def __init__(self) -> None:
        self._span = Span(0, 0)
        self._timed: dict[str, list[tuple[float, Json]]] = {name: [] for name in _LISTS_BY_TIME}
        self._problems: list[Json] = []
        self._actions: list[Json] = []

    def add_overview(self, overview: Overview) -> None:
        self._span = overview.span
        for bar in overview.bars:
            self._timed["ran"].append((bar.started, _bar_json(bar, overview.span.timezone)))
        for incident in overview.incidents:
            self._add_incident(incident)

    def _add_incident(self, incident: Incident) -> None:
        if incident.failure and incident.has_failed_in_span:
            self._add("failed", incident, incident.failure)
        if incident.failure and incident.is_mended_in_span:
            self._add("mended", incident, incident.failure)
        if incident.lateness:
            self._add("late", incident, incident.lateness)
        if incident.drop:
            self._add("dropped", incident, incident.drop)

    def _add(self, name: str, incident: Incident, mishap: Mishap) -> None:
        self._timed[name].append((mishap.time, _incident_json(incident, mishap)))

    def add_actions(self, records: list[AuditRecord]) -> None:
        self._actions += (json_forms.audit_json(record, self._span.timezone) for record in records)

    def add_problems(self, rows: list[ProblemRow]) -> None:
        self._problems += map(json_forms.problem_json, rows)

    def whole(self) -> Json:
        span = self._span
        fields: Json = {
            "since": iso(span.since, span.timezone),
            "until": iso(span.until, span.timezone),
        }
        for name, entries in self._timed.items():
            fields[name] = [entry for _, entry in sorted(entries, key=itemgetter(0))]
        return fields | {"problems": self._problems, "actions": self._actions}


def _bar_json(bar: Bar, zone: str) -> Json:
    return {
        "target": bar.target(),
        "jobnet": bar.jobnet,
        "generation": bar.generation or None,
        "group": bar.group or None,
        "status": bar.status,
        "date": bar.date.isoformat() if bar.date else None,
        "started": iso(bar.started, zone),
        "ended": iso(bar.ended, zone) if bar.ended else None,
        "took": bar.took,
        "failures": bar.failures,
        "late": bar.late,
    }


def _incident_json(incident: Incident, mishap: Mishap) -> Json:
    view = incident.generation
    mended = None
    if mending := incident.mending:
        time = iso(mending.time, view.timezone)
        mended = {"how": mending.how, "time": time, "by": mending.by or None}
    return {
        "target": view.target(),
        **json_forms.generation_json(view, with_units=False),
        "since": iso(mishap.time, view.timezone),
        "unit": mishap.unit or None,
        "detail": mishap.reason,
        "mended": mended,
    }
