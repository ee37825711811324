"""All that the oracle has to go by, gathered once the work has come to rest.

What happened is known from the jobs' journal, the sender's list and the operator's record. What the
engine reports is a claim, which is checked against those.
"""

from collections import defaultdict
from contextlib import closing

from engine.api.client import Client
from engine.api.queries import GetAudit, GetGeneration, GetHistory, GetTimeline
from tests.service.crashes.faults.workload import read_journal

_ALL = 1_000_000


class Evidence:
    def __init__(self, site, record, items):
        self.record = record
        self.items = items
        self.runs = read_journal(site)
        self.runs_of = defaultdict(list)  # by generation
        for run in self.runs:
            self.runs_of[run.generation].append(run)

        self.views = {}  # by generation
        self.attempts = {}  # by generation, unit and number
        with closing(Client(site.folders)) as client:
            self.audit = [row.record for row in client.ask(GetAudit(count=_ALL))]
            for row in client.ask(GetHistory(count=_ALL)):
                if not row.monitor:
                    self._read_generation(client, row.target())

    def _read_generation(self, client, generation):
        view = self.views[generation] = client.ask(GetGeneration(generation))
        attempts = client.ask(GetTimeline(generation)).attempts
        for unit in view.units:
            for attempt in attempts.get(unit.index, ()):
                self.attempts[generation, unit.path, attempt.number] = attempt

    def leave_out(self, is_unwanted):
        """Forget the generations whose views are unwanted."""
        gone = {generation for generation, view in self.views.items() if is_unwanted(view)}
        self.runs = [run for run in self.runs if run.generation not in gone]
        self.views = {key: view for key, view in self.views.items() if key not in gone}
        self.attempts = {
            (generation, *rest): attempt
            for (generation, *rest), attempt in self.attempts.items()
            if generation not in gone
        }

    def accepted(self, kind, generation=None):
        """The commands of a kind that the engine said it had carried out, oldest first."""
        found = [told for told in self.record if told.result and isinstance(told.command, kind)]
        return [told for told in found if generation in (None, told.generation)]

    def claimed(self, run):
        """The engine's record of a run, if it has one."""
        return self.attempts.get((run.generation, run.unit, run.attempt))

    def runs_of_unit(self, generation, unit):
        return [run for run in self.runs_of[generation] if run.unit == unit]
