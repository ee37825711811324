"""Runs many simulated years: python -m tests.core.year --seeds 1000

With `--story`, a year that fails prints what led there.
"""

import argparse
import sys
import tempfile
import traceback
from collections import Counter
from functools import partial
from multiprocessing import Pool

from tests.core.year.year import Year


def live(seed, tells_story):
    """Returns what the year counted, and what went wrong in it."""
    with tempfile.TemporaryDirectory() as folder:
        year = Year(folder, seed)
        try:
            year.live()
        except Exception as error:
            story = [*year.told_story(), traceback.format_exc()] if tells_story else []
            return year.counts, "\n".join([*story, f"seed {seed}: {error!r}"])
    return year.counts, ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--processes", type=int)
    parser.add_argument("--story", action="store_true")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.seeds)
    totals = Counter({"years": 0, "years with a fault": 0})
    with Pool(options.processes) as pool:
        for counts, fault in pool.imap(partial(live, tells_story=options.story), seeds):
            totals.update(counts)
            totals["years"] += 1
            if fault:
                totals["years with a fault"] += 1
                print(fault, flush=True)
            if totals["years"] % 50 == 0 or totals["years"] == options.seeds:
                print(", ".join(f"{count:,} {what}" for what, count in totals.items()), flush=True)
    sys.exit(bool(totals["years with a fault"]))


if __name__ == "__main__":
    main()
