"""A job's claim is removed or emptied while no engine runs. The job never runs twice."""

import shutil

import pytest

from engine.model.commands import Kill
from tests.harness import gate, is_alive, until

NAMES = ("goes_on", "ends_meanwhile", "is_killed")
WORK = f"echo $$ $PPID >> $JOBNET_UNIT; exec env -i bash -c '{gate('$0.go')}' $JOBNET_UNIT"


def remove_claims(spool):
    for path in spool.iterdir():
        if not path.suffix:
            path.unlink()


def empty_all(spool):
    for path in spool.iterdir():
        path.write_bytes(b"")


@pytest.mark.parametrize("damage", [remove_claims, empty_all, shutil.rmtree])
def test_a_job_without_its_claim_is_followed_to_its_end_and_not_started_again(site, damage):
    site.write("net", "".join(f'jobs.{name}.run = "{WORK}"\n' for name in NAMES))
    site.serve().start("net")
    until(lambda: all(map(site.lines, NAMES)))
    site.crash()
    site.touch("ends_meanwhile.go")
    _, its_keeper = site.lines("ends_meanwhile")[0].split()
    until(lambda: not is_alive(its_keeper))
    damage(site.state / "spool")

    site.serve()
    assert (
        "claim file was removed or damaged" in site.reaches("net/ends_meanwhile", "unknown").reason
    )
    site.tell(Kill(target="net/is_killed"))
    site.reaches("net/is_killed", "killed")
    job, _ = site.lines("is_killed")[0].split()
    assert not is_alive(job)

    assert site.view("net/goes_on").status == "running"
    site.touch("goes_on.go")
    # Its keeper still has the file that was emptied, and writes the true result there.
    site.reaches("net/goes_on", "succeeded" if damage is empty_all else "unknown")
    assert [len(site.lines(name)) for name in NAMES] == [1, 1, 1]
