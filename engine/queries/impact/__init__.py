"""Finds what depends on a generation or a unit, across jobnets.

`links` reads from the definitions how jobnets lead to each other. `counterparts` finds the
generations at the far end of a link, and `walk` follows edges and links to their ends. `timing`
forecasts along that way, and `answers` makes the views.
"""
