"""Probes: functions that tell what is on a host's disk, and decide nothing.

They run in a thread of the engine, and their source is also sent to other hosts. So they import
only each other, `engine.plain_files` and the standard library of Python 3.8, and they take and
return only what JSON can carry. This file is not sent, and must stay empty.
"""
