"""Keeps jobnets that were equal in the old scheduler from being taken for stray copies.

The engine pauses a new jobnet that has triggers and equals another, because that is usually a copy
of a file, saved by mistake. But the old scheduler ran both, so the later one gets a parameter that
makes it differ.
"""

import json
from collections import defaultdict

from engine.importers.checking import read_cron
from engine.importers.conversion import Table

_PARAMETER = "IMPORTED_COPY"


class Twins:
    """Remembers the jobnets of an import by what they do."""

    def __init__(self) -> None:
        self._names_by_content: defaultdict[str, list[str]] = defaultdict(list)

    def tell_apart(self, name: str, jobnet: Table) -> str:
        """If a jobnet equals an earlier one, add the parameter to it, and return a note's text."""
        if "schedule" not in jobnet and "start" not in jobnet:
            return ""
        equals = self._names_by_content[_content(jobnet)]
        equals.append(name)
        if len(equals) == 1:
            return ""
        jobnet.setdefault("params", {})[_PARAMETER] = str(len(equals))
        return (
            f"it does the same as {equals[0]}, and both still run: the parameter {_PARAMETER} "
            "keeps it from being paused as a copy. If one run is enough, delete this jobnet"
        )


def _content(jobnet: Table) -> str:
    """Return a text that is the same for jobnets that differ only in descriptions or spelling."""
    content = _without_descriptions(jobnet)
    content["schedule"] = [_spelled_out(schedule) for schedule in jobnet.get("schedule", ())]
    if start := jobnet.get("start"):
        content["start"] = _without_descriptions(start, units_key="events")
    return json.dumps(content, sort_keys=True, default=str)


def _without_descriptions(table: Table, units_key: str = "jobs") -> Table:
    content = {key: value for key, value in table.items() if key != "description"}
    if units := table.get(units_key):
        content[units_key] = {name: _without_descriptions(unit) for name, unit in units.items()}
    return content


def _spelled_out(schedule: Table) -> Table:
    if "cron" not in schedule:
        return schedule
    return schedule | {"cron": read_cron(schedule["cron"])}
