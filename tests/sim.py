"""The real core and the real store, with an injected clock and a test in place of the world."""

import sqlite3
import textwrap
from datetime import datetime
from pathlib import Path

from engine.api.folders import Folders
from engine.api.queries import GetGeneration, GetHealth, GetHistory, GetProblems, PreviewRerun
from engine.core import inputs
from engine.core.scheduler import Scheduler
from engine.core.triggers.compiled import Compiled
from engine.core.world import Identity, World
from engine.definitions.folder import load
from engine.model.commands import Operator, Rerun, Start
from engine.model.editions import SETTINGS
from engine.model.effects import (
    Exit,
    KillJob,
    Launch,
    ListFiles,
    Probe,
    SendInitiation,
    StartMonitor,
    StopMonitor,
)
from engine.model.events import Occurrence, Sighting
from engine.model.target import parse_target
from engine.queries.dispatcher import QueryDispatcher
from engine.queries.snapshot import EngineStatus, Outdated, Snapshot
from engine.service.sources import SourceNotes
from engine.store.archive import make_safe, with_knowledge_of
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
        self._compiled = Compiled()
        self._starts = 0
        self._revision = 0
        self.restart(at(now))

    def restart(self, now=None, triggers=True, **where):
        """A new engine on the stored state, perhaps after an outage. Jobs go on meanwhile."""
        if now is not None:
            self.now = now
        self._starts += 1
        self.watching = {}
        self.probing = {}
        self.sending = {}
        self._outdated = Outdated(everything=True)
        identity = Identity(epoch=f"e{self._starts}", boot="boot", machine="here", **where)
        self.scheduler = Scheduler(self.store, World(self.now, identity), triggers, self._compiled)
        self.handle(inputs.EngineStarted())
        self.handle(inputs.Resumed())
        self.take_in_exits()
        self.handle(inputs.CaughtUp())
        self.tick()

    def take_in_exits(self):
        """An engine that starts hears of the jobs that have ended meanwhile. Here none has."""

    def back_up(self):
        copy = sqlite3.connect(":memory:")
        self.store.connection.backup(copy)
        return copy

    def restore(self, backup, keeps_replaced_state=True):
        """As `jobnet restore` does. Without the replaced state, it is a take-over elsewhere."""
        connection = in_memory()
        backup.backup(connection)
        store = Store(connection)
        restored = inputs.StateRestored("op", "backup.tgz")
        if keeps_replaced_state:
            restored = with_knowledge_of(self.store, store, restored)
        make_safe(store, World(self.now), restored)
        self.notices += [notice for _, notice in store.notices() if notice.time == self.now]
        self.store = store
        self.running = {}
        self.restart()

    @property
    def registry(self):
        return self.scheduler.registry

    def define(self, name, text):
        """Write a file, and put the whole folder in force."""
        path = self.folder / f"{name}.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return self.read_folder()

    def read_folder(self):
        shared, loaded = load(self.folder)
        mistakes = shared.mistakes + [mistake for file in loaded for mistake in file.mistakes]
        assert not mistakes, mistakes
        jobnets = {file.path.stem: file.jobnet for file in loaded}
        groups = {file.path.stem: file.file.group for file in loaded}
        notes = SourceNotes(self.folder)
        sources = {file.path.stem: notes.of_texts(file.texts) for file in loaded}
        sources[SETTINGS] = notes.of_settings(shared)
        files = inputs.FilesRead(shared.settings, jobnets=jobnets, groups=groups, sources=sources)
        self.handle(files)
        return self

    def install(self, name, jobnet):
        self.handle(inputs.FilesRead(jobnets={name: jobnet}))

    def handle(self, input):
        """Hand in one input, commit what it has changed, and note its effects."""
        changes, answer = self.scheduler.handle(input, self.now)
        self.store.write(changes)
        self.store.commit()
        self._revision += 1
        self._outdated.note(changes)
        self.notices += changes.notices
        for effect in changes.effects:
            self.perform(effect)
        if changes.renamed:
            self.scheduler = self.scheduler.reloaded()
            self.handle(inputs.Resumed())
        return answer

    def perform(self, effect):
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
            case SendInitiation():
                self.sending[effect.key] = effect
            case Probe() | ListFiles():
                self.probing[effect.key] = effect

    def tick(self):
        self.handle(inputs.Tick())

    def set_clock(self, now):
        """A step, forward or back."""
        self.now = now
        self.tick()

    def run_until(self, end, each=lambda: None):
        """Time passes, and the engine wakes whenever it has asked to. Then `each` is called."""
        while (due := self.scheduler.next_time()) is not None and due <= end:
            self.set_clock(max(due, self.now))
            each()
        self.set_clock(end)

    def advance(self, seconds):
        self.run_until(self.now + seconds)

    def do(self, command, operator=OPERATOR):
        result = self.handle(inputs.CommandGiven(command, operator))
        self.tick()
        return result

    def start(self, name, **params):
        return self.do(Start(name, params)).target

    @property
    def queries(self):
        """As in an engine, they are answered from a snapshot that follows the store."""
        if self._outdated.everything:
            snapshot = Snapshot.load(self.store, self.now, self._compiled)
            self._queries = QueryDispatcher(snapshot, Folders(self.folder, self.folder / "state"))
            self._outdated = Outdated()
        unreachable = self.scheduler.estate.occupancy.unreachable
        status = EngineStatus(1, f"e{self._starts}", self._revision, {}, unreachable=unreachable)
        self._queries.snapshot.catch_up(self._outdated, self.now, status)
        self._outdated = Outdated()
        return self._queries

    def ask(self, query):
        return self.queries.ask(query)

    def preview(self, target, **options):
        return self.ask(PreviewRerun(Rerun(target=target, **options)))

    def problems(self):
        """Each open problem's kind and target."""
        rows = self.ask(GetProblems(count=10_000))
        return [(row.problem.kind, row.problem.target) for row in rows]

    def is_healthy(self):
        return not self.ask(GetHealth()).faults

    def target_of(self, key):
        generation = self.registry.generation(key.generation)
        return self.registry.flow_of(generation).target(key.unit)

    def key_of(self, target):
        flow, unit = self.queries.find(target, OPERATOR)
        return flow.key(unit)

    def variables(self, target):
        launch = self.running[self.key_of(target)]
        return launch.variables | launch.built_ins

    def exit(self, key, **fields):
        del self.running[key]
        self.handle(inputs.JobExited(key, Exit(self.now, **fields)))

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
        """For the event job with this target, or the monitor with this key."""
        key = self.key_of(key) if isinstance(key, str) else key
        self.sight(key, Sighting(cursor, (Occurrence(self.now, information),)))

    def sight(self, key, sighting):
        self.handle(inputs.Sighted(key, sighting))

    def answer_probe(self, target, exists):
        del self.probing[key := self.key_of(target)]
        self.handle(inputs.FileProbed(key, exists))

    def answer_listing(self, *paths, error=""):
        """To the newest request for a list of files."""
        key, _ = self.probing.popitem()
        self.handle(inputs.FilesListed(key, paths, error))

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
