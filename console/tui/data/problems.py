"""Finds the next problem in the tree, folded or not, for the keys `n` and `N`.

A folded problem has no row, and so no position among the rows. Problems and the cursor are
therefore compared by their rank: where they would stand if everything were unfolded.
"""

from collections.abc import Iterator
from typing import NamedTuple, assert_never

from console.tui.data.mirror import Mirror
from console.tui.data.rows import ROOT, Row, RowKey, RowKind, needs_attention

# The sections of a jobnet's rows, from the top down.
_OWN_ROW, _MISTAKE, _GENERATIONS, _OLDER = range(4)


class _Rank(NamedTuple):
    jobnet: int
    section: int
    generation: int = 0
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
    for jobnet_rank, (name, jobnet) in enumerate(mirror.jobnets.items()):
        if jobnet.error:
            yield _Problem(_Rank(jobnet_rank, _MISTAKE), RowKey(name, special=RowKind.MISTAKE))
        for generation_rank, (key, generation) in enumerate(mirror.listed(name).items()):
            if not needs_attention(generation):
                continue
            rank = _Rank(jobnet_rank, _GENERATIONS, generation_rank)
            units = [unit for unit in mirror.units(key) if unit.problem]
            for unit in units:
                yield _Problem(rank._replace(unit=unit.index), key.with_path(unit.path))
            if not units:
                yield _Problem(rank, key)


def _rank_of(mirror: Mirror, row: Row) -> _Rank:
    key = row.key
    jobnet_rank = list(mirror.jobnets).index(key.jobnet)
    match key.kind:
        case RowKind.JOBNET:
            return _Rank(jobnet_rank, _OWN_ROW)
        case RowKind.MISTAKE:
            return _Rank(jobnet_rank, _MISTAKE)
        case RowKind.GENERATION | RowKind.UNIT:
            generation_rank = list(mirror.listed(key.jobnet)).index(key.whole)
            return _Rank(jobnet_rank, _GENERATIONS, generation_rank, row.unit)
        case RowKind.OLDER:
            return _Rank(jobnet_rank, _OLDER)
        case _:
            assert_never(key.kind)
