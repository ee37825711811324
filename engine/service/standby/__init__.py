"""Serves a state that lives in PostgreSQL, as one of several engines.

One engine is *active*, and applies the rules. The others are *standbys*: they follow its commits,
answer queries, pass commands on, and tend the jobs that run on their own machines. An engine that
has any doubt of its term becomes a standby, and asks for a new one like any other.

- `roles`: joins the database, and goes from one role to the other.
- `membership`: reports to the database, and knows what it has last said.
- `follower`, `standing_by`: the loop and the stint of a standby.
- `leading`: the stint of the active engine.
- `letters`: what a standby asks of the active engine.

Nothing imports this package unless `database` is set. `engine.store.postgres` has the SQL.
"""
