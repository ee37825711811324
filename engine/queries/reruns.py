"""What an operator is told of a rerun before it is made."""

from engine.core.flow.flow import Flow
from engine.core.flow.rerun_preview import preview
from engine.model.state import Reset


def paths_to_run(flow: Flow, reset: Reset) -> list[str]:
    units = flow.graph.in_tree_order(set(preview(flow, reset)))
    return [flow.graph.units[unit].path for unit in units]
