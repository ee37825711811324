"""Monitors wait for something outside the engine: a file, a log line, an event, mail or time.

Event jobs and start conditions share them. `runner` is the way in, and `context` describes what
every monitor is given and what it promises.
"""
