"""`make bench` prints one table. `make bench ONLY="jobs console"` runs those modules alone.

Each module here has `measure(scratch)`, which yields `Figure`s.
"""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

names = sys.argv[1:] or sorted(
    path.stem for path in Path(__file__).parent.glob("[!_]*.py") if path.stem != "figures"
)
print(f"| {'Work':<72} | {'Measured':<40} |\n|{'-' * 74}|{'-' * 42}|")
for name in names:
    with tempfile.TemporaryDirectory(prefix="jobnet-bench-") as scratch:
        for figure in import_module(f"tests.benchmarks.{name}").measure(Path(scratch)):
            print(f"| {figure.work:<72} | {figure.measured:<40} |", flush=True)
