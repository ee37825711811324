"""Whether each item of some work costs the same at ten times the size.

Each piece of work in `_flat_flows` and `_flat_queues` is done at both sizes, on a real engine. It
yields what it has measured, by the words for its row. `ROWS="pools scopes"` chooses some of them.
"""

import os
from contextlib import closing

from tests.benchmarks import _flat_flows, _flat_queues
from tests.benchmarks._costs import Remark
from tests.benchmarks.figures import Figure
from tests.harness import Site

_SMALL_SIZES = _flat_flows.SMALL_SIZES | _flat_queues.SMALL_SIZES


def measure(scratch):
    chosen = os.environ.get("ROWS", "").split()
    for work, small in _SMALL_SIZES.items():
        if chosen and work.__name__ not in chosen:
            continue
        at_small = _do(work, small, scratch)
        at_large = _do(work, 10 * small, scratch)
        for words in at_small:
            sizes = f"{small:,} and {10 * small:,}"
            yield Figure(words.format(sizes), _compared(at_small[words], at_large[words]))


def _do(work, size, scratch):
    with closing(Site(scratch / f"{work.__name__}{size}")) as site:
        return dict(work(site, size))


def _compared(small, large):
    if isinstance(small, Remark):
        return f"{small.number:{small.form}} and {large.number:{large.form}}{small.unit}"
    times = f"{1000 * small.seconds:.3g} and {1000 * large.seconds:.3g} ms of CPU"
    return f"{times}; {large.seconds / small.seconds:.2f}×"
