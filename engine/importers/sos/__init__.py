"""Imports a live folder of SOS JobScheduler 1.x.

A live folder is a tree of XML files, each of which defines one object: a job, a chain of jobs, an
order that walks through a chain, a schedule, a lock or a process class.

- `elements` and `live_folder` read the files, and find what one says of another.
- `jobnets` converts the whole folder, and is the place to begin reading. `chain_jobnets` does so
  for one chain, and `directory` names the results.
- `orders` and `file_orders` decide what starts a chain; `run_times`, `periods` and `schedules`
  decide when.
- `chains` reads a chain, `splits` its parallel parts, and `routes` converts them.
- `jobs`, `shell`, `parameters` and `resources` convert a job and what it needs.

Two conventions keep anything from being lost in silence. An element records which of its
attributes and children were read, and all the others are reported. And whatever cannot be converted
exactly raises `NotImported`. Whoever catches that leaves the times off, or puts a unit in that
position which fails in its turn.
"""
