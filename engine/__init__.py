"""The scheduler. Nothing here knows of a terminal."""
