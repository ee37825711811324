"""The jobnets that run under the faults, and the journal in which their jobs say what they did.

Each attempt appends a line as it begins, and another just before it exits. An attempt without the
second was cut short. The journal is not on the disk that fills up, and the engine never reads it.
"""

from dataclasses import dataclass

POOL_SIZE = 2
POOL_JOBS = {"fan/1", "fan/2", "fan/3", "book"}
STORES = ("north", "south", "east", "west")
LOADS = {f"load/{store}" for store in STORES}
PRINTS = {"print/#1", "print/#2"}
MAX_PARALLEL = 2
TILL_SLOTS = 5
# The slots of the pool `tills` that each job takes. Those in `backup` share the whole pool.
TILL_WEIGHTS = (
    dict.fromkeys(LOADS, 1)
    | dict.fromkeys(PRINTS, 3)
    | {"backup/dump": TILL_SLOTS, "backup/check": TILL_SLOTS}
)
TIMEOUT = 0.6
FAIL_ABOVE = 9
SENT_BACK = 3  # the code by which `validate` sends its order to `correct`

# What must have ended well in a generation that has succeeded.
JOBS = {
    "work": {"first", "fan/1", "fan/2", "fan/3", "flaky", "detour", "last"},
    "left": {"member"},
    "right": {"member"},
    "join": {"member"},
    "order": {"validate", "correct", "book"},
    "pay": {"calc", "transfer", "report"},
    "stores": {"list", *TILL_WEIGHTS},
    "inbox": {"take"},
    "timed": {"supply", "limited", "box/inner"},
    "clock": {"strike", "echo"},  # the standby engines' harness adds it
}

_LIBRARY = """
note() {
    echo "$1 $JOBNET_NAME@$JOBNET_GENERATION $JOBNET_UNIT $JOBNET_ATTEMPT $EPOCHREALTIME $2" \\
        >> ../journal
}
finish() { note end "$1"; exit "$1"; }
pass_on() { echo "$1" >> "$JOBNET_OUTPUT" || finish 74; }
fail_at_first() { [ "$JOBNET_ATTEMPT" != 1 ] || finish 75; }
one_in() { [ $((RUN % $1)) = 0 ]; }
"""

SETTINGS = f"""
pools.db = {POOL_SIZE}
pools.tills = {TILL_SLOTS}
defaults = {{ fail_above = {FAIL_ABOVE}, kill_grace = "1s", env.BASH_ENV = "./library.sh" }}
"""

_WORK = """
max_running = 2
initiates = ["left", "right"]
params.RUN = "0"
jobs.first.run = 'note begin $SCHEDULE_SET_ID; pass_on CODE=6; finish 0'
jobs.judge = { after = ["fan", "flaky"], judge.file = "library.sh", then = "detour" }
jobs.detour.run = 'note begin -; finish 5'
jobs.last = { after = "judge", run = 'note begin -; finish $CODE' }
jobs.undo = { recovers = "fan", run = 'note begin -; finish 0' }

[jobs.fan]
after = "first"
for_each.N = [1, 2, 3]
pools = "db"
run = 'note begin -; sleep 0.0$((N * 3)); finish $N'

[jobs.flaky]
after = "first"
retry = { count = 1, delay = "20ms" }
run = 'note begin -; fail_at_first; finish 0'
"""

_MEMBER = """
max_running = 9
jobs.member.run = 'note begin $SCHEDULE_SET_ID; sleep 0.0$((RANDOM % 5)); finish 0'
"""

_ORDER = f"""
chain = true
max_running = 3
params.RUN = "0"

[jobs.validate]
run = 'note begin -; [ -n "${{CORRECTED:-}}" ] || finish {SENT_BACK}; finish 0'
on_code = {{ "{SENT_BACK}" = "correct" }}
next = "book"

[jobs.correct]
run = 'note begin -; pass_on CORRECTED=yes; finish 0'
next = "validate"

[jobs.book]
run = 'note begin -; sleep 0.04; finish 0'
pools = "db"
"""

_PAY = """
max_running = 9
params.RUN = "0"
jobs.calc.run = 'note begin -; pass_on TOTAL=$RUN-$JOBNET_ATTEMPT; finish 0'
jobs.sign = { after = "calc", approval.message = "Pay ${TOTAL}?" }
jobs.report = { after = "transfer", run = 'note begin -; ! one_in 2 || fail_at_first; finish 0' }

[jobs.transfer]
after = "sign"
once = true
retry = { count = 1, delay = "20ms" }
run = 'note begin $TOTAL; sleep 0.05; ! one_in 3 || fail_at_first; finish 0'
"""

# `backup` holds the whole pool from its first job to its last, so none may get in between them.
_STORES = f"""
max_running = 3
params.RUN = "0"

[jobs.list]
run = '''
note begin -
pass_on "$(printf '%s\\n' 'STORES<<END' {" ".join(STORES)} END)"
finish 0
'''

[jobs.load]
after = "list"
for_each.STORE.lines = "STORES"
max_parallel = {MAX_PARALLEL}
pools = "tills"
run = 'note begin $STORE; sleep 0.03; finish 0'

[jobs.print]
for_each.FILE.files = "../forms/*"
pools.tills = 3
priority = 5
run = 'note begin ${{FILE##*/}}; sleep 0.02; finish 0'

[jobs.backup]
after = "list"
pools.tills = "all"
jobs.dump.run = 'note begin -; sleep 0.02; finish 0'
jobs.check = {{ after = "dump", pools = "tills", run = 'note begin -; finish 0' }}
"""

_INBOX = """
max_running = 3
start.when = "any"
start.events.file = { wait_file = { path = "../in/*", settle = "0s" }, pass.ITEM = "name" }
start.events.line.wait_log = { path = "../feed/log", match = "line", from_start = true }
start.events.line.pass.ITEM = "line"
start.events.event = { wait_event = "item", pass.ITEM = "message" }
jobs.take.run = 'note begin $ITEM; finish 0'
"""

# `supply` is in time, or late, or brings nothing. The jobs under a timeout are quick, or hang.
_TIMED = f"""
max_running = 99
params.RUN = "0"

[jobs.supply]
run = '''
note begin -
! one_in 23 || finish 0
sleep 0.$((RUN % 8))
note supplying -
echo line > ../supplied/$RUN
note supplied -
finish 0
'''

[jobs.file]
wait_file = {{ path = "../supplied/${{RUN}}", settle = "0s" }}
timeout = "{TIMEOUT * 1000:.0f}ms"

[jobs.line]
wait_log = {{ path = "../supplied/${{RUN}}", match = "line", from_start = true }}
timeout = "{TIMEOUT * 1000:.0f}ms"

[jobs.limited]
run = 'note begin -; ! one_in 5 || sleep 600; sleep 0.1; finish 0'
timeout = "{TIMEOUT * 1000:.0f}ms"

[jobs.box]
jobs.inner.run = 'note begin -; ! one_in 7 || sleep 600; sleep 0.1; finish 0'
timeout = "{TIMEOUT * 1000:.0f}ms"
"""


FOLDERS = ("in", "feed", "supplied", "forms")  # beside that of the definitions


def install(site):
    for folder in FOLDERS:
        (site.root / folder).mkdir()
    for number in range(1, len(PRINTS) + 1):
        (site.root / "forms" / str(number)).touch()
    (site.root / "feed" / "log").touch()
    (site.root / "journal").touch()
    site.write("library.sh", _LIBRARY)
    site.write("_settings", SETTINGS)
    site.write("work", _WORK)
    site.write("left", f'initiates = "join"{_MEMBER}')
    site.write("right", f'initiates = "join"{_MEMBER}')
    site.write("join", _MEMBER)
    site.write("order", _ORDER)
    site.write("pay", _PAY)
    site.write("stores", _STORES)
    site.write("inbox", _INBOX)
    site.write("timed", _TIMED)


class Sender:
    """Brings the files and log lines that start `inbox`, whether an engine is there or not."""

    def __init__(self, site):
        self._root = site.root
        self.items = []

    def send_file(self):
        item = f"file{len(self.items)}"
        (self._root / "draft").write_text(item)
        (self._root / "draft").rename(self._root / "in" / item)
        self.items.append(item)

    def send_line(self):
        item = f"line{len(self.items)}"
        with (self._root / "feed" / "log").open("a") as log:
            log.write(f"{item}\n")
        self.items.append(item)


@dataclass
class Run:
    """One process of a job, by its own account."""

    generation: str
    unit: str
    attempt: int
    began: float
    value: str  # what it worked on: a set's id, a total, an item or a copy's value
    ended: float | None = None
    code: int | None = None
    supplying: float | None = None  # the file was written between this time
    supplied: float | None = None  # and this one

    def __str__(self):
        return f"{self.generation}/{self.unit} (attempt {self.attempt})"

    @property
    def jobnet(self):
        return self.generation.partition("@")[0]

    @property
    def has_failed(self):
        return self.code is not None and self.code > FAIL_ABOVE

    @property
    def has_ended_well(self):
        return self.code is not None and self.code <= FAIL_ABOVE


def read_journal(site):
    """Every run, in the order in which they began."""
    runs = []
    latest = {}
    for line in (site.root / "journal").read_text().splitlines():
        word, generation, unit, attempt, stamp, value = line.split()
        key = (generation, unit, attempt)
        time = float(stamp.replace(",", "."))  # bash writes the locale's decimal sign
        match word:
            case "begin":
                latest[key] = Run(generation, unit, int(attempt), time, value)
                runs.append(latest[key])
            case "supplying":
                latest[key].supplying = time
            case "supplied":
                latest[key].supplied = time
            case "end":
                latest[key].ended = time
                latest[key].code = int(value)
    return runs
