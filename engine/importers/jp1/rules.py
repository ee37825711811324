"""Reads a jobnet's schedule rules.

A rule is spread over several parameters, each of which begins with the rule's number:

    sd=2,2027/01/25;   the first day            sh=2,be;       what to do on a closed day
    st=2,09:00;        the start time           shd=2,5;       the furthest such move
    cy=2,(3,m);        the cycle                cftd=2,be,2;   a further offset
    sy=2,M10;          when a start is late     wc=2,3;        the start condition's count
    ey=2,26:00;        when an end is late      wt=2,17:00;    the start condition's period
    ln=2,1;            the rule of the jobnet around it that it is tied to

Without a number, a parameter belongs to rule 1. The days themselves are converted in `days`.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from engine.importers.conversion import Table
from engine.importers.jp1.units import NoCounterpart, Param, Unit
from engine.model.durations import DAY, MINUTE, TimeOfDay, parse_time_of_day

START_KEYS = ("sd", "st", "cy", "sh", "shd", "cftd")
"""The keys that together say when a rule starts its jobnet."""

_RULE_KEYS = (*START_KEYS, "sy", "ey", "wc", "wt", "ln")
_DEADLINE_KEYS = {"sy": "start_deadline", "ey": "deadline"}

# In a cycle without parentheses, such as "2,y", the number is not the rule's.
_NUMBERED_VALUE = re.compile(r"(?P<number>[0-9]{1,3}),(?![dwmy]$)(?P<value>.*)")
_OFFSET = re.compile(
    r"(?P<direction>no|be|af|db|da)(?:,(?P<days>[0-9]{1,2})(?:,(?P<limit>[0-9]{1,2}))?)?"
)
_SIGNS = {"no": 0, "be": -1, "af": 1}
_DEFAULT_OFFSET_LIMIT = 10
_MAX_STARTS = 999
_MAX_PERIOD_MINUTES = 2879


class Offset(NamedTuple):
    """A move by open days, earlier if negative, and the most calendar days that it may come to."""

    open_days: int
    limit: int


@dataclass
class Rule:
    """One schedule rule. `values` are in lower case, without blanks or the rule's number."""

    number: int
    params: dict[str, Param] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)

    def get(self, key: str, default: str = "") -> str:
        return self.values.get(key, default)

    def has(self, key: str) -> bool:
        return key in self.values

    def carry(self, *keys: str) -> None:
        """Record that these keys are carried over. Unlike a unit, a rule does not on reading."""
        for key in keys:
            if key in self.params:
                self.params[key].carried = True

    def unreadable(self, key: str) -> NoCounterpart:
        return NoCounterpart(f"{self.params[key]} cannot be read")

    def integer(self, key: str, *, high: int) -> int:
        return self.params[key].number(low=1, high=high, part=self.values[key])

    def time_of_day(self, key: str) -> str:
        try:
            return str(parse_time_of_day(self.get(key)))
        except ValueError:
            raise self.unreadable(key) from None

    @property
    def begins_at_registration(self) -> bool:
        """Whether its first day is the one on which the jobnet was registered for execution."""
        return self.get("sd", "en") == "en"

    @property
    def is_undefined(self) -> bool:
        """`sd=0,ud` says that the jobnet has no schedule at all, whatever its other rules say."""
        return self.get("sd") == "ud"

    @property
    def counts_closed_days(self) -> bool:
        return "@" in self.get("sd")

    @property
    def uses_start_condition(self) -> bool:
        """JP1 uses a start condition only under a rule that has both a count and a period."""
        return self.get("wc", "no") != "no" and self.get("wt", "no") != "no"

    @property
    def mentions_start_condition(self) -> bool:
        return self.get("wc", "no") != "no" or self.get("wt", "no") != "no"

    def monitoring_limits(self) -> Table:
        """Return `count` and `period` for a rule that uses the start condition."""
        limits: Table = {}
        if self.get("wc") != "un":  # unlimited
            limits["count"] = self.integer("wc", high=_MAX_STARTS)
        if ":" in self.get("wt"):
            limits["period"] = self.time_of_day("wt")
        elif self.get("wt") != "un":
            limits["period"] = f"{self.integer('wt', high=_MAX_PERIOD_MINUTES)}m"
        return limits

    def start_time(self, base_time: TimeOfDay) -> TimeOfDay:
        """Return its time of day. With a plus sign, that counts from the calendar's base time."""
        written = self.get("st", "+00:00")
        try:
            time = parse_time_of_day(written.removeprefix("+"))
        except ValueError:
            raise self.unreadable("st") from None
        if written.startswith("+"):
            return TimeOfDay(base_time.seconds + time.seconds)
        return time

    def seconds_into_business_day(self, base_time: TimeOfDay) -> float:
        """A start before the base time belongs to the end of the business day."""
        seconds = self.start_time(base_time).seconds - base_time.seconds
        if seconds < 0:
            return seconds + DAY
        return seconds

    def offset(self) -> Offset:
        found = _OFFSET.fullmatch(self.get("cftd", "no"))
        if found is None:
            raise self.unreadable("cftd")
        if found["direction"] not in _SIGNS:
            raise NoCounterpart("jobnet's offset counts open days, and this one calendar days")
        return Offset(
            open_days=_SIGNS[found["direction"]] * int(found["days"] or 1),
            limit=int(found["limit"] or _DEFAULT_OFFSET_LIMIT),
        )


def rules_of(jobnet: Unit) -> list[Rule]:
    """Return a rule for each number that a jobnet's parameters name, in their order.

    Only those with a first day (`sd`) exist for JP1.
    """
    rules: dict[int, Rule] = {}
    for key in _RULE_KEYS:
        for param in jobnet.peek_all(key):
            number = 1
            value = "".join(param.text.lower().split())
            if numbered := _NUMBERED_VALUE.fullmatch(value):
                number = int(numbered["number"])
                value = numbered["value"]
            rule = rules.setdefault(number, Rule(number))
            rule.params[key] = param
            rule.values[key] = value
    return [rules[number] for number in sorted(rules)]


def take_undefined(rules: list[Rule]) -> bool:
    """Return whether the rules say that there is no schedule, and record that as carried over."""
    undefined = [rule for rule in rules if rule.is_undefined]
    for rule in undefined:
        rule.carry("sd")
    return bool(undefined)


def report_short_months(jobnet: Unit, rule: Rule, schedule: Table) -> None:
    """Say what was assumed of a rule for the 29th, 30th or 31st of a month."""
    if "if_short" in schedule:
        jobnet.note(
            f"schedule rule {rule.number} has no run in a month without day {schedule['days']}, "
            'which is not confirmed for JP1; if_short = "last" would take that month\'s last day',
            rule.params["sd"],
        )


def deadlines(rules: list[Rule], root_starts: set[float], *, is_root: bool) -> Table:
    """Convert `sy` and `ey`. A unit has one deadline of each kind, so its rules must agree.

    `root_starts` are the root jobnet's start times, in seconds from its date's midnight.
    """
    keys = {}
    for jp1_key, key in _DEADLINE_KEYS.items():
        values = {rule.get(jp1_key) for rule in rules}
        if len(values) != 1 or values == {""}:
            continue
        with suppress(NoCounterpart):  # It is then reported as not carried over.
            keys[key] = _deadline(rules[0], jp1_key, root_starts, is_root=is_root)
            for rule in rules:
                rule.carry(jp1_key)
    return keys


def _deadline(rule: Rule, key: str, root_starts: set[float], *, is_root: bool) -> str:
    """A deadline is a time, or minutes after the start of the root (m), parent (u) or unit (c).

    jobnet counts only from the root's start. For the root itself, all three are that.
    """
    letters = "muc" if is_root else "m"
    if relative := re.fullmatch(rf"[{letters}]0*(?P<minutes>[1-9][0-9]{{0,3}})", rule.get(key)):
        return f"{relative['minutes']}m"

    # jobnet takes the first such time after the start, so after 01:00, "30:00" is only 06:00.
    time = rule.time_of_day(key)
    distances = [parse_time_of_day(time).seconds - start for start in root_starts]
    if all(distance <= DAY for distance in distances):
        return time
    if len(distances) > 1:
        raise NoCounterpart("no one deadline fits all start times")
    return f"{int(distances[0] // MINUTE)}m"
