"""Converts what limits jobs, and where they run: tasks, locks and process classes.

Each limit becomes a pool, which like the limit holds across all chains.
"""

from typing import NamedTuple
from urllib.parse import urlsplit

from engine.importers.conversion import UNLIMITED_JOBS, Table, without_empty
from engine.importers.names import SSH_DESTINATION, Names
from engine.importers.sos.elements import Element
from engine.importers.sos.live_folder import Kind, LiveFolder, Object

_DEFAULT_MAX_PROCESSES = 30
_UNLIMITED_SHARERS = 1000
_MODES = {"first": "first", "next": "round_robin"}


class ProcessClass(NamedTuple):
    pool: str
    on: str  # a host or a workgroup; or empty, for the engine's machine


class Resources:
    """Collects the pools, hosts and workgroups that an import needs."""

    def __init__(self, live: LiveFolder) -> None:
        self._live = live
        self._sizes: dict[str, int] = {}
        self._pools: dict[Object, str] = {}
        self._pool_names = Names()
        self._hosts: Table = {}
        self._workgroups: Table = {}
        self._host_names = Names()
        self._name_by_destination: dict[str, str] = {}
        self._process_classes: dict[Object, ProcessClass] = {}

    def as_settings(self) -> Table:
        return without_empty(
            {"pools": self._sizes, "hosts": self._hosts, "workgroups": self._workgroups}
        )

    def pool_for(self, owner: Object, size: int) -> str:
        """Return the name of the pool that stands for an object's limit."""
        if owner not in self._pools:
            name = self._pool_names.claim(f"{owner.kind}:{owner.path.replace('/', '.')}")
            self._pools[owner] = name
            self._sizes[name] = min(size, UNLIMITED_JOBS)
        return self._pools[owner]

    def locks_of(self, job: Element) -> Table:
        """Return the `pools` of a job's locks. An exclusive use takes all the slots of one."""
        pools: Table = {}
        for use in job.children("lock.use"):
            lock = self._live.named_by(use, "lock", Kind.LOCK)
            element = self._live.read(lock)
            sharers = element.number("max_non_exclusive", default=_UNLIMITED_SHARERS, lowest=0)
            pool = self.pool_for(lock, max(sharers, 1))
            if use.flag("exclusive", default=True):
                pools[pool] = "all"
            elif sharers:
                pools.setdefault(pool, 1)
            else:
                raise use.refusal("this lock allows no shared use")
        return pools

    def process_class(self, user: Element, attribute: str) -> ProcessClass | None:
        """Convert the process class that an attribute names, if there is that attribute."""
        if not user.text(attribute):
            return None
        found = self._live.named_by(user, attribute, Kind.PROCESS_CLASS)
        if found not in self._process_classes:
            element = self._live.read(found)
            element.allow_only("remote_schedulers")
            size = element.number("max_processes", default=_DEFAULT_MAX_PROCESSES)
            on = self._agents(found, element)
            self._process_classes[found] = ProcessClass(self.pool_for(found, size), on)
        return self._process_classes[found]

    def host_of_files(self, chain: Element) -> str:
        """Return the host on which a chain's file orders come in, or nothing for this machine."""
        attribute = "process_class"
        if chain.text("file_watching_process_class"):
            attribute = "file_watching_process_class"
        process_class = self.process_class(chain, attribute)
        if process_class is None:
            return ""
        if process_class.on in self._workgroups:
            raise chain.refusal("files cannot be watched on one of several agents")
        return process_class.on

    def _agents(self, process_class: Object, element: Element) -> str:
        if element.text("remote_scheduler"):
            return self._host(element)
        agents = element.child("remote_schedulers")
        if agents is None:
            return ""
        agents.allow_only("remote_scheduler")
        mode = agents.choice("select", _MODES, "first")
        hosts = list(dict.fromkeys(map(self._host, agents.children("remote_scheduler"))))
        if len(hosts) <= 1:
            return "".join(hosts)
        name = self._host_names.claim(process_class.name)
        self._workgroups[name] = {"hosts": hosts, "mode": mode}
        return name

    def _host(self, element: Element) -> str:
        """An agent is written as HOST:PORT or as a URL. The port was the agent's, and not ssh's."""
        address = element.required("remote_scheduler").strip()
        try:
            destination = urlsplit(address if "//" in address else f"//{address}").hostname or ""
        except ValueError:
            destination = ""
        if not SSH_DESTINATION.fullmatch(destination):
            raise element.refusal(f"{element.quote('remote_scheduler')} names no host for ssh")
        if destination not in self._name_by_destination:
            name = self._host_names.claim(destination)
            self._name_by_destination[destination] = name
            self._hosts[name] = {"ssh": destination, "max_jobs": UNLIMITED_JOBS}
            element.note(
                f'its agent is now the host {name}; see that "ssh {destination}" reaches it, '
                "as the user who ran the agent"
            )
        return self._name_by_destination[destination]
