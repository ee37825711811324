"""The rules across generations: what brings them about, and what they share.

`registry` holds all jobnets and their generations. `timetable` and `catch_up` make generations of
schedules, `conditions` of start conditions, and `sets` of other generations' ends. `work` says
which piece of work each one is. `admission` lets them run within `max_running`, and `slots` their
jobs within `max_jobs` and the pools. `estate` ties these together.
"""
