"""Clocks, calendars and day rules, as pure functions."""
