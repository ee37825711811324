"""Decides which receivers are told of something, and spares them its repeats.

A notice is put into `Changes`, so it is stored with its cause; `service.notices` delivers it.
The first notice of one cause in one jobnet is sent at once. Repeats are only counted, and the count
is sent when the receiver's `repeat` has passed. So a job that fails every minute costs one notice
an hour, and no failure goes untold for longer than that.

`recovered` is grouped in the same way. When it is sent, the jobnet's next failure is news again.
A jobnet that flaps therefore sends a few notices an hour, and not two for each flap.
"""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from engine.core.alarms import Alarms
from engine.core.history import History
from engine.core.world import World
from engine.model.codec import digest
from engine.model.jobnet import Receiver
from engine.model.problems import About, Notice, Repeats
from engine.model.reasons import Because, Reason, verbatim
from engine.schedules.clock import brief

FAILURE_WORDS = ("failed", "unknown")
RECOVERED = "recovered"
TAKE_OVER = "takeover"


class Audience(NamedTuple):
    """What a notice is about, and who hears of it beside the receivers of the settings."""

    jobnet: str  # empty for the engine itself
    target: str
    receivers: tuple[Receiver, ...] = ()
    about: About = About()


class _Groups:
    """The causes that were told a short while ago, with the times at which their counts are due."""

    def __init__(self) -> None:
        self.by_key: dict[str, Repeats] = {}
        self.by_jobnet: defaultdict[str, dict[str, Repeats]] = defaultdict(dict)
        self.alarms = Alarms()

    def put(self, key: str, group: Repeats) -> None:
        self.by_key[key] = group
        self.by_jobnet[group.jobnet][key] = group
        self.alarms.set(key, _end_of_pause(group))

    def remove(self, key: str) -> None:
        group = self.by_key.pop(key)
        del self.by_jobnet[group.jobnet][key]
        self.alarms.cancel(key)


class Outbox:
    def __init__(self, history: History, world: World) -> None:
        self._history = history
        self._world = world
        self._has_ticked = False

    @cached_property
    def _groups(self) -> _Groups:
        groups = _Groups()
        for key, group in self._history.repeats().items():
            groups.put(key, group)
            if self._is_due(group):
                groups.alarms.set(key, 0.0)
        return groups

    def send(self, audience: Audience, word: str, reason: Reason) -> None:
        """Tell of something that is worth a notice each time, such as an approval that waits."""
        self._world.changes.notices += self._notices(audience, word, reason)

    def send_grouped(self, audience: Audience, word: str, reason: Reason, cause: str) -> None:
        """Tell of something, unless the same `cause` was told a short while ago."""
        for notice in self._notices(audience, word, reason):
            if word in FAILURE_WORDS:
                self._cancel_recovery(audience.jobnet, notice.receiver)
            key = digest((notice.receiver, audience.jobnet, word, cause))
            group = self._groups.by_key.get(key) or Repeats(audience.jobnet, notice, sent=0.0)
            group.last = notice
            group.count += 1
            self._save(key, group)
            if group.is_awaited or self._is_due(group):
                self._send_group(key, group)

    def expect_news(self, jobnet: str) -> None:
        """An operator has tried a repair, and must hear at once if it fails again."""
        for key, group in self._failures_of(jobnet).items():
            group.is_awaited = True
            self._save(key, group)

    def next_time(self) -> float | None:
        """The first tick is wanted at once, and reads the stored groups."""
        return self._groups.alarms.next_time() if self._has_ticked else 0.0

    def tick(self) -> None:
        """Send the counts that are due, and forget the causes that have not come again."""
        self._has_ticked = True
        for key in self._groups.alarms.take_due(self._world.now):
            group = self._groups.by_key[key]
            if group.count:
                self._send_group(key, group)
            else:
                self._save(key, None)

    def _notices(self, audience: Audience, word: str, reason: Reason) -> list[Notice]:
        world = self._world
        peers = tuple(dict.fromkeys((*world.settings.notify, *audience.receivers)))
        notices = []
        for receiver in peers:
            if wanted := _word_for(receiver, word):
                notice = Notice(wanted, audience.target, str(reason), world.now, receiver, peers)
                notice.about = audience.about
                notices.append(notice)
        return notices

    def _is_due(self, group: Repeats) -> bool:
        """A time that lies in the future is from before the clock stepped back."""
        return not group.sent <= self._world.now < _end_of_pause(group)

    def _send_group(self, key: str, group: Repeats) -> None:
        notice = group.last
        was_kept_back = notice.time < self._world.now or group.count > 1
        if notice.word == RECOVERED:
            notice = self._with_untold_failures(group.jobnet, notice)
        elif was_kept_back:
            since = brief(group.sent or notice.time, self._world.now, self._world.settings.timezone)
            count = Because.REPEATED(count=group.count, time=since, cause=verbatim(notice.reason))
            notice = replace(notice, reason=str(count), time=self._world.now)
        self._world.changes.notices.append(notice)
        group.sent = self._world.now
        group.count = 0
        group.is_awaited = False
        self._save(key, group)

    def _with_untold_failures(self, jobnet: str, recovery: Notice) -> Notice:
        """The notice of a recovery takes the place of the counts of the failures before it."""
        untold = 0
        for key, group in self._failures_of(jobnet).items():
            if group.last.receiver == recovery.receiver:
                untold += group.count
                self._save(key, None)
        if not untold:
            return recovery
        return replace(recovery, reason=str(Because.RECOVERED_AFTER(count=untold)))

    def _cancel_recovery(self, jobnet: str, receiver: Receiver) -> None:
        """A recovery that has not been told yet is no longer true."""
        key = digest((receiver, jobnet, RECOVERED, ""))
        if (group := self._groups.by_key.get(key)) and group.count:
            group.count = 0
            self._save(key, group)

    def _failures_of(self, jobnet: str) -> dict[str, Repeats]:
        groups = self._groups.by_jobnet.get(jobnet, {})
        return {key: group for key, group in groups.items() if group.last.word in FAILURE_WORDS}

    def _save(self, key: str, group: Repeats | None) -> None:
        self._world.changes.repeats[key] = group
        if group is None:
            self._groups.remove(key)
        else:
            self._groups.put(key, group)


def _end_of_pause(group: Repeats) -> float:
    return group.sent + group.last.receiver.repeat


def _word_for(receiver: Receiver, word: str) -> str:
    """An unknown result fails its generation, so it also concerns who asks only for failures.

    Likewise, whoever asks for the engine's errors hears of a take-over.
    """
    if word in receiver.on:
        return word
    if word == "unknown" and "failed" in receiver.on:
        return "failed"
    if word == TAKE_OVER and "error" in receiver.on:
        return "error"
    return ""
