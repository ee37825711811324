"""What a standby asks of the active engine, by way of the mailbox in the database.

The standby has found out who the operator is, and has applied the access rules. Whoever can write
to the database is trusted as much as an engine.
"""

from contextlib import suppress
from dataclasses import dataclass, field

import trio
from msgspec import Struct

from engine.api.protocol import Reply
from engine.api.queries import GetLog
from engine.core.history import StoreError
from engine.core.inputs import AttemptReported, CommandGiven, JobExited
from engine.model.codec import decode, encode
from engine.model.commands import Kill
from engine.model.errors import Refusal
from engine.service.signals import Signal
from engine.service.standby.membership import BETWEEN_REPORTS, Membership
from engine.store.postgres import mailbox
from engine.store.postgres.connection import AnswerLost

_LOOK_EVERY = 0.02
_SAFELY_EXPIRED = 1.0  # seconds more, for the answer to a letter that was taken at the last moment


class Letter(Struct, omit_defaults=True):
    """It has one of these."""

    command: CommandGiven | None = None
    exit: JobExited | None = None
    report: AttemptReported | None = None
    log: GetLog | None = None  # of which the standby may lack a part
    read: str = ""  # a jobnet, whose file is to be read now


class Unanswered(Refusal):
    """The letter may have been acted on, or may yet be."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}; `jobnet audit` will show if it has acted")


@dataclass
class _Awaited:
    reply: Reply | None = None
    arrived: trio.Event = field(default_factory=trio.Event)


class Sender:
    def __init__(self, membership: Membership) -> None:
        self._membership = membership
        self._awaited: dict[str, _Awaited] = {}
        self._posted = Signal()

    async def send(self, letter: Letter, patience: float) -> Reply:
        """Raises `Unanswered`, or `StoreError` if the letter has surely not been posted."""
        posted = mailbox.Posted(mailbox.new_key(), encode(letter))
        try:
            await self._membership.call(mailbox.post, posted, patience)
        except AnswerLost as error:
            raise Unanswered(str(error)) from None
        awaited = self._awaited[posted.key] = _Awaited()
        self._posted.give()
        try:
            with trio.move_on_after(patience + _SAFELY_EXPIRED):
                return await self._reply_to(letter, awaited)
        finally:
            del self._awaited[posted.key]
        raise Unanswered("no active engine has answered")

    async def _reply_to(self, letter: Letter, awaited: _Awaited) -> Reply:
        """A kill does not wait out an outage, since this engine may do it by itself."""
        is_kill = letter.command is not None and isinstance(letter.command.command, Kill)
        while awaited.reply is None:
            if is_kill and self._membership.trouble:
                raise Unanswered(self._membership.trouble)
            with trio.move_on_after(BETWEEN_REPORTS):
                await awaited.arrived.wait()
        return awaited.reply

    async def collect_answers(self) -> None:
        while True:
            while not self._awaited:
                await self._posted.wait()
            await trio.sleep(_LOOK_EVERY)
            with suppress(StoreError):
                answers = await self._membership.call(mailbox.collect, list(self._awaited))
                for key in answers.keys() & self._awaited.keys():
                    self._awaited[key].reply = decode(answers[key], Reply)
                    self._awaited[key].arrived.set()
