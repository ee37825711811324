"""The state folder: one SQLite database, the logs beside it, and backups of both.

`reader.Reader` answers the core's `History`, and `writer.Store` stores its `Changes`. Nothing
outside this package knows SQL.
"""
