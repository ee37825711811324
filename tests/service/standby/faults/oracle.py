"""The promises that sharing a state adds. Each function yields its violations."""

from collections import Counter

from tests.service.crashes.faults.oracle import differences


def only_the_holder_commits(cluster):
    """By the database's own notes. A commit that is sent again has the number of the last."""
    names = {machine.address: machine.name for machine in cluster.machines}
    for commit in cluster.commits():
        sender = names[commit.sender]
        if sender != commit.holder or not commit.is_held:
            yield f"two engines: {sender} made commit {commit.number} outside a term of its own"
        elif commit.number not in (commit.before, commit.before + 1):
            yield f"two engines: {sender} made commit {commit.number} after {commit.before}"


def nothing_was_taken_for_a_restore(cluster):
    if cluster.sql("SELECT FROM jobnet_head WHERE doubt <> '' OR restored > 'epoch'"):
        yield "spurious freeze: the database has lost nothing, and was doubted"


def each_scheduled_start_runs_once(evidence, times):
    ran = Counter(
        evidence.views[run.generation].scheduled
        for run in evidence.runs
        if run.unit == "strike" and run.generation in evidence.views
    )
    yield from differences("the scheduled start at", Counter(map(float, times)), ran)
