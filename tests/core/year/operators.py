"""The people of the simulated year. They are hasty: they try things, and rely on being refused."""

from contextlib import suppress
from datetime import timedelta

from engine.model import commands
from engine.model.commands import RerunMode
from engine.model.durations import HOUR, TimeOfDay
from engine.model.errors import JobnetError
from engine.model.problems import Topic
from engine.model.status import Status
from tests.core.year.estate import SCHEDULED, day_of, planned_on
from tests.core.year.oracle import piece_of


def target_of(generation, unit=""):
    return f"{generation.jobnet}@{generation.number}/{unit}"


class Operators:
    def __init__(self, year):
        self.year = year
        self.oracle = year.oracle
        self.random = year.random

    def give(self, command, runs=(), sets_aside=()):
        """Returns the result, or None if it is refused. The oracle must hear before a launch."""
        oracle = self.oracle
        forced = oracle.forced.copy() if runs else oracle.forced
        newly_set_aside = set(sets_aside) - oracle.set_aside
        oracle.asked_for(runs, force=getattr(command, "force", False))
        oracle.set_aside |= newly_set_aside
        self.year.log(command)
        try:
            result = self.year.do(command)
        except JobnetError as refusal:
            self.year.log("  refused:", refusal)
            self.year.counts["refusals"] += 1
            oracle.forced = forced
            oracle.set_aside -= newly_set_aside
            return None
        oracle.note_progress(result.jobnet, self.year.now)
        return result

    # Approvals.

    def decide(self, target):
        """The total that the operator reads on the screen is the one that they approve."""
        with suppress(JobnetError):
            flow, unit = self.year.find(target)
            if not flow.is_running(unit):
                return
            generation = flow.generation
            if self.year.has_faults and self.random.random() < 0.05:
                self.give(commands.Rerun(RerunMode.ONLY, target=target_of(generation, "calc")))
                return
            self.oracle.approved[generation.id] = flow.states[unit].question.message
            self.give(commands.Approve(target=target), runs=[piece_of(generation)])

    # The round of the problems.

    def look_at_problems(self):
        year = self.year
        for problem, generation in year.open_problems():
            if self.random.random() < 0.2:
                continue
            if generation is None:
                self._mend_own(problem)
            elif (now := year.registry.generation(generation.id)).problem:
                self._mend(now, now.problem)

    def _mend_own(self, problem):
        if problem.topic is Topic.PAUSE:
            self.give(commands.Resume(problem.jobnet))
        elif problem.topic in (Topic.FREEZE, Topic.RESTORE):
            self.give(commands.Thaw())
        else:
            raise AssertionError(f"nothing in the year should cause {problem}")

    def _mend(self, generation, problem):
        target = target_of(generation)
        match problem.topic:
            case Topic.APPROVAL:
                self.decide(target_of(generation, problem.unit))
            case Topic.HOLD:
                self._look_at_held(generation)
            case Topic.STALL:
                self._unblock(generation, problem)
            case Topic.FAILURE | Topic.DROP:
                self._repair(generation)
            case _:
                raise AssertionError(f"nothing in the year should cause {problem} of {target}")

    def _look_at_held(self, generation):
        """They find out elsewhere whether the work was done."""
        held = self.year.registry.queues[generation.jobnet].active.values()
        for other in [flow.generation for flow in held if flow.root.steering.hold]:
            piece = piece_of(other)
            target = target_of(other)
            if piece not in self.oracle.forgotten and self.random.random() < 0.8:
                self.give(commands.Release(target=target), runs=[piece])
            elif not self.give(commands.Skip(target=target), sets_aside=[piece]):
                self.give(commands.Kill(target=target), sets_aside=[piece])

    def _unblock(self, generation, problem):
        target = target_of(generation)
        if generation.behind_failure:
            self.give(commands.Release(target=target))
        elif problem.unit == "wait" and self.random.random() < 0.6:
            self.give(commands.Kill(target=target))
            self.give(commands.Ack(target=target), sets_aside=[piece_of(generation)])
        elif problem.unit not in ("", "wait"):
            self.give(commands.Kill(target=target))

    def _repair(self, generation):
        piece = piece_of(generation)
        target = target_of(generation)
        force = self.random.random() < 0.1
        roll = self.random.random()
        if roll < 0.55:
            result = self.give(commands.Rerun(unknown=True, force=force, target=target), [piece])
        elif roll < 0.8:
            result = self.start(piece, force)
        elif roll < 0.9 and piece.jobnet in SCHEDULED:
            result = self.backfill(piece.jobnet, piece.day, piece.day)
        else:
            result = None
        if result is None and self.random.random() < 0.7:
            self._give_up(generation, piece)

    def _give_up(self, generation, piece):
        mark = commands.Mark(Status.SUCCEEDED, target=target_of(generation, "work"))
        has_tried = piece in self.oracle.launches and generation.has_ended
        if not (has_tried and self.random.random() < 0.8 and self.give(mark, [], [piece])):
            self.give(commands.Ack(target=target_of(generation)), sets_aside=[piece])

    # What they do unprompted.

    def start(self, piece, force=False):
        if piece.jobnet == "inbox":
            return None
        time = None if piece.part is None else TimeOfDay(piece.part * HOUR)
        name = self.year.estate.names[piece.jobnet]
        return self.give(commands.Start(name, date=piece.day, time=time, force=force), [piece])

    def backfill(self, jobnet, first, last):
        days = (first + timedelta(days=count) for count in range((last - first).days + 1))
        pieces = [piece for day in days for piece in planned_on(day) if piece.jobnet == jobnet]
        return self.give(commands.Backfill(self.year.estate.names[jobnet], first, last), pieces)

    def _some_date(self):
        days_back = self.random.choice([0, 0, 1, 2, 10, 40])
        return day_of(self.year.now) - timedelta(days=days_back)

    def run_by_hand(self):
        if pieces := planned_on(self._some_date()):
            self.start(self.random.choice(pieces), force=self.random.random() < 0.1)

    def backfill_some_dates(self):
        last = self._some_date()
        first = last - timedelta(days=self.random.choice([0, 3, 35]))
        if planned_on(first):
            self.backfill(self.random.choice(SCHEDULED), first, last)

    def rerun_something(self):
        name = self.year.estate.names[
            self.random.choice(["pay", "pay", "close", "load", "left", "shops"])
        ]
        if recent := self.year.store.last_started(name, 3):
            generation = self.random.choice(recent)
            own_units = ["list", "each"] if name == "shops" else ["calc", "calc"]
            unit = self.random.choice(["", "work", *own_units])
            mode = self.random.choice([RerunMode.USUAL, RerunMode.ALL, RerunMode.ONLY])
            force = self.random.random() < 0.2
            rerun = commands.Rerun(mode, force=force, target=target_of(generation, unit))
            self.give(rerun, [piece_of(generation)])

    def pause_and_forget(self):
        jobnet = self.random.choice(["pay", "stock"])
        today = [piece for piece in planned_on(day_of(self.year.now)) if piece.jobnet == jobnet]
        until = self.random.choice(["", "50h"])
        self.give(commands.Pause(self.year.estate.names[jobnet], until), sets_aside=today)

    def freeze_and_forget(self):
        self.give(commands.Freeze())

    def plan_a_freeze(self):
        """On the 15th it would cost hourly starts, and that is rightly a problem."""
        if self.year.has_faults or not 13 <= day_of(self.year.now).day <= 15:
            self.give(commands.Freeze(start="17:50", until="21:30"))

    def change_a_priority(self):
        name = self.year.estate.names[self.random.choice(["pay", "shops"])]
        self.give(commands.Prioritize(self.random.choice([-50, 50]), target=f"{name}@next"))
