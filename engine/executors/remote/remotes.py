"""What all attempts away from this machine share, and the clean-up after each of them.

An attempt has a scratch folder on its host, and a *ticket* here: the engine's note of where that
folder is (see `tickets`). A clean-up removes the folder, and is tried in the background until the
host has done it. Only then is the ticket removed, so the next engine goes on if this one stops.
"""

from collections.abc import Callable

import trio

from engine.executors.remote.backends import Backends
from engine.executors.remote.tickets import Route, Ticket, Tickets, route_to
from engine.executors.ssh.errors import HostError
from engine.executors.ssh.link import Links
from engine.model.backoff import Backoff
from engine.model.jobnet import Settings


class Remotes:
    def __init__(
        self,
        links: Links,
        tickets: Tickets,
        settings: Callable[[], Settings],
        secret_paths: Callable[[], set[str]],
    ) -> None:
        self.backends = Backends(links)
        self.tickets = tickets
        self.secret_paths = secret_paths
        # The hosts that have refused our login. Attempts note them here, and avoid them.
        self.refusing: set[str] = set()
        self._nursery = links.nursery
        self._settings = settings
        self._first_tries = 0  # how many clean-ups are being tried for the first time

    def route_to(self, name: str) -> Route | None:
        """How the settings in force say to reach a host. None if they no longer have it."""
        return route_to(name, self._settings())

    def sweep(self, alive: set[str]) -> None:
        """Clean up after every attempt but those with these tokens."""
        for ticket in self.tickets.sweep(alive):
            self.clean_up(ticket)

    def clean_up(self, ticket: Ticket) -> None:
        self._first_tries += 1
        self._nursery.start_soon(self._clean_up, ticket)

    async def finish_cleaning(self) -> None:
        """Wait until each clean-up has been tried once."""
        await trio.lowlevel.checkpoint()
        while self._first_tries:
            await trio.sleep(0.005)

    async def _clean_up(self, ticket: Ticket) -> None:
        is_done = await self._try_cleaning(ticket)
        self._first_tries -= 1
        backoff = Backoff(first=0.05, longest=60.0)
        while not is_done:
            await trio.sleep(backoff.next_pause())
            is_done = await self._try_cleaning(ticket)

    async def _try_cleaning(self, ticket: Ticket) -> bool:
        """Returns whether it is over: done, or given up with a host that the settings lack."""
        current = self.route_to(ticket.route.name)
        is_clean = await self._ask_to_clean(ticket, ticket.route)
        if is_clean is None and current and current != ticket.route:
            is_clean = await self._ask_to_clean(ticket, current)
        is_given_up = is_clean is None and current is None
        if not is_clean and not is_given_up:
            return False
        await self.tickets.remove(ticket)
        return True

    async def _ask_to_clean(self, ticket: Ticket, route: Route) -> bool | None:
        """Returns whether the host has done it, or None if it gives no answer."""
        try:
            return await self.backends.backend(route).clean_up(ticket.name, ticket.folder)
        except HostError:
            return None
