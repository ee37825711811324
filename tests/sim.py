"""The real core and the real store, with an injected clock and a test in place of the world."""

import textwrap
from datetime import datetime
from pathlib import Path

from engine.api.folders import Folders
from engine.api.queries import GetGeneration, GetHistory, PreviewRerun
from engine.core import orders
from engine.core.scheduler import Scheduler
from engine.core.world import World
from engine.definitions.folder import load
from engine.model.commands import Operator, Rerun, Start
from engine.model.effects import Exit, KillJob, Launch, Probe, StartMonitor, StopMonitor
from engine.model.events import Occurrence, Sighting
from engine.model.target import parse_target
from engine.queries.dispatcher import QueryDispatcher
from engine.store.database import in_memory
from engine.store.writer import Store

OPERATOR = Operator("op")


def at(text):
    """An instant, from ISO 8601. Without an offset it is UTC, as tests set TZ."""
    return datetime.fromisoformat(text).timestamp()


class Sim:
    def __init__(self, folder, now="2027-01-04 09:00"):
        self.folder = Path(folder)
        self.store = Store(in_memory())
        self.running = {}  # Launch, by AttemptKey
        self.launched = []  # targets, in order
        self.killing = set()
        self.notices = []
        self._starts = 0
        self.restart(at(now))

    @property
    def now(self):
        return self.scheduler.world.now

    def restart(self, now=None):
        """A new engine on the stored state; at a later time, after an outage. Jobs go on meanwhile."""
        now, self._starts = self.now if now is None else now, self._starts + 1
        self.watching, self.probing = {}, {}
        self.scheduler = Scheduler(
            self.store, World(now, f"e{self._starts}", "boot", now, host_name="here")
        )
        self.desk = QueryDispatcher(
            self.scheduler, self.store, Folders(self.folder, self.folder / "state"), None
        )
        self.scheduler.resume()
        self.scheduler.trigger_all()
        self.tick()

    def define(self, name, text):
        """Write a file, and put the whole folder in force."""
        (self.folder / f"{name}.toml").write_text(textwrap.dedent(text))
        common, loaded = load(self.folder)
        assert not common.mistakes and not any(one.mistakes for one in loaded), (
            common,
            [x.mistakes for x in loaded],
        )
        self.scheduler.configure(common.settings, "")
        for one in loaded:
            self.install(one.path.stem, one.jobnet)
        return self

    def install(self, name, jobnet):
        if self.scheduler.define(name, jobnet):
            self.scheduler.trigger(name)
        self.settle()

    def settle(self):
        changes = self.scheduler.settle()
        self.store.write(changes)
        self.store.commit()
        self.notices += changes.notices
        for effect in changes.effects:
            match effect:
                case Launch():
                    if effect.key not in self.running:
                        self.launched.append(self.target_of(effect.key))
                    self.running[effect.key] = effect
                case KillJob():
                    self.killing.add(effect.token)
                case StartMonitor():
                    self.watching[effect.key] = effect
                case StopMonitor():
                    self.watching.pop(effect.key, None)
                case Probe():
                    self.probing[effect.key] = effect

    def tick(self):
        self.scheduler.tick()
        self.settle()

    def set_clock(self, now):
        """A step, forward or back."""
        self.scheduler.world.now = now
        self.tick()

    def run_until(self, end, each=lambda: None):
        """Time passes, and the engine wakes whenever it has asked to. `each` is called after each waking."""
        while (due := self.scheduler.next_time()) is not None and due <= end:
            self.set_clock(max(due, self.now))
            each()
        self.set_clock(end)

    def advance(self, seconds):
        self.run_until(self.now + seconds)

    def do(self, command, operator=OPERATOR):
        try:
            return orders.obey(self.scheduler, command, operator)
        finally:
            self.settle()
            self.tick()

    def start(self, name, **params):
        return self.do(Start(name, params)).target

    def ask(self, query):
        return self.desk.ask(query)

    def preview(self, target, **options):
        return self.ask(PreviewRerun(Rerun(target=target, **options)))

    def target_of(self, key):
        return self.scheduler.roster.flows[key.generation].target(key.unit)

    def key_of(self, target):
        flow, i = self.desk.find(target, OPERATOR)
        return flow.key(i)

    def variables(self, target):
        launch = self.running[self.key_of(target)]
        return launch.variables | launch.built_ins

    def exit(self, key, **fields):
        del self.running[key]
        self.scheduler.exited(key, Exit(self.now, **fields))
        self.settle()

    def finish(self, target, code=0, **writes):
        self.exit(self.key_of(target), code=code, writes=writes)

    def finish_all(self, **codes):
        """Until no job runs. Codes are by unit name."""
        while self.running:
            key, launch = next(iter(self.running.items()))
            if launch.process.token in self.killing:
                self.exit(key, code=143, signal="SIGTERM", killed=True)
            else:
                self.exit(
                    key, code=codes.get(launch.built_ins["JOBNET_UNIT"].rpartition("/")[2], 0)
                )

    def occur(self, key, cursor=None, **information):
        """For the event job with this target, or the watch with this key."""
        key = self.key_of(key) if isinstance(key, str) else key
        self.scheduler.sighted(key, Sighting(cursor, (Occurrence(self.now, information),)))
        self.settle()

    def answer_probe(self, target, exists):
        del self.probing[key := self.key_of(target)]
        self.scheduler.probed(key, exists)
        self.settle()

    def view(self, target):
        generation, unit = self.ask(GetGeneration(target)), parse_target(target).unit
        return next(one for one in generation.units if one.path == unit) if unit else generation

    def statuses(self, target):
        return {unit.path: unit.status for unit in self.view(target).units}

    def history(self, name=""):
        """Oldest first."""
        return self.ask(GetHistory(name, 10_000))[::-1]

    def ran(self):
        """The paths of the jobs launched since the last call."""
        paths, self.launched = [parse_target(target).unit for target in self.launched], []
        return paths
