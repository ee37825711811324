"""What all attempts away from this machine share, and the clean-up after each of them.

A clean-up runs in the background until the host has done it. The ticket stays so long, so that the
next engine takes it up if this one stops.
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
    def __init__(self, links: Links, tickets: Tickets, settings: Callable[[], Settings]) -> None:
        self.backends = Backends(links)
        self.tickets = tickets
        self.refusing: set[str] = set()  # the hosts that a person must mend
        self._nursery = links.nursery
        self._settings = settings
        self._first_tries = 0  # of clean-ups, that are under way

    def route_to(self, name: str) -> Route | None:
        """By the settings in force."""
        return route_to(name, self._settings())

    def sweep(self, alive: set[str]) -> None:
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
        current = self.route_to(ticket.route.name)
        is_clean = await self._ask_to_clean(ticket, ticket.route)
        if is_clean is None:
            if current is None:
                is_clean = True  # it is given up, together with its host
            elif current != ticket.route:
                is_clean = await self._ask_to_clean(ticket, current)
        if is_clean:
            self.tickets.remove(ticket)
        return bool(is_clean)

    async def _ask_to_clean(self, ticket: Ticket, route: Route) -> bool | None:
        """Returns None if there is no answer."""
        try:
            return await self.backends.backend(route).clean_up(ticket.name, ticket.folder)
        except HostError:
            return None
