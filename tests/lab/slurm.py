"""A real Slurm: a login host with the controller, and one node. They share only a home folder."""

import re
import time
from contextlib import suppress

from tests.harness import require_program, until
from tests.lab.network import run

_CONFIGURATION = """\
ClusterName=lab
SlurmctldHost=login({login})
SlurmUser=root
AuthInfo=socket={root}/munge.socket
StateSaveLocation={root}/controller
SlurmdSpoolDir=/run/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=200
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherParams=OverMemoryKill
JobAcctGatherFrequency=1
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
ReturnToService=2
MessageTimeout=4
KillWait=5
NodeName=node NodeAddr={node} CPUs=16 RealMemory=4000
PartitionName=batch Nodes=node Default=YES
PartitionName=closed Nodes=node State=DOWN
"""


class Slurm:
    def __init__(self, lab):
        for program in ("munged", "slurmctld", "slurmd", "sbatch"):
            require_program(program)
        self.root = root = lab.root / "slurm"
        (root / "controller").mkdir(parents=True)
        self.login, self.node = (lab.host(name, home=root / "home") for name in ("login", "node"))
        self.home = root / "home"
        self.conf = root / "slurm.conf"
        self.conf.write_text(
            _CONFIGURATION.format(root=root, login=self.login.address, node=self.node.address)
        )
        run("mungekey", f"--keyfile={root}/munge.key")
        paths = [
            f"--{option}={root}/munge.{option}" for option in ("socket", "pid-file", "seed-file")
        ]
        self.login.spawn(
            "munged", "--foreground", "--force", f"--key-file={root}/munge.key", *paths
        )
        until((root / "munge.socket").exists, "munged")
        self.login.run("mount", "--bind", root, "/etc/slurm")
        self.start_controller()
        self.start_node()

    def ask(self, *argv):
        return run(*argv, env={"PATH": "/usr/bin", "SLURM_CONF": str(self.conf)}).strip()

    def _says(self, word, *argv):
        with suppress(AssertionError):
            return word in self.ask(*argv).split()
        return False

    def start_controller(self):
        self._controller = self.login.spawn("slurmctld", "-D", SLURM_CONF=str(self.conf))
        until(lambda: self._says("UP", "scontrol", "ping"), "slurmctld")

    def stop_controller(self):
        self.ask("scontrol", "shutdown", "slurmctld")
        self._controller.wait(30)

    def start_node(self):
        self.node.spawn("slurmd", "-D", SLURM_CONF=str(self.conf))
        until(lambda: self._says("idle", "sinfo", "-h", "-p", "batch", "-o", "%T"), "slurmd")

    def restart_node(self):
        self.node.power_off()
        # By itself the controller would take minutes to give the node up.
        self.ask("scontrol", "update", "NodeName=node", "State=DOWN", "Reason=Not responding")
        self.node.boot()
        self.start_node()

    def shorten(self, job):
        """Returns when its time limit now runs out. To sbatch, the shortest limit is a minute."""
        self.ask("scontrol", "update", f"JobId={job}", "EndTime=now+1")
        return time.time() + 1

    def time_for_questions(self, count):
        """The seconds until the controller has been asked so often for one user's jobs."""

        def asked():
            time.sleep(0.2)  # each look is a process
            return int(re.search(r"REQUEST_JOB_USER_INFO .*?count:(\d+)", self.ask("sdiag"))[1])

        began, before = time.monotonic(), asked()
        until(lambda: asked() >= before + count, "the questions")
        return time.monotonic() - began

    def active(self):
        return self.ask("squeue", "-h", "-o", "%A").split()
