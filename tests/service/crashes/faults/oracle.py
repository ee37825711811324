"""The promises that must hold whatever the faults were. Each function yields its violations."""

import math
from collections import Counter, defaultdict

from engine.model.commands import (
    Approve,
    Freeze,
    Hold,
    Kill,
    PostEvent,
    Reject,
    Release,
    Rerun,
    Start,
    Thaw,
)
from engine.model.reasons import Because
from tests.service.crashes.faults.workload import (
    JOBS,
    LOADS,
    MAX_PARALLEL,
    POOL_JOBS,
    POOL_SIZE,
    PRINTS,
    SENT_BACK,
    TILL_SLOTS,
    TILL_WEIGHTS,
    TIMEOUT,
)

_MEMBERS = ("left", "right", "join")
_ALL_JOBS = {"undo"}.union(*JOBS.values())
_TO_EXIT = 0.3  # from a job's last line until its keeper has surely seen it end
_FILE_CLOCK_LAG = 0.05  # a file's time stamps come from a coarse clock


def judge(evidence):
    promises = (
        nothing_is_doubled,
        attempts_are_reported_truly,
        nothing_is_lost,
        each_start_makes_one_generation,
        each_occurrence_starts_once,
        each_member_runs_once,
        no_pool_is_ever_over_its_size,
        max_parallel_holds,
        a_jobnet_holds_its_pool_to_its_end,
        each_copy_has_its_own_value,
        nothing_passes_an_approval,
        once_jobs_repeat_only_by_force,
        kills_hold,
        holds_and_freezes_hold,
        the_audit_trail_has_what_was_accepted,
        timeouts_of_jobs_are_deserved,
        timeouts_of_waits_are_deserved,
    )
    return [violation for promise in promises for violation in promise(evidence)]


# Attempts.


def nothing_is_doubled(evidence):
    """No attempt runs twice, and a job that has done its work runs again only for a rerun."""
    seen = set()
    done = Counter()
    for run in evidence.runs:
        attempt = (run.generation, run.unit, run.attempt)
        if attempt in seen:
            yield f"doubled: {run}"
        elif done[run.generation, run.unit] > len(evidence.accepted(Rerun, run.generation)):
            yield f"doubled: {run} follows a good attempt, and nobody asked for it"
        seen.add(attempt)
        is_sent_back = run.unit == "validate" and run.code == SENT_BACK
        if run.has_ended_well and not is_sent_back:
            done[run.generation, run.unit] += 1


def attempts_are_reported_truly(evidence):
    """The engine knows each run, with its code. Only a stopped attempt may lack either line."""
    runs = {(run.generation, run.unit, run.attempt): run for run in evidence.runs}
    for run in runs.values():
        if evidence.claimed(run) is None:
            yield f"unrecorded: {run}"
    for (generation, unit, number), attempt in evidence.attempts.items():
        if unit not in _ALL_JOBS or _may_have_been_stopped(evidence, generation, unit, attempt):
            continue
        run = runs.get((generation, unit, number))
        if run is None or run.code is None:
            yield f"lost: {generation}/{unit} (attempt {number}) never ended, but is {attempt}"
        elif attempt.code != run.code or (attempt.status == "succeeded") != run.has_ended_well:
            yield f"wrong code: {run} exited with {run.code}, but is {attempt}"


def _may_have_been_stopped(evidence, generation, unit, attempt):
    if _has_timed_out(evidence, generation, unit):
        return True  # that is judged with the timeouts
    if attempt.status != "killed":
        return False
    for kill in evidence.accepted(Kill, generation):
        # A kill of the job itself decides its result, or what follows the job would run.
        is_its_own = kill.result.unit == unit and kill.answered >= attempt.started
        if is_its_own or kill.sent <= attempt.ended:
            return True
    return False


def nothing_is_lost(evidence):
    """Each generation ends. It succeeds if, and only if, it has done all of its work."""
    for generation, view in evidence.views.items():
        done = {run.unit for run in evidence.runs_of[generation] if run.has_ended_well}
        if not view.has_ended:
            yield f"stuck: {generation} is {view.status} ({view.reason})"
        elif view.status == "succeeded":
            missing = JOBS[view.jobnet] - done - _passed_over(evidence, generation)
            yield from (f"lost: {generation}/{unit}" for unit in missing)
        elif not _has_cause_to_fail(evidence, view):
            yield f"lost: {generation} is {view.status} for no cause ({view.reason})"


def _passed_over(evidence, generation):
    """A rerun of a chain's node puts the order there, also if it had not come so far."""
    nodes = {
        rerun.command.target.partition("/")[2] for rerun in evidence.accepted(Rerun, generation)
    }
    return {"validate", "correct"} if "book" in nodes else set()


def _has_cause_to_fail(evidence, view):
    generation = view.target()
    last_runs = {run.unit: run for run in evidence.runs_of[generation]}
    if evidence.accepted(Kill | Reject, generation):
        return True
    if any(run.has_failed for run in last_runs.values()):
        return True
    if any(_has_timed_out(evidence, generation, unit.path) for unit in view.units):
        return True
    if view.jobnet != "pay":
        return False
    transfers = _transfers(evidence)[view.params["RUN"]]  # another generation may have paid
    return any(run.generation != generation and not run.has_failed for run in transfers)


# Starts.


def each_start_makes_one_generation(evidence):
    told = Counter(start.generation for start in evidence.accepted(Start))
    automatic = (*_MEMBERS, "inbox", "clock")
    by_hand = [view for view in evidence.views.values() if view.jobnet not in automatic]
    yield from differences("the start of", told, Counter(view.target() for view in by_hand))


def each_occurrence_starts_once(evidence):
    events = [told.command.message for told in evidence.accepted(PostEvent)]
    taken = Counter(run.value for run in evidence.runs if run.jobnet == "inbox")
    yield from differences("the occurrence", Counter(evidence.items + events), taken)


def differences(what, expected, found):
    yield from (f"lost: {what} {name}" for name in expected - found)
    yield from (f"doubled: {what} {name}" for name in found - expected)


def each_member_runs_once(evidence):
    """A set runs whole or not at all, and `join` comes after both of those that initiate it."""
    members = defaultdict(list)
    for run in evidence.runs:
        if run.jobnet in _MEMBERS:
            members[run.value].append(run)
    for generation, view in evidence.views.items():
        if view.jobnet != "work":
            continue
        runs = members[str(view.set_id)]
        if not runs and view.status != "succeeded":
            continue
        found = Counter(run.jobnet for run in runs)
        yield from differences(f"in the set of {generation},", Counter(_MEMBERS), found)
        if not evidence.runs_of_unit(generation, "last"):
            yield f"too early: the set of {generation} ran, though that never came to its end"
        for join in (run for run in runs if run.jobnet == "join"):
            if any((run.ended or math.inf) > join.began for run in runs if run is not join):
                yield f"too early: {join} did not wait for the other members"


# Guards.


def _overruns(runs, weights, slots):
    """The runs under way, each time that they weigh more than there are slots.

    A run that was cut short has left no time of its end, so only its beginning counts.
    """
    inside = []
    for run in sorted((run for run in runs if run.unit in weights), key=lambda run: run.began):
        inside = [other for other in inside if other.ended and other.ended > run.began]
        inside.append(run)
        if sum(weights[other.unit] for other in inside) > slots:
            yield ", ".join(map(str, inside))


def no_pool_is_ever_over_its_size(evidence):
    for weights, slots in ((dict.fromkeys(POOL_JOBS, 1), POOL_SIZE), (TILL_WEIGHTS, TILL_SLOTS)):
        yield from (f"pool overrun: {runs}" for runs in _overruns(evidence.runs, weights, slots))


def max_parallel_holds(evidence):
    for own_runs in evidence.runs_of.values():
        for runs in _overruns(own_runs, dict.fromkeys(LOADS, 1), MAX_PARALLEL):
            yield f"max_parallel overrun: {runs}"


def a_jobnet_holds_its_pool_to_its_end(evidence):
    """No other job gets in between the two of `backup`, unless an operator has parted them."""
    in_pool = [run for run in evidence.runs if run.unit in TILL_WEIGHTS]
    for generation in evidence.views:
        dumps = evidence.runs_of_unit(generation, "backup/dump")
        checks = evidence.runs_of_unit(generation, "backup/check")
        if not dumps or not checks or evidence.accepted(Kill | Rerun, generation):
            continue
        for run in in_pool:
            if dumps[0].began < run.began < checks[0].began:
                yield f"pool not held: {run} began inside {generation}/backup"


def each_copy_has_its_own_value(evidence):
    """A store's copy is named by it. The forms are named 1 and 2, as their copies are numbered."""
    for run in evidence.runs:
        name = run.unit.rpartition("/")[2].removeprefix("#")
        if run.unit in LOADS | PRINTS and run.value != name:
            yield f"wrong value: {run} worked on {run.value}"


def nothing_passes_an_approval(evidence):
    """The very total that is paid was shown to an operator, who approved it beforehand."""
    for run in evidence.runs:
        if run.unit != "transfer":
            continue
        approvals = evidence.accepted(Approve, run.generation)
        approved = [told.result.detail for told in approvals if told.sent < run.began]
        if f"Pay {run.value}?" not in approved:
            yield f"unapproved: {run} paid {run.value}"


def _transfers(evidence):
    """By the parameter that makes a piece of work, which is the first part of the total."""
    transfers = defaultdict(list)
    for run in evidence.runs:
        if run.unit == "transfer":
            transfers[run.value.partition("-")[0]].append(run)
    return transfers


def once_jobs_repeat_only_by_force(evidence):
    """Each force pays for one repeat. Only a run that itself said that it failed is for free."""
    for runs in _transfers(evidence).values():
        is_spent = False
        repeats = Counter()
        for run in runs:
            reruns = evidence.accepted(Rerun, run.generation)
            forces = [told for told in reruns if told.command.force and told.sent < run.began]
            if is_spent and repeats[run.generation] >= len(forces):
                yield f"repeated: {run} must run only once"
            if is_spent and not run.has_failed:
                repeats[run.generation] += 1
            is_spent = is_spent or not run.has_failed


# Commands.


def _begun_between(evidence, runs, command, ends):
    """The runs that began after a command's answer, and before any of `ends` was next sent.

    A job that was launched just before the command may write its first line just after it.
    """
    end = min((told.sent for told in ends if told.sent > command.sent), default=math.inf)
    for run in runs:
        attempt = evidence.claimed(run)
        launched = min(run.began, attempt.started) if attempt else run.began
        if command.answered < launched < end:
            yield run


def kills_hold(evidence):
    """Nothing more runs in a killed generation, not even its recovery, until it is rerun."""
    for kill in evidence.accepted(Kill):
        generation = kill.generation
        if kill.result.unit or kill.is_provisional or generation not in evidence.views:
            continue
        reruns = evidence.accepted(Rerun, generation)
        for run in _begun_between(evidence, evidence.runs_of[generation], kill, reruns):
            yield f"kill undone: {run} began after it"
        status = evidence.views[generation].status
        if status != "killed" and not any(rerun.sent > kill.sent for rerun in reruns):
            yield f"kill undone: {generation} is {status}"


def holds_and_freezes_hold(evidence):
    for hold in evidence.accepted(Hold):
        runs = evidence.runs_of[hold.generation]
        releases = evidence.accepted(Release, hold.generation)
        for run in _begun_between(evidence, runs, hold, releases):
            yield f"hold ignored: {run}"
    for freeze in evidence.accepted(Freeze):
        for run in _begun_between(evidence, evidence.runs, freeze, evidence.accepted(Thaw)):
            yield f"freeze ignored: {run}"


def the_audit_trail_has_what_was_accepted(evidence):
    audited = Counter(record.note for record in evidence.audit)
    for told in evidence.record:
        if told.is_provisional and not audited[told.id]:
            continue  # its target had ended by the time that the database was back
        if audited[told.id] != int(told.result is not None):
            answer = "accepted" if told.result else "refused"
            yield f"audit: {told.id}, {told.command}, was {answer}, and has {audited[told.id]} rows"


# Timeouts. Their generations are not steered, so each unit has one attempt. A job that hangs and
# is not timed out, or a wait for what never comes, is found as stuck.


def _unit_view(evidence, generation, path):
    return next(unit for unit in evidence.views[generation].units if unit.path == path)


def _has_timed_out(evidence, generation, path):
    if not generation.startswith("timed@"):
        return False
    under_timeout = path.partition("/")[0]
    return _unit_view(evidence, generation, under_timeout).reason_has(Because.TIMED_OUT)


def _units_under_timeouts(evidence, paths):
    for generation, view in evidence.views.items():
        if view.jobnet == "timed" and view.has_ended:
            yield from ((generation, unit) for unit in view.units if unit.path in paths)


def count_timeouts(evidence):
    """How many units ran under a timeout, and how many of them reached it."""
    units = [
        unit for _, unit in _units_under_timeouts(evidence, ("limited", "box", "file", "line"))
    ]
    return len(units), sum(unit.reason_has(Because.TIMED_OUT) for unit in units)


def timeouts_of_jobs_are_deserved(evidence):
    """Neither a job nor the jobnet around one times out early, or once the job has ended."""
    jobs = {"limited": "limited", "box": "box/inner"}
    for generation, unit in _units_under_timeouts(evidence, jobs):
        if not unit.reason_has(Because.TIMED_OUT):
            continue
        limit = unit.started + TIMEOUT
        if unit.ended < limit - _FILE_CLOCK_LAG:
            yield f"undeserved timeout: {generation}/{unit.path} ended before its limit"
        for run in evidence.runs_of_unit(generation, jobs[unit.path]):
            if run.ended and run.ended < limit - _TO_EXIT:
                yield f"undeserved timeout: {run} ended {limit - run.ended:.2f}s before its limit"


def timeouts_of_waits_are_deserved(evidence):
    """A line has no time of its own, so a late one may count. A late file may not."""
    for generation, unit in _units_under_timeouts(evidence, ("file", "line")):
        target = f"{generation}/{unit.path}"
        limit = unit.started + TIMEOUT
        supplies = [run for run in evidence.runs_of_unit(generation, "supply") if run.supplied]
        if unit.status != "succeeded":
            if supplies and supplies[0].supplied < limit:
                margin = limit - supplies[0].supplied
                yield f"undeserved timeout: {target} had its file {margin:.3f}s before its limit"
        elif not supplies:
            yield f"missed timeout: {target} succeeded, though nothing came"
        elif unit.path == "file" and supplies[0].supplying > limit + _FILE_CLOCK_LAG:
            yield f"missed timeout: {target} took a file that came late"
