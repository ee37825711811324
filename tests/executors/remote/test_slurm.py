"""Jobs under a real Slurm. Each test runs several at once, since every one takes seconds."""

import time

import pytest

from engine.executors.agent.batch import Ending
from engine.executors.slurm.verdict import ENDED_STATES, verdict
from engine.model.commands import Kill
from tests.executors.running import stalls
from tests.harness import JOBNET, gate, until
from tests.hurried import hurry
from tests.lab.network import files_holding


@pytest.fixture
def site(site, lab, slurm):
    site.write(
        "_settings",
        f"""
        clusters.hpc.via = "login"
        clusters.hpc.partition = "batch"
        clusters.hpc.options = ["--comment=it's $(touch x)"]
        clusters.small = {{ via = "login", options = ["--mem=40M"] }}
        clusters.closed = {{ via = "login", partition = "closed" }}
        clusters.wrong = {{ via = "login", partition = "nonesuch" }}
        hosts.login = {{ ssh = "{slurm.login.address}", ssh_options = {lab.ssh_options()} }}
        """,
    )
    return hurry(site)


def slurm_id(site, target, state="running"):
    def seen():
        words = site.view(target).reason.replace(":", "").split()
        return words[:2] == ["Slurm", "job"] and words[4] == state and words[2]

    return until(seen, lambda: site.view(target))


def test_jobs_are_submitted_followed_and_stopped_and_each_end_is_named(site, slurm):
    patient = f"trap 'exit 0' TERM; touch $JOBNET_UNIT; {gate('$JOBNET_UNIT.go')} & wait"
    site.write(
        "copied.sh", f'echo "$HOSTNAME $PWD $WORD $TOKEN"; {gate("go")}; echo A=1 >> $JOBNET_OUTPUT'
    )
    site.write(
        "net",
        f"""
        params.WORD = "it's $(touch x)"
        defaults = {{ on = "hpc", kill_grace = "0.2s" }}
        jobs.fine.run = "bash copied.sh"
        jobs.fine.files = "copied.sh"
        jobs.fine.secrets.TOKEN.env = "ENGINE_TOKEN"
        jobs.next = {{ after = ["fine", "step"], run = "echo $A $B; exit 255" }}
        jobs.step.run = "srun hostname | tee made"
        jobs.step.capture.B = "^(no.*)$"
        jobs.step.require_file = "made"
        jobs.slow = {{ run = "trap 'exit 0' TERM; sleep 300 & wait", timeout = "5s" }}
        jobs.killed.run = "trap '' TERM; setsid sleep 301 & sleep 302"
        jobs.cancelled.run = "{patient}"
        jobs.time_limit.run = "{patient}"
        jobs.greedy.on = "small"
        jobs.greedy.run = ["python3", "-c", "import time; x = b'x' * 10**8; time.sleep(300)"]
        jobs.silent = {{ run = "sleep 300", max_silence = "1s" }}
        jobs.large = {{ run = "(head -c 60M /dev/zero; sleep 300) | tail", max_memory = "30MB" }}
        jobs.pending = {{ on = "closed", run = "touch ran" }}
        jobs.overdue = {{ on = "closed", run = "touch ran", timeout = "3s" }}
        jobs.refused = {{ on = "wrong", run = "touch ran" }}
        """,
    )
    site.serve(ENGINE_TOKEN="hunter2-secret").start("net")
    until(lambda: (slurm.home / "time_limit").exists() and (slurm.home / "cancelled").exists())
    limit = slurm.shorten(slurm_id(site, "net/time_limit"))
    slurm.ask("scancel", slurm_id(site, "net/cancelled"))

    until(lambda: site.log("net/fine") == f"node {slurm.home} it's $(touch x) ***\n".encode())
    assert not files_holding("hunter2-secret", slurm.root, site.state)
    shown = [
        *slurm.login.commands().values(),
        *slurm.node.commands().values(),
        slurm.ask("scontrol", "show", "job"),
    ]
    assert "hunter2-secret" not in "".join(shown)
    slurm.login.touch("go")
    slurm_id(site, "net/pending", "pending")
    assert site.view("net/pending").reason.endswith("is pending: PartitionDown")
    listed = {row["name"]: row for row in site.json("hosts")}
    assert (listed["hpc"]["cpus"], listed["wrong"]["reachable"]) == (16, False)
    assert listed["hpc"]["running"] > 0
    for unit in ("pending", "killed"):
        site.tell(Kill(target=f"net/{unit}"))
    # Slurm looks for overdue jobs only twice a minute, but one that ends late gets TIMEOUT too.
    until(lambda: time.time() > limit + 1)
    slurm.login.touch("time_limit.go")

    ends = {unit.path: (unit.status, unit.reason) for unit in site.ended("net").units}
    assert ends == {
        "fine": ("succeeded", ""),
        "next": ("failed", "exit 255"),
        "step": ("succeeded", ""),
        "slow": ("failed", "timed out after 5s"),
        "killed": ("killed", "killed by root"),
        "cancelled": ("failed", "it was cancelled in Slurm"),
        "time_limit": ("failed", "Slurm's time limit was reached"),
        "greedy": ("failed", "it ran out of memory under Slurm"),
        "silent": ("failed", ends["silent"][1]),
        "large": ("failed", ends["large"][1]),
        "pending": ("killed", "killed by root"),
        "overdue": ("failed", "timed out after 3s"),
        "refused": ("failed", ends["refused"][1]),
    }
    assert "max_silence" in ends["silent"][1] and "max_memory" in ends["large"][1]
    assert site.view("net/large").peak_memory > 30 * 10**6
    assert ends["refused"][1].startswith("sbatch: invalid partition specified: nonesuch; ")
    assert (site.log("net/next"), site.view("net/next").host) == (b"1 node\n", "hpc")
    until(lambda: not slurm.active() and not slurm.login.scratch(), slurm.login.scratch)
    assert not slurm.node.commands() and not {"ran", "x"} & {
        path.name for path in slurm.home.iterdir()
    }


def test_jobs_are_found_again_after_the_engine_and_the_controller_restart(site, slurm):
    run = f"echo $JOBNET_NAME >> runs; echo before; {gate('go')}; echo after; exit 7"
    for name in ("early", "late"):
        job = f'{{ on = "hpc", run = "{run}", post = "echo $JOBNET_CODE" }}'
        site.write(name, f'stall_after = "1ms"\njobs.a = {job}')
    site.serve().start("early")
    slurm_id(site, "early/a")
    until(lambda: site.log("early/a"))
    assert stalls(site) == []  # that Slurm runs it is news, and no trouble
    slurm.stop_controller()
    try:
        site.start("late")
        until(lambda: "Slurm does not answer" in site.view("early/a").reason)
        until(lambda: "Unable to contact slurm controller" in site.view("late/a").reason)
        until(lambda: len(stalls(site)) == 2, lambda: stalls(site))
        site.crash()
        for submitted in slurm.home.glob(".jobnet/*/*/submitted"):  # as if sbatch had not come back
            submitted.unlink()
        slurm.login.touch("go")
    finally:
        slurm.start_controller()
    site.serve()
    for name in ("early", "late"):
        assert (site.reaches(f"{name}/a", "failed").code, site.log(f"{name}/a")) == (
            7,
            b"before\nafter\n7\n",
        )
    assert slurm.login.lines("runs") == ["early", "late"]


def test_pending_jobs_share_each_question_to_slurm_and_outlast_a_cut_and_the_engine(site, slurm):
    site.command = [JOBNET]  # with its true pauses
    names = [f"j{number}" for number in range(8)]
    run = "echo $JOBNET_UNIT | tee -a runs"
    site.write(
        "net", "".join(f'jobs.{name} = {{ on = "closed", run = "{run}" }}\n' for name in names)
    )
    site.serve().start("net")
    ids = [slurm_id(site, f"net/{name}", "pending") for name in names]
    # The pauses are of two seconds, then four. Eight jobs that each asked would take under two.
    assert slurm.time_for_questions(2) > 3.5

    slurm.login.cut()
    until(lambda: "cannot reach login" in site.view("net/j0").reason)
    site.crash()
    slurm.ask("scontrol", "update", f"JobId={','.join(ids)}", "Partition=batch")
    until(lambda: not slurm.active())
    slurm.login.mend()
    hurry(site).serve().reaches("net", "succeeded")
    assert sorted(slurm.login.lines("runs")) == names
    assert [site.log(f"net/{name}").decode().strip() for name in names] == names


def test_a_job_whose_node_restarts_is_unknown_and_is_not_requeued(site, slurm):
    site.write("net", 'jobs.a = { on = "hpc", run = "echo >> runs; echo before; sleep 300" }')
    site.serve().start("net")
    until(lambda: site.log("net/a") == b"before\n")
    slurm.restart_node()
    assert "Slurm reports a node failure" in site.reaches("net/a", "unknown").reason
    assert slurm.login.lines("runs") == [""] and not slurm.active()


def test_without_via_this_machine_submits_and_keeps_its_environment(site, slurm):
    site.write("_settings", "[clusters.hpc]")
    path = site.write("net", 'jobs.a = { on = "hpc", run = "echo $HOSTNAME ${ONLY_HERE-unset}" }')
    site.env |= {"SLURM_CONF": str(slurm.conf), "ONLY_HERE": "1"}
    site.jobnet("run", path, env=site.env | {"HOME": str(slurm.home)})
    assert site.jobnet("log", "net/a").stdout == "node unset\n"
    assert not slurm.login.scratch()

    unshared = site.root / "home"
    unshared.mkdir()
    site.jobnet("run", path, env=site.env | {"HOME": str(unshared)}, code=1)
    assert (
        "the home folder of the host that submits"
        in site.json("status", "net")["units"]["a"]["reason"]
    )


@pytest.mark.parametrize(
    ("state", "said", "error"),
    [
        ("", "", None),
        (
            "",
            "slurmstepd: error: *** JOB 5 ON n CANCELLED AT 2027-01-05T03:00:00 "
            "DUE TO TIME LIMIT ***",
            "time limit",
        ),
        ("", "slurmstepd: error: Detected 1 oom-kill event(s) in StepId=5.batch.", "out of memory"),
        ("OUT_OF_MEMORY", "", "out of memory"),
        ("PREEMPTED", "", "preempted"),
        ("NODE_FAIL", "", None),
    ],
)
def test_an_exit_0_counts_unless_slurm_stopped_the_job_even_if_slurm_has_forgotten(
    state, said, error
):
    result = verdict(state, Ending(withdrawn=False, result={"code": 0}, said=said, cancelled=""))
    assert error in result["error"] if error else result == {"code": 0}


def test_a_job_that_a_federation_has_revoked_has_ended():
    assert "REVOKED" in ENDED_STATES
    result = verdict("REVOKED", Ending(withdrawn=True, result=None, said="", cancelled=""))
    assert result == {"error": "it never started: Slurm revoked it", "never_ran": True}


def test_signals_suspension_the_logins_variables_and_a_silent_squeue(site, slurm):
    (slurm.home / ".bashrc").write_text("export SBATCH_WAIT=1 SBATCH_ARRAY_INX=1-2\n")
    waits = f"touch $JOBNET_UNIT; {gate('go')}"
    site.write(
        "net",
        f"""
        defaults = {{ on = "hpc", retry = {{ count = 1, delay = "0s", on_unknown = true }} }}
        jobs.warned.run = "trap 'echo warned' USR1; {waits}"
        jobs.wrapped = {{ run = "trap 'echo warned' USR1; {waits}", pre = "true" }}
        jobs.suspended.run = "{waits}"
        [jobs.captures]
        run = 'echo "$PIN n=7"; seq 100000'
        capture.N = '^\\d+ n=(\\d)'
        secrets.PIN.env = "PIN"
        max_log = "10KB"
        [jobs.use]
        after = "captures"
        on = ""
        run = "echo $N"
        """,
    )
    site.serve(PIN="4711").start("net")
    ids = {name: slurm_id(site, f"net/{name}") for name in ("warned", "wrapped", "suspended")}
    until(lambda: all((slurm.home / name).exists() for name in ids))
    for name in ("warned", "wrapped"):  # as `--signal=B:USR1` does before the time limit
        slurm.ask("scancel", "--batch", "--signal=USR1", ids[name])
    until(lambda: all(b"warned\n" in site.log(f"net/{name}") for name in ("warned", "wrapped")))

    slurm.ask("scontrol", "suspend", ids["suspended"])
    with slurm.login.without_its_user():
        site.tell(Kill(target="net/suspended"))
        until(
            lambda: "Slurm does not answer: squeue: Invalid user" in site.view("net/warned").reason
        )
    slurm.login.touch("go")

    ends = {unit.path: (unit.status, unit.attempts) for unit in site.ended("net").units}
    assert ends.pop("suspended") == ("killed", 1)
    assert set(ends.values()) == {("succeeded", 1)} and site.log("net/use") == b"7\n"
