"""Decides when a new or changed file is whole: no writer has it open, and it has settled."""

import math
import time
from dataclasses import dataclass

from engine.model.events import Files
from engine.monitors.agent import writer_probe
from engine.monitors.context import MonitorContext
from engine.monitors.files.inventory import Inventory
from engine.monitors.files.listing import Listing
from engine.monitors.files.versions import UNKNOWN
from engine.monitors.scanning import Scan, Stamp

SETTLE = 1.0
SETTLE_UNSEEN = 30.0  # where writers cannot be seen

_WHILE_OPEN = 0.25  # how often to ask about an open file, since a close gives no notification
_MARGIN = 0.005  # so that the next scan does not come just too early
_FAR_AHEAD = 5.0  # a stamp further in the future is from a clock that has since been set back


@dataclass
class Candidate:
    """A file that differs from its entry. Any further change makes it a new candidate."""

    stamp: Stamp
    first_seen: float  # by the monotonic clock
    writers: str = ""  # as `writer_probe` last said
    last_open: float = 0.0  # when it last had a writer
    whole_at: float | None = None
    sample: str = UNKNOWN
    earlier_sample: str = UNKNOWN  # of as much of it as its entry had


class Wholeness:
    """Follows the candidates from scan to scan."""

    def __init__(self, source: Files, context: MonitorContext, inventory: Inventory) -> None:
        self._source = source
        self._context = context
        self._inventory = inventory
        self.candidates: dict[str, Candidate] = {}

    async def update(self, listing: Listing, names: list[str]) -> float:
        """Make these the candidates, and find out which are whole. Return how soon to ask again."""
        clock = time.monotonic()
        before = self.candidates
        self.candidates = {}
        for name in names:
            stamp = listing.files[name]
            if name in before and before[name].stamp == stamp:
                self.candidates[name] = before[name]
            else:
                self.candidates[name] = Candidate(stamp, first_seen=clock)

        unsure = [name for name in names if self.candidates[name].whole_at is None]
        settled = [name for name in unsure if self._time_left(name, listing.scan, clock) <= 0]
        if settled:
            await self._examine(listing, settled, clock)

        soonest = math.inf
        for name in unsure:
            if self.candidates[name].whole_at is None:
                left = self._time_left(name, listing.scan, clock)
                soonest = min(soonest, left + _MARGIN if left > 0 else _WHILE_OPEN)
        return soonest

    async def _examine(self, listing: Listing, names: list[str], clock: float) -> None:
        earlier_sizes = {}
        for name in names:
            earlier = self._inventory.version_of(name)
            earlier_sizes[listing.path_of(name)] = max(0, earlier.size) if earlier else 0
        asked = time.time()
        answers = await self._context.probe(self._source.host, writer_probe.examine, earlier_sizes)
        for name in names:
            answer = answers.get(listing.path_of(name))
            if answer is None:
                continue
            candidate = self.candidates[name]
            candidate.writers = answer["writers"]
            is_unchanged = Stamp(*answer["stamp"]) == candidate.stamp
            if candidate.writers == writer_probe.SOME:
                candidate.last_open = asked
            elif is_unchanged and self._time_left(name, listing.scan, clock) <= 0:
                # By its own stamp, so that it is dated truly however late the engine gets to it.
                settled_at = listing.scan.time_of(candidate.stamp.ctime) + self._settle(candidate)
                candidate.whole_at = min(time.time(), max(candidate.last_open, settled_at))
                candidate.sample = answer["sample"] or UNKNOWN
                candidate.earlier_sample = answer["earlier_sample"] or UNKNOWN

    def _settle(self, candidate: Candidate) -> float:
        if self._source.settle is not None:
            return self._source.settle
        if candidate.writers == writer_probe.UNSEEN:
            return SETTLE_UNSEEN
        return SETTLE

    def _time_left(self, name: str, found: Scan, clock: float) -> float:
        """How much longer a candidate must stay as it is."""
        # All ages count from the start of the scan. Otherwise a file that the scan has just missed
        # would be overtaken by a later one.
        candidate = self.candidates[name]
        still_for = found.age_of(candidate.stamp.ctime)
        # A file server's clock may say anything, so there only the time that we saw pass counts.
        if candidate.writers == writer_probe.UNSEEN or still_for < -_FAR_AHEAD:
            still_for = clock - candidate.first_seen
        return self._settle(candidate) - still_for
