"""GroupNorm and InstanceNorm as one op with no reshapes."""

import numpy as np

from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.passes.affine import affine


def fuse_group_norm(graph: Graph, node: Node) -> Node | None:
    """PyTorch exports GroupNorm as InstanceNorm between two reshapes."""
    norm = graph.producer(node.inputs[0], "InstanceNormalization") if node.op == "Reshape" else node
    if not norm or norm.op != "InstanceNormalization" or len(shape := graph.shape(node.name)) != 4:
        return None
    source = norm.inputs[0]
    if norm is not node and (grouping := graph.producer(source, "Reshape")):
        source = grouping.inputs[0]
    channels, groups = shape[1], len(norm["scale"])
    if graph.shape(source) != shape or channels % groups:
        return None
    normed = norm.derive("GroupNorm", source, channels=channels, groups=groups, epsilon=norm.get("epsilon", 1e-5))
    return affine(norm, normed, channels, *(np.repeat(norm[key], channels // groups) for key in ("scale", "bias")))
