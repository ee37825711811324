from engine.monitors.looks import lease_says_written

__all__ = ["lease_says_written"]
