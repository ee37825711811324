"""`jobnet import`, from the command's start to its end, the check of its result included."""

from statistics import median

from tests.benchmarks.figures import Figure, timed
from tests.harness import REPOSITORY, Site

OUTSIDE = REPOSITORY.parent / "shared/data/jp1/vscode-ajsbutler/sample1_large_utf8"


def chain(jobs):
    relations = "".join(f"ar=(f=j{n},t=j{n + 1},seq);\n" for n in range(jobs - 1))
    units = "".join(f'unit=j{n},,,;{{ty=j;sc="/opt/job.sh";prm="{n}";tho=4;}}\n' for n in range(jobs))
    return f"unit=chain,,,;{{ty=n;\n{relations}{units}}}"


def measure(scratch):
    site = Site(scratch)

    def seconds(path, turn=0):
        return timed(lambda: site.jobnet("import", "jp1", path, "--out", scratch / f"{path.name}-{turn}"))

    taken = f"{median(seconds(OUTSIDE, turn) for turn in range(5)):.2f} s" if OUTSIDE.exists() else "the file is absent"
    yield Figure("Import and check a JP1 file of 868 units (median of 5)", taken)
    for jobs in (2_000, 20_000):
        (path := scratch / f"chain{jobs}").write_text(chain(jobs))
        yield Figure(f"Import and check a JP1 jobnet of {jobs:,} jobs", f"{seconds(path):.2f} s")
