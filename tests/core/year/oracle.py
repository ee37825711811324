"""Judges the simulated year by what was launched and what operators did. It asks no ledger."""

from collections import Counter
from datetime import date, datetime

from engine.model.durations import DAY, HOUR
from engine.model.problems import Topic
from tests.core.year.estate import POOL_SIZE, WITH_ONCE_JOB, ZONE, Piece, first_name, prerequisites

PATIENCE = 2 * DAY  # a stall is told within a day, and a date's work may begin late in that date


def piece_of_launch(launch):
    built_ins = launch.built_ins
    name = first_name(built_ins["JOBNET_NAME"])
    if name == "inbox":
        return Piece(name, None, launch.variables["FILE"])
    day = date.fromisoformat(built_ins["JOBNET_DATE"])
    if name == "load":
        return Piece(name, day, datetime.fromisoformat(built_ins["JOBNET_SCHEDULED"]).hour)
    return Piece(name, day)


def _store_booked_by(launch):
    return launch.variables["STORE"] if launch.built_ins["JOBNET_UNIT"].endswith("/book") else None


def piece_of(generation):
    name = first_name(generation.jobnet)
    if name == "inbox":
        return Piece(name, None, generation.passed.get("FILE"))
    if name == "load":
        planned = generation.stands_in_for or generation.planned
        return Piece(name, generation.date, datetime.fromtimestamp(planned, ZONE).hour)
    return Piece(name, generation.date)


class Oracle:
    def __init__(self):
        self.launches = Counter()  # of `work`, by piece
        self.effects = Counter()  # those launches that have, or may have, done the work
        self.last_effect = {}  # its time
        self.forced = Counter()  # how many repeats operators have asked for
        self.forgotten = set()  # work that a restored state cannot know to be done
        self.approved = {}  # the total that was approved, by the generation's id
        self.done = set()
        self.set_aside = set()
        self.due = {}  # since when, by piece
        self.told = {}  # the time of the last notice, by jobnet

    # What happens.

    def launched(self, launch, now):
        self.note_progress(launch.built_ins["JOBNET_NAME"], now)
        if store := _store_booked_by(launch):
            piece = piece_of_launch(launch)
            assert self.effects[piece, store] <= self.forced[piece], f"{store} is repeated unforced"
            self.effects[piece, store] += 1
            self.last_effect[piece] = now
        if launch.built_ins["JOBNET_UNIT"] != "work":
            return
        piece = piece_of_launch(launch)
        self.launches[piece] += 1
        if piece.jobnet in WITH_ONCE_JOB:
            assert self.effects[piece] <= self.forced[piece], f"{piece} is repeated unforced"
            self.effects[piece] += 1
            self.last_effect[piece] = now
        if piece.jobnet == "pay":
            approved = self.approved.get(launch.key.generation)
            total = launch.variables.get("TOTAL")
            assert approved == total, f"{piece} pays {total}, and {approved} was approved"
        planned = datetime.fromisoformat(launch.built_ins["JOBNET_SCHEDULED"])
        for needed in prerequisites(piece):
            # A total that is started by hand during its day waits only for the loads so far.
            is_later = needed.day == planned.date() and (needed.part or 0) > planned.hour
            is_settled = needed in self.done or needed in self.set_aside
            assert is_settled or is_later, f"{piece} runs before {needed}"

    @staticmethod
    def check_pool(running):
        weights = [launch.job.pools.get("db", 0) for launch in running]
        taken = sum(POOL_SIZE if weight == "all" else weight for weight in weights)
        assert taken <= POOL_SIZE, "the pool is exceeded"

    def ended(self, launch, exit):
        if (store := _store_booked_by(launch)) and exit.code == 1:
            self.effects[piece_of_launch(launch), store] -= 1
        if launch.built_ins["JOBNET_UNIT"] != "work":
            return
        piece = piece_of_launch(launch)
        if exit.code == 0:
            self.done.add(piece)
        elif exit.code == 1 and piece.jobnet in WITH_ONCE_JOB:  # it has said that it did nothing
            self.effects[piece] -= 1

    def forget_since(self, time, keeps_replaced_state):
        """After a restore, the engine cannot know that a file that it sees again is the same."""
        for piece, effect in self.last_effect.items():
            if effect >= time and (piece.jobnet == "inbox" or not keeps_replaced_state):
                self.forgotten.add(piece)

    def asked_for(self, pieces, force=False):
        """An operator has asked for these to run. To ask for forgotten work is to force it."""
        for piece in pieces:
            initiated = [Piece("archive", piece.day)] if piece.day and piece.day.day == 28 else []
            for concerned in (piece, *initiated):
                if concerned in self.forgotten or (force and concerned == piece):
                    self.forced[concerned] += 1

    def note_progress(self, jobnet, now):
        """A launch or a command may have begun a new wait, or ended what stood in the way."""
        for piece in self.due:
            if piece.jobnet == first_name(jobnet):
                self.due[piece] = max(self.due[piece], now)

    def was_down_until(self, now):
        self.due = dict.fromkeys(self.due, now)

    def was_told(self, notice):
        self.told[first_name(notice.target.partition("@")[0])] = notice.time
        if notice.word in ("stalled", "error"):  # the words for the engine's own problems
            self.told[""] = notice.time

    # The judgment of what has not happened.

    def check_that_nothing_is_silent(self, now, problems):
        """All due work has ended well, was set aside, is young, or stands behind a told problem."""
        self.due = {
            piece: since
            for piece, since in self.due.items()
            if piece not in self.done and piece not in self.set_aside
        }
        for piece, since in self.due.items():
            if now - since > PATIENCE:
                assert self._is_accounted_for(piece, problems), f"{piece} is lost in silence"

    def _is_accounted_for(self, piece, problems):
        for problem, subject in problems:
            if subject == piece or self._stands_in_the_way(problem, piece):
                name = first_name(problem.jobnet)
                assert self.told.get(name, 0) >= problem.since - HOUR or problem.excused, (
                    f"nobody was told of {problem}"
                )
                return True
        awaited = [needed for needed in prerequisites(piece) if needed in self.due]
        return bool(awaited)  # each of those is judged itself

    @staticmethod
    def _stands_in_the_way(problem, piece):
        """One problem speaks for a queue, and one for many dates that were held together."""
        if problem.topic in (Topic.FREEZE, Topic.RESTORE):
            return True
        blocking = (Topic.STALL, Topic.APPROVAL, Topic.HOLD, Topic.PAUSE)
        return first_name(problem.jobnet) == piece.jobnet and problem.topic in blocking
