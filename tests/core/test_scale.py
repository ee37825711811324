"""Large flows run whole, and the work for each step does not grow with them."""

import sys
from random import Random

from engine.core.flow import readiness
from engine.model.commands import Rerun


def count_steps(monkeypatch):
    steps = [0]
    consider = readiness._consider

    def counted(flow, unit):
        steps[0] += 1
        consider(flow, unit)

    monkeypatch.setattr(readiness, "_consider", counted)
    return steps


def test_a_chain_of_ten_thousand_needs_no_recursion_and_no_rescan(sim, monkeypatch):
    count = 10_000
    assert sys.getrecursionlimit() < count
    lines = (f'jobs.j{n} = {{ run = "x", after = "j{n - 1}" }}' for n in range(1, count))
    sim.define("net", 'jobs.j0.run = "x"\n' + "\n".join(lines))
    steps = count_steps(monkeypatch)
    sim.start("net")
    sim.finish("net/j0", 1)
    sim.do(Rerun(target="net"))
    rows = sim.store.connection.total_changes
    for n in range(count):
        sim.exit(next(iter(sim.running)), code=0, writes={"N": str(n)})
    assert sim.view("net").status == "succeeded"
    assert steps[0] < 10 * count and sim.store.connection.total_changes - rows < 6 * count


def test_hundreds_of_predecessors_to_one_job(sim, monkeypatch):
    random, count = Random(1), 1000
    after = {n: random.sample(range(n), min(n, 400 if n % 100 == 99 else 2)) for n in range(count)}
    sim.define(
        "net",
        "\n".join(
            f'jobs.j{n} = {{ run = "x", after = {[f"j{m}" for m in ms]} }}'
            for n, ms in after.items()
        ),
    )
    steps = count_steps(monkeypatch)
    sim.start("net")
    sim.finish_all()
    place = {int(path[1:]): position for position, path in enumerate(sim.ran())}
    assert len(place) == count and all(place[m] < place[n] for n, ms in after.items() for m in ms)
    assert steps[0] < 3 * (count + sum(map(len, after.values())))
