"""The tables in PostgreSQL. An engine makes them in the first schema of its user's search path.

`jobnet_rows` has every row of every table of the state, as JSON, with the number of the commit that
last wrote it. A deleted row stays for a week as a *tombstone*, so that other engines learn of it.
`jobnet_head` is one row, which says whose state this is, who may commit, and how far it has come.
"""

from typing import NamedTuple

from engine.model.errors import Refusal
from engine.store import migrations
from engine.store.postgres.connection import Connection, NoTables

# This changes when a replica is promoted, or when the tables are loaded from a dump.
LINEAGE = (
    "substr(pg_walfile_name(pg_current_wal_lsn()), 1, 8) || '-' || 'jobnet_rows'::regclass::oid"
)

_TABLES = """
CREATE TABLE jobnet_head (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    estate text NOT NULL,                  -- random, and the same for as long as the state lives
    format integer NOT NULL,
    term bigint NOT NULL DEFAULT 0,
    term_id text NOT NULL DEFAULT '',      -- random, since a database that goes back repeats terms
    holder text NOT NULL DEFAULT '',       -- the engine whose term it is, or last was
    is_held boolean NOT NULL DEFAULT false,
    heir text NOT NULL DEFAULT '',         -- the engine that a switch has chosen
    released timestamptz NOT NULL DEFAULT now(),
    lineage text NOT NULL DEFAULT '',      -- as it was when the term began
    doubt text NOT NULL DEFAULT '',        -- why the state must be made safe as after a restore
    restored timestamptz NOT NULL DEFAULT 'epoch',
    commits bigint NOT NULL DEFAULT 0,
    commit_id text NOT NULL DEFAULT '',    -- of the last, which may be sent again
    horizon bigint NOT NULL DEFAULT 0      -- a cache from before this commit must be made anew
);
CREATE TABLE jobnet_terms (id text PRIMARY KEY, last_commit bigint NOT NULL);
CREATE TABLE jobnet_rows (
    name text COLLATE "C", key text COLLATE "C", commit bigint NOT NULL, deleted timestamptz,
    body text NOT NULL, PRIMARY KEY (name, key));
CREATE INDEX jobnet_rows_by_commit ON jobnet_rows (commit, name, key);
CREATE INDEX jobnet_tombstones ON jobnet_rows (deleted) WHERE deleted IS NOT NULL;
CREATE TABLE jobnet_engines (
    name text PRIMARY KEY, home text NOT NULL, instance text NOT NULL, lease interval NOT NULL,
    is_transient boolean NOT NULL, is_ready boolean NOT NULL DEFAULT false,
    seen timestamptz NOT NULL, backend integer NOT NULL);
CREATE TABLE jobnet_letters (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, key text NOT NULL UNIQUE,
    expires timestamptz NOT NULL, body text NOT NULL, answer text);
CREATE TABLE jobnet_log_count (count bigint NOT NULL);
INSERT INTO jobnet_log_count VALUES (0);
CREATE TABLE jobnet_logs (
    generation bigint, unit integer, attempt integer, serial bigint NOT NULL UNIQUE,
    home text NOT NULL, engine text NOT NULL, size bigint NOT NULL, tail bytea NOT NULL,
    PRIMARY KEY (generation, unit, attempt));

-- An engine is alive while it keeps reporting. One whose connection has closed is given up sooner.
-- After a restart of the database, each has its time again.
CREATE VIEW jobnet_live_engines AS
SELECT * FROM jobnet_engines
WHERE clock_timestamp() < greatest(seen, pg_postmaster_start_time()) + CASE
    WHEN backend IN (SELECT pid FROM pg_stat_get_activity(NULL)) THEN lease
    ELSE least(lease, interval '1.5 s') END;

CREATE FUNCTION jobnet_store(number bigint, rows json) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- A commit that a crash could lose would let a job run twice.
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    INSERT INTO jobnet_rows
    SELECT name, key, number, CASE WHEN is_deleted THEN now() END, body
    FROM json_to_recordset(rows) AS given (name text, key text, body text, is_deleted boolean)
    ON CONFLICT (name, key) DO UPDATE
    SET commit = excluded.commit, deleted = excluded.deleted, body = excluded.body;
END $$;

CREATE FUNCTION jobnet_commit(own_term text, number bigint, id text, rows json) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE jobnet_head SET commits = number, commit_id = id
    WHERE term_id = own_term AND is_held AND (commits = number - 1 OR commit_id = id);
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    PERFORM jobnet_store(number, rows);
    RETURN true;
END $$
"""
_MAKING_TABLES = 0x6A6F626E6574  # the key of an advisory lock: "jobnet"


class Head(NamedTuple):
    estate: str
    format: int


def require_writable(connection: Connection) -> None:
    ((is_read_only,),) = connection.ask("SELECT current_setting('transaction_read_only') = 'on'")
    if is_read_only:
        raise Refusal(
            f"the database {connection.name} is read-only; name the primary, "
            "or name all servers and add ?target_session_attrs=read-write"
        )


def read_head(connection: Connection) -> Head | None:
    """None if the database has no state. Raises `Refusal` for one of a newer release."""
    try:
        (row,) = connection.ask("SELECT estate, format FROM jobnet_head")
    except NoTables:
        return None
    head = Head(*row)
    migrations.require_known(head.format)
    return head


def make(connection: Connection, estate: str) -> bool:
    """Call this in a transaction. Returns false if another engine has just been quicker."""
    connection.ask(f"SELECT pg_advisory_xact_lock({_MAKING_TABLES})", patience=60)
    if connection.ask("SELECT to_regclass('jobnet_head')") != [(None,)]:
        return False
    connection.ask(_TABLES, patience=60)
    sql = "INSERT INTO jobnet_head (estate, format) VALUES (%(estate)s, %(format)s)"
    connection.ask(sql, {"estate": estate, "format": len(migrations.MIGRATIONS)})
    return True
