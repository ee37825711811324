"""Gives the demo three weeks of made-up history, for its trends, its grid and its searches.

The real rules and the real store make it, on a clock that leaps from each event to the next. No
job runs: its log, its time and its exit code come from the tables here. All is one transaction,
and takes a fraction of a second.
"""

import heapq
import os
import random
from contextlib import closing
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from console.connection import read_files
from engine.api.folders import Folders
from engine.core import inputs
from engine.core.scheduler import Scheduler
from engine.core.world import Identity, World
from engine.model.commands import Approve, Operator, Rerun, Start
from engine.model.durations import DAY, HOUR, MINUTE
from engine.model.effects import Exit, Launch
from engine.store.database import log_folder, log_path, open_for_engine
from engine.store.writer import Store

_NIGHTS = 21
_LONGEST_NIGHT = 4 * HOUR  # work that began more recently has no mishap, as it might not be mended
_JITTER = 0.06
_OPERATOR = Operator("night-shift")
_STORES = "bath\nderby\nexeter\nleeds\nluton\nyork"


class _Job(NamedTuple):
    takes: float  # in the last night
    log: str  # with its variables in braces
    growth: float = 0.0  # by what share it has grown slower in each night


# By the job, or by a jobnet around it. nightly and payments take as long as they do when the demo
# runs them, so that their forecasts come true.
_JOBS = {
    "nightly/extract": _Job(6, "extracting orders\nextracting stock\nextracting prices"),
    "nightly/load/orders": _Job(12, "48210 rows loaded"),
    "nightly/load/stock": _Job(2, "48210 rows loaded\nindexes rebuilt"),
    "nightly/load/prices": _Job(2, "912 prices loaded"),
    "nightly/merge": _Job(2, "merging"),
    "nightly/reports": _Job(2, "report for {REGION}, {JOBNET_DATE}"),
    "payments/calculate": _Job(4, "1240 payments calculated"),
    "payments/transfer": _Job(2, "sent to the bank"),
    "store_night/list_stores": _Job(40, "6 stores have traded on {JOBNET_DATE}"),
    "store_night/sales": _Job(14 * MINUTE, "calling {STORE}\n5900 receipts loaded"),
    "store_night/reports": _Job(26 * MINUTE, "writing the report on {REPORT}", growth=0.04),
    "store_night/till_prices": _Job(11 * MINUTE, "18450 prices sent to the tills"),
    "replenish/forecast": _Job(24 * MINUTE, "demand is forecast for 18450 items"),
    "replenish/order": _Job(6 * MINUTE, "412 orders sent to the warehouse"),
    "db_backup/dump": _Job(48 * MINUTE, "dumping the sales database", growth=0.03),
    "db_backup/verify": _Job(9 * MINUTE, "the dump can be restored"),
    "month_end": _Job(12 * MINUTE, "{JOBNET_UNIT} is done for {JOBNET_DATE}"),
    "payroll": _Job(5 * MINUTE, "{JOBNET_UNIT} is done for 214 employees"),
}


class _Mishap(NamedTuple):
    code: int
    log: str
    note: str = ""  # of the rerun that mends it; without one, the night goes on as it is
    mended_after: float = 0.0


_DUPLICATE_KEY = _Mishap(
    code=7,
    log="48210 rows loaded\n\x1b[31mERROR\x1b[0m duplicate key 88213",
    note="the supplier sent a line twice; a rerun is enough",
    mended_after=18 * MINUTE,
)
# By the job, and how many nights before the last.
_MISHAPS = {
    ("nightly/load/stock", 4): _DUPLICATE_KEY,
    ("nightly/load/stock", 11): _DUPLICATE_KEY,
    ("store_night/sales/leeds", 2): _Mishap(4, "calling leeds\nERROR leeds does not answer"),
    ("store_night/sales/york", 8): _Mishap(4, "calling york\nERROR york does not answer"),
    ("store_night/till_prices", 0): _Mishap(
        code=1,
        log="ERROR the price server refuses the connection",
        note="the price server was restarted",
        mended_after=75 * MINUTE,
    ),
    ("db_backup/dump", 6): _Mishap(
        code=1,
        log="dumping the sales database\nERROR no space left on device",
        note="removed old dumps; the disk needs to grow",
        mended_after=40 * MINUTE,
    ),
}


class _Due(NamedTuple):
    time: float
    serial: int  # settles ties
    input: inputs.Input


def make(folders: Folders, now: float) -> None:
    """Fill a new state with the nights before `now`. When it returns, all of that has ended."""
    files, _ = read_files(folders)
    names = {key.partition("/")[0] for key in _JOBS}
    jobnets = {name: jobnet for name, jobnet in files.jobnets.items() if name in names}
    folders.state.mkdir(0o700)
    with closing(open_for_engine(folders.state)) as connection:
        store = Store(connection)
        past = _Past(folders, store, now)
        past.begin(replace(files, jobnets=jobnets))
        past.run_to_the_present()
        store.commit()


class _Past:
    """Stands in for the clock, the jobs and the operator."""

    def __init__(self, folders: Folders, store: Store, present: float) -> None:
        self._state = folders.state
        self._store = store
        self._present = present
        self._now = present - _NIGHTS * DAY
        identity = Identity("past", folder=str(folders.definitions), state=str(folders.state))
        self._scheduler = Scheduler(store, World(self._now, identity))
        self._due: list[_Due] = []
        self._serials = count()
        self._chance = random.Random(0)

    def begin(self, files: inputs.FilesRead) -> None:
        for step in (inputs.EngineStarted(), files, inputs.Resumed(), inputs.CaughtUp()):
            self._handle(step)
        # One run, since a date's transfer is made only once, and the story makes today's.
        last_week = self._present - 7 * DAY
        self._plan(last_week, inputs.CommandGiven(Start("payments"), _OPERATOR))
        self._plan(last_week + 8, inputs.CommandGiven(Approve(target="payments"), _OPERATOR))

    def run_to_the_present(self) -> None:
        while True:
            wake = self._scheduler.next_time()
            if wake is None or wake > self._present:
                wake = self._present
            if self._due and self._due[0].time <= wake:
                due = heapq.heappop(self._due)
                self._now = max(self._now, due.time)
                self._handle(due.input)
            elif wake < self._present:
                self._now = max(self._now, wake)
                self._handle(inputs.Tick())
            else:
                return

    def _plan(self, time: float, input: inputs.Input) -> None:
        heapq.heappush(self._due, _Due(time, next(self._serials), input))

    def _handle(self, input: inputs.Input) -> None:
        changes, _ = self._scheduler.handle(input, self._now)
        self._store.write(changes)
        for effect in changes.effects:
            if isinstance(effect, Launch):
                self._pretend_to_run(effect)

    def _pretend_to_run(self, launch: Launch) -> None:
        values = launch.variables | launch.built_ins
        name = f"{values['JOBNET_NAME']}/{values['JOBNET_UNIT']}"
        job = _job_for(name)
        generation = self._scheduler.registry.flows[launch.key.generation].generation
        night = (self._present - _LONGEST_NIGHT - generation.planned) // DAY
        mishap = _MISHAPS.get((name, int(night))) if launch.key.attempt == 1 else None

        takes = job.takes / (1 + job.growth) ** night * self._chance.gauss(1, _JITTER)
        ended = min(self._now + takes, self._present)
        exit = Exit(ended, code=mishap.code if mishap else 0)
        if name == "store_night/list_stores":
            exit = replace(exit, writes={"STORES": _STORES})
        self._plan(ended, inputs.JobExited(launch.key, exit))
        self._write_log(launch, mishap.log if mishap else job.log.format_map(values))
        if mishap and mishap.note:
            rerun = Rerun(target=f"{generation.jobnet}@{generation.number}")
            given = inputs.CommandGiven(rerun, _OPERATOR, note=mishap.note)
            self._plan(ended + mishap.mended_after, given)

    def _write_log(self, launch: Launch, text: str) -> None:
        os.makedirs(log_folder(self._state, launch.key.generation), exist_ok=True)
        with open(log_path(self._state, *launch.key), "wb") as log:
            log.write(f"{text}\n".encode())


def _job_for(name: str) -> _Job:
    while name not in _JOBS:
        name, _ = name.rsplit("/", 1)
    return _JOBS[name]
