"""BatchNorm and arithmetic with per-channel constants become one op, `Affine`, which convolutions then absorb."""

import numpy as np

from edge_sdk.converters.graph import Graph, Node


def affine(origin: Node, source: Node | str, channels: int, scale: object = 1, shift: object = 0) -> Node:
    vectors = (np.resize(np.asarray(values, np.float32), channels) for values in (scale, shift))
    return origin.derive("Affine", source, **dict(zip(("scale", "shift"), vectors, strict=True)))


def batch_norm_as_affine(graph: Graph, node: Node) -> Node | None:
    if node.op != "BatchNormalization":
        return None
    scale = node["scale"] / np.sqrt(node["variance"].astype(np.float64) + node.get("epsilon", 1e-5))
    shift = node["bias"] - node["mean"] * scale
    per_channel = (-1, *[1] * (len(graph.shape(node.name)) - 2))
    scaled = node.derive("Mul", node.inputs[0], node.constant(scale.reshape(per_channel)))
    return node.derive("Add", scaled, node.constant(shift.reshape(per_channel)))


def arithmetic_as_affine(graph: Graph, node: Node) -> Node | None:
    """A constant that varies over height or width, or that enlarges its operand, is left alone."""
    if node.op not in ("Add", "Sub", "Mul", "Div"):
        return None
    flipped = graph.value(node.inputs[0]) is not None
    source, constant = node.inputs[flipped], graph.value(node.inputs[not flipped])
    if constant is None or constant.dtype != np.float32 or (node.op == "Div" and flipped):
        return None
    shape = graph.shape(node.name)
    if (
        len(shape) != 4
        or shape != graph.shape(source)
        or (1, 1, 1, 1, *constant.shape)[-4:] != (1, constant.size, 1, 1)
    ):
        return None
    if node.op == "Sub":
        return affine(node, source, shape[1], *((-1, constant) if flipped else (1, -constant)))
    if node.op == "Add":
        return affine(node, source, shape[1], shift=constant)
    return affine(node, source, shape[1], scale=constant if node.op == "Mul" else 1 / constant)


def fold_affine_backward(graph: Graph, node: Node) -> Node | str | None:
    """Into the convolution or affine before it, unless something else reads that one's result."""
    if node.op != "Affine":
        return None
    scale, shift = node["scale"], node["shift"]
    if (scale == 1).all() and not shift.any():
        return node.inputs[0]
    before = graph.private_producer(node.inputs[0], "Conv", "Affine")
    if before is None:
        return None
    if before.op == "Affine":
        return before.edited(scale=before["scale"] * scale, shift=before["shift"] * scale + shift)
    return before.edited(weight=before["weight"] * scale[:, None, None, None], bias=before["bias"] * scale + shift)


def fold_affine_forward(graph: Graph, node: Node) -> Node | None:
    """Into the convolutions after it. A shift cannot pass zero padding, which would then stand for another value."""
    before = graph.producer(node.inputs[0], "Affine") if node.op == "Conv" else None
    if before is None or not all(_absorbs(reader, before) for reader in graph.consumers(before.name)):
        return None
    weight = node["weight"]
    scale, shift = (per_weight(before[key], node) for key in ("scale", "shift"))
    return node.edited(
        before.inputs[0], weight=weight * scale, bias=node["bias"] + (weight * shift).sum(axis=(1, 2, 3))
    )


def per_weight(per_channel: np.ndarray, conv: Node) -> np.ndarray:
    """A value for each input channel, shaped to multiply a convolution's weights, grouped or not."""
    return np.repeat(per_channel.reshape(conv["group"], -1, 1, 1), len(conv["weight"]) // conv["group"], axis=0)


def shrink_gate_scale(graph: Graph, node: Node) -> Node | None:
    """In `scale * features * weights`, scale the pooled weights rather than the whole feature map."""
    if node.op == "Affine" and not node["shift"].any():
        product = graph.private_producer(node.inputs[0], "Mul")
        if product and (pair := _map_and_weights(graph, product)):
            return product.edited(pair[0], node.edited(pair[1]))
    if node.op == "Mul" and (pair := _map_and_weights(graph, node)):
        scaled = graph.private_producer(pair[0], "Affine")
        if scaled and not scaled["shift"].any():
            return node.edited(scaled.inputs[0], scaled.edited(pair[1]))
    return None


def _absorbs(reader: Node, before: Node) -> bool:
    return reader.op == "Conv" and not (any(reader["pads"]) and before["shift"].any())


def _map_and_weights(graph: Graph, product: Node) -> tuple[str, str] | None:
    shape = graph.shape(product.name)
    for features, weights in (product.inputs, product.inputs[::-1]):
        if graph.shape(features) == shape != graph.shape(weights) == (*shape[:2], 1, 1):
            return features, weights
    return None
