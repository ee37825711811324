"""Checks how the units of one jobnet refer to each other, and completes them from that.

A jobnet is wired in one of two ways: as a `flow`, in which units wait for their predecessors, or
as a `chain`, through which one order is routed. Both see only siblings, through `siblings`.
"""
