"""Finds the entries that exit with a failing code when nothing is wrong.

cron ignores exit codes, so crontabs are full of lines such as `test -f x && work`, which exits with
1 whenever there is nothing to do. In jobnet each such run is a failure. No key can tell the test's
1 from a 1 of the work itself, and to accept the code would hide real failures. So these entries are
reported, for a person to rewrite.
"""

import re
from dataclasses import dataclass
from itertools import pairwise, takewhile

from engine.importers.crontab.shell import Step, steps_of

# Commands whose exit code is an answer: "no", "nothing found", or "already running".
_QUESTION = re.compile(
    r"""
      (test|\[|!|expr|let|cmp|diff|[efz]?grep|pgrep|pidof|pkill|killall)(\ |$)
    | (which|type|hash|mountpoint|findmnt|ping|on_ac_power|run-one|lockfile)(\ |$)
    | command\ -[vV] | kill\ -0 | systemctl\ (-\S+\ )*is-
    """,
    re.VERBOSE,
)
_GIVES_UP_ON_A_LOCK = re.compile(r"-[sxeo]*[nw]|--(nb|nonblock|wait|timeout)")
_ACCEPTS_A_TAKEN_LOCK = re.compile(r" (-[a-z]*E|--conflict-exit-code)[ =]?0 ")
_RUNS_SHELL_TEXT = re.compile(r"(ba|da|k|z)?sh|flock")
_COMMAND_OPTION = re.compile(r"-[a-z]*c")
_PIPES = ("|", "|&")


@dataclass
class _Group:
    """The questions that can decide the exit code of a line, or of a group in it, so far.

    After `a && b` the code is that of either. After `a || b`, `a | b` and `a; b` it is that of `b`.
    """

    before_pipeline: str = ""
    in_pipeline: str = ""

    @property
    def question(self) -> str:
        return self.before_pipeline or self.in_pipeline

    def go_on(self, operator: str) -> None:
        if operator == "&&":
            self.before_pipeline = self.question
        elif operator not in _PIPES:
            self.before_pipeline = ""
        self.in_pipeline = ""


def question_that_can_fail(command: str) -> str:
    """Return the step whose "no" would become the exit code of a command line, or nothing."""
    group = _Group()
    outer_groups: list[_Group] = []
    for step in steps_of(command):
        if step.closes_group:
            if outer_groups:
                question = group.question
                group = outer_groups.pop()
                group.in_pipeline = question
            continue
        if group.question and _exits_with_failure(step):
            return group.question
        group.go_on(step.joined_by)
        if step.opens_group:
            outer_groups.append(group)
            group = _Group()
        else:
            questions = map(_question_in, step.layers())
            group.in_pipeline = next((question for question in questions if question), "")
    return group.question


def _exits_with_failure(step: Step) -> bool:
    """Whether it is the end of a line such as `test -f x || exit; work`."""
    if step.program != "exit":
        return False
    if step.words == ["exit"]:  # It passes on the code of the step before it.
        return step.joined_by == "||"
    return step.joined_by in ("&&", "||") and step.words != ["exit", "0"]


def _question_in(step: Step) -> str:
    _, *arguments = step.words
    text = " ".join(step.words)
    if _QUESTION.match(" ".join([step.program, *arguments])) or text.startswith(("[[", "((")):
        return text
    if step.program == "flock":
        options = takewhile(lambda word: not word.startswith("/"), arguments)
        gives_up = any(_GIVES_UP_ON_A_LOCK.match(option) for option in options)
        if gives_up and not _ACCEPTS_A_TAKEN_LOCK.search(text):
            return text
    if _RUNS_SHELL_TEXT.fullmatch(step.program):
        for option, script in pairwise(arguments):
            if _COMMAND_OPTION.fullmatch(option) and script.startswith(("'", '"')):
                return question_that_can_fail(script[1:-1])
    return ""
