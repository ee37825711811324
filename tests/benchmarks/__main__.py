"""`make bench` prints one table. `make bench ONLY="jobs console"` runs those modules alone.

Each module here has `measure(scratch)`, which yields `Figure`s.
"""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

WORK_WIDTH = 72
MEASURED_WIDTH = 40


def all_modules():
    files = Path(__file__).parent.glob("[!_]*.py")
    return sorted(file.stem for file in files if file.stem != "figures")


def print_row(work, measured):
    print(f"| {work:<{WORK_WIDTH}} | {measured:<{MEASURED_WIDTH}} |", flush=True)


def main():
    print_row("Work", "Measured")
    print_row("-" * WORK_WIDTH, "-" * MEASURED_WIDTH)
    for name in sys.argv[1:] or all_modules():
        module = import_module(f"tests.benchmarks.{name}")
        with tempfile.TemporaryDirectory(prefix="jobnet-bench-") as scratch:
            for figure in module.measure(Path(scratch)):
                print_row(figure.work, figure.measured)


main()
