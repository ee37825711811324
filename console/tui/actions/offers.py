"""Merges the choices of several rows, so that one dialog can act on all that are picked."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from console import wording
from console.tui.actions import choices
from console.tui.actions.choices import Choice, ChoicesFor
from console.tui.data.mirror import Mirror
from console.tui.data.rows import Selection
from engine.model.commands import (
    Ack,
    Backfill,
    Command,
    Hold,
    Pause,
    Rerun,
    Resume,
    Start,
    Targeted,
)
from engine.model.errors import Refusal
from engine.model.problems import Topic
from engine.model.text import printable

NO_ROWS = "there is no jobnet here"
MAX_NAMES = 60
MAX_HELD_UNASKED = 10  # rows; more may not all be in view

_PRECEDENCE = {Topic.FAILURE: 0, Topic.APPROVAL: 3}
_PRECEDENCE_OF_OTHER_PROBLEMS = 1
_PRECEDENCE_WITHOUT_PROBLEM = 2


def target_of(command: Command) -> str:
    if isinstance(command, Targeted):
        return command.target or "the engine's own problems"
    if isinstance(command, Start | Backfill | Pause | Resume):
        return command.jobnet
    return ""


def around_target(target: str) -> set[str]:
    """The generation and the jobnet that a target is in."""
    return {target.partition("/")[0], target.partition("@")[0]} - {target}


def listed(names: list[str], most: int = MAX_NAMES) -> str:
    return printable(wording.some_of(names, most))


@dataclass
class Offer:
    """A choice, with its command for each of the rows that have it."""

    choice: Choice  # as the first of those rows has it
    row: Selection  # that row
    by_target: dict[str, Choice] = field(default_factory=dict)  # two rows may have one target

    @property
    def targets(self) -> list[str]:
        return list(self.by_target)

    @property
    def subject(self) -> str:
        """Its targets, as a question names them."""
        if len(self.by_target) == 1:
            return self.targets[0]
        return f"these {len(self.by_target)}"

    def covers(self, target: str) -> bool:
        """Whether it is for this target, or for the generation or the jobnet around that."""
        return any(name in self.by_target for name in (target, *around_target(target)))

    @property
    def commands(self) -> list[Command]:
        return [choice.command for choice in self.by_target.values()]

    @property
    def details(self) -> list[str]:
        """Among several, each line says whose it is."""
        if len(self.by_target) == 1:
            return list(self.choice.details)
        lines: list[str] = []
        for target, choice in self.by_target.items():
            lines += (f"{target}: {line}" for line in choice.details)
        return lines


class Gathered(NamedTuple):
    offers: list[Offer]  # the usual one first
    refusals: list[str]  # why some rows have no choice


def gather(choices_for: ChoicesFor, rows: list[Selection]) -> Gathered:
    """Merge the choices that read the same. Raises Refusal if no row has any."""
    offers: dict[tuple[str, str], Offer] = {}
    refusals = []
    for row in sorted(rows, key=_precedence):
        try:
            row_choices = choices_for(row)
        except Refusal as refusal:
            refusals.append(str(refusal))
            continue
        for choice in row_choices:
            if len(rows) > 1 and _puts_away_approval(row, choice):
                continue
            offer = offers.setdefault((choice.label, choice.explanation), Offer(choice, row))
            offer.by_target[target_of(choice.command)] = choice
    if not offers:
        raise Refusal("\n".join(refusals) or NO_ROWS)
    return Gathered(list(offers.values()), refusals)


def _puts_away_approval(row: Selection, choice: Choice) -> bool:
    """Among many problems, nobody would notice that one of them still waits for an answer."""
    problem = row.generation.problem if row.generation else None
    is_approval = problem is not None and problem.topic is Topic.APPROVAL
    return is_approval and isinstance(choice.command, Ack)


def _precedence(row: Selection) -> int:
    """`y` takes the usual choice of the first row, so that must be the one that does least harm.

    Failures come first, so that a rerun does not repeat what went well. Approvals come last, so
    that none is given by someone who only means to acknowledge many problems.
    """
    problem = row.generation.problem if row.generation else None
    if problem is None:
        return _PRECEDENCE_WITHOUT_PROBLEM
    return _PRECEDENCE.get(problem.topic, _PRECEDENCE_OF_OTHER_PROBLEMS)


def hold_must_ask(rows: list[Selection]) -> bool:
    """Whether `H` is for many rows, or has two meanings, as where the engine has held starts."""
    if len(rows) > MAX_HELD_UNASKED or any(row.members for row in rows):
        return True
    for row in rows:
        with suppress(Refusal):
            if len(choices.hold(row)) > 1:
                return True
    return False


def hold_offers(rows: list[Selection]) -> list[Offer]:
    """What `H` does. It releases only if every row is held, since it acts without asking."""
    offers = gather(choices.hold, rows).offers
    holds = [offer for offer in offers if isinstance(offer.choice.command, Hold | Pause)]
    return holds or offers


def in_sequence(commands: list[Command]) -> list[Command]:
    """The commands, made fit to be sent one after another.

    Each rerun moves its generation's stamps on by one, so a later rerun in the same generation must
    expect that, or the engine would refuse it as outdated.
    """
    earlier_reruns: Counter[str] = Counter()
    adjusted = []
    for command in commands:
        if isinstance(command, Rerun) and command.seen is not None:
            generation = command.target.partition("/")[0]
            command = replace(command, seen=command.seen + earlier_reruns[generation])
            earlier_reruns[generation] += 1
        adjusted.append(command)
    return adjusted


def generations_to_hold(commands: list[Command], mirror: Mirror) -> list[str]:
    """Those that get several reruns, and are not held already.

    They are held until all have been sent. Otherwise the first rerun could reach a unit that also
    follows the second, and that unit would run twice.
    """
    reruns = (command for command in commands if isinstance(command, Rerun))
    counts = Counter(rerun.target.partition("/")[0] for rerun in reruns)
    jobnets = sorted(mirror.jobnets.keys() & {target.partition("@")[0] for target in counts})
    views = (view for jobnet in jobnets for view in mirror.listed(jobnet).values())
    return [view.target() for view in views if counts[view.target()] > 1 and not view.held]
