"""The state folder: one SQLite database, and the logs beside it."""
