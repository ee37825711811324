"""JP1/AJS unit definitions, as `ajsprint -a` writes them.

Reading a parameter marks it as carried over, and all that stay unmarked are reported: so none is
dropped silently, whether or not this package has heard of it.
"""
