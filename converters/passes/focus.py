"""Focus: four stride-2 slices, concatenated, then convolved.

    slices, in any order  ->  Channels(SpaceToDepth(x))  ->  one convolution of twice the kernel, stride and padding

`SpaceToDepth` puts pixel (row, column) of each 2x2 block, channel c, at (2 * row + column) * channels + c.
"""

from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.graph.normalise import OPEN_END

_IMAGE_CHANNELS = 4


def slices_to_space_to_depth(graph: Graph, node: Node) -> Node | None:
    """`x[..., r::2, c::2]` picks channels of a space-to-depth. Slices that stop early or step otherwise do not."""
    offsets: dict[int, int] = {}
    source = node.name
    while len(offsets) < 2 and (piece := graph.producer(source, "Slice")):
        for axis, start, end, step in zip(piece["axes"], piece["starts"], piece["ends"], piece["steps"], strict=True):
            if axis in offsets or start not in (0, 1) or (end, step) != (OPEN_END, 2):
                return None
            offsets[axis] = start
        source = piece.inputs[0]
    if offsets.keys() != {2, 3} or len(shape := graph.shape(source)) != 4 or shape[2] % 2 or shape[3] % 2:
        return None
    first = (2 * offsets[2] + offsets[3]) * shape[1]
    blocks = node.derive("SpaceToDepth", source, blocksize=2)
    return node.derive("Channels", blocks, indices=tuple(range(first, first + shape[1])))


def fold_focus(graph: Graph, node: Node) -> Node | None:
    """Fold the image's space-to-depth into the convolution after it. Deeper ones are faster as they are."""
    blocks = graph.producer(node.inputs[0], "SpaceToDepth") if node.op == "Conv" else None
    if not blocks or blocks["blocksize"] != 2 or node["group"] != 1 or node["dilations"] != (1, 1):
        return None
    outputs, inputs, rows, columns = node["weight"].shape
    if inputs > 4 * _IMAGE_CHANNELS:
        return None
    weight = node["weight"].reshape(outputs, 2, 2, inputs // 4, rows, columns).transpose(0, 3, 4, 1, 5, 2)
    return node.edited(
        blocks.inputs[0],
        weight=weight.reshape(outputs, inputs // 4, 2 * rows, 2 * columns),
        strides=tuple(2 * step for step in node["strides"]),
        pads=tuple(2 * pad for pad in node["pads"]),
        focus="fold",
    )


def unfold_focus(graph: Graph, node: Node) -> Node | None:
    """The inverse of `fold_focus`: one space-to-depth layer, then the smaller convolution."""
    if node.get("focus") != "fold":
        return None
    outputs, inputs, rows, columns = node["weight"].shape
    weight = node["weight"].reshape(outputs, inputs, rows // 2, 2, columns // 2, 2).transpose(0, 3, 5, 1, 2, 4)
    return node.edited(
        node.derive("SpaceToDepth", node.inputs[0], blocksize=2),
        weight=weight.reshape(outputs, 4 * inputs, rows // 2, columns // 2),
        strides=tuple(step // 2 for step in node["strides"]),
        pads=tuple(pad // 2 for pad in node["pads"]),
        focus="slice",
    )


def image_tensors(graph: Graph) -> set[str]:
    """The input, and what is made from it before any convolution."""
    return _before_convolutions(graph, {graph.input})


def focus_convolutions(graph: Graph) -> list[Node]:
    """The convolutions that read Focus slices, folded or not."""
    sliced = _before_convolutions(
        graph, {name for name in image_tensors(graph) if graph.producer(name, "SpaceToDepth")}
    )
    return [node for node in graph.nodes if node.op == "Conv" and (node.get("focus") or node.inputs[0] in sliced)]


def _before_convolutions(graph: Graph, tensors: set[str]) -> set[str]:
    for node in graph.nodes:
        # Reordering channels may have become a convolution of zeros and ones, which computes nothing.
        if tensors.intersection(node.inputs) and (node.op != "Conv" or node.get("selection")):
            tensors.add(node.name)
    return tensors
