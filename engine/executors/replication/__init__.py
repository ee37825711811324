"""`replicate`: standby copies of the definitions and the state on a workgroup's members."""

from engine.executors.replication.replicator import Original, Replicator

__all__ = ["Original", "Replicator"]
