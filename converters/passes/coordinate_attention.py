"""Coordinate attention joins a row profile and a column profile, transforms them, and splits them by height and width.

The transform works on each position alone, so it can run on the two profiles apart, and no size is left to state.
"""

from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.graph.normalise import OPEN_END
from edge_sdk.converters.passes.channels import ACTIVATIONS
from edge_sdk.converters.passes.resampling import is_pointwise


def undo_spatial_concat(graph: Graph, node: Node) -> Node | str | None:
    """A slice that takes back exactly one part of a concatenation is that part, through the same pointwise layers."""
    if node.op != "Slice" or node["axes"] not in ((2,), (3,)) or node["steps"] != (1,):
        return None
    chain, source = [], graph.producer(node.inputs[0])
    while source and (source.op in (*ACTIVATIONS, "Affine") or is_pointwise(source)):
        chain.append(source)
        source = graph.producer(source.inputs[0])
    if not source or source.op != "Concat" or (axis := source["axis"]) != node["axes"][0]:
        return None
    start = 0
    for part in source.inputs:
        end = start + graph.shape(part)[axis]
        if (node["starts"][0], node["ends"][0]) == (start, OPEN_END if end == graph.shape(source.name)[axis] else end):
            result: Node | str = part
            for layer in reversed(chain):
                result = layer.edited(result)
            return result
        start = end
    return None
