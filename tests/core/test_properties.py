"""Random jobnets under random results, operators and restarts. The rules are checked after every step."""

from collections import Counter
from contextlib import suppress
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.core.flow import Flow
from engine.core.world import World
from engine.model import commands as c
from engine.model.errors import JobnetError
from engine.model.status import ENDED, ENDED_WELL, RECOVERABLE, SUCCESSFUL, Status
from tests.random_jobnets import SETTINGS, random_jobnet
from tests.sim import Sim

TALLIES = (
    "open_needs",
    "blocking_needs",
    "open_covers",
    "failed_covers",
    "open_children",
    "frozen",
)


class Night:
    def __init__(self, folder, seed):
        self.random = random = Random(seed)
        self.text, self.tables = random_jobnet(random, max_running=random.choice([1, 2]))
        self.sim = Sim(folder).define("_settings", SETTINGS).define("net", self.text)
        self.targets = [self.sim.start("net") for _ in range(random.randint(1, 3))]
        self.paths = ["", *self.sim.statuses(self.targets[0])]
        self.story = []
        self.finished = set()  # jobs that have ended well, and that nobody has asked for again
        self.seen = set()  # generations that have been rerun or marked
        self.check()

    def table(self, path):
        table = self.tables
        for name in filter(None, path.split("/")):
            table = table["jobs"][name]
        return table

    def around(self, path):
        parts = path.split("/")
        return ["/".join(parts[:n]) for n in range(len(parts))]

    def is_recovery(self, path):
        table, prefix = self.table(path), path[: path.rfind("/") + 1]
        return "recovers" in table or any(
            self.is_recovery(prefix + name) for name in table.get("after", ())
        )

    def step(self):
        sim, random = self.sim, self.random
        roll = random.random()
        if roll < 0.5 and sim.running:
            self.end_a_job(
                random.choice(list(sim.running)), random.choice([0, 0, 0, 0, 1, 2, 7, None])
            )
        elif roll < 0.58 and sim.watching:
            key = random.choice(list(sim.watching))
            self.story.append(("occur", sim.target_of(key)))
            sim.occur(key)
        elif roll < 0.66:
            self.story.append(("advance", seconds := random.choice([6, 60])))
            sim.advance(seconds)
        elif roll < 0.7:
            self.story.append("restart")
            sim.restart()
        else:
            self.operate()
        self.check()

    def end_a_job(self, key, code):
        target = self.sim.target_of(key)
        self.story.append(("exit", target, code))
        writes = {"X": target} if self.random.random() < 0.3 else {}
        self.sim.exit(
            key, **({"lost": "lost"} if code is None else {"code": code, "writes": writes})
        )

    def operate(self):
        random, generation = self.random, self.random.choice(self.targets)
        path = random.choice(["", random.choice(self.paths), random.choice(self.paths)])
        target, operator = f"{generation}/{path}", c.Operator("op")
        command = random.choice(
            [
                *(
                    kind(target=target)
                    for kind in (c.Hold, c.Release, c.Release, c.Kill, c.Interrupt, c.Skip)
                ),
                *(kind(target=target) for kind in (c.Approve, c.Reject, c.Rerun)),
                c.Skip(True, target=target),
                c.Delay(random.choice([10.0, None]), target=target),
                c.Mark(
                    random.choice([Status.SUCCEEDED, Status.WARNING, Status.FAILED]), target=target
                ),
                *(
                    c.Rerun(way, random.random() < 0.5, random.random() < 0.2, target=target)
                    for way in c.RerunMode
                ),
            ]
        )
        if isinstance(command, c.Rerun) and self.sim.running and random.random() < 0.3:
            own = random.choice(list(self.sim.running.values())).built_ins
            operator = c.Operator(
                "job", caller=c.Caller("net", int(own["JOBNET_GENERATION"]), own["JOBNET_UNIT"])
            )
        before = [self.sim.view(one) for one in self.targets]
        try:
            self.sim.do(command, operator)
        except JobnetError:
            assert [self.sim.view(one) for one in self.targets] == before, (
                f"{command} was refused, and changed things"
            )
            return
        self.story.append((command, operator.caller))
        if isinstance(command, c.Rerun | c.Mark):
            self.finished = {one for one in self.finished if not one.startswith(f"{generation}/")}
            self.seen.add(generation)

    def check(self):
        sim = self.sim
        self.check_store()
        for target in sim.launched:
            self.check_launch(target)
        sim.launched.clear()
        jobs = [launch.job for launch in sim.running.values()]
        pools = Counter(pool for job in jobs for pool in job.pools)
        assert len(jobs) <= 3 and pools["a"] <= 1 and pools["b"] <= 2
        assert len({key.generation for key in sim.running}) <= self.tables["max_running"]
        for target in self.targets:
            self.check_generation(target)

    def check_store(self):
        sim = self.sim
        for target in self.targets:
            flow, _ = sim.desk.find(target, c.Operator(""))
            stored = sim.store.numbered("net", flow.generation.number)
            reloaded = Flow(World(0), stored, flow.graph, sim.store.units(stored.id))
            assert (stored, reloaded.states) == (flow.generation, flow.states)
            assert [getattr(reloaded, name) for name in TALLIES] == [
                getattr(flow, name) for name in TALLIES
            ]

    def check_launch(self, target):
        generation, _, path = target.partition("/")
        view = self.sim.view(generation)
        units = {unit.path: unit for unit in view.units}
        in_chain = any(self.table(outer).get("chain") for outer in self.around(path))
        assert in_chain or target not in self.finished, f"{target} ran twice"
        assert not view.held and not any(
            units[one].held for one in (*self.around(path)[1:], path)
        ), f"{target} is held"
        # A jobnet that is already running goes on when something before it is rerun alone, or marked.
        for one in (path, *(() if generation in self.seen else self.around(path)[1:])):
            table, prefix = self.table(one), one[: one.rfind("/") + 1]
            for name in table.get("after", ()):
                before = [name, *(self.table(prefix + name).get(key) for key in ("then", "else"))]
                assert all(units[prefix + x].status in ENDED_WELL for x in before if x), (
                    f"{target} overtook {name}"
                )
            if "recovers" in table and units[path].attempts == 1:
                assert any(units[prefix + name].status in RECOVERABLE for name in table["recovers"])

    def check_generation(self, target):
        view = self.sim.view(target)
        units = {unit.path: unit for unit in view.units}
        for path, unit in (("", view), *units.items()):
            assert unit.status in ENDED_WELL or unit.reason, (
                f"{target}/{path} is {unit.status} for no reason"
            )
            assert "waits for an engine" not in unit.reason, f"{target}/{path} is stuck"
            table, prefix = self.table(path), f"{path}/" if path else ""
            inside = [units[prefix + name] for name in table.get("jobs", ())]
            if unit.status in ENDED and (path or view.has_ended):
                assert all(one.status in ENDED for one in inside), (
                    f"{target}/{path} ended before its contents"
                )
            if unit.status in SUCCESSFUL and inside and "passed over" not in unit.reason:
                ordinary = [one for one in inside if not self.is_recovery(one.path)]
                reached_end = unit.end_state not in (None, "success")
                assert reached_end or all(one.status in ENDED_WELL for one in ordinary), (
                    f"{target}/{path} hides work"
                )
            if (
                "run" in table
                and unit.status in SUCCESSFUL
                and not self.sim.desk.find(target, c.Operator(""))[0].frozen
            ):
                assert unit.attempts or "marked" in unit.reason or "passed over" in unit.reason
                self.finished.add(f"{target}/{path}")

    def let_all_end(self):
        sim = self.sim
        for _ in range(600):
            if all(sim.view(target).has_ended for target in self.targets):
                return
            for target in self.targets:
                view = sim.view(target)
                for path, unit in (("", view), *((one.path, one) for one in view.units)):
                    for kind in (c.Release,) * unit.held + (c.Approve,) * unit.reason.startswith(
                        "needs approval"
                    ):
                        with suppress(JobnetError):
                            sim.do(kind(target=f"{target}/{path}"))
                        self.check()
            while sim.running:
                self.end_a_job(next(iter(sim.running)), 0)
                self.check()
            while sim.watching:
                sim.occur(next(iter(sim.watching)))
                self.check()
            sim.advance(11)
            self.check()
        pytest.fail("a generation that nothing holds has not ended")


@given(st.integers(0, 2**32))
def test_rules_hold_through_any_night(tmp_path_factory, seed):
    night = Night(tmp_path_factory.mktemp("night"), seed)
    try:
        for _ in range(60):
            night.step()
        night.let_all_end()
    except BaseException:
        print(
            night.text,
            *night.story,
            *(night.sim.statuses(target) for target in night.targets),
            sep="\n",
        )
        raise
