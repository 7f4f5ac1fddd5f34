"""Removing work that changes nothing."""

from edge_sdk.converters.graph import Graph, Node

_BROADCASTING = ("Add", "Sub", "Mul", "Div")
_SHAREABLE = ("SpaceToDepth", "Channels", "GlobalAveragePool", "MaxPool")


def share_duplicates(graph: Graph, node: Node) -> str | None:
    if node.op not in _SHAREABLE:
        return None
    siblings = graph.consumers(node.inputs[0])
    first = next(other for other in siblings if (other.op, other.attrs) == (node.op, node.attrs)) if siblings else node
    return None if first is node else first.name


def drop_expand(graph: Graph, node: Node) -> Node | None:
    """`x * y.expand_as(x)` broadcasts by itself, at every size."""
    if node.op not in _BROADCASTING:
        return None
    for position, name in enumerate(node.inputs):
        expanded = graph.producer(name, "Expand")
        if expanded and graph.shape(node.inputs[not position]) == graph.shape(node.name):
            return node.edited(*(expanded.inputs[0] if other == name else other for other in node.inputs))
    return None


def merge_reshapes(graph: Graph, node: Node) -> Node | str | None:
    if node.op != "Reshape":
        return None
    if graph.shape(node.inputs[0]) == graph.shape(node.name):
        return node.inputs[0]
    inner = graph.producer(node.inputs[0], "Reshape")
    return node.edited(inner.inputs[0]) if inner else None


def squeeze_transpose(graph: Graph, node: Node) -> Node | None:
    """Engines stop at four or five axes. Those of size 1 need not take part in a transpose."""
    if node.op != "Transpose" or len(shape := graph.shape(node.inputs[0])) < 5 or 1 not in shape:
        return None
    kept = [axis for axis, size in enumerate(shape) if size > 1]
    squeezed = node.derive("Reshape", node.inputs[0], shape=tuple(shape[axis] for axis in kept))
    moved = node.edited(squeezed, perm=tuple(kept.index(axis) for axis in node["perm"] if axis in kept))
    return node.derive("Reshape", moved, shape=graph.shape(node.name))


def free_flatten(graph: Graph, node: Node) -> Node | None:
    """Where a reshape only merges height and width, the engine can work out their product."""
    if node.op != "Reshape" or -1 in node["shape"] or len(shape := graph.shape(node.inputs[0])) != 4:
        return None
    return node.edited(shape=(*node["shape"][:-1], -1)) if node["shape"][-1] == shape[2] * shape[3] > 1 else None


def fold_padding(graph: Graph, node: Node) -> Node | None:
    """Zero padding of height and width belongs in the convolution after it."""
    pad = graph.producer(node.inputs[0], "Pad") if node.op == "Conv" else None
    if (
        not pad
        or pad["mode"] != "constant"
        or pad["value"]
        or min(pad["pads"]) < 0
        or any(pad["pads"][:2] + pad["pads"][4:6])
    ):
        return None
    spatial = pad["pads"][2:4] + pad["pads"][6:]
    return node.edited(pad.inputs[0], pads=tuple(own + more for own, more in zip(node["pads"], spatial, strict=True)))
