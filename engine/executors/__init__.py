"""Runs jobs: on this machine, on other hosts over ssh, and under Slurm.

The service uses `runner` for jobs, `replication` for standby copies, `ssh.hosts` for its other
business on hosts, and `environment` for the engine's own variables. Behind the runner:

    requests    turns a `Launch` into a request for a keeper
    local/      asks a keeper on this machine
    remote/     reaches a host or a cluster, and hands over to the adapter in ssh/ or slurm/
    results     turns a keeper's result into an `Exit`, with the help of `capture`
    agent/      the keeper itself, and all else that runs beside a job

This file imports nothing, since a keeper loads it on its way to `agent`.
"""
