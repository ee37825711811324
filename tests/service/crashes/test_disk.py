"""A real, small file system fills up under the state."""

import subprocess
from contextlib import suppress

import pytest

from engine.model.commands import Kill
from tests.harness import Site, gate, is_alive, require, require_root, until


@pytest.fixture
def small(tmp_path):
    require_root()
    (disk := tmp_path / "disk").mkdir()
    mounted = subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=3m,mode=700", "tmpfs", disk], check=False
    )
    require(mounted.returncode == 0, "the right to mount a tmpfs")
    site = Site(tmp_path, state=disk / "state")
    yield site
    try:
        site.close()
    finally:
        subprocess.run(["umount", "-l", disk], check=True)


def fill(site):
    with suppress(OSError), (site.state.parent / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


NET = f"""
jobs.a = {{ run = 'echo a >> ran; {gate("go")}; seq 100000; touch printed; exit 3', fail_above = 3 }}
jobs.b = {{ run = "echo b >> ran", after = "a" }}
jobs.long.run = "echo $$ > pid; sleep 300"
"""


def test_a_full_disk_starts_nothing_says_so_can_kill_and_recovers_by_itself(small):
    small.write("_settings", "notify = { run = 'echo \"$JOBNET_REASON\" >> told', on = 'error' }")
    small.write("net", NET)
    small.serve().start("net")
    pid = until(lambda: small.lines("ran") and small.lines("pid"))[0]
    fill(small)
    small.touch("go")
    until(lambda: "cannot write the state" in small.jobnet("health", code=None).stdout)
    assert "nothing starts" in small.jobnet("start", "net", code=3).stderr
    assert "nothing starts" in until(lambda: small.lines("told"))[0]
    small.tell(Kill(target="net/long"))
    until(lambda: not is_alive(pid))
    assert (small.lines("ran"), small.view("net/b").status) == (["a"], "waiting")
    (small.state.parent / "filler").unlink()
    small.ended("net")
    assert small.statuses("net") == {"a": "succeeded", "b": "succeeded", "long": "killed"}
    assert (small.lines("ran"), small.view("net/a").code, len(small.history())) == (
        ["a", "b"],
        3,
        1,
    )
    small.jobnet("health")
    assert "incomplete" in small.view("net/a").reason


def test_an_engine_that_starts_on_a_full_disk_says_so_and_goes_on_later(small):
    small.write("net", NET)
    small.serve().start("net")
    until(lambda: small.lines("ran"))
    small.crash()
    fill(small)
    small.touch("go")
    until((small.folder / "printed").exists)
    small.serve()
    until(lambda: "cannot write the state" in small.jobnet("health", code=None).stdout)
    (small.state.parent / "filler").unlink()
    small.reaches("net/b", "succeeded")
    assert small.lines("ran") == ["a", "b"]
