"""Chooses the back end for a route. This is the one place that tells hosts and clusters apart."""

from engine.executors.remote.tickets import Route
from engine.executors.slurm.adapter import SlurmBackend
from engine.executors.slurm.queue import Queue
from engine.executors.ssh.adapter import HostBackend
from engine.executors.ssh.backend import Backend
from engine.executors.ssh.link import Link, Links
from engine.model.jobnet import Host

_DEFAULT_PYTHON = Host(ssh="").python


class Backends:
    def __init__(self, links: Links) -> None:
        self._links = links
        self._queues: dict[Link, Queue] = {}

    def link(self, route: Route) -> Link:
        return self._links.to(route.host_name, route.host)

    def backend(self, route: Route) -> Backend:
        link = self.link(route)
        if route.cluster is None:
            return HostBackend(link)
        if link not in self._queues:
            self._queues[link] = Queue(link, self._links.nursery)
        python = route.host.python if route.host else _DEFAULT_PYTHON
        return SlurmBackend(link, self._queues[link], route.cluster, python)
