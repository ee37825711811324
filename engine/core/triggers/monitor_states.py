"""Keeps what is stored of each event of a start condition in line with the definition in force.

That is its cursor, and the time from which it counts. An edit must neither lose an occurrence, nor
make an old one count again.
"""

from typing import Any

from engine.core.triggers.registry import Registry
from engine.model.codec import digest, encode
from engine.model.events import Files, Source
from engine.model.state import MonitorState
from engine.model.units import EventJob
from engine.model.variables import names_in


def state_of(
    registry: Registry, name: str, event: str, events: dict[str, EventJob]
) -> MonitorState:
    """The stored state of an event's monitor, brought up to the definition in force."""
    state = registry.edit_jobnet(name)
    source = events[event].source
    kind = f"{type(source).__name__}:{getattr(source, 'host', '')}"
    if event not in state.monitors or state.monitors[event].source != kind:
        cursor = _inherited_cursor(registry, name, events, source)
        state.monitors[event] = MonitorState(kind, cursor)
    if state.monitors.keys() >= events.keys():  # no other can inherit from the departed now
        state.monitors = {known: state.monitors[known] for known in events}
    monitor = state.monitors[event]
    if monitor.keys != digest(source):  # what an edit adds is monitored from now on
        monitor.keys = digest(source)
        monitor.since = registry.world.now
    return monitor


def note_parameters(
    monitor: MonitorState, source: Source, params: dict[str, str], now: float
) -> None:
    """To edit a parameter that its path names is to edit the path."""
    names = sorted(names_in(encode(source)) & params.keys())
    if not names:
        return
    values = digest([params[name] for name in names])
    if monitor.values not in ("", values):
        monitor.since = now
    monitor.values = values


def _inherited_cursor(
    registry: Registry, name: str, events: dict[str, EventJob], source: Source
) -> Any:
    """To rename an event, or a jobnet's file, must not make the files in place count again."""
    if not (isinstance(source, Files) and source.existing and "create" in source.on):
        return None
    jobnets = registry.jobnets
    departed = [monitor for event, monitor in jobnets[name].monitors.items() if event not in events]
    for other in jobnets.values():
        if other.missing:
            departed += other.monitors.values()
    same = [monitor for monitor in departed if monitor.keys == digest(source)]
    return max(same, key=lambda monitor: monitor.since).cursor if same else None
