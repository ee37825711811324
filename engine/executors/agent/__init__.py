"""The agent: the code that runs beside a job, on this machine and on every other host.

Nothing is installed on other hosts. These modules are sent there as source text, through the ssh
session, and from there into Slurm's batch scripts. So they may import only each other and the
standard library of Python 3.8, and what they take and return is JSON.

`keeper` is the place to start reading. `job` and `batch` are what the engine calls on a host and
on a cluster's login node, and `relay` is what receives those calls.
"""
