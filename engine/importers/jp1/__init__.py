"""Imports JP1/AJS unit definitions, as `ajsprint -a` writes them.

A file is a tree of units: groups hold root jobnets, and those hold jobs and nested jobnets. Each
unit has parameters with short keys, such as `ty` for its type. The modules follow that tree:

- `syntax` and `units` read it, and `directory` names what is in it.
- `jobnets` converts the whole file, and is the place to begin reading.
- `schedules`, `nested`, `rules`, `days`, `trials` and `calendars` decide when a jobnet runs.
- `flow`, `relations` and `gates` decide the order of the units in a jobnet.
- `commands`, `endings`, `events`, `files`, `mail`, `passing` and `judgments` convert single units.
- `macros`, `values` and `agents` convert what several kinds of unit contain.

Two conventions keep anything from being lost in silence. To take a parameter from its unit
records that it is carried over, and all that nobody took are reported, whether or not this package
has heard of them. And whatever cannot be converted exactly raises `NoCounterpart`. Whoever catches
that leaves the schedule rule off, or puts a failing unit in the unit's position (`stand_ins`).
"""
