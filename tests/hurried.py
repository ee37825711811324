"""The `jobnet` command with shorter pauses between the rounds of its periodic work.

An engine spares Slurm, other hosts and its own store by looking only every few seconds. A test of
what it does in those rounds need not sit out the pauses. A test of the pauses must not use this.
"""

import sys

_PAUSE = 0.4


def hurry(site):
    """Makes a site start its engines through this module."""
    site.command = [sys.executable, "-P", __file__]
    return site


def main():
    if sys.argv[1:2] in (["--no-ui"], ["run"]):
        from engine.executors.replication import replicator
        from engine.executors.slurm import queue
        from engine.service import retention

        _shorten(queue, "_BETWEEN_SURVEYS")
        _shorten(replicator, "_SHORTEST_PAUSE")
        _shorten(retention, "_EVERY")

    import jobnet_launcher

    jobnet_launcher.main()


def _shorten(module, name):
    assert getattr(module, name) > _PAUSE
    setattr(module, name, _PAUSE)


if __name__ == "__main__":
    main()
