"""A real PostgreSQL server for the tests, on loopback, and engines that share a database on it."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path

from engine.api.queries import GetBoard
from tests.harness import Site, require, until

PASSWORD = "open-sesame"
_OWNER = "postgres"  # the server will not run as root
_SETTINGS = {"fsync": "off", "shared_buffers": "16MB", "listen_addresses": "127.0.0.1"}


def program(name):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}")) or [shutil.which(name)]
    require(found[-1] and find_spec("psycopg"), "PostgreSQL, and the postgres extra")
    return str(found[-1])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    """The user `jobnet` needs its password, owns its databases, and is no superuser."""

    def __init__(self, **settings):
        self.folder = Path(tempfile.mkdtemp(prefix="jobnet-pg-"))
        if os.geteuid() == 0:
            shutil.chown(self.folder, _OWNER)
        self.data = self.folder / "data"
        self.port = free_port()
        self.process = None
        self._settings = _SETTINGS | settings
        self._numbers = count()

    def create(self):
        self.run("initdb", "--no-sync", "--locale=C", "-U", "admin", "--auth-host=scram-sha-256")
        with (self.data / "pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet scram-sha-256\n")
        self.start()
        self.sql(f"CREATE USER jobnet PASSWORD '{PASSWORD}'")
        return self

    def copy(self):
        """A server that is not started, with this one's state as it is now."""
        other = Server(**self._settings)
        source = ["-h", self.folder, "-p", self.port, "-U", "admin"]
        other.run("pg_basebackup", *source, "--no-sync", "--checkpoint=fast", "-D", other.data)
        return other

    def replica(self):
        """A started server that streams from this one."""
        other = self.copy()
        with (other.data / "postgresql.auto.conf").open("a") as settings:
            settings.write(f"primary_conninfo = 'host={self.folder} port={self.port} user=admin'\n")
        (other.data / "standby.signal").touch()
        return other.start()

    def _options(self):
        options = {"cwd": self.folder, "env": os.environ | {"PGDATA": str(self.data)}}
        if os.geteuid() == 0:
            owner = pwd.getpwnam(_OWNER)
            options |= {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
        return options

    def run(self, name, *arguments):
        command = [program(name), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, **self._options())
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self):
        settings = self._settings | {
            "port": self.port,
            "unix_socket_directories": self.folder,
        }
        command = [program("postgres"), *(f"--{key}={value}" for key, value in settings.items())]
        with (self.folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(command, stderr=log, **self._options())
        until(self._answers, "the database")
        return self

    def _answers(self):
        import psycopg

        assert self.process.poll() is None, (self.folder / "server.log").read_text()
        with suppress(psycopg.OperationalError):
            return self.sql("SELECT 1")
        return None

    def stop(self, how=signal.SIGINT):
        if self.process:
            self.process.send_signal(how)
            self.process.wait(30)
            self.process = None

    def close(self):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    def connect(self, database):
        """As the superuser."""
        import psycopg

        login = {"host": str(self.folder), "port": self.port, "user": "admin", "dbname": database}
        return psycopg.connect(autocommit=True, client_encoding="utf8", **login)

    def sql(self, text, database="postgres"):
        with self.connect(database) as connection:
            cursor = connection.execute(text)
            return [] if cursor.description is None else cursor.fetchall()

    def new_database(self):
        """Returns its name."""
        name = f"batch{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} OWNER jobnet")
        return name

    def address(self, database, password=PASSWORD):
        host = self._settings["listen_addresses"]
        return f"postgresql://jobnet:{password}@{host}:{self.port}/{database}"


class Engines:
    """Sites that share a database. Each has its own copy of the definitions, as machines do."""

    def __init__(self, root, server):
        self.root = root
        self.server = server
        self.database = server.new_database()
        self.address = server.address(self.database)
        self.sites = {}
        self._files = {}
        self.settings()

    def settings(self, text="", lease="2s"):
        self.write("_settings", f'database = "{self.address}"\nlease = "{lease}"\n{text}')

    def write(self, name, text):
        """A file for all machines, also those to come."""
        self._files[name] = text
        for site in self.sites.values():
            site.write(name, text)

    def add(self, name):
        site = self.sites[name] = Site(self.root / name)
        site.env["JOBNET_HOST_NAME"] = name
        for file, text in self._files.items():
            site.write(file, text)
        return site

    def serve(self, *names):
        """The first becomes active, and the others are ready to take over."""
        sites = [self.add(name).serve() for name in names]
        self.await_standbys()
        until(lambda: len(roles(sites[0])) == len(self.sites), "their reports")
        return sites

    def await_standbys(self):
        ready = "SELECT count(*) FROM jobnet_engines WHERE is_ready"
        until(lambda: self.server.sql(ready, self.database) == [(len(self.sites),)], "standbys")
        ((since,),) = self.server.sql("SELECT now()::text")
        not_told = f"SELECT FROM jobnet_engines WHERE seen < '{since}'"
        until(lambda: not self.server.sql(not_told, self.database), "each engine to hear of that")

    def close(self):
        for site in self.sites.values():
            site.close()


def roles(site):
    return {engine.name: engine.role for engine in site.ask(GetBoard(glance=True)).engines}


def becomes(site, role):
    name = site.env["JOBNET_HOST_NAME"]
    until(lambda: roles(site)[name] == role, lambda: f"{name} {role}\n{site.engine_log()}")
