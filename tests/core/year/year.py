"""A year of an estate, on the real core and store, with an injected clock and seeded troubles."""

import heapq
from collections import Counter, deque
from datetime import datetime, timedelta
from itertools import count
from random import Random

from engine.core import inputs
from engine.core.commands import targets
from engine.core.problems import ENGINE
from engine.model.commands import Rename
from engine.model.durations import DAY, HOUR
from engine.model.effects import ConditionKey, Exit, KillJob, Launch
from engine.model.events import Occurrence, Sighting
from engine.model.target import parse_target
from tests.core.year import estate
from tests.core.year.estate import Estate, Piece, day_of, midnight, planned_on
from tests.core.year.operators import Operators
from tests.core.year.oracle import Oracle, piece_of
from tests.sim import OPERATOR, Sim

_STORY_KEPT = 5000


class Year(Sim):
    """`live` raises `AssertionError` if the oracle finds fault. `story` says what led there."""

    def __init__(self, folder, seed, has_faults=True):
        self.random = Random(seed)
        self.has_faults = has_faults
        self.oracle = Oracle()
        self.operators = Operators(self)
        self.estate = Estate(holds=self.random.random() < 0.5)
        self.counts = Counter()
        self.story = deque(maxlen=_STORY_KEPT)
        self.files = []  # all that have come to the inbox, as occurrences
        self._agenda = []  # a heap of time, serial number and action
        self._serials = count()
        self._exits = {}  # by token: the launch, and how it will end unless it hangs
        self._tokens = set()
        super().__init__(folder, "2026-12-31 23:59+01:00")
        self._deploy()
        self._back_up()

    def live(self, days=365):
        end = midnight(estate.FIRST_DAY + timedelta(days=days))
        for day in range(days):
            self._plan_day(estate.FIRST_DAY + timedelta(days=day))
        self.at(end, self.tick)
        while self.now < end:
            time, _, action = heapq.heappop(self._agenda)
            if (due := self.scheduler.next_time()) is not None and due < time:
                self.at(time, action)
                self.set_clock(max(due, self.now))
            else:
                self.now = max(time, self.now)
                action()
            self._hear_notices()
        return self

    def at(self, time, action):
        heapq.heappush(self._agenda, (time, next(self._serials), action))

    def log(self, *words):
        self.story.append((self.now, *words))

    def told_story(self):
        for time, *words in self.story:
            yield " ".join(
                [f"{datetime.fromtimestamp(time, estate.ZONE):%m-%d %X}", *map(str, words)]
            )

    def find(self, target):
        return targets.find(self.registry, parse_target(target), None)

    def do(self, command, operator=OPERATOR):
        return self.handle(inputs.CommandGiven(command, operator))

    def open_problems(self):
        """Each with its generation, if it has one."""
        found = []
        for name in (ENGINE, *self.registry.jobnets):
            own = self.registry.problems.standalone(name)
            found += ((problem, None) for problem in own if not problem.acknowledged)
        for generation in self.store.problem_page(0, 10_000):
            for problem in generation.problems.values():
                problem.jobnet = generation.jobnet
                if not problem.acknowledged:
                    found.append((problem, generation))
        return found

    # The days.

    def _plan_day(self, day):
        random = self.random
        start = midnight(day)
        self.at(start, lambda: self._begin_day(day))
        self.at(start + 8 * HOUR, self._morning)
        operators = self.operators
        chances = {self._file_comes: 0.2, self._back_up: 0.15, self._prune: 0.15}
        if self.has_faults:
            chances |= {
                self._outage: 0.05,
                self._edit: 0.03,
                self._rename: 0.01,
                self._restore: 0.01,
                operators.run_by_hand: 0.08,
                operators.backfill_some_dates: 0.04,
                operators.rerun_something: 0.08,
                operators.pause_and_forget: 0.005,
                operators.freeze_and_forget: 0.005,
            }
        else:
            chances[self.restart] = 0.05
        chances[operators.plan_a_freeze] = 0.03
        chances[operators.change_a_priority] = 0.05
        for action, chance in chances.items():
            if random.random() < chance:
                self.at(start + random.random() * DAY, action)

    def _begin_day(self, day):
        self.oracle.due.update(dict.fromkeys(planned_on(day), self.now))
        self._set_aside_what_is_paused(day)

    def _set_aside_what_is_paused(self, first_day):
        paused = [state.name for state in self.registry.jobnets.values() if state.paused]
        for back in range((day_of(self.now) - first_day).days + 1):
            for piece in planned_on(first_day + timedelta(days=back)) if paused else ():
                if self.estate.names[piece.jobnet] in paused:
                    self.oracle.set_aside.add(piece)

    def _morning(self):
        self.tick()
        self._hear_notices()
        problems = self.open_problems()
        if not self.has_faults:
            assert all(problem.kind == "approval" for problem, _ in problems), problems
        subjects = [(problem, of and piece_of(of)) for problem, of in problems]
        self.oracle.check_that_nothing_is_silent(self.now, subjects)
        if problems and self.random.random() < 0.8:
            self.operators.look_at_problems()

    def _hear_notices(self):
        while self.notices:
            notice = self.notices.pop(0)
            self.log("notice", notice.word, notice.target, notice.reason)
            self.counts[f"{notice.word} notices"] += 1
            self.oracle.was_told(notice)
            if notice.word == "approval":
                delay = self.random.uniform(60, 1800)
                self.at(
                    self.now + delay, lambda target=notice.target: self.operators.decide(target)
                )

    # Jobs and monitors.

    def perform(self, effect):
        match effect:
            case Launch() if effect.process.token not in self._tokens:
                self._launch(effect)
            case Launch() if effect.process.token not in self._exits:  # from a restored state
                self._exits[effect.process.token] = (effect, None)
                self._end_early(effect.process.token, lost="it has left no trace")
            case Launch():
                if effect.killed:
                    self._end_early(effect.process.token, code=143, signal="SIGTERM", killed=True)
            case KillJob():
                self._end_early(effect.token, code=143, signal="SIGTERM", killed=True)
            case _:
                super().perform(effect)
                if isinstance(effect.key, ConditionKey):
                    self.at(self.now, self._look_into_inbox)

    def _launch(self, launch):
        self.log("launch", *map(launch.built_ins.get, _LOGGED), launch.variables.get("FILE", ""))
        self.counts["launches"] += 1
        self._tokens.add(launch.process.token)
        self.oracle.launched(launch, self.now)
        self._set_exit(launch, self._fate(launch))
        self.oracle.check_pool(running for running, _ in self._exits.values())

    def _fate(self, launch):
        """How a job will end, or None if it hangs."""
        end = self.now + self.random.uniform(100, 250)
        roll = self.random.random() if self.has_faults else 1.0
        if roll < 0.01 and launch.expires:
            return Exit(launch.expires, code=143, signal="SIGTERM", timed_out=True)
        if roll < 0.005:
            return None
        if roll < 0.015:
            return Exit(end, lost="the machine was restarted")
        if roll < 0.025:
            return Exit(end, code=137)
        if roll < 0.07:
            return Exit(end, code=1)
        return Exit(end, code=0, writes=self._writes_of(launch.built_ins["JOBNET_UNIT"]))

    def _writes_of(self, unit):
        if unit == "list":
            return {"STORES": "\n".join(self.random.sample(estate.STORES, 3))}
        return {"TOTAL": str(self.random.randrange(10**6))} if unit == "calc" else {}

    def _set_exit(self, launch, exit):
        token = launch.process.token
        self._exits[token] = (launch, exit)
        if exit:
            self.at(exit.ended, lambda: self._hand_in(token))

    def _end_early(self, token, **how):
        if token in self._exits:
            self._set_exit(self._exits[token][0], Exit(self.now, **how))

    def _hand_in(self, token):
        if token in self._exits:
            launch, exit = self._exits.pop(token)
            self.log("exit", *map(launch.built_ins.get, _LOGGED), exit)
            self.oracle.ended(launch, exit)
            self.handle(inputs.JobExited(launch.key, exit))

    def take_in_exits(self):
        for token, (_, exit) in list(self._exits.items()):
            if exit and exit.ended <= self.now:
                self._hand_in(token)

    def _file_comes(self):
        name = f"in/{len(self.files)}"
        self.files.append(Occurrence(self.now, {"path": name}))
        self.oracle.due[Piece("inbox", None, name)] = self.now
        self._look_into_inbox()

    def _look_into_inbox(self):
        """A monitor's cursor is the number of files that it has counted."""
        name = self.estate.names["inbox"]
        for key in [key for key in self.watching if key.jobnet == name]:
            counted = self.registry.jobnets[name].monitors["file"].cursor or 0
            if self.files[counted:]:
                self.sight(key, Sighting(len(self.files), tuple(self.files[counted:])))

    # Upkeep and troubles.

    def _deploy(self):
        self.estate.write(self.folder)
        self.read_folder()

    def _prune(self):
        for name in self.estate.names.values():
            self.handle(inputs.PruneJobnet(name, self.now))
        self.handle(inputs.PruneRecords(self.now))

    def _back_up(self):
        self._backup = (self.now, self.back_up(), dict(self.oracle.approved))

    def _outage(self):
        longest = self.random.choice([60, 3 * HOUR, 3 * HOUR, DAY, 3 * DAY, 14 * DAY])
        first_day = day_of(self.now)
        self.log("down")
        self.now += longest * self.random.random()
        self.oracle.was_down_until(self.now)
        self.log("up")
        self.counts["outages"] += 1
        self._set_aside_what_is_paused(first_day)
        self.restart()

    def _edit(self):
        self.estate.pay_at = self.random.choice(["09:00", "18:00", "20:00"])
        self.estate.bank = self.random.choice(["north", "south"])
        self.log("edit", self.estate)
        self.counts["edits"] += 1
        self._deploy()

    def _rename(self):
        first = self.random.choice(estate.RENAMED)
        old = self.estate.names[first]
        new = f"{first}2" if old == first else first
        if self.operators.give(Rename(old, new)):
            self.counts["renames"] += 1
            self.estate.names[first] = new
            self._deploy()
            self._back_up()

    def _restore(self):
        """The jobs that were running are lost with their machine."""
        time, backup, approved = self._backup
        keeps_replaced_state = self.random.random() < 0.5
        self.log("restore of", day_of(time), f"{keeps_replaced_state=}")
        self.counts["restores"] += 1
        self._exits.clear()
        self.oracle.approved = dict(approved)
        self.oracle.forget_since(time, keeps_replaced_state)
        self.oracle.was_down_until(self.now)
        self.restore(backup, keeps_replaced_state)
        self._set_aside_what_is_paused(day_of(time))
        self._deploy()


_LOGGED = ("JOBNET_NAME", "JOBNET_GENERATION", "JOBNET_UNIT", "JOBNET_SCHEDULED", "JOBNET_DATE")
