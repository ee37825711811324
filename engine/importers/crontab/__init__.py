"""Imports a crontab: one jobnet for each entry, which behaves as it did under cron.

`syntax` reads the lines, `times` and `commands` convert the two halves of an entry, and `jobnets`
puts them together. `advice` finds what the report should say about a command.

There are several crons, and a crontab does not say which one read it. What they agree on is
converted. Where they differ, the report says so.
"""
