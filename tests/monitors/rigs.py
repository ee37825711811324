"""Two ways to drive monitors: inside a real engine, and alone, one look at a time."""

import json
import os
import queue
import threading
import time
from collections import defaultdict
from contextlib import closing, contextmanager

import trio

from engine.model.codec import encode
from engine.monitors.context import MonitorContext, Trouble
from engine.monitors.file_notify import FileNotifier, Subscription
from engine.store.either import open_for_reading
from engine.store.reader import Reader
from tests.harness import until

RECORD = """jobs.record.run = 'printf "%s\\0" "$V" >> runs'"""


def append(path, data):
    with open(path, "ab") as file:
        file.write(data if isinstance(data, bytes) else data.encode())


def runs(site):
    """The value of $V in each run of `RECORD`."""
    path = site.folder / "runs"
    return os.fsdecode(path.read_bytes()).split("\0")[:-1] if path.exists() else []


def expect_runs(site, *values):
    """Occurrences keep their order, so the last value proves that nothing came twice before it."""
    until(lambda: len(runs(site)) >= len(values), lambda: f"{values} (there are {runs(site)})")
    assert runs(site) == list(values)


def has_looked(site, target=None):
    """Waits for a stored cursor: of this event job, or else of each start condition."""

    def cursors():
        with closing(open_for_reading(site.state)) as connection:
            reader = Reader(connection)
            if target:
                generation = site.view(target.partition("/")[0])
                return [reader.units(generation.id)[site.view(target).index].attempts.cursor]
            states = reader.jobnet_states()
            return [monitor.cursor for state in states for monitor in state.monitors.values()]

    until(lambda: (found := cursors()) and None not in found, "a first look")


def monitor(site, event, passed, jobs=RECORD):
    site.write("net", f'{jobs}\n[start.events.it]\n{event}\npass = {{ V = "{passed}" }}\n')
    has_looked(site.serve())


def monitor_row(site, name="net"):
    return next(view for view in site.history(name)[::-1] if view.monitor)


@contextmanager
def outage(site, killed=True):
    """The engine is dead for the block."""
    if killed:
        site.crash()
    yield
    if killed:
        site.serve()


def next_tick():
    """Waits until files get later time stamps than now, as those follow a coarse clock."""
    now = time.time()
    time.sleep(0.025)  # which is mostly enough, and shorter than two rounds of `until`
    until(lambda: time.clock_gettime(5) > now + 0.02)  # CLOCK_REALTIME_COARSE


class Stepper:
    """A real monitor that looks only when told to.

    With `restarts`, each look is that of a new monitor, which starts from the stored cursor.
    """

    def __init__(
        self, monitor, source, folder, restarts, repeats=True, environ=None, taken=(), **variables
    ):
        self.source = source
        self.cursor = None
        self.parts = defaultdict(dict)  # as the store has them, by name and number
        self.subscription = None
        self.trouble = ""
        self.note = ""
        self.gaps = []
        self.sightings = []  # of the last look
        self.unreachable = False
        self.before_probe = []  # what happens just before each of the next probes, if anything
        self._monitor = monitor
        self._restarts = restarts
        self._thread = None
        self._keys = {
            "repeats": repeats,
            "interval": 1e-6,  # so that a whole scan is due at each look
            "variables": variables,
            "environ": environ or {},
            "folder": folder,
            "taken": frozenset(taken),
        }
        next_tick()
        self.since = time.time()

    def look(self, what=None):
        """The occurrences of this look, or one piece of information of each."""
        self.sightings = []
        if self._restarts:
            self.stop()
        if self._thread:
            self._commands.put("look")
        else:
            self._commands = queue.Queue()
            self._idle = queue.Queue()
            self._thread = threading.Thread(target=trio.run, args=(self._run,), daemon=True)
            self._thread.start()
        if error := self._idle.get(timeout=60):
            raise error
        found = [occurrence for sighting in self.sightings for occurrence in sighting.occurrences]
        if what:
            return [occurrence.information[what] for occurrence in found]
        return found

    def tell(self, *paths):
        """As the kernel would."""
        for path in paths:
            self.subscription.wake(str(path))

    def take_over(self, machine, folder):
        """From now on it is that engine's monitor, in its folder."""
        self.stop()
        self._keys |= {"machine": machine, "folder": folder}
        self._keys["variables"]["JOBNET_DIR"] = str(folder)

    def restart_with(self, **keys):
        """From now on it has these fields in its context."""
        self.stop()
        self._keys |= keys

    def stop(self):
        if self._thread:
            self._commands.put("stop")
            self._thread.join()
            self._thread = None

    def _read_parts(self, name, first, count):
        rows = sorted(self.parts[name].items())
        return [(number, dict(part)) for number, part in rows if number >= first][:count]

    async def _probe(self, host, function, *arguments):
        if self.unreachable:
            raise Trouble("cannot reach it")
        if self.before_probe and (interruption := self.before_probe.pop(0)):
            interruption()
        return json.loads(json.dumps(function(*arguments)))

    async def _run(self):
        scope = trio.CancelScope()
        notifier = FileNotifier()

        async def pause(seconds):
            self._idle.put(None)
            if await trio.to_thread.run_sync(self._commands.get) == "stop":
                scope.cancel()
                await trio.lowlevel.checkpoint()

        @contextmanager
        def subscribe():
            subscription = self.subscription = Subscription(notifier)
            subscription.wait = pause
            yield subscription

        async def report(sighting):
            self.cursor = context.cursor = sighting.cursor
            if sighting.parts:
                self.parts[sighting.parts.name] |= sighting.parts.changed
            self.trouble = sighting.trouble
            self.note = sighting.note
            self.sightings.append(sighting)
            if sighting.gap:
                self.gaps.append(sighting.gap)

        notifier.subscribe = subscribe
        context = MonitorContext(
            cursor=json.loads(encode(self.cursor)),
            since=self.since,
            notifier=notifier,
            report=report,
            probe=self._probe,
            read_parts=self._read_parts,
            **self._keys,
        )
        try:
            with scope:
                await self._monitor(self.source, context)
                self._idle.put(None)
        except Exception as error:
            self._idle.put(error)
