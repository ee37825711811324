"""The one list of problems: whatever needs a person is opened here, told, and closed here.

A problem belongs to a generation, and is then stored inside it; or it stands alone, and belongs to
a jobnet or to the engine. Either way it has a topic, and the rule that opened it closes it when the
cause has gone. An operator may acknowledge it sooner. It then stays on record, so that the same
cause does not open it again, but it is off the list.

`jobnet problems`, the console, notices, `metrics` and `health` all follow from these records.
"""

from functools import cached_property

from engine.core.history import History
from engine.core.notices import Audience, Outbox
from engine.core.world import World
from engine.model.problems import Problem, ProblemKind, Topic, problem_key
from engine.model.reasons import Because, Reason

ENGINE = ""  # in place of a jobnet's name, for the problems of the engine itself

_NOTICE_WORDS = {
    ProblemKind.UNKNOWN: "unknown",
    ProblemKind.FAILED: "failed",
    ProblemKind.ERROR: "error",
    ProblemKind.STALLED: "stalled",
    ProblemKind.APPROVAL: "approval",
    ProblemKind.LATE: "late",
    ProblemKind.DROPPED: "skipped",
    ProblemKind.GAP: "error",
}


def cause_of(unit: str, reason: Reason) -> str:
    """What makes two notices repeats of one another: their unit and codes, but no time or count."""
    parts = reason.parts()
    codes = [part.code for part in parts]
    exits = [str(part.arguments["code"]) for part in parts if part.has_code(Because.EXIT)]
    return " ".join([unit, *codes, *exits])


class Problems:
    def __init__(self, history: History, world: World, outbox: Outbox) -> None:
        self._history = history
        self._world = world
        self._outbox = outbox

    def enter(
        self, known: dict[str, Problem], problem: Problem, audience: Audience, anew: bool
    ) -> None:
        """Put a problem among those of its subject, and tell of it if it is news.

        One that is there already only gets the new words, unless it has arisen `anew`.
        """
        earlier = known.get(problem.key)
        if earlier and not anew:
            earlier.reason = problem.reason
            earlier.unit = problem.unit
            return
        if earlier and not earlier.acknowledged:
            problem.since = earlier.since
        known[problem.key] = problem
        if not problem.excused:
            self._tell(problem, audience)

    def _tell(self, problem: Problem, audience: Audience) -> None:
        word = _NOTICE_WORDS[problem.kind]
        if problem.kind is ProblemKind.APPROVAL:  # each one needs a decision of its own
            self._outbox.send(audience, word, problem.reason)
            return
        cause = f"{problem.key} {cause_of(problem.unit, problem.reason)}"
        self._outbox.send_grouped(audience, word, problem.reason, cause)

    # Those that belong to no generation.

    @cached_property
    def _standalone(self) -> dict[str, dict[str, Problem]]:
        by_jobnet: dict[str, dict[str, Problem]] = {}
        for problem in self._history.standalone_problems():
            by_jobnet.setdefault(problem.jobnet, {})[problem.key] = problem
        return by_jobnet

    def forget_loaded(self) -> None:
        """For a reader of the store, which another has changed."""
        vars(self).pop("_standalone", None)

    def standalone(self, jobnet: str) -> list[Problem]:
        """Those of one jobnet, or of the `ENGINE`, acknowledged or not."""
        return list(self._standalone.get(jobnet, {}).values())

    def find(self, jobnet: str, topic: Topic, detail: str = "") -> Problem | None:
        return self._standalone.get(jobnet, {}).get(problem_key(topic, detail))

    def open(
        self,
        audience: Audience,
        kind: ProblemKind,
        topic: Topic,
        reason: Reason,
        *,
        detail: str = "",
        anew: bool = False,
        excused: bool = False,
    ) -> None:
        jobnet = audience.jobnet
        earlier = self.find(jobnet, topic, detail)
        if earlier and earlier.reason == reason:
            return
        problem = Problem(kind, topic, reason, self._world.now, detail, "", jobnet, excused=excused)
        known = self._standalone.setdefault(jobnet, {})
        self.enter(known, problem, audience, anew)
        self._store(jobnet, problem.key, known[problem.key])

    def close(self, jobnet: str, topic: Topic, detail: str = "") -> None:
        key = problem_key(topic, detail)
        if self._standalone.get(jobnet, {}).pop(key, None):
            self._store(jobnet, key, None)

    def acknowledge(self, jobnet: str) -> int:
        """Take a jobnet's, or the `ENGINE`'s, own problems off the list. Returns how many."""
        open_ones = [problem for problem in self.standalone(jobnet) if not problem.acknowledged]
        for problem in open_ones:
            problem.acknowledged = True
            self._store(jobnet, problem.key, problem)
        return len(open_ones)

    def _store(self, jobnet: str, key: str, problem: Problem | None) -> None:
        self._world.changes.problems[jobnet, key] = problem
        if jobnet:
            self._world.changes.touched.add(jobnet)
