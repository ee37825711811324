"""Attempts on hosts and clusters: reaching them, what a silence means, and cleaning up after them.

Until its ticket names a folder, an attempt has surely not started, and may fail or move. From then
on only the host can end it.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import trio
from msgspec.structs import replace

from engine.executors.agent import batch, job
from engine.executors.interface import Control, Request, exit_of
from engine.executors.remote.tickets import Route, Ticket, Tickets, route_to
from engine.executors.slurm.adapter import Queue
from engine.executors.ssh import adapter as ssh
from engine.executors.ssh.link import HostError, HostFault, Link, Links
from engine.executors.ssh.upload import upload
from engine.model.effects import Exit
from engine.model.jobnet import Settings

_LONGEST_PAUSE = 5.0
_LONGEST_PAUSE_IN_CLEANING = 60.0


class Places:
    """What the attempts away from this machine share."""

    def __init__(self, links: Links, spool: Path, settings: Callable[[], Settings]) -> None:
        self._links, self.settings = links, settings
        self.tickets = Tickets(spool)
        self.refusing: set[str] = set()  # the hosts that a person must mend
        self._queues: dict[Link, Queue] = {}
        self.cleaning = 0  # how many attempts are at their first try of it

    def link(self, route: Route) -> Link:
        return self._links.to(route.host_name, route.host)

    def queue(self, link: Link) -> Queue:
        if link not in self._queues:
            self._queues[link] = Queue(link, self._links.nursery)
        return self._queues[link]

    def sweep(self, alive: set[str]) -> None:
        for ticket in self.tickets.sweep(alive):
            self.clean_up(ticket)

    def clean_up(self, ticket: Ticket) -> None:
        self.cleaning += 1
        self._links.nursery.start_soon(self._clean_up, ticket)

    async def _clean_up(self, ticket: Ticket) -> None:
        done, pause = await self._try_cleaning(ticket), 0.05
        self.cleaning -= 1
        while not done:
            await trio.sleep(pause)
            done, pause = (
                await self._try_cleaning(ticket),
                min(2 * pause, _LONGEST_PAUSE_IN_CLEANING),
            )

    async def _try_cleaning(self, ticket: Ticket) -> bool:
        current = route_to(ticket.route.name, self.settings())
        for route in dict.fromkeys(filter(None, (ticket.route, current))):
            with suppress(HostError):
                link = self.link(route)
                call = (
                    (batch.clean_up, ticket.name, ticket.folder)
                    if route.cluster
                    else (job.clean_up, ticket.name)
                )
                if not await link.call(*call):
                    return False
                break
        else:
            if current:  # else it is given up, with the host
                return False
        self.tickets.remove(ticket)
        return True


class Errand:
    """The executor of one attempt on one host or cluster. Any member of `group` could take it instead."""

    def __init__(self, places: Places, name: str, group: tuple[str, ...] = ()) -> None:
        self._places, self._name, self._group = places, name, group
        self._ticket: Ticket | None = None
        self._filled = False
        self._misses = 0  # logins that have failed in a row
        self._pause = 0.0
        self._cause = f"{name} had not answered"
        self._unstarted = (
            trio.CancelScope()
        )  # ends the tries at the timeout, until the host has the job

    @property
    def _is_sent(self) -> bool:
        return bool(self._ticket and self._ticket.folder)

    async def run(self, request: Request, control: Control) -> Exit:
        self._ticket = self._places.tickets.find(request.token, self._name)
        result = None
        while not result:
            surely_unstarted = request.may_start and not self._is_sent
            time_left = (control.expires or math.inf) - time.time()
            if surely_unstarted and (control.killed.is_set() or time_left <= 0):
                with suppress(OSError):
                    ssh.append(request.log, f"[jobnet: it never started; {self._cause}]\n".encode())
                result = {"killed" if control.killed.is_set() else "timed_out": True}
                break
            async with trio.open_nursery() as nursery:
                if not control.killed.is_set():
                    nursery.start_soon(_cancel_at, control.killed, nursery.cancel_scope)
                with trio.move_on_after(
                    time_left if surely_unstarted else math.inf
                ) as self._unstarted:
                    result = await self._try(request, control)
                nursery.cancel_scope.cancel()
        ended = time.time() - result.get("age", 0)  # the host's clock may differ from ours
        return exit_of({"output": ""} | result | {"ended": ended}, request.secrets)

    async def _try(self, request: Request, control: Control) -> dict[str, Any] | None:
        places, ticket = self._places, self._ticket
        current = route_to(self._name, places.settings())
        route = current
        if ticket and ticket.folder:
            # Where it was sent, and failing that where the settings now say that this host is.
            route = (
                replace(ticket.route, host=current.host)
                if current and self._misses % 3 == 2
                else ticket.route
            )
        if route is None:
            gone = f"{self._name} is no longer in the settings"
            return (
                {"error": gone, "host_unreached": bool(self._group)}
                if request.may_start
                else {"lost": gone}
            )
        began = trio.current_time()
        try:
            return await self._go(places.link(route), route, request, control)
        except HostError as error:
            self._cause = str(error)
            if request.may_start and not self._is_sent:
                if result := self._give_up(error):
                    return result
            elif current is None and (self._misses > 1 or isinstance(error, HostFault)):
                return {
                    "lost": f"{self._name} is no longer in the settings, and may still run it; {error}"
                }
        except OSError as error:
            self._cause = f"cannot write to the engine's state folder: {error.strerror}"
        await control.report(self._cause)
        self._pause = (
            min(_LONGEST_PAUSE, self._pause + 0.25)
            if trio.current_time() - began < _LONGEST_PAUSE
            else 0
        )
        await trio.sleep(self._pause)
        return None

    def _give_up(self, error: HostError) -> dict[str, Any] | None:
        """For an attempt that has surely not started. A host that is only down is waited for."""
        refusing, is_lasting = self._places.refusing, error.lasting or isinstance(error, HostFault)
        (refusing.add if is_lasting else refusing.discard)(self._name)
        if not refusing.issuperset(self._group):
            return {"error": str(error), "host_unreached": True}
        return {"error": str(error)} if is_lasting else None

    async def _go(
        self, link: Link, route: Route, request: Request, control: Control
    ) -> dict[str, Any]:
        self._misses += 1
        login = await link.environ()
        self._misses = 0
        if not self._filled:
            await control.fill(request, login)
            self._filled = True
        if not self._is_sent and (result := await self._send(link, route, request)):
            return result
        assert self._ticket
        self._unstarted.deadline = math.inf
        if route.cluster:
            return await self._places.queue(link).follow(self._ticket, request, control)
        return await ssh.follow(link, self._ticket, request, control)

    async def _send(self, link: Link, route: Route, request: Request) -> dict[str, Any] | None:
        """Returns a result if it cannot start."""
        tickets, ticket = self._places.tickets, Ticket(request.token, route)
        if request.error and request.may_start:
            return {"error": request.error}
        tickets.write(ticket)
        self._ticket = ticket
        made = await link.call(job.prepare, ticket.name)
        self._places.refusing.discard(self._name)
        archive = ""
        if request.files and request.may_start:
            try:
                archive = await upload(link, request.files, made["folder"], tickets.folder)
            except OSError as error:
                return {
                    "error": f"files: cannot copy {error.filename or 'them'}: {error.strerror or error}"
                }
        sent = replace(ticket, folder=made["folder"], boot=made["boot"], archive=archive)
        tickets.write(sent)
        self._ticket = sent
        return None

    async def forget(self, request: Request) -> None:
        if self._ticket:
            self._places.clean_up(self._ticket)


async def _cancel_at(event: trio.Event, scope: trio.CancelScope) -> None:
    await event.wait()
    scope.cancel()
