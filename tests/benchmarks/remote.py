"""Jobs on the lab's hosts, beside a bare `ssh host true` over a connection that is already open. Needs root."""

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
        site.write(
            "_settings", 'workgroups.etl.hosts = ["db1", "db2", "db3"]\n' + lab.settings(*hosts)
        )
        job = 'run = ["sh", "-c", "true"]'
        chain = (
            f'jobs.j{n} = {{ on = "db1", {job}, after = {[f"j{n - 1}"] if n else []} }}\n'
            for n in range(JOBS)
        )
        site.write("chain", "".join(chain))
        site.write("spread", "".join(f'jobs.j{n} = {{ on = "etl", {job} }}\n' for n in range(JOBS)))
        site.serve()

        with _multiplexed(lab, hosts[0], scratch) as ssh:
            bare = timed(
                lambda: [
                    subprocess.check_call([*ssh, "true"], stdin=subprocess.DEVNULL)
                    for _ in range(JOBS)
                ]
            )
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


@contextmanager
def _multiplexed(lab, host, scratch):
    ssh = ["ssh", *lab.ssh_options(f"-oControlPath={scratch}/master"), host.address]
    with subprocess.Popen([ssh[0], "-MN", *ssh[1:]], stdin=subprocess.DEVNULL) as master:
        try:
            until((scratch / "master").exists, "the master connection")
            yield ssh
        finally:
            master.terminate()
