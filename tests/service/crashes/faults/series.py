"""Plays the rounds of a fault harness, some at once, and prints what they add up to."""

import argparse
import gc
import multiprocessing
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from tests.service.crashes.faults.rounds import Outcome

_VIOLATIONS_SHOWN = 10  # of each round


def option_parser(package, sabotages, faults_in_a_round):
    parser = argparse.ArgumentParser(prog=f"python -m {package}")
    add = parser.add_argument
    add("--faults", type=int, default=200)
    add("--round", type=int, default=faults_in_a_round, help="faults in a round")
    add("--patience", type=float, default=120, help="seconds for the work to end, after a round")
    add("--seed", type=int, default=1)
    add("--processes", type=int, default=1, help="rounds at once")
    add("--sabotage", choices=sabotages, default="none", help="break the engine on purpose")
    add("--keep", type=Path, help="a folder for the files of rounds with violations")
    return parser


def play_rounds(play, options):
    """Yields each round's name and outcome, as it ends."""
    gc.freeze()  # or each forked engine would copy all of this process as it collects
    forking = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(options.processes, forking) as pool:
        seeds = {}
        for number, done in enumerate(range(0, options.faults, options.round), start=1):
            seed = f"{options.seed}.{number}"
            faults = min(options.round, options.faults - done)
            seeds[pool.submit(play, seed, faults, options)] = seed
        for future in as_completed(seeds):
            yield seeds[future], future.result()


def summary(total):
    attempts = total.work["attempts of jobs"]
    return f"{total.faults.total()} faults, {attempts} attempts, {len(total.violations)} violations"


def main(play, options):
    total = Outcome()
    began = time.monotonic()
    for seed, outcome in play_rounds(play, options):
        total.add(outcome)
        for violation in outcome.violations[:_VIOLATIONS_SHOWN]:
            print(f"  {violation}")
        print(f"round {seed}, at {time.monotonic() - began:.0f}s: {summary(total)}", flush=True)
    violations = Counter(violation.partition(":")[0] for violation in total.violations)
    for title, counts in (
        ("Faults", total.faults),
        ("Work", total.work),
        ("Violations", violations),
    ):
        print(f"{title}:")
        for name, count in counts.most_common():
            print(f"{count:8} {name}")
    print(summary(total))
    return bool(total.violations)
