"""`max_memory` and `max_silence`, and what an attempt is said to have used."""

import os
import signal
import sys

from engine.executors.agent import memory, processes
from engine.model.effects import Runaway
from engine.model.units import Job
from tests.executors.launching import exits_of, launch_of
from tests.harness import gate, is_alive, until

MB = 10**6
CHATTER = "for line in $(seq 15); do echo $line; sleep 0.1; done"


def python(*statements):
    """Shell text that runs these statements."""
    program = "\n".join(["import mmap, os, time", *statements])
    return f"{sys.executable} -IS -c '{program}'"


def holding(megabytes, seconds=300):
    return python(f'data = b"x" * {megabytes * MB}', f"time.sleep({seconds})")


def forking(each_child_does, seconds):
    """A server with 40 MB, which its five children share."""
    return python(
        f'data = bytearray(b"x") * {40 * MB}',
        "for _ in range(5):",
        "    if not os.fork():",
        f"        {each_child_does}",
        "        break",
        f"time.sleep({seconds})",
    )


def run_all(folder, **jobs):
    return exits_of(folder, *(launch_of(name, job) for name, job in jobs.items()))


def runaways(exits):
    return {name: exit.runaway for name, exit in exits.items() if exit.runaway}


def test_max_memory_counts_all_processes_and_each_page_once(tmp_path):
    limit = 100 * MB
    (tmp_path / "large").write_bytes(bytes(120 * MB))
    reads_file = python(
        'mapped = mmap.mmap(os.open("large", os.O_RDWR), 0)', "mapped[::4096]", "time.sleep(1)"
    )
    scattered = f"(setsid {holding(40)} & echo $! > orphan); {holding(40)} & {holding(40)}"
    copies_pages = "time.sleep(0.4); data[::4096] = data[::4096]"
    exits = run_all(
        tmp_path,
        alone=Job(f"trap 'exit 0' TERM; {holding(120)} & wait", max_memory=limit),
        scattered=Job(scattered, max_memory=limit),
        wakes_late=Job(f"sleep 1.2; {holding(120)}; true", max_memory=limit),
        forks_that_write=Job(forking(copies_pages, seconds=300), max_memory=limit),
        forks_that_share=Job(forking("pass", seconds=1.5), max_memory=limit),
        maps_a_file=Job(reads_file, max_memory=limit),
        only_reserves=Job(python("room = mmap.mmap(-1, 10**9)", "time.sleep(1)"), max_memory=limit),
    )
    assert runaways(exits) == dict.fromkeys(
        ["alone", "scattered", "wakes_late", "forks_that_write"], Runaway.MEMORY
    )
    assert {exit.code for exit in exits.values() if not exit.runaway} == {0}
    assert not is_alive(int((tmp_path / "orphan").read_text()))
    assert exits["scattered"].peak_memory > limit > exits["forks_that_share"].peak_memory > 40 * MB


def test_a_kernel_without_the_sums_of_smaps_gives_the_same_weight(monkeypatch):
    with_sums = memory._weight_of(os.getpid())
    read = processes._read
    monkeypatch.setattr(processes, "_read", lambda path: b"" if "rollup" in path else read(path))
    assert abs(memory._weight_of(os.getpid()).total - with_sums.total) < with_sums.total / 2


def test_max_silence_stops_only_a_job_that_could_print_and_does_not(tmp_path):
    # The machine is paused, as far as this job and its keeper can tell.
    paused = "(sleep 1.5; kill -CONT $PPID $$) & kill -STOP $PPID $$; sleep 0.1; echo back"
    # A keeper that opens this log is stuck until the job reads it.
    os.mkfifo(tmp_path / "blocked.log")
    blocked = "echo first; sleep 1.5; head -1 blocked.log > /dev/null; sleep 0.1"
    exits = run_all(
        tmp_path,
        mute=Job("sleep 300", max_silence=0.3),
        falls_silent=Job("echo; sleep 0.1; echo; sleep 300", max_silence=0.3),
        prints_elsewhere=Job(f"exec &> file; {CHATTER}; sleep 300", max_silence=0.3),
        talks=Job(CHATTER, max_silence=1),
        complains=Job(f"{CHATTER} >&2", max_silence=1),
        past_max_log=Job(CHATTER, max_silence=1, max_log=4),
        paused=Job(paused, max_silence=1),
        blocked=Job(blocked, max_silence=1),
    )
    stopped = ["mute", "falls_silent", "prints_elsewhere"]
    assert runaways(exits) == dict.fromkeys(stopped, Runaway.SILENCE)
    assert {exit.code for exit in exits.values() if not exit.runaway} == {0}


def test_the_figures_are_the_jobs_own_under_a_keeper_that_is_reused(tmp_path):
    works = python(f'data = b"x" * {80 * MB}', "while time.process_time() < 0.2: pass")
    exits = exits_of(
        tmp_path,
        launch_of("large", Job(f"echo $PPID >> keepers; {works}")),
        launch_of("small", Job("echo $PPID >> keepers")),
        in_turn=True,
    )
    assert len(set((tmp_path / "keepers").read_text().split())) == 1
    assert 80 * MB < exits["large"].peak_memory < 120 * MB and exits["large"].cpu_seconds >= 0.2
    assert 0 < exits["small"].peak_memory < 5 * MB and 0 < exits["small"].cpu_seconds < 0.1


def test_the_figures_cover_all_processes_and_the_time_only_run(tmp_path):
    works = python("while time.process_time() < 0.2: pass", 'open("done", "w")')
    exits = run_all(
        tmp_path,
        together=Job(f"{holding(40, seconds=1.2)} & {holding(40, seconds=1.2)}; wait"),
        orphan=Job(f"(setsid {works} &); {gate('done')}"),
        staged=Job("sleep 0.1", pre="sleep 0.6", post="sleep 0.6"),
        plain=Job("sleep 0.1"),
    )
    assert exits["together"].peak_memory > 80 * MB
    assert exits["orphan"].cpu_seconds > 0.15
    assert exits["plain"].took >= 0.1 and 0 < exits["staged"].took < 0.6


def test_runaways_are_stopped_with_no_engine_and_even_with_no_keeper(site):
    begins = "echo $$ $PPID > $JOBNET_UNIT"
    site.write("grow.sh", f"{begins}; {gate('go')}; {holding(80)}")
    site.write("talk.sh", f"{begins}; until [ -e go ]; do echo; sleep 0.1; done; sleep 300")
    site.write(
        "net",
        """
        jobs.greedy = { run = ". ./grow.sh", max_memory = "50MB" }
        jobs.orphan = { run = ". ./grow.sh", max_memory = "50MB" }
        jobs.silent = { run = ". ./talk.sh", max_silence = "1s" }
        jobs.hasty = { run = "true", min_duration = "1m" }
        """,
    )
    site.serve().start("net")
    until(lambda: all(map(site.lines, ["greedy", "orphan", "silent"])))
    site.crash()
    _, orphans_keeper = site.lines("orphan")[0].split()
    os.kill(int(orphans_keeper), signal.SIGKILL)
    site.touch("go")
    kept_jobs = [site.lines(name)[0].split()[0] for name in ("greedy", "silent")]
    until(lambda: not any(map(is_alive, kept_jobs)))

    site.serve().ended("net")
    units = site.json("status", "net", code=None)["units"]
    too_large = ("failed", "stopped, as it used more than its max_memory of 50MB")
    assert (units["greedy"]["status"], units["greedy"]["reason"]) == too_large
    assert (units["orphan"]["status"], units["orphan"]["reason"]) == too_large
    assert units["silent"]["status"] == "failed" and "max_silence" in units["silent"]["reason"]
    assert units["hasty"]["status"] == "warning"
    assert site.view("net/greedy").peak_memory > 50 * MB
