"""Puts a backup in place of the state in PostgreSQL, and gathers the logs for one."""

from contextlib import closing
from pathlib import Path

from engine.model.errors import Refusal
from engine.store.database import open_for_engine
from engine.store.postgres import logs, tables
from engine.store.postgres.cache import Cache
from engine.store.postgres.connection import Connection
from engine.store.postgres.site import Site, estate_of
from engine.store.reader import Reader


def upload(site: Site, unpacked: Path, replaced: Reader | None) -> str:
    """`unpacked` has a backup that has been made safe. Returns the estate's id."""
    with closing(site.database), closing(open_for_engine(unpacked)) as backup:
        tables.require_writable(site.database)
        head = tables.read_head(site.database)
        own_estate = site.home.estate if site.home else estate_of(backup)
        if head:
            site.require_own_estate(head)
        if head and replaced and head.estate != own_estate:
            _require_something_in_common(site, Reader(backup), replaced)
        estate = head.estate if head else own_estate
        site.put_in_place(Cache(backup), estate, may_replace=True, with_logs_of=unpacked)
    return estate


def _require_something_in_common(site: Site, backup: Reader, replaced: Reader) -> None:
    theirs = {jobnet.name for jobnet in replaced.jobnet_states()}
    if theirs and theirs.isdisjoint(jobnet.name for jobnet in backup.jobnet_states()):
        raise Refusal(
            f"the database {site.database.name} has another estate's state, with jobnets such as "
            f"{min(theirs)}; restore into an empty database"
        )


def fetch_missing_logs(address: str, state: Path, folder: Path) -> None:
    """Copy into a folder the shared logs that the state folder has not fetched yet."""
    known = logs.Fetched.read(state)
    has_more = True
    with closing(Connection(address)) as database:
        while has_more:
            known, has_more = logs.fetch(database, folder, known, home="")
