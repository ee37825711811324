"""`jobnet import`, from the command's start to its end, the check of its result included."""

import math
from statistics import median

from tests.benchmarks.figures import Figure, timed
from tests.harness import REPOSITORY, Site

MONTH_END = REPOSITORY / "tests/importers/jp1/month_end.def"


def departments(units):
    """Return at least this many units, in groups with a calendar and a little of everything."""
    text = MONTH_END.read_text()
    copies = []
    for number in range(math.ceil(units / text.count("unit="))):
        copy = text
        for name in ("経理", "月次", "日次"):
            copy = copy.replace(name, f"{name}{number}")
        copies.append(copy)
    return "".join(copies)


def chain(jobs):
    relations = "".join(f"ar=(f=j{n},t=j{n + 1},seq);\n" for n in range(jobs - 1))
    units = "".join(
        f'unit=j{n},,,;{{ty=j;sc="/opt/job.sh";prm="{n}";tho=4;}}\n' for n in range(jobs)
    )
    return f"unit=chain,,,;{{ty=n;\n{relations}{units}}}"


def _seconds_to_import(site, path, turn=0):
    out = site.root / f"{path.name}-{turn}"
    return timed(lambda: site.jobnet("import", "jp1", path, "--out", out))


def measure(scratch):
    site = Site(scratch)
    text = departments(868)
    path = scratch / "departments"
    path.write_text(text, "cp932")
    seconds = median(_seconds_to_import(site, path, turn) for turn in range(5))
    units = text.count("unit=")
    yield Figure(
        f"Import and check a JP1 file of {units:,} units of many kinds (median of 5)",
        f"{seconds:.2f} s",
    )
    for jobs in (2_000, 20_000):
        path = scratch / f"chain{jobs}"
        path.write_text(chain(jobs))
        seconds = _seconds_to_import(site, path)
        yield Figure(f"Import and check a JP1 jobnet of {jobs:,} jobs", f"{seconds:.2f} s")
