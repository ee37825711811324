"""The cost of a job, as whole-process time beside GNU make, and beside Dagu and Luigi where they are on the PATH."""

import os
import resource
import shutil
import subprocess
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from statistics import median

from tests.benchmarks.figures import Figure, megabytes, timed
from tests.harness import JOBNET, Site, until

AT_ONCE = 8
ROUNDS = 5
PEER_LIMIT = 300  # seconds

_LUIGI = """
import subprocess, luigi
class Job(luigi.Task):
    n = luigi.IntParameter()
    def requires(self): return [Job(self.n - 1)] if {chain} and self.n else []
    def output(self): return luigi.LocalTarget(f"done/{{self.n}}")
    def run(self):
        subprocess.run(["sh", "-c", "true"], check=True)
        self.output().open("w").close()
class All(luigi.WrapperTask):
    def requires(self): return [Job({jobs} - 1)] if {chain} else [Job(n) for n in range({jobs})]
"""


def make(site, jobs, chain):
    rules = "".join(
        f"j{n}:{f' j{n - 1}' * (chain and n > 0)}\n\t@sh -c true\n" for n in range(jobs)
    )
    (site.root / "Makefile").write_text(f"all: {' '.join(f'j{n}' for n in range(jobs))}\n{rules}")
    return ["make", "-r", f"-j{AT_ONCE}"]


def jobnet(site, jobs, chain):
    site.write("_settings", f"max_jobs = {AT_ONCE}")
    after = ['after = "j{}"\n'.format(n - 1) * (chain and n > 0) for n in range(jobs)]  # noqa: UP032
    tables = (f'[jobs.j{n}]\nrun = ["sh", "-c", "true"]\n{after[n]}' for n in range(jobs))
    return [JOBNET, "run", site.write("net", "".join(tables))]


def dagu(site, jobs, chain):
    site.env |= {
        "DAGU_HOME": str(site.root / "dagu"),
        "DAGU_CHECK_UPDATES": "false",
        "DAGU_SKIP_EXAMPLES": "true",
    }
    after = [f"    depends: [j{n - 1}]\n" * (chain and n > 0) for n in range(jobs)]
    steps = "".join(f"  - name: j{n}\n    command: sh -c true\n{after[n]}" for n in range(jobs))
    (site.root / "dagu/dags").mkdir(parents=True)
    (site.root / "dagu/dags/net.yaml").write_text(
        f"type: graph\nmaxActiveSteps: {AT_ONCE}\nsteps:\n{steps}"
    )
    return ["dagu", "start", "-q", "net"]


def luigi(site, jobs, chain):
    site.env["PYTHONPATH"] = str(site.root)
    (site.root / "net.py").write_text(_LUIGI.format(jobs=jobs, chain=chain))
    options = ["--local-scheduler", "--log-level=ERROR", f"--workers={1 if chain else AT_ONCE}"]
    return [
        "luigi",
        "--module",
        "net",
        "All",
        *options,
        "--retcode-task-failed=1",
        "--retcode-not-run=1",
    ]


def measure(scratch):
    folders = (scratch / str(n) for n in count())

    def seconds(tool, jobs, chain):
        """In fresh folders, so with no state from before."""
        with closing(Site(next(folders))) as site:
            options = {
                "env": site.env,
                "cwd": site.root,
                "stdout": subprocess.DEVNULL,
                "timeout": PEER_LIMIT,
            }
            command = tool(site, jobs, chain)
            taken = timed(
                lambda: subprocess.run(command, check=True, **options | {"env": site.env})
            )
        shutil.rmtree(site.root)
        return taken

    for chain, shape in (
        (True, "Chain of {:,}"),
        (False, f"Fan-out of {{:,}}, {AT_ONCE} at a time"),
    ):
        rounds = [[seconds(tool, 2000, chain) for tool in (make, jobnet)] for _ in range(ROUNDS)]
        floor, ours = map(median, zip(*rounds, strict=True))
        yield Figure(f"{shape.format(2000)}: GNU make", f"{floor:.2f} s")
        yield Figure(
            f"{shape.format(2000)}: `jobnet run`", f"{ours:.2f} s, {ours / floor:.1f}× make"
        )
        for peer in (peer for peer in (luigi, dagu) if shutil.which(peer.__name__)):
            try:
                measured = (
                    f"{(theirs := seconds(peer, 2000, chain)):.1f} s, {theirs / floor:.0f}× make"
                )
            except subprocess.TimeoutExpired:
                measured = f"over {PEER_LIMIT} s"
            yield Figure(f"{shape.format(2000)}: {peer.__name__.title()}", measured)
        large = seconds(jobnet, 20_000, chain)
        yield Figure(
            f"{shape.format(20_000)}: cost per job, against 2,000", f"{large / 10 / ours:.2f}×"
        )
    with closing(Site(next(folders))) as site:
        yield crowd(site)


def crowd(site, jobs=1000):
    site.write("_settings", f"max_jobs = {jobs}")
    site.write("net", "".join(f'jobs.j{n}.run = ["sleep", "600"]\n' for n in range(jobs)))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    site.serve()
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    before = megabytes(site.engine.pid, "Pss")
    site.start("net")
    sleepers = until(
        lambda: len(pids := [p for p in site.processes() if p != site.engine.pid]) == jobs and pids
    )
    keepers = {
        int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]) for pid in sleepers
    }
    total = sum(megabytes(pid, "Pss") for pid in (site.engine.pid, *keepers)) - before
    for pid in sleepers:
        with suppress(ProcessLookupError):
            os.kill(pid, 15)
    assert {unit.code for unit in site.ended("net").units} == {143}
    return Figure(
        f"{jobs:,} jobs at once, under a soft limit of 1,024 open files",
        f"{total / jobs:.2f} MB a job",
    )
