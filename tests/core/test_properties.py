"""Random jobnets under random results, operators and restarts, checked after every step.

Hypothesis chooses the jobnet and each step, so a failure shrinks to a short story, which it prints.
"""

import tempfile
from collections import Counter
from contextlib import suppress
from datetime import date
from typing import get_args

import pytest
from hypothesis import note, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from engine.model import commands
from engine.model.commands import Caller, Operator, RerunMode
from engine.model.errors import JobnetError
from engine.model.status import ENDED, ENDED_WELL, RECOVERABLE, SUCCESSFUL, Status
from engine.queries.snapshot import Snapshot
from tests.random_jobnets import SETTINGS, random_controlled_jobnet
from tests.sim import OPERATOR, Sim

YESTERDAY = date(2027, 1, 3)
MOST_GENERATIONS = 4
KEYS_OF_THE_WHOLE = {"after", "recovers", "for_each", "max_parallel", "need"}
POOLS = {"a": 1, "b": 2}
LISTS = [["p", "q/r"], ["q/r", "s", "p"], ["s"], [], ["p", "p"]]


def commands_by_kind(targets, name):
    """A strategy for each kind of command, given one for targets."""
    name = st.just(name)
    day = st.just(YESTERDAY)
    rarely = st.sampled_from([False, False, False, True])
    results = st.sampled_from([Status.SUCCEEDED, Status.WARNING, Status.FAILED])
    arguments = {
        commands.Hold: {"target": targets},
        commands.Release: {"target": targets},
        commands.Kill: {"target": targets},
        commands.Interrupt: {"target": targets},
        commands.Approve: {"target": targets},
        commands.Reject: {"target": targets},
        commands.Ack: {"target": targets, "all": rarely},
        commands.Skip: {"target": targets, "undo": st.booleans()},
        commands.Delay: {"target": targets, "seconds": st.sampled_from([10.0, None])},
        commands.Prioritize: {"target": targets, "priority": st.sampled_from([-5, 0, 50])},
        commands.LeaveNote: {"target": targets, "text": st.just("seen")},
        commands.Mark: {"target": targets, "status": results},
        commands.Rerun: {
            "target": targets,
            "mode": st.sampled_from(RerunMode),
            "unknown": st.booleans(),
            "hold": rarely,
            "current": rarely,
            "params": st.sampled_from([{}, {}, {"LIST": "q/r\ns"}]),
        },
        commands.Start: {"jobnet": name, "hold": rarely, "date": st.none() | day},
        commands.Initiate: {
            "jobnet": name,
            "by": st.just("close@1 on far"),
            "origin": st.builds(commands.SetOrigin, st.just("far"), *[st.integers(1, 2)] * 3),
            "date": day,
            "nominal_date": day,
            "set_id": st.just(1),
        },
        commands.Backfill: {"jobnet": name, "first": day, "last": day},
        commands.Pause: {"jobnet": name, "until": st.sampled_from(["", "30s"])},
        commands.Resume: {"jobnet": name},
        commands.Rename: {"jobnet": name, "new_name": st.sampled_from(["net", "renamed"])},
        commands.Freeze: {
            "start": st.sampled_from(["", "20s"]),
            "until": st.sampled_from(["", "70s"]),
        },
        commands.Thaw: {},
        commands.PostEvent: {"id": st.just("1")},
        commands.Reload: {},
        commands.Switch: {"to": st.just("west")},
        commands.Backup: {"file": st.just("backup.tgz")},
        commands.Stop: {},
    }
    return {kind: st.builds(kind, **fields) for kind, fields in arguments.items()}


def test_every_kind_of_command_is_drawn():
    assert set(commands_by_kind(st.nothing(), "net")) == set(get_args(commands.AnyCommand))


def slots(weights):
    return {pool: POOLS[pool] if weight == "all" else weight for pool, weight in weights.items()}


def around(path):
    """The paths of the nested jobnets around a unit, outermost first."""
    names = path.split("/")
    return ["/".join(names[:count]) for count in range(1, len(names))]


def job_of(view, path):
    """A copy that is named by its position is known by its value."""
    values = {unit.path: unit.value for unit in view.units}
    levels = (*around(path), path)
    return view.generation, tuple(values[level] or level.rpartition("/")[2] for level in levels)


def prefix_of(path):
    """What the paths of a unit's siblings begin with."""
    return path[: path.rfind("/") + 1]


class Drawn:
    """Stands in for `Random`. What it draws shrinks to the plainest jobnet."""

    def __init__(self, data):
        self._draw = data.conjecture_data.draw  # the story need not list these

    def random(self):
        return self.choice(range(99, -1, -1)) / 100

    def randint(self, least, most):
        return self._draw(st.integers(least, most))

    def choice(self, options):
        return self._draw(st.sampled_from(options))

    def sample(self, options, count):
        return self._draw(st.permutations(options))[:count]


class Night(RuleBasedStateMachine):
    @initialize(data=st.data(), starts=st.integers(1, 3))
    def begin(self, data, starts):
        random = Drawn(data)
        text, self.tables = random_controlled_jobnet(
            random,
            max_running=random.choice([1, 2]),
            schedule={"at": "08:00"},
            params={"LIST": "p\nq/r"},
        )
        note(text)
        self.folder = tempfile.TemporaryDirectory()
        self.name = "net"
        self.sim = Sim(self.folder.name).define("_settings", SETTINGS).define("net", text)
        for _ in range(starts):
            self.sim.start("net")
        self.finished = set()  # jobs that have ended well, and that nobody has asked for again
        self.revised = set()  # the numbers of the generations that have been rerun or marked

    def teardown(self):
        if hasattr(self, "sim"):
            with self.folder:
                self.let_all_end()

    @property
    def targets(self):
        count = self.sim.registry.jobnets[self.name].numbers
        return [f"{self.name}@{number}" for number in range(1, count + 1)]

    @property
    def paths(self):
        return sorted({path for target in self.targets for path in self.sim.statuses(target)})

    def table(self, path):
        """A copy has its original's keys, but for those that place the fan-out as a whole."""
        table = self.tables
        for name in path.split("/") if path else ():
            if "original" in table:
                table = table["original"]
            elif "for_each" in (table := table["jobs"][name]):
                whole = {key: table[key] for key in table.keys() & KEYS_OF_THE_WHOLE}
                original = {key: table[key] for key in table.keys() - KEYS_OF_THE_WHOLE}
                table = whole | {"original": original}
        return table

    def is_recovery(self, path):
        table = self.table(path)
        before = (prefix_of(path) + name for name in table.get("after", ()))
        return "recovers" in table or any(map(self.is_recovery, before))

    # The world.

    @precondition(lambda self: self.sim.running)
    @rule(data=st.data(), codes=st.lists(st.sampled_from([0, 0, 1, 2, 7, None]), max_size=4))
    def jobs_end(self, data, codes):
        for code in codes or [0]:
            if not self.sim.running:
                return
            key = data.draw(st.sampled_from(list(self.sim.running)))
            target = self.sim.target_of(key)
            note(f"{target} ends with {code}")
            if code is None:
                self.sim.exit(key, lost="lost")
            else:
                writes = {"X": target, "LIST": "\n".join(data.draw(st.sampled_from(LISTS)))}
                self.sim.exit(key, code=code, writes=writes if code in (1, 7) or not codes else {})
            self.check()

    @precondition(lambda self: self.sim.watching)
    @rule(data=st.data())
    def something_occurs(self, data):
        self.sim.occur(data.draw(st.sampled_from(list(self.sim.watching))))

    @precondition(lambda self: self.sim.probing)
    @rule(paths=st.sampled_from(LISTS))
    def files_are_listed(self, paths):
        self.sim.answer_listing(*paths)

    @rule(seconds=st.sampled_from([6, 60, 1000, None]))
    def time_passes_or_the_engine_restarts(self, seconds):
        if seconds:
            self.sim.advance(seconds)
        else:
            self.sim.restart()

    # Operators.

    def strategies(self):
        paths = st.sampled_from(["", *self.paths])
        targets = st.builds("{}/{}".format, st.sampled_from(self.targets), paths)
        by_kind = commands_by_kind(targets, self.name)
        if len(self.targets) >= MOST_GENERATIONS:
            del by_kind[commands.Start], by_kind[commands.Backfill]
        return by_kind

    @rule(data=st.data())
    def any_command(self, data):
        self.give(data.draw(st.one_of(*self.strategies().values())))

    @rule(data=st.data())
    def command_to_a_unit(self, data):
        by_kind = self.strategies()
        self.give(data.draw(st.one_of(by_kind[kind] for kind in get_args(commands.UnitCommand))))

    @rule(data=st.data(), by_a_job=st.booleans())
    def rerun(self, data, by_a_job):
        operator = OPERATOR
        if by_a_job and self.sim.running:
            own = data.draw(st.sampled_from(list(self.sim.running.values()))).built_ins
            caller = Caller(self.name, int(own["JOBNET_GENERATION"]), own["JOBNET_UNIT"])
            operator = Operator("job", caller=caller)
        self.give(data.draw(self.strategies()[commands.Rerun]), operator)

    def give(self, command, operator=OPERATOR):
        before = self.sim.store.connection.total_changes
        try:
            result = self.sim.do(command, operator)
        except JobnetError:
            # That memory is unchanged too is checked next, when it is compared with the store.
            assert self.sim.store.connection.total_changes == before
            return
        if isinstance(command, commands.Rename):
            self.name = command.new_name
        if isinstance(command, commands.Rerun | commands.Mark):
            self.finished = {job for job in self.finished if job[0] != result.generation}
            self.revised.add(result.generation)

    # The rules.

    @invariant()
    def check(self):
        sim = self.sim
        self.check_that_memory_is_what_is_stored()
        for target in sim.launched:
            self.check_launch(target)
        sim.launched.clear()
        assert len(sim.running) <= 3
        self.check_pools()
        assert len({key.generation for key in sim.running}) <= self.tables["max_running"]
        for target in self.targets:
            self.check_generation(target)

    def check_pools(self):
        """By the jobs that run, and by the jobnets that hold slots for theirs."""
        by_jobs = Counter()
        for launch in self.sim.running.values():
            by_jobs.update(slots(launch.job.pools))
        held = Counter()
        for target in self.targets:
            flow = self.sim.queries.find(target).flow
            for unit in filter(flow.is_running, flow.touched()):
                is_outermost = flow.graph.pooled.keys().isdisjoint(flow.graph.ancestors(unit))
                if is_outermost:
                    held.update(slots(getattr(flow.graph.units[unit].kind, "pools", {})))
                limit = self.table(flow.graph.units[unit].path).get("max_parallel")
                if limit:
                    assert sum(map(flow.is_running, flow.graph.children[unit])) <= limit
        for pool, size in POOLS.items():
            assert by_jobs[pool] <= held[pool] <= size

    def check_that_memory_is_what_is_stored(self):
        sim = self.sim
        stored = Snapshot.load(sim.store, sim.now, sim.registry.compiled)
        following = sim.queries.snapshot
        assert stored.registry.jobnets == sim.registry.jobnets == following.registry.jobnets
        assert stored.registry.engine == sim.registry.engine
        assert stored.registry.flows.keys() == sim.registry.flows.keys()
        assert following.registry.flows.keys() == sim.registry.flows.keys()
        for generation_id, live in sim.registry.flows.items():
            fresh = stored.registry.flows[generation_id]
            assert (
                derived(live) == derived(fresh) == derived(following.registry.flows[generation_id])
            )

    def check_launch(self, target):
        generation, _, path = target.partition("/")
        view = self.sim.view(generation)
        units = {unit.path: unit for unit in view.units}
        in_chain = any(self.table(outer).get("chain") for outer in ("", *around(path)))
        assert in_chain or job_of(view, path) not in self.finished, f"{target} ran twice"
        assert not view.held, f"{target} is held"
        assert not any(units[level].held for level in (*around(path), path)), f"{target} is held"
        assert not self.sim.registry.engine.frozen
        # A jobnet that is running goes on when something before it is rerun alone, or marked.
        levels = [path] if view.generation in self.revised else [path, *around(path)]
        for level in levels:
            table = self.table(level)
            prefix = prefix_of(level)
            for name in table.get("after", ()):
                earlier = self.table(prefix + name)
                for needed in filter(None, [name, earlier.get("then"), earlier.get("else")]):
                    assert units[prefix + needed].status in ENDED_WELL, f"{target} overtook {name}"
            if "recovers" in table and units[path].attempts == 1:
                assert any(units[prefix + name].status in RECOVERABLE for name in table["recovers"])

    def check_generation(self, target):
        view = self.sim.view(target)
        units = {unit.path: unit for unit in view.units}
        waits_for_rerun = self.sim.queries.find(target).flow.frozen
        for path, unit in (("", view), *units.items()):
            what = f"{target}/{path}"
            assert unit.status in ENDED_WELL or unit.reason, f"{what} is {unit.status}, unexplained"
            assert "waits for an engine" not in unit.reason, f"{what} is stuck"
            table = self.table(path)
            inside = [inner for inner in view.units if inner.path.rpartition("/")[0] == path]
            is_passed_over = "passed over" in unit.reason
            if unit.status in ENDED and (path or view.has_ended):
                assert all(inner.status in ENDED for inner in inside), f"{what} ended too early"
            if unit.status in SUCCESSFUL and inside and not is_passed_over and "need" not in table:
                ordinary = [inner for inner in inside if not self.is_recovery(inner.path)]
                is_whole = all(inner.status in ENDED_WELL for inner in ordinary)
                assert is_whole or unit.end_state not in (None, "success"), f"{what} hides work"
            if "run" in table and unit.status in SUCCESSFUL and not waits_for_rerun:
                assert unit.attempts or "marked" in unit.reason or is_passed_over
                self.finished.add(job_of(view, path))

    def let_all_end(self):
        sim = self.sim
        while sim.registry.engine.frozen or sim.registry.engine.planned_freezes:
            sim.do(commands.Thaw())
        for _ in range(600):
            if all(sim.view(target).has_ended for target in self.targets):
                return
            for target in self.targets:
                self.release_and_approve(target)
            while sim.running:
                sim.exit(next(iter(sim.running)), code=0)
                self.check()
            while sim.watching:
                sim.occur(next(iter(sim.watching)))
                self.check()
            while sim.probing:
                sim.answer_listing("p")
                self.check()
            sim.advance(11)
            self.check()
        pytest.fail("a generation that nothing holds has not ended")

    def release_and_approve(self, target):
        view = self.sim.view(target)
        wanted = [commands.Release(target=target)] if view.held else []
        for unit in view.units:
            if unit.held:
                wanted.append(commands.Release(target=f"{target}/{unit.path}"))
            if unit.to_approve:
                wanted.append(commands.Approve(target=f"{target}/{unit.path}"))
        for command in wanted:
            with suppress(JobnetError):
                self.sim.do(command)
            self.check()


def derived(flow):
    """A flow's state, with all that it derives from that and keeps up to date step by step."""
    tally = flow.tally
    questions = (
        tally.has_open_needs,
        tally.is_blocked,
        tally.has_open_covers,
        tally.has_failed_covers,
    )
    answers = [ask(unit) for unit in range(len(flow.graph.units)) for ask in questions]
    answers += map(tally.has_open_children, flow.graph.children)
    tree = [(unit, flow.graph.units[unit]) for unit in flow.graph.within(0)]
    return tree, flow.generation, dict(flow.states), flow.frozen, answers


TestNight = Night.TestCase
TestNight.settings = settings(max_examples=settings().max_examples // 4, stateful_step_count=50)
