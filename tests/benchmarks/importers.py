"""`jobnet import`, from the command's start to its end, the check of its result included."""

from statistics import median

from tests.benchmarks.figures import Figure, timed
from tests.harness import REPOSITORY, Site

MONTH_END = REPOSITORY / "tests/importers/jp1/month_end.def"


def departments(units):
    """Return at least this many units, in groups with a calendar and a little of everything."""
    text = MONTH_END.read_text()
    copies = -(-units // text.count("unit="))
    return "".join(
        text.replace("経理", f"経理{n}").replace("月次", f"月次{n}").replace("日次", f"日次{n}")
        for n in range(copies)
    )


def chain(jobs):
    relations = "".join(f"ar=(f=j{n},t=j{n + 1},seq);\n" for n in range(jobs - 1))
    units = "".join(
        f'unit=j{n},,,;{{ty=j;sc="/opt/job.sh";prm="{n}";tho=4;}}\n' for n in range(jobs)
    )
    return f"unit=chain,,,;{{ty=n;\n{relations}{units}}}"


def measure(scratch):
    site = Site(scratch)

    def seconds(path, turn=0):
        return timed(
            lambda: site.jobnet("import", "jp1", path, "--out", scratch / f"{path.name}-{turn}")
        )

    (path := scratch / "departments").write_text(text := departments(868), "cp932")
    work = (
        f"Import and check a JP1 file of {text.count('unit='):,} units of many kinds (median of 5)"
    )
    yield Figure(work, f"{median(seconds(path, turn) for turn in range(5)):.2f} s")
    for jobs in (2_000, 20_000):
        (path := scratch / f"chain{jobs}").write_text(chain(jobs))
        yield Figure(f"Import and check a JP1 jobnet of {jobs:,} jobs", f"{seconds(path):.2f} s")
