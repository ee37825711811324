"""Three machines and a database, joined by a switch that has no way out.

Each engine has a network namespace, a folder of definitions and a state folder of its own. They
share the journal, and the folders that files arrive in, as machines do over NFS. A trigger in the
database notes who has made each commit.
"""

import os
import shutil
import signal
from contextlib import contextmanager, suppress
from typing import NamedTuple

from engine.executors.local import executor, keepers, spool
from engine.service.jobs import Jobs
from engine.service.standby.leading import LeadingStint
from engine.store.postgres import lease, mailbox
from engine.store.postgres.store import PostgresStore
from tests.harness import Site, until
from tests.lab.network import Network
from tests.service.crashes.faults import workload
from tests.service.crashes.faults.injection import ForkedEngine

NAMES = ("east", "north", "west")
LEASE = 1.0
_STOPPED_OR_DEAD = os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT

SENDING = (PostgresStore, "_send")  # decided, before the commit is sent
ACTIVE_STEPS = [
    SENDING,
    (PostgresStore, "commit"),  # committed in the database, and not in the cache
    (Jobs, "launch"),  # committed, before the launch
    (keepers.KeeperPool, "ask"),  # before the keeper is asked
    (keepers, "_final_answer"),  # just after the keeper is asked
    (executor, "exit_of"),  # with the result read, before its commit
    (spool.Spool, "remove"),  # with the result committed, before the clean-up
    (mailbox, "answer"),  # a letter has been acted on, and is not answered
]
STANDBY_STEPS = [
    (mailbox, "post"),  # before a command or an exit is passed on
    (mailbox, "collect"),  # before its answer is fetched
]
TAKE_OVER_STEPS = [
    (lease, "take"),  # before it begins a term
    (LeadingStint, "_first_input"),  # before the first commit of a term
    (LeadingStint, "_take_in_exits"),  # with jobs adopted, before the timers
]
STEPS = [*ACTIVE_STEPS, *STANDBY_STEPS, *TAKE_OVER_STEPS]

_NOTE_COMMITS = """
CREATE TABLE commits (sender inet, holder text, is_held boolean, number bigint, before bigint);
GRANT INSERT ON commits TO jobnet;
CREATE FUNCTION note_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO commits
    VALUES (inet_client_addr(), new.holder, new.is_held, new.commits, old.commits);
    RETURN NULL;
END $$;
CREATE TRIGGER noted AFTER UPDATE OF commits ON jobnet_head
FOR EACH ROW EXECUTE FUNCTION note_commit()
"""
_NO_FENCE = r"""
DO $$ BEGIN
    EXECUTE regexp_replace(pg_get_functiondef('jobnet_commit'::regproc), 'WHERE [^;]*', '');
END $$
"""
SABOTAGES = {"none": "SELECT", "ignore-term": _NO_FENCE}

_RULES = """\
table ip cut
flush table ip cut
table ip cut {
    chain incoming { type filter hook input priority 0; %s
    }
    chain outgoing { type filter hook output priority 0; %s
    }
}
"""


class Commit(NamedTuple):
    sender: str  # an address
    holder: str  # of the term, at that moment
    is_held: bool
    number: int
    before: int  # the number of the commit before it


class Machine:
    def __init__(self, root, name, number):
        self.name = name
        self.address = f"10.77.0.{number}"
        self.site = Site(root / name)
        self.site.env["JOBNET_HOST_NAME"] = name
        for shared in (*workload.FOLDERS, "journal"):
            (self.site.root / shared).symlink_to(f"../{shared}")
        self._network = Network()
        self.engine = ForkedEngine(self.site, self._network.enter, STEPS, on_trap=signal.SIGSTOP)

    def plug_into(self, switch):
        own = f"/proc/{os.getpid()}/fd/{self._network.descriptor}"
        cable = f"link add {self.name} master switch up type veth peer name eth0 netns {own}\n"
        switch.run("ip", "-batch", "-", input=cable)
        address = f"link set lo up\naddress add {self.address}/24 dev eth0\nlink set eth0 up\n"
        self._network.run("ip", "-batch", "-", input=address)

    def filter(self, incoming="", outgoing=""):
        """Replace the rules for its packets, in the words of nftables. With none, all pass."""
        self._network.run("nft", "-f", "-", input=_RULES % (incoming, outgoing))

    @contextmanager
    def filtered(self, **rules):
        self.filter(**rules)
        try:
            yield
        finally:
            self.filter()

    def is_stopped(self):
        return os.waitid(os.P_PID, self.engine.pid, _STOPPED_OR_DEAD) is not None

    def signal(self, number):
        os.kill(self.engine.pid, number)

    def close(self):
        with suppress(AssertionError):  # for a traceback in the log, which has been counted
            self.site.close()
        self._network.close()


class Cluster:
    """`template` is a site with the definitions, which no engine serves."""

    def __init__(self, template, server, switch):
        self.server = server
        self._database = server.new_database()
        self._template = template
        shared = f'database = "{server.address(self._database)}"\nlease = "{LEASE:.0f}s"\n'
        template.write("_settings", shared + workload.SETTINGS)
        self.machines = [
            Machine(template.root, name, number) for number, name in enumerate(NAMES, start=10)
        ]
        for machine in self.machines:
            machine.plug_into(switch)

    def start(self, sabotage):
        for machine in self.machines:
            shutil.copytree(self._template.folder, machine.site.folder, dirs_exist_ok=True)
            machine.engine.start()
            machine.engine.wait_until_serving()
        until(lambda: self.sql("SELECT FROM jobnet_head WHERE is_held"), "the first term")
        self.sql(_NOTE_COMMITS)
        self.sql(SABOTAGES[sabotage])

    def sql(self, text):
        return self.server.sql(text, self._database)

    def holder(self):
        """The machine whose term it is, or last was."""
        ((name,),) = self.sql("SELECT holder FROM jobnet_head")
        return self.machines[NAMES.index(name)]

    def last_commit(self):
        ((number,),) = self.sql("SELECT commits FROM jobnet_head")
        return number

    def commits(self):
        rows = self.sql("SELECT host(sender), holder, is_held, number, before FROM commits")
        return [Commit(*row) for row in rows]

    def close(self):
        for machine in self.machines:
            machine.close()
