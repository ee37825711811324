"""Which engines serve a database, and which of them is active.

Each engine reports a few times a second, and its *lease* runs from its last report, by the
database's clock. When the active engine's has run out, a standby begins a new term. The lease only
decides when that happens. Safety rests on the term alone, which every commit checks.
"""

import os
from typing import NamedTuple

from engine.model.errors import Refusal
from engine.store.postgres.connection import Connection
from engine.store.postgres.tables import LINEAGE

_LIVE = "SELECT name FROM jobnet_live_engines"
# Nobody holds the term, or its holder is silent, or is this very engine from before a restart.
_IS_FREE = f"""CASE
    WHEN is_held THEN holder = %(name)s OR holder NOT IN ({_LIVE})
    ELSE heir IN ('', %(name)s) OR released < now() - interval '2 s' END"""

_REPORT = f"""
    WITH reported AS (
        UPDATE jobnet_engines
        SET seen = clock_timestamp(), backend = pg_backend_pid(), is_ready = %(is_ready)s
        WHERE name = %(name)s AND instance = %(instance)s
        RETURNING set_config('synchronous_commit', 'off', true))
    SELECT
        EXISTS (SELECT FROM reported), term_id, holder, is_held, commits, {_IS_FREE},
        lineage NOT IN ('', {LINEAGE}), doubt <> '',
        EXISTS (SELECT FROM jobnet_letters WHERE answer IS NULL AND expires > now()),
        (SELECT count FROM jobnet_log_count),
        (SELECT json_agg(json_build_array(name, home, is_transient, is_ready) ORDER BY name)
         FROM jobnet_engines WHERE name = %(name)s OR name IN ({_LIVE}))
    FROM jobnet_head"""


class Candidate(NamedTuple):
    """An engine, as it makes itself known."""

    name: str
    home: str  # identifies its state folder, which has the claims of its jobs
    lease: float
    is_transient: bool  # it is only that of a `jobnet run`
    instance: str  # differs between starts


class Peer(NamedTuple):
    """A live engine."""

    name: str
    home: str
    is_transient: bool
    is_ready: bool  # its cache is up to date, so it could take over


class Standing(NamedTuple):
    """What the database has said to one report."""

    is_known: bool  # false if another engine has taken this one's name
    term_id: str
    holder: str
    is_held: bool
    commits: int
    is_free: bool  # this engine may begin a term
    has_moved: bool  # to another server or from a dump, since this term began
    is_in_doubt: bool  # it may have lost commits, and has not been made safe yet
    has_letters: bool
    log_count: int
    peers: list[Peer]

    @property
    def position(self) -> tuple[str, int]:
        return self.term_id, self.commits

    @property
    def active(self) -> str:
        """The name of the active engine, if there is one."""
        is_alive = any(peer.name == self.holder for peer in self.peers)
        return self.holder if self.is_held and is_alive else ""


class Term(NamedTuple):
    id: str
    number: int
    was_released: bool  # the engine before gave its term up, and did not merely fall silent
    doubt: str  # why the state must be made safe as after a restore


def enter(database: Connection, engine: Candidate) -> None:
    """An earlier engine with this state folder has ended, since this one has the folder's lock."""
    sql = f"""
        INSERT INTO jobnet_engines AS known
            (name, home, instance, lease, is_transient, seen, backend)
        VALUES (%(name)s, %(home)s, %(instance)s, %(lease)s * interval '1 s', %(is_transient)s,
            clock_timestamp(), pg_backend_pid())
        ON CONFLICT (name) DO UPDATE SET
            (home, instance, lease, is_transient, seen, backend) = (
                excluded.home, excluded.instance, excluded.lease, excluded.is_transient,
                excluded.seen, excluded.backend)
        WHERE known.home = excluded.home OR known.name NOT IN ({_LIVE})
        RETURNING name"""
    if not database.ask(sql, engine._asdict()):
        raise Refusal(
            f'another engine of {database.name} is named "{engine.name}"; '
            "give each its own host_name or JOBNET_HOST_NAME"
        )


def report(database: Connection, engine: Candidate, is_ready: bool) -> Standing:
    ((*facts, peers),) = database.ask(_REPORT, engine._asdict() | {"is_ready": is_ready})
    return Standing._make([*facts, [Peer(*peer) for peer in peers or ()]])


def live_names(database: Connection) -> list[str]:
    return sorted(name for (name,) in database.ask(_LIVE))


def take(database: Connection, engine: Candidate, seen: Standing, doubt: str = "") -> Term | None:
    """Begin the term that follows the one in `seen`, if it is free, and no move has come since.

    With a `doubt` it need not be: whoever is active does not know that work may have been lost.
    """
    sql = f"""
        WITH old AS (
            SELECT * FROM jobnet_head WHERE term_id = %(after)s
            AND ({_IS_FREE} OR (%(doubt)s <> '' AND doubt = ''))
            AND (%(has_moved)s OR lineage IN ('', {LINEAGE}))
            AND EXISTS (SELECT FROM jobnet_engines WHERE instance = %(instance)s) FOR UPDATE),
        ended AS (INSERT INTO jobnet_terms SELECT term_id, commits FROM old)
        UPDATE jobnet_head AS head SET
            term = old.term + 1, term_id = %(term)s, holder = %(name)s, is_held = true, heir = '',
            lineage = {LINEAGE}, doubt = coalesce(nullif(%(doubt)s, ''), old.doubt)
        FROM old RETURNING head.term_id, head.term, NOT old.is_held, head.doubt"""
    values = {
        "after": seen.term_id,
        "has_moved": seen.has_moved,
        "doubt": doubt,
        "term": os.urandom(8).hex(),
    }
    taken = database.ask(sql, engine._asdict() | values)
    return Term(*taken[0]) if taken else None


def raise_doubt(database: Connection, doubt: str) -> None:
    """The next active engine is to make the state safe."""
    database.ask("UPDATE jobnet_head SET doubt = %(doubt)s", {"doubt": doubt})


def settle_doubt(database: Connection, term: Term) -> None:
    """The state has been made safe."""
    sql = "UPDATE jobnet_head SET doubt = '', restored = now() WHERE term_id = %(term)s"
    database.ask(sql, {"term": term.id})


def last_restore(database: Connection) -> float:
    ((time,),) = database.ask("SELECT extract(epoch FROM restored)::float8 FROM jobnet_head")
    return float(time)


def release(database: Connection, term_id: str, heir: str = "") -> None:
    """End a term. For a moment, only the heir may begin the next."""
    sql = """
        UPDATE jobnet_head SET is_held = false, heir = %(heir)s, released = now()
        WHERE term_id = %(term)s AND is_held"""
    database.ask(sql, {"term": term_id, "heir": heir})


def leave(database: Connection, engine: Candidate) -> None:
    database.ask("DELETE FROM jobnet_engines WHERE instance = %(instance)s", engine._asdict())
