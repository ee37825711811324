"""Keeps the state: in one SQLite database, or in PostgreSQL with a SQLite copy to read from.

Nothing outside this package knows SQL.

- `reader` answers the core's `History`, and `writer` stores its `Changes`. `past` reads in bulk,
  and `editions` keeps what was put in force.
- `database` opens and verifies the file, and `migrations` brings it to the newest format.
- `postgres` shares a state between engines. `home` is a folder's note that its state lives there,
  and `either` reads a state wherever it lives.
- `witness`, `reserve` and `log_files` are the other files of the state folder.
- `archive` makes backups, and restores them.
"""
