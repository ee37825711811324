"""Execution agents, as `[hosts]`."""

import re

from engine.importers.conversion import Names, Note, Table, shorten
from engine.importers.jp1.units import NoCounterpart, Unit


class Agents:
    def __init__(self) -> None:
        self.hosts: Table = {}
        self.notes: list[Note] = []
        self._names = Names()
        self._by_destination: dict[str, str] = {}

    def of(self, unit: Unit) -> str:
        """The agent that runs or watches for a unit; empty for this machine."""
        for around in unit.lineage():
            key = "da" if around.kind == "fxj" and around.peek("da") else "ex"
            if agent := around.text(key).strip() or (
                around.kind == "rm" and around.text("rh").strip()
            ):
                return "" if agent.lower() == "localhost" else agent
        return ""

    def host(self, unit: Unit, agent: str, user: str = "") -> str:
        """The user is part of a host here, so an agent gets one for each user that it runs jobs as."""
        destination = f"{user}@{agent}" if user else agent
        if destination not in self._by_destination:
            if not re.fullmatch(r"(\w[\w.-]*@)?\w[\w.:-]*", destination):
                raise NoCounterpart(f'"{shorten(destination)}" cannot be a destination for ssh')
            self._by_destination[destination] = name = self._names.claim(
                f"{agent}-{user}" if user else agent
            )
            self.hosts[name] = {"ssh": destination}
            advice = f'agent {agent} is now [hosts.{name}]; see that "ssh {destination}" reaches it'
            self.notes.append(Note(unit.line, unit.path, advice))
        return self._by_destination[destination]
