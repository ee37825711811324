"""Turns the state into views.

Queries read a `snapshot`, and change nothing. An engine answers them on a thread of its own, so
none holds up a start. With no engine, a client runs the same code on the stored state (`offline`).
"""
