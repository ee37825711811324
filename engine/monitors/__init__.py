"""Monitors: a cursor goes in, and occurrences come out. Event jobs and start conditions share them."""
