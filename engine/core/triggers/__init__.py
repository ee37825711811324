"""The rules across generations: what brings them about, and what they share.

`registry` holds all jobnets and their generations, and `compiled` their definitions. `timetable`
and `catch_up` make generations of schedules, `repeats` of `repeat` rules, `conditions` of start
conditions, and `sets` of other generations' ends. `outgoing` has what a set initiates on other
hosts, and `unsent` keeps it until it is answered. `work` says which piece of work each generation
is.

`admission` lets generations run within `max_running`, with `queueing` and `skipping`. `slots` lets
their jobs run within `max_jobs` and the pools, for which they queue in `lines`. `prerequisites`
judges a `wait_jobnet`, and `waiters` says when. `outages` has freezes and pauses, and `stalls`
notices what makes no progress. `estate` ties these together.
"""
