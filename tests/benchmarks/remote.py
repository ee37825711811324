"""Jobs on the lab's hosts, beside a bare `ssh host true` on an open connection. Needs root."""

import subprocess
from contextlib import closing, contextmanager

import pytest

from tests.benchmarks.figures import Figure, timed
from tests.harness import Site, until
from tests.lab.network import Lab

JOBS = 200


def measure(scratch):
    try:
        lab = Lab(hidden=scratch)
    except pytest.skip.Exception as lack:
        yield Figure("Jobs on other hosts", f"not measured: it {lack}")
        return
    with closing(lab), lab.entered(), closing(Site(scratch)) as site:
        hosts = [lab.host(name) for name in ("db1", "db2", "db3")]
        _write_jobnets(site, lab, hosts)
        site.serve()
        with _multiplexed(lab, hosts[0], scratch) as ssh:
            bare = timed(lambda: _run_bare_jobs(ssh))
        yield Figure("A bare multiplexed `ssh host true`", f"{1000 * bare / JOBS:.1f} ms")
        works = {
            "spread": f"{JOBS} jobs spread over three hosts, with the logins",
            "chain": f"A chain of {JOBS} jobs on one host",
        }
        for name, work in works.items():
            took = timed(lambda name=name: site.jobnet("start", name, "--wait"))
            yield Figure(
                work, f"{took:.1f} s, {1000 * took / JOBS:.1f} ms a job, {took / bare:.1f}x ssh"
            )
        assert {unit.host for unit in site.view("spread").units} == {host.name for host in hosts}


def _write_jobnets(site, lab, hosts):
    workgroup = 'workgroups.etl.hosts = ["db1", "db2", "db3"]\n'
    site.write("_settings", workgroup + lab.settings(*hosts))
    job = 'run = ["sh", "-c", "true"]'
    chain = []
    spread = []
    predecessors = []
    for number in range(JOBS):
        chain.append(f'jobs.j{number} = {{ on = "db1", {job}, after = {predecessors} }}')
        spread.append(f'jobs.j{number} = {{ on = "etl", {job} }}')
        predecessors = [f"j{number}"]
    site.write("chain", "\n".join(chain))
    site.write("spread", "\n".join(spread))


def _run_bare_jobs(ssh):
    for _ in range(JOBS):
        subprocess.check_call([*ssh, "true"], stdin=subprocess.DEVNULL)


@contextmanager
def _multiplexed(lab, host, scratch):
    """Keep a master connection open, and yield the ssh command that uses it."""
    ssh = ["ssh", *lab.ssh_options(f"-oControlPath={scratch}/master"), host.address]
    with subprocess.Popen([ssh[0], "-MN", *ssh[1:]], stdin=subprocess.DEVNULL) as master:
        try:
            until((scratch / "master").exists, "the master connection")
            yield ssh
        finally:
            master.terminate()
