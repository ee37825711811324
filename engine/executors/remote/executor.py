"""Runs one attempt on one host or cluster, through any number of lost connections and restarts.

An attempt has two phases, and a silence means something else in each.

Until its ticket names a folder on the host, the job has surely not started. A kill or its timeout
then ends it here. A host that is down is waited for, or passed over if another member of the
workgroup could take the job, and one that refuses the login fails it.

From then on the job may be running, and only the host can say how it has ended. The engine tries
for as long as that takes. The one way out is to remove the host from the settings.
"""

import base64
import math
import socket
import time
from contextlib import suppress
from functools import partial

import trio
from msgspec.structs import replace

from engine.executors.agent import claim, job, processes
from engine.executors.agent.request import Request, Result, not_started, stopped_before_start
from engine.executors.interface import Attempt
from engine.executors.log_copy import LogCopy
from engine.executors.remote.remotes import Remotes
from engine.executors.remote.tickets import Route, Ticket
from engine.executors.results import exit_of, plain_exit
from engine.executors.shortage import waiting_for_resources
from engine.executors.ssh.backend import SentAttempt
from engine.executors.ssh.errors import HostError, HostFault, HostShortage
from engine.executors.ssh.link import Link
from engine.executors.ssh.upload import upload
from engine.model.backoff import Backoff
from engine.model.effects import Exit, Report, ReportKind
from engine.shortages import is_shortage

_LONGEST_PAUSE = 5.0
_TRY_NEW_ADDRESS_EVERY = 3  # failed logins
_TICKET_LOST = "its ticket was removed, and its host has nothing of it"


class RemoteExecutor:
    """`name` is the host or cluster. Any member of `group` could take the job in its place."""

    def __init__(
        self, remotes: Remotes, attempt: Attempt, name: str, group: tuple[str, ...] = ()
    ) -> None:
        self._remotes = remotes
        self._attempt = attempt
        self._name = name
        self._group = group
        self._log = LogCopy(attempt.log)
        self._request: Request | None = None
        self._ticket: Ticket | None = None
        self._untraceable = attempt.untraceable
        self._failed_logins = 0  # in a row
        self._last_trouble = f"{name} had not answered"
        self._backoff = Backoff(first=0.25, longest=_LONGEST_PAUSE)
        self._until_sent = trio.CancelScope()  # ends a try at the timeout, until the host has it

    async def run(self) -> Exit:
        await self._find_ticket()
        exit = None
        while exit is None:
            if self._is_surely_unstarted and self._attempt.should_stop:
                return self._stop_unstarted()
            exit = await self._try_until_killed()
        return replace(exit, remark=exit.remark or self._log.fault)

    def forget(self) -> None:
        if self._ticket:
            self._remotes.clean_up(self._ticket)

    @property
    def _is_sent(self) -> bool:
        return self._ticket is not None and bool(self._ticket.folder)

    @property
    def _is_surely_unstarted(self) -> bool:
        return not self._is_sent and not self._untraceable

    async def _find_ticket(self) -> None:
        tickets = self._remotes.tickets
        while True:
            try:
                self._ticket = tickets.find(self._attempt.token, self._name)
                break
            except OSError as error:
                await self._wait(_report_of(error))
        if not self._is_sent and tickets.was_sent(self._attempt.token, self._name):
            self._untraceable = self._untraceable or _TICKET_LOST

    def _stop_unstarted(self) -> Exit:
        with suppress(OSError):
            self._log.append(f"[jobnet: it never started; {self._last_trouble}]\n".encode())
        return _exit_now(stopped_before_start(self._attempt.killed.is_set()))

    async def _try_until_killed(self) -> Exit | None:
        """A kill interrupts the try, so that the next can bring it to the host at once."""
        attempt = self._attempt
        seconds = attempt.seconds_left()
        if seconds is None or not self._is_surely_unstarted:
            seconds = math.inf
        exit = None
        async with trio.open_nursery() as nursery:
            if not attempt.killed.is_set():
                nursery.start_soon(_cancel_at, attempt.killed, nursery.cancel_scope)
            with trio.move_on_after(max(0, seconds)) as self._until_sent:
                exit = await self._try()
            nursery.cancel_scope.cancel()
        return exit

    async def _try(self) -> Exit | None:
        """Returns None, after a pause, if another try is needed."""
        route = self._choose_route()
        if route is None:
            return self._host_is_gone()
        began = trio.current_time()
        try:
            return await self._run_by(route)
        except HostError as error:
            result = self._reason_to_give_up(error)
            if result:
                return _exit_now(result)
            report = _report_of(error)
        except OSError as error:
            report = _report_of(error)
        if trio.current_time() - began > _LONGEST_PAUSE:  # this try got somewhere, or waited itself
            self._backoff.reset()
        await self._wait(report)
        return None

    async def _wait(self, report: Report) -> None:
        self._last_trouble = report.text
        await self._attempt.report(report)
        await trio.sleep(self._backoff.next_pause())

    def _choose_route(self) -> Route | None:
        """Seek a job where it was sent, and now and then where the settings say its host is."""
        current = self._remotes.route_to(self._name)
        if self._ticket is None or not self._is_sent:
            return current
        if current and (self._failed_logins + 1) % _TRY_NEW_ADDRESS_EVERY == 0:
            return replace(self._ticket.route, host=current.host)
        return self._ticket.route

    def _host_is_gone(self) -> Exit:
        gone = f"{self._name} is no longer in the settings"
        if self._untraceable:
            return _exit_now({"lost": gone})
        return _exit_now({**not_started(gone), "host_unreached": bool(self._group)})

    def _reason_to_give_up(self, error: HostError) -> Result | None:
        if self._is_surely_unstarted:
            return self._reason_not_to_start(error)
        is_unaccountable = self._failed_logins > 1 or isinstance(error, HostFault)
        if is_unaccountable and self._remotes.route_to(self._name) is None:
            gone = f"{self._name} is no longer in the settings, and may still run it"
            return {"lost": f"{gone}; {error}"}
        return None

    def _reason_not_to_start(self, error: HostError) -> Result | None:
        """In a workgroup, the job fails only once every member needs a person."""
        refusing = self._remotes.refusing
        needs_person = error.lasting or isinstance(error, HostFault)
        if needs_person:
            refusing.add(self._name)
        else:
            refusing.discard(self._name)
        if not refusing.issuperset(self._group):
            return {**not_started(str(error)), "host_unreached": True}
        if needs_person:
            return not_started(str(error))
        return None

    async def _run_by(self, route: Route) -> Exit:
        link = self._remotes.backends.link(route)
        request = await self._log_in(link)
        if not self._is_sent:
            refusal = await self._send(link, route, request)
            if refusal:
                return _exit_now(refusal)
        ticket = self._ticket
        assert ticket
        self._until_sent.deadline = math.inf
        self._remotes.tickets.note_sent(ticket)

        request = request._replace(archive=ticket.archive, claim_version=ticket.claim_version)
        sent = SentAttempt(
            attempt=self._attempt,
            request=request,
            log=self._log,
            folder=ticket.folder,
            boot=_boot_to_expect(ticket),
        )
        result = await self._remotes.backends.backend(route).follow(sent)
        result.setdefault("ended", time.time())
        return await exit_of(self._attempt, request, result, partial(_read_transcript, link, sent))

    async def _log_in(self, link: Link) -> Request:
        """The request is built only now, since `${NAME}` may stand for a variable of the login."""
        is_new = self._is_surely_unstarted and not self._failed_logins
        self._failed_logins += 1
        login = await link.environ(for_new_work=is_new)
        self._failed_logins = 0
        if self._request is None:
            request = await self._attempt.build_request(login)
            may_start = not self._untraceable
            self._request = request._replace(may_start=may_start, lost=self._untraceable)
        return self._request

    async def _send(self, link: Link, route: Route, request: Request) -> Result | None:
        """Make the attempt's folder, and copy its files. Returns a result if it cannot start."""
        if request.error and request.may_start:
            return not_started(request.error)
        tickets = self._remotes.tickets
        ticket = Ticket(
            request.token, route, claim_version=claim.VERSION, machine=socket.gethostname()
        )
        if self._ticket:  # the folder may be there already
            ticket = replace(ticket, claim_version=self._ticket.claim_version)
        self._ticket = ticket  # first, so that it is cleaned up even if a kill cuts the write short
        await tickets.write(ticket)
        prepared: job.Prepared = await link.call(job.prepare, ticket.name)
        self._remotes.refusing.discard(self._name)

        archive = ""
        if request.files and request.may_start:
            prefix = f"{prepared['folder']}/upload-"
            try:
                secrets = self._remotes.secret_paths()
                archive = await upload(link, request.files, prefix, tickets.folder, secrets)
            except OSError as error:
                if is_shortage(error):
                    raise
                what = error.filename or "them"
                return not_started(f"files: cannot copy {what}: {error.strerror or error}")

        ticket = replace(ticket, folder=prepared["folder"], boot=prepared["boot"], archive=archive)
        await tickets.write(ticket)
        self._ticket = ticket
        return None


def _boot_to_expect(ticket: Ticket) -> str:
    """A cluster without `via` is reached from whichever machine has the active engine.

    Two such machines see the job's folder on a file server, so another boot id means no loss.
    """
    is_from_elsewhere = ticket.machine not in ("", socket.gethostname())
    if ticket.route.host is None and is_from_elsewhere:
        return processes.boot_id()
    return ticket.boot


async def _read_transcript(link: Link, sent: SentAttempt, start: int, end: int) -> bytes:
    capacity = sent.request.transcript_capacity
    try:
        piece = await link.call(job.read_transcript, sent.folder, capacity, start, end)
    except HostFault as error:
        raise OSError(str(error)) from None
    return base64.b64decode(piece)


def _exit_now(result: Result) -> Exit:
    """The exit of an attempt that the engine has ended by itself."""
    return plain_exit({**result, "ended": time.time()})


def _report_of(error: HostError | OSError) -> Report:
    if isinstance(error, HostShortage):
        return Report(ReportKind.NO_RESOURCES, str(error))
    if isinstance(error, HostError):
        return Report(ReportKind.HOST_SILENT, str(error))
    if is_shortage(error):
        return waiting_for_resources(error)
    cause = f"cannot write to the engine's state folder: {error.strerror}"
    return Report(ReportKind.NO_RESOURCES, cause)


async def _cancel_at(event: trio.Event, scope: trio.CancelScope) -> None:
    await event.wait()
    scope.cancel()
