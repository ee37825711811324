"""What an exit and a report tell the core, with real keepers and no engine."""

import json
import signal
import time
from contextlib import closing

from msgspec.structs import replace

from engine.executors import launches
from engine.executors.agent.processes import boot_id
from engine.executors.agent.request import Account, Request
from engine.model.events import PathSpec
from engine.model.unit_state import Process
from engine.model.units import Job, Secret
from tests.executors.launching import exits_of, launch_of


def test_an_exit_says_whether_the_job_surely_never_ran(tmp_path):
    never_ran = [
        launch_of("no_program", Job(("no-such-program",))),
        launch_of("no_cwd", Job("true", cwd=PathSpec("nowhere"))),
        launch_of("no_stdin", Job("true", stdin=PathSpec("nothing"))),
        launch_of("unset", Job(("echo", "${NONE}"))),
        launch_of("bad_launch", Job("true"), error="a parameter is unusable"),
        launch_of("killed_first", Job("true"), killed=True),
        launch_of("pre_fails", Job("true", pre="false")),
        launch_of("pre_hangs", Job("true", pre="sleep 99"), timeout=0.2),
    ]
    may_have_run = [
        launch_of("fine", Job("true")),
        launch_of("fails", Job("exit 127")),
        launch_of("dies", Job("kill -9 $$", pre="true")),
        launch_of("hangs", Job("sleep 99"), timeout=0.2),
        launch_of("post_fails", Job("true", post="false")),
        launch_of("rebooted", Job("true"), process=Process("rebooted", "an earlier boot")),
    ]
    expected = {launch.process.token: launch in never_ran for launch in never_ran + may_have_run}
    for _ in ("launched", "adopted"):
        exits = exits_of(tmp_path, *never_ran, *may_have_run)
        assert {token: exit.never_ran for token, exit in exits.items()} == expected


def test_only_refused_output_of_a_job_that_ended_well_forbids_a_retry(tmp_path):
    unended = 'echo "LIST<<END" >> "$JOBNET_OUTPUT"'
    exits = exits_of(
        tmp_path,
        launch_of("name", Job('echo PATH=. >> "$JOBNET_OUTPUT"')),
        launch_of("unended", Job(unended)),
        launch_of("cut_short", Job(f"{unended}; false")),
        launch_of("no_match", Job("true", capture={"A": "(a)"})),
        launch_of(
            "older", Job('echo "day=1$NONE" >> "$JOBNET_OUTPUT"', ("sh", "-c"), any_output=True)
        ),
    )
    assert {token for token, exit in exits.items() if exit.bad_output} == {"name", "unended"}
    assert (exits["name"].writes, exits["older"].writes) == ({}, {"day": "1"})


def test_relative_paths_start_from_the_generations_own_folder(tmp_path):
    (tmp_path / "release").mkdir()
    exits_of(tmp_path, launch_of("a", Job("touch here"), folder=str(tmp_path / "release")))
    assert (tmp_path / "release/here").exists()


def test_a_job_that_ended_in_time_is_neither_timed_out_nor_killed_afterwards(tmp_path):
    # It stops its own keeper, as a suspended machine would, until its timeout has passed.
    sleeps = f"kill -{signal.SIGSTOP:d} $PPID; (sleep 1; kill -CONT $PPID) > /dev/null 2>&1 &"
    launch = launch_of("a", Job(f"sleep 0.05; {sleeps}"), timeout=0.7)
    began = time.time()
    first = exits_of(tmp_path, launch)["a"]
    adopted = exits_of(tmp_path, replace(launch, killed=True))["a"]
    assert (first.code, first.timed_out, first.killed) == (0, False, False)
    assert adopted == first and first.ended > began


def test_values_whose_file_is_removed_before_an_engine_reads_it_fail_the_job(tmp_path):
    both = launch_of("wrote", Job('echo A=1 >> "$JOBNET_OUTPUT"')), launch_of("silent", Job("true"))
    exits_of(tmp_path, *both)
    for output in tmp_path.glob("spool/*.out"):
        output.unlink()
    exits = exits_of(tmp_path, *both)
    assert "cannot be read" in exits["wrote"].unmet and not exits["silent"].unmet
    (tmp_path / "spool/wrote.out").touch()
    assert "has been emptied" in exits_of(tmp_path, *both)["wrote"].unmet


def test_claims_of_version_1_are_taken_up(tmp_path):
    """It had no launch record, no transcript, and an empty file for a fresh claim."""
    spool = tmp_path / "spool"
    spool.mkdir()
    for name in ("ended.out", "unclaimed", "unclaimed.out", "emptied", "emptied.out"):
        (spool / name).touch()
    header = f'{{"version": 1, "boot": "{boot_id()}", "pid": 1, "start": "1", "began": 1.0}}'
    (spool / "ended").write_text(header.ljust(512) + '{"code": 3, "ended": 5.0}'.ljust(3584))
    (spool / "ended.out").write_text("A=1\n")
    (tmp_path / "ended.log").write_text("n=7\n")
    (tmp_path / "emptied.log").write_text("it ran\n")

    job = Job("echo n=8 | tee -a runs", capture={"N": r"n=(\d)"})
    exits = exits_of(
        tmp_path, *(launch_of(name, job) for name in ("ended", "unclaimed", "emptied"))
    )
    assert (exits["ended"].code, exits["ended"].writes) == (3, {"A": "1", "N": "7"})
    assert (exits["ended"].took, exits["ended"].peak_memory) == (None, None)
    assert exits["unclaimed"].writes == {"N": "8"} and exits["emptied"].lost
    assert (tmp_path / "runs").read_text() == "n=8\n"


def test_the_launch_record_stays_small_and_keeps_what_is_under_way(tmp_path):
    path = tmp_path / "launches"
    with closing(launches.Launches(path)) as record:
        record.add("long-running")
        for number in range(10_050):
            record.add(f"short-{number}")
            record.discard(f"short-{number}")
    with path.open("a") as file:
        file.write("\ncut-short")
    reread = launches.Launches(path)
    assert "long-running" in reread and "cut-short" not in reread and path.stat().st_size < 2000


def test_a_keeper_that_is_reused_gives_a_job_nothing_of_the_one_before(tmp_path):
    (tmp_path / "key").write_text("hunter2")
    (tmp_path / "sub").mkdir()
    (tmp_path / "in").write_text("input\n")
    shows = 'echo "${KEY-none} ${GONE-none} $SAME $NEW ${PWD##*/} hunter2"; cat'
    unusual = Job(
        shows,
        cwd=PathSpec("sub"),
        stdin=PathSpec("in"),
        secrets={"KEY": Secret(file=PathSpec("key"))},
        post="true",
    )
    exits_of(
        tmp_path,
        launch_of("killed", Job(shows), killed=True),
        launch_of("first", unusual, variables={"GONE": "1", "SAME": "s", "NEW": "1"}),
        launch_of("second", Job(shows), variables={"SAME": "s", "NEW": ""}),
        in_turn=True,
    )
    assert (tmp_path / "first.log").read_text() == "*** 1 s 1 sub ***\ninput\n"
    assert (tmp_path / "second.log").read_text() == f"none none s  {tmp_path.name} hunter2\n"


def test_a_variable_that_has_not_changed_is_not_sent_to_a_keeper_again():
    stores = "store\n" * 10_000
    first = Request("a", env={"STORES": stores, "STORE": "1", "GONE": ""})
    second = Request("b", env={"STORES": stores, "STORE": "2"}, user=Account(1, 1, [1]))
    sent = json.dumps(second.changes_since(first))
    assert len(sent) < 100 and first.with_changes(json.loads(sent)) == second
