"""Converts JP1's execution agents, the machines that run its jobs, into `[hosts]`."""

from engine.importers.conversion import Note, Table, shorten
from engine.importers.jp1.units import NoCounterpart, Unit
from engine.importers.names import SSH_DESTINATION, Names


def agent_of(unit: Unit) -> str:
    """Return the agent that serves a unit, which it may inherit. It is empty for this machine."""
    for level in unit.lineage():
        if agent := _own_agent(level):
            return "" if agent.lower() == "localhost" else agent
    return ""


def _own_agent(unit: Unit) -> str:
    is_relayed = unit.kind == "fxj" and unit.peek("da")  # A flexible job names its destination.
    agent = unit.text("da" if is_relayed else "ex").strip()
    if not agent and unit.kind == "rm":  # A remote jobnet names its manager.
        return unit.text("rh").strip()
    return agent


class Hosts:
    """Collects the `[hosts]` that an import needs."""

    def __init__(self) -> None:
        self.tables: Table = {}
        # These notes are kept apart from the units', which go if a unit's conversion fails.
        self.notes: list[Note] = []
        self._names = Names()
        self._name_by_destination: dict[str, str] = {}

    def name_for(self, unit: Unit, agent: str, user: str = "") -> str:
        """Return the host that stands for an agent, and add it if `unit` is the first to use it.

        In jobnet the user is part of a host, so an agent gets one host for each of its users.
        """
        destination = f"{user}@{agent}" if user else agent
        if destination in self._name_by_destination:
            return self._name_by_destination[destination]
        if not SSH_DESTINATION.fullmatch(destination):
            raise NoCounterpart(f'"{shorten(destination)}" cannot be a destination for ssh')

        name = self._names.claim(f"{agent}-{user}" if user else agent)
        self._name_by_destination[destination] = name
        self.tables[name] = {"ssh": destination}
        advice = f'agent {agent} is now [hosts.{name}]; see that "ssh {destination}" reaches it'
        self.notes.append(Note(unit.line, unit.path, advice))
        return name

    def key_for_monitor(self, unit: Unit) -> Table:
        """Return the `host` key of an event job that looks at an agent's files."""
        agent = agent_of(unit)
        if not agent:
            return {}
        return {"host": self.name_for(unit, agent)}
