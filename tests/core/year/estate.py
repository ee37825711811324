"""The jobnets of the simulated year, and their plan as the oracle works it out by itself."""

from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

ZONE = ZoneInfo("Europe/Berlin")
FIRST_DAY = date(2027, 1, 1)
POOL_SIZE = 3
STORES = ("north", "south", "east", "in/west")

SETTINGS = """
timezone = "Europe/Berlin"
max_jobs = 3
pools.db = 3
notify.run = "true"
"""

# The last job of each is `work`, and its success is that of the whole.
FILES = {
    "pay": """
        schedule = {{ at = "{pay_at}", days = ["mon", "tue", "wed", "thu", "fri"] }}
        params.BANK = "{bank}"
        hold_after_failure = {holds}
        jobs.calc = {{ run = "x", pools.db = 2, priority = 10 }}
        jobs.ok = {{ after = "calc", approval = "${{TOTAL}}" }}
        jobs.work = {{ after = "ok", run = "x", once = true, retry.count = 1 }}
    """,
    "week": """
        schedule = {{ at = "21:00", days = "fri" }}
        jobs.wait.wait_jobnet = {{ target = "{pay}", dates = "7d" }}
        jobs.work = {{ after = "wait", run = "x" }}
    """,
    "load": """
        schedule.cron = "0 * 15 * *"
        jobs.work = {{ run = "x", once = true, timeout = "30m", pools = "db" }}
    """,
    "total": """
        schedule = {{ at = "23:30", days = 15 }}
        jobs.wait.wait_jobnet = "{load}"
        jobs.work = {{ after = "wait", run = "x" }}
    """,
    "stock": """
        schedule = {{ at = "06:00", days = "tue" }}
        jobs.wait.wait_jobnet = {{ target = "{stock}", dates = "previous" }}
        jobs.work = {{ after = "wait", run = "x" }}
    """,
    "close": """
        schedule = {{ at = "22:00", days = 28 }}
        initiates = [{{ jobnet = "left" }}, {{ jobnet = "right" }}]
        jobs.wait.wait_jobnet = {{ target = "{pay}", dates = "month" }}
        jobs.work = {{ after = "wait", run = "x" }}
    """,
    "shops": """
        schedule = {{ at = "18:00", days = "wed" }}
        jobs.list.run = "x"
        jobs.work = {{ after = "each", run = "x", pools.db = "all" }}
        [jobs.each]
        after = "list"
        for_each.STORE.lines = "STORES"
        max_parallel = 2
        pools = "db"
        jobs.fetch = {{ run = "x", pools = "db" }}
        jobs.book = {{ after = "fetch", run = "x", pools = "db", once = true }}
    """,
    "left": 'initiates = "archive"\njobs.work = {{ run = "x", pools.db = "all" }}',
    "right": 'initiates = "archive"\njobs.work = {{ run = "x", description = "right" }}',
    "archive": 'jobs.work = {{ run = "x", once = true }}',
    "inbox": """
        start.events.file = {{ wait_file = "in/*", pass = {{ FILE = "path" }} }}
        jobs.work = {{ run = "x", once = true }}
    """,
}
SCHEDULED = ("pay", "week", "load", "total", "stock", "close", "shops")
RENAMED = ("pay", "load", "stock", "inbox")
WITH_ONCE_JOB = ("pay", "load", "archive", "inbox")


@dataclass
class Estate:
    """What edits and renames change. A renamed jobnet has a 2 at the end of its name."""

    holds: bool
    pay_at: str = "18:00"
    bank: str = "north"
    names: dict[str, str] = field(default_factory=lambda: {name: name for name in FILES})

    def write(self, folder):
        for file in folder.glob("*.toml"):
            file.unlink()
        (folder / "_settings.toml").write_text(SETTINGS)
        values = {"pay_at": self.pay_at, "bank": self.bank, "holds": str(self.holds).lower()}
        for name, text in FILES.items():
            text = 'keep = "20d"\n' + text.format(**values, **self.names)
            (folder / f"{self.names[name]}.toml").write_text(text)


class Piece(NamedTuple):
    """A piece of work, as a user would name it."""

    jobnet: str  # by its first name
    day: date | None  # None for a file, which is the same work on whichever day it is booked
    part: object = None  # the hour of a load, or the name of a file


def first_name(jobnet):
    return jobnet.removesuffix("2")


def day_of(instant):
    return datetime.fromtimestamp(instant, ZONE).date()


def midnight(day):
    return datetime.combine(day, time(), ZONE).timestamp()


def planned_on(day):
    """The pieces of work that the schedules plan for a date."""
    if day < FIRST_DAY:
        return []
    is_planned = {
        "pay": day.weekday() < 5,
        "week": day.weekday() == 4,
        "total": day.day == 15,
        "stock": day.weekday() == 1,
        "close": day.day == 28,
        "shops": day.weekday() == 2,
    }
    pieces = [Piece(name, day) for name in is_planned if is_planned[name]]
    if day.day == 15:
        pieces += (Piece("load", day, hour) for hour in range(24))
    return pieces


def prerequisites(piece):
    """The pieces of work that must come first."""
    match piece.jobnet:
        case "week":
            return _planned_for("pay", piece.day, days=7)
        case "close":
            return _planned_for("pay", piece.day, days=piece.day.day)
        case "total":
            return _planned_for("load", piece.day, days=1)
        case "stock":
            return _planned_for("stock", piece.day - timedelta(days=1), days=7)
    return []


def _planned_for(jobnet, last_day, days):
    dates = (last_day - timedelta(days=back) for back in range(days))
    return [piece for day in dates for piece in planned_on(day) if piece.jobnet == jobnet]
