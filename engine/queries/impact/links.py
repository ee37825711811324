"""Reads from the definitions in force how one root jobnet leads to another.

An event is a link only where both ends write its id out, since a variable has no value yet. Paths
are those of the definitions, in which every copy of a `for_each` is `*`.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from engine.core.triggers.registry import Registry
from engine.model.events import Events, Prerequisite
from engine.model.jobnet import Initiation, Jobnet
from engine.model.units import EventJob, SendEvent, Unit, prerequisite_of
from engine.model.variables import names_in


class End(NamedTuple):
    jobnet: str
    unit: str = ""  # empty for the whole, and so for its start condition


class Link(NamedTuple):
    source: End
    target: End
    key: Prerequisite | Initiation | Events  # what makes it
    event: str = ""  # its id


class _Listener(NamedTuple):
    end: End
    source: Events


def links_in_force(registry: Registry) -> list[Link]:
    """The definitions are read one at a time, as all together may take much memory."""
    listeners: defaultdict[str, list[_Listener]] = defaultdict(list)
    links: dict[str, list[Link]] = {}
    senders: dict[str, list[Unit]] = {}
    for name in filter(registry.in_force, sorted(registry.jobnets)):
        jobnet = registry.definition(name)
        for listener in _listeners(name, jobnet):
            for event in listener.source.ids:
                listeners[event].append(listener)
        links[name] = list(_waits(registry, name, jobnet))
        links[name] += (Link(End(name), End(entry.jobnet), entry) for entry in jobnet.initiates)
        senders[name] = [unit for unit in jobnet.units if isinstance(unit.kind, SendEvent)]
    for name, units in senders.items():
        links[name] += _events(name, units, listeners)
    return [link for own in links.values() for link in own if link.target.jobnet in links]


def _waits(registry: Registry, name: str, jobnet: Jobnet) -> Iterator[Link]:
    for unit in jobnet.units:
        if wanted := prerequisite_of(unit):
            awaited = End(registry.present_name(wanted.jobnet), wanted.unit)
            yield Link(awaited, End(name, unit.path), wanted)


def _listeners(name: str, jobnet: Jobnet) -> Iterator[_Listener]:
    for unit in jobnet.units:
        if isinstance(unit.kind, EventJob) and isinstance(unit.kind.source, Events):
            yield _Listener(End(name, unit.path), unit.kind.source)
    for event_job in jobnet.start.events.values() if jobnet.start else ():
        if isinstance(event_job.source, Events):
            yield _Listener(End(name), event_job.source)


def _events(name: str, units: list[Unit], listeners: dict[str, list[_Listener]]) -> Iterator[Link]:
    for unit in units:
        sent = unit.kind
        if not isinstance(sent, SendEvent) or sent.host or names_in(sent.id):
            continue
        for end, source in listeners.get(sent.id, ()):
            if not source.severities or sent.severity in source.severities:
                yield Link(End(name, unit.path), end, source, sent.id)
