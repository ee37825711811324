"""Computes with clocks, calendars and schedules. Nothing here reads the time or a file.

- `clock` converts between instants and a time zone's wall clock.
- `public_holidays` asks the holidays package, and `cron` asks cronsim.
- `days` tells open days from closed ones, and which days an item of `days` picks.
- `dates` turns a schedule into business dates, and `plan` adds the times to make starts.
- `repeats` finds the next start of a `repeat` rule.
- `unit_days` decides whether a unit with `days` of its own runs on a business date.
- `lost_runs` finds the rules that would lose a rare run, so that their files can be refused.
"""
