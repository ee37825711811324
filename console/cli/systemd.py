"""`jobnet systemd-unit`, which prints a system unit for root, and a user unit for anyone else."""

import os
import re
import sys
from pathlib import Path

import click

from console.cli import options
from console.connection import JOBNET
from engine.api.database_setting import read_database_setting

_NEEDS_NO_QUOTES = re.compile(r"[\w/.:=%@+-]+")
# All of these are free of secrets, unlike PGPASSWORD.
_LIBPQ_VARIABLES = (
    *("PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGPASSFILE", "PGSERVICE", "PGSERVICEFILE"),
    *("PGSSLMODE", "PGSSLCERT", "PGSSLKEY", "PGSSLROOTCERT"),
)

# After= only orders. network-online.target is not even started unless some unit wants it. The
# other targets are passive: their providers pull them in, and their users must not.
_SYSTEM_UNIT = """\
# Save as /etc/systemd/system/{name}.service, and then:
# systemctl enable --now {name}
[Unit]
Description=jobnet batch scheduler
Wants=network-online.target
After=network-online.target nss-user-lookup.target time-sync.target remote-fs.target{after}

[Service]
User=root
{service}

[Install]
WantedBy=multi-user.target"""

_USER_UNIT = """\
# Save as ~/.config/systemd/user/{name}.service, and then:
# systemctl --user enable --now {name}
# loginctl enable-linger   # or it ends when you log out
[Unit]
Description=jobnet batch scheduler
# These take effect only in a system unit. For that, add User=, and let multi-user.target want it.
Wants=network-online.target
After=network-online.target nss-user-lookup.target time-sync.target remote-fs.target{after}

[Service]
{service}

[Install]
WantedBy=default.target"""

_SERVICE = """\
ExecStart={command}
Environment={environment}
Restart=on-failure
RestartSec=2
# Jobs outlive the engine, and the next one adopts them.
KillMode=process
# A job that runs out of memory must not take the engine with it.
OOMPolicy=continue"""


@options.command("systemd-unit")
def systemd_unit() -> None:
    """Print a unit file that keeps the engine running."""
    program = _program()
    # The unit has none of this shell's variables, so it names even a default state.
    folders = options.folders()._replace(state_is_named=True)
    words = [*program, *folders.arguments(), "--no-ui"]
    has_database = bool(read_database_setting(folders).address)
    variables = {"PATH": _search_path(Path(program[0]).parent)} | _own_variables(has_database)
    service = _SERVICE.format(
        command=" ".join(_quoted(word).replace("$", "$$") for word in words),
        environment=" ".join(_quoted(f"{name}={value}") for name, value in variables.items()),
    )
    unit = _SYSTEM_UNIT if os.geteuid() == 0 else _USER_UNIT
    name = f"jobnet-{folders.profile}" if folders.profile else "jobnet"
    # A database on this machine is then still there when the engine hands over at a shutdown.
    after = " postgresql.service" if has_database else ""
    click.echo(unit.format(name=name, service=service, after=after))


def _own_variables(has_database: bool) -> dict[str, str]:
    """Those of this shell that name the engine, or lead to its database. Anyone can read a unit."""
    names = ["JOBNET_HOST_NAME", *(_LIBPQ_VARIABLES if has_database else ())]
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def _program() -> list[str]:
    script = Path(sys.argv[0]).absolute()
    if script.name == "jobnet":
        return [str(script)]
    return JOBNET


def _search_path(program_folder: Path) -> str:
    """Return this shell's PATH with jobnet's own folder, since jobs may call `jobnet`."""
    folders = dict.fromkeys([*os.get_exec_path(), str(program_folder)])
    return os.pathsep.join(folders)


def _quoted(word: str) -> str:
    """Quote as systemd.syntax(7) says. A percent sign would begin a specifier."""
    word = word.replace("%", "%%")
    if _NEEDS_NO_QUOTES.fullmatch(word):
        return word
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
