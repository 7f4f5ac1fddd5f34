"""Pooling in the form that is cheapest, and that holds at every size."""

from edge_sdk.converters.graph import Graph, Node

_REDUCTION_OF = {"AveragePool": "ReduceMean", "MaxPool": "ReduceMax"}
_GLOBAL_POOL_OF = {"ReduceMean": "GlobalAveragePool", "ReduceMax": "GlobalMaxPool"}


def pool_as_reduction(graph: Graph, node: Node) -> Node | None:
    """Adaptive pooling is exported with the map's size as its kernel."""
    if node.op not in _REDUCTION_OF or any(node["pads"]) or len(shape := graph.shape(node.inputs[0])) != 4:
        return None
    axes = tuple(axis for axis, size in enumerate(node["kernel_shape"], 2) if size == shape[axis])
    others = [(node["kernel_shape"][axis - 2], node["strides"][axis - 2]) for axis in (2, 3) if axis not in axes]
    if not axes or any(other != (1, 1) for other in others):
        return None
    return node.derive(_REDUCTION_OF[node.op], node.inputs[0], axes=axes, keepdims=1)


def reduction_as_global_pool(graph: Graph, node: Node) -> Node | None:
    if node.op not in _GLOBAL_POOL_OF or node["axes"] != (2, 3) or len(graph.shape(node.inputs[0])) != 4:
        return None
    pooled = node.derive(_GLOBAL_POOL_OF[node.op], node.inputs[0])
    return pooled if node["keepdims"] else node.derive("Reshape", pooled, shape=graph.shape(node.name))


def keep_reduced_axes(graph: Graph, node: Node) -> Node | None:
    """A reduction followed by `unsqueeze` needs no reshape."""
    reduction = graph.producer(node.inputs[0]) if node.op == "Reshape" else None
    if not reduction or reduction.get("keepdims") != 0:
        return None
    kept = tuple(1 if axis in reduction["axes"] else size for axis, size in enumerate(graph.shape(reduction.inputs[0])))
    return reduction.edited(keepdims=1) if kept == graph.shape(node.name) else None


def chain_max_pools(graph: Graph, node: Node) -> Node | None:
    """In a pooling pyramid, a 9x9 maximum is the 5x5 maximum of the 5x5 one."""
    if not (radius := _radius(node)):
        return None
    smaller = [other for other in graph.consumers(node.inputs[0]) if 0 < _radius(other) < radius]
    earlier = [other for other in smaller if graph.nodes.index(other) < graph.nodes.index(node)]
    if not earlier:
        return None
    base = max(earlier, key=_radius)
    rest = radius - _radius(base)
    return node.edited(base.name, kernel_shape=(2 * rest + 1,) * 2, pads=(rest,) * 4)


def _radius(node: Node) -> int:
    """Of a square maximum that keeps the map's size; 0 for any other node."""
    if node.op != "MaxPool" or node["strides"] != (1, 1) or "dilations" in node.attrs:
        return 0
    radius = node["pads"][0]
    return radius if node["pads"] == (radius,) * 4 and node["kernel_shape"] == (2 * radius + 1,) * 2 else 0
