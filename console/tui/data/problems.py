"""Finds the next problem in the tree, folded or not, for the keys `n` and `N`.

A folded problem has no row, and so no position among the rows. Problems and the cursor are
therefore compared by their rank: where they would stand if everything were unfolded.
"""

from collections.abc import Iterator
from typing import NamedTuple, assert_never

from console.tui.data.mirror import Mirror
from console.tui.data.rows import ENGINE, ROOT, Row, RowKey, RowKind, needs_attention, problem_key
from engine.api.views import JobnetView

# The sections of a jobnet's rows, from the top down. A group's row stands above its first jobnet.
_GROUP, _OWN_ROW, _OWN_PROBLEMS, _GENERATIONS, _OLDER = range(5)
_ENGINE_RANK = -1  # its problems stand above all jobnets


class _Rank(NamedTuple):
    jobnet: int
    section: int
    position: int = 0  # within the section
    unit: int = ROOT


class _Problem(NamedTuple):
    rank: _Rank
    key: RowKey


def next_problem(mirror: Mirror, start: Row, backwards: bool) -> RowKey | None:
    """The first problem after `start`, or before it. The search goes round the end."""
    problems = list(_problems(mirror))
    if not problems:
        return None
    here = _rank_of(mirror, start)
    if backwards:
        problems.reverse()
        ahead = [problem for problem in problems if problem.rank < here]
    else:
        ahead = [problem for problem in problems if problem.rank > here]
    if ahead:
        return ahead[0].key
    return problems[0].key


def _problems(mirror: Mirror) -> Iterator[_Problem]:
    """All problems, from the top down. A generation stands for its units until those are known."""
    yield from _own_problems(mirror.engine, _ENGINE_RANK)
    for jobnet_rank, (name, jobnet) in enumerate(mirror.jobnets.items()):
        yield from _own_problems(jobnet, jobnet_rank)
        for generation_rank, (key, generation) in enumerate(mirror.listed(name).items()):
            if not needs_attention(generation):
                continue
            rank = _Rank(jobnet_rank, _GENERATIONS, generation_rank)
            units = [unit for unit in mirror.units(key) if needs_attention(unit)]
            positions = mirror.positions(key)
            for unit in units:
                yield _Problem(rank._replace(unit=positions[unit.index]), key.with_path(unit.path))
            if not units:
                yield _Problem(rank, key)


def _own_problems(jobnet: JobnetView, jobnet_rank: int) -> Iterator[_Problem]:
    for position, problem in enumerate(jobnet.own_problems):
        yield _Problem(_Rank(jobnet_rank, _OWN_PROBLEMS, position), problem_key(problem))


def _rank_of(mirror: Mirror, row: Row) -> _Rank:
    key = row.key
    jobnet_rank = _ENGINE_RANK
    if key.jobnet != ENGINE:
        jobnet_rank = list(mirror.jobnets).index(key.jobnet)
    match key.kind:
        case RowKind.GROUP:
            first = mirror.members(key.group)[0]
            return _Rank(list(mirror.jobnets).index(first.jobnet.name), _GROUP)
        case RowKind.JOBNET:
            return _Rank(jobnet_rank, _OWN_ROW)
        case RowKind.PROBLEM:
            own = _own_problems(mirror.select(row).jobnet, jobnet_rank)
            return next(problem.rank for problem in own if problem.key == key)
        case RowKind.GENERATION | RowKind.UNIT:
            generation_rank = list(mirror.listed(key.jobnet)).index(key.whole)
            return _Rank(jobnet_rank, _GENERATIONS, generation_rank, row.unit)
        case RowKind.OLDER:
            return _Rank(jobnet_rank, _OLDER)
        case _:
            assert_never(key.kind)
