"""The cost of a job, beside GNU make, and beside Dagu and Luigi where they are on the PATH.

Each tool runs the same trivial jobs, as a chain and as a fan-out, and its whole process is timed.
The function that bears a tool's name writes its files, and returns the command that runs them.
"""

import os
import resource
import shutil
import signal
import subprocess
from contextlib import closing, suppress
from statistics import median

from tests.benchmarks.figures import Figure, megabytes, parent_of, settle, timed
from tests.harness import JOBNET, Site, until

FEW_JOBS = 500
JOBS = 2000
MANY_JOBS = 20_000
AT_ONCE = 8
ROUNDS = 5
PEER_LIMIT = 300  # seconds
_TIMED_OUT = 124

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


def _predecessors(number, chain):
    if chain and number > 0:
        return [f"j{number - 1}"]
    return []


def make(site, jobs, chain):
    lines = ["all: " + " ".join(f"j{number}" for number in range(jobs))]
    for number in range(jobs):
        lines.append(" ".join([f"j{number}:", *_predecessors(number, chain)]))
        lines.append("\t@sh -c true")
    (site.root / "Makefile").write_text("\n".join(lines) + "\n")
    return ["make", "-r", f"-j{AT_ONCE}"]


def jobnet(site, jobs, chain):
    site.write("_settings", f"max_jobs = {AT_ONCE}")
    lines = []
    for number in range(jobs):
        lines += [f"[jobs.j{number}]", 'run = ["sh", "-c", "true"]']
        lines += [f'after = "{name}"' for name in _predecessors(number, chain)]
    return [JOBNET, "run", site.write("net", "\n".join(lines))]


def dagu(site, jobs, chain):
    site.env |= {
        "DAGU_HOME": str(site.root / "dagu"),
        "DAGU_CHECK_UPDATES": "false",
        "DAGU_SKIP_EXAMPLES": "true",
    }
    lines = ["type: graph", f"maxActiveSteps: {AT_ONCE}", "steps:"]
    for number in range(jobs):
        lines += [f"  - name: j{number}", "    command: sh -c true"]
        lines += [f"    depends: [{name}]" for name in _predecessors(number, chain)]
    (site.root / "dagu/dags").mkdir(parents=True)
    (site.root / "dagu/dags/net.yaml").write_text("\n".join(lines) + "\n")
    return ["dagu", "start", "-q", "net"]


def luigi(site, jobs, chain):
    site.env["PYTHONPATH"] = str(site.root)
    (site.root / "net.py").write_text(_LUIGI.format(jobs=jobs, chain=chain))
    workers = 1 if chain else AT_ONCE
    options = ["--local-scheduler", "--log-level=ERROR", f"--workers={workers}"]
    exit_codes = ["--retcode-task-failed=1", "--retcode-not-run=1"]
    return ["luigi", "--module", "net", "All", *options, *exit_codes]


def _seconds(scratch, tool, jobs, chain):
    """Time one run in fresh folders, so with no state from before."""
    with closing(Site(scratch / "run")) as site:
        command = tool(site, jobs, chain)
        if tool is not make:
            settle()
        options = {"env": site.env, "cwd": site.root, "stdout": subprocess.DEVNULL}
        # A timeout of Python's own would poll, and so round each time up by as much as 50 ms.
        limited = ["timeout", str(PEER_LIMIT), *command]
        taken = timed(lambda: subprocess.run(limited, check=True, **options))
    shutil.rmtree(site.root)
    return taken


def _compare(scratch, chain, title):
    """`title` has a place for the number of jobs."""
    make_times = []
    our_times = []
    for _ in range(ROUNDS):  # in turn, so that both meet the same load
        make_times.append(_seconds(scratch, make, JOBS, chain))
        our_times.append(_seconds(scratch, jobnet, JOBS, chain))
    floor = median(make_times)
    ours = median(our_times)
    work = title.format(JOBS)
    yield Figure(f"{work}: GNU make", f"{floor:.2f} s")
    yield Figure(f"{work}: `jobnet run`", f"{ours:.2f} s, {ours / floor:.1f}× make")
    for peer in (luigi, dagu):
        if shutil.which(peer.__name__):
            yield Figure(f"{work}: {peer.__name__.title()}", _peer(scratch, peer, chain, floor))
    large = _seconds(scratch, jobnet, MANY_JOBS, chain)
    growth = (large / MANY_JOBS) / (ours / JOBS)
    yield Figure(f"{title.format(MANY_JOBS)}: cost per job, against {JOBS:,}", f"{growth:.2f}×")


def _peer(scratch, peer, chain, floor):
    try:
        theirs = _seconds(scratch / peer.__name__ / str(chain), peer, JOBS, chain)
    except subprocess.CalledProcessError as error:
        assert error.returncode == _TIMED_OUT, error
        return f"over {PEER_LIMIT} s"
    return f"{theirs:.1f} s, {theirs / floor:.0f}× make"


def _small_chain(scratch):
    """Here a tool's own start counts, so Luigi takes turns with the others."""
    tools = [make, jobnet, luigi] if shutil.which("luigi") else [make, jobnet]
    times = {tool: [] for tool in tools}
    for _ in range(ROUNDS):
        for tool in tools:
            times[tool].append(_seconds(scratch, tool, FEW_JOBS, chain=True))
    for tool in tools:
        seconds = median(times[tool])
        measured = f"{seconds:.2f} s, {seconds / median(times[make]):.1f}× make"
        yield Figure(f"Chain of {FEW_JOBS}: {tool.__name__}", measured)


def crowd(site, jobs=1000):
    """The memory that the engine and the keepers need for each running job."""
    site.write("_settings", f"max_jobs = {jobs}")
    site.write("net", "".join(f'jobs.j{number}.run = ["sleep", "600"]\n' for number in range(jobs)))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    engine = site.serve().engine.pid
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    before = megabytes(engine, "Pss")

    def sleepers():
        return [pid for pid in site.processes() if pid != engine]

    site.start("net")
    until(lambda: len(sleepers()) == jobs)
    keepers = {parent_of(pid) for pid in sleepers()}
    total = sum(megabytes(pid, "Pss") for pid in (engine, *keepers)) - before
    for pid in sleepers():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    assert {unit.code for unit in site.ended("net").units} == {128 + signal.SIGTERM}
    return Figure(
        f"{jobs:,} jobs at once, under a soft limit of 1,024 open files",
        f"{total / jobs:.2f} MB a job",
    )


def measure(scratch):
    yield from _small_chain(scratch)
    yield from _compare(scratch, chain=True, title="Chain of {:,}")
    yield from _compare(scratch, chain=False, title=f"Fan-out of {{:,}}, {AT_ONCE} at a time")
    with closing(Site(scratch / "crowd")) as site:
        yield crowd(site)
