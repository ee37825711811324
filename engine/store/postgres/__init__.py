"""Keeps the state in PostgreSQL, so that several engines can serve it, one at a time.

PostgreSQL has every row, and decides alone which commits have happened. Each engine also has a
*cache*: the same rows in a SQLite file, from which the rules and the queries read. So there is one
set of SQL for both stores, a rule never waits for the network, and an engine that has lost the
database can still answer queries and carry out kills. The cache may be deleted at any time.

    active engine                     PostgreSQL                      standby
    rules ─► cache ── changed rows ─► rows, head ── rows since ... ─► cache ─► queries

A commit is a single statement, which checks the engine's *term* and stores the changed rows. Only
then is it committed in the cache, and only then do its effects follow. An engine that has been
deposed has an old term, and so changes nothing. Since no transaction stays open between two
messages, a frozen engine holds no lock, and a pooler makes no difference.

- `connection`: one connection, on which every call is bounded.
- `tables`: what is in the database.
- `cache`: the SQLite file, and the rows that have changed in it.
- `store`: the `Store` of the active engine.
- `copying`: brings a cache up to the database, or a whole state into the database.
- `lease`: which engines there are, and which of them is active.
- `mailbox`: what standbys ask of the active engine.
- `logs`: the end of each attempt's log.
- `site`: one state folder with its database: joining it, and catching up.
- `restoring`: what backups and restores need beyond that.

Only this package imports psycopg, and nothing imports it unless `database` is set.
"""
