"""Fused ops, each defined by plainer ones. A target keeps those that its engine has and expands the rest."""

import math
from collections.abc import Callable

import numpy as np

from edge_sdk.converters.graph.node import Node


def conv(origin: Node, source: Node | str, weight: np.ndarray, bias: np.ndarray | None = None, **attrs: object) -> Node:
    defaults = {"strides": (1, 1), "pads": (0, 0, 0, 0), "dilations": (1, 1), "group": 1}
    bias = np.zeros(len(weight)) if bias is None else bias
    return origin.derive(
        "Conv",
        source,
        weight=np.asarray(weight, np.float32),
        bias=np.asarray(bias, np.float32),
        **{**defaults, **attrs},
    )


def pointwise(origin: Node, source: Node | str, matrix: np.ndarray, bias: np.ndarray | None = None) -> Node:
    return conv(origin, source, matrix[:, :, None, None], bias)


def channel_range(node: Node) -> tuple[int, int] | None:
    """The start and end of a `Channels` node that picks one ascending run."""
    indices = node["indices"]
    return (indices[0], indices[-1] + 1) if indices == tuple(range(indices[0], indices[-1] + 1)) else None


def _silu(node: Node) -> Node:
    return node.derive("Mul", node.inputs[0], node.derive("Sigmoid", node.inputs[0]))


def _gelu(node: Node) -> Node:
    (x,) = node.inputs
    if node.get("approximate") == "tanh":
        scale = math.sqrt(2 / math.pi)
        quadratic = node.derive("Mul", node.derive("Mul", x, x), node.constant(0.044715 * scale))
        step = node.derive("Tanh", node.derive("Mul", x, node.derive("Add", quadratic, node.constant(scale))))
    else:
        step = node.derive("Erf", node.derive("Mul", x, node.constant(math.sqrt(0.5))))
    return node.derive("Mul", node.derive("Mul", x, node.constant(0.5)), node.derive("Add", step, node.constant(1)))


def _affine(node: Node) -> Node:
    """x * scale + shift, for each channel."""

    def operand(values: np.ndarray) -> Node:
        return node.constant(values[0] if np.ptp(values) == 0 else values.reshape(1, -1, 1, 1))

    if not node["shift"].any():
        return node.derive("Mul", node.inputs[0], operand(node["scale"]))
    scaled = (
        node.inputs[0] if (node["scale"] == 1).all() else node.derive("Mul", node.inputs[0], operand(node["scale"]))
    )
    return node.derive("Add", scaled, operand(node["shift"]))


def _channels(node: Node) -> Node:
    """The channels at `indices`, in that order."""
    if run := channel_range(node):
        return node.derive("Slice", node.inputs[0], starts=run[:1], ends=run[1:], axes=(1,), steps=(1,))
    return node.derive("Gather", node.inputs[0], node.derive("Constant", value=np.array(node["indices"])), axis=1)


def _group_norm(node: Node) -> Node:
    """Without scale and shift. A 1x1 convolution averages each group, so nothing depends on height and width."""
    size = node["channels"] // node["groups"]
    averaging = np.kron(np.eye(node["groups"]), np.full((size, size), 1 / size))

    def group_mean(source: Node | str, offset: float) -> Node:
        return pointwise(node, node.derive("GlobalAveragePool", source), averaging, np.full(len(averaging), offset))

    centred = node.derive("Sub", node.inputs[0], group_mean(node.inputs[0], 0))
    variance = group_mean(node.derive("Mul", centred, centred), node["epsilon"])
    return node.derive("Mul", centred, node.derive("Div", node.constant(1), node.derive("Sqrt", variance)))


FUSED: dict[str, Callable[[Node], Node]] = {
    "Silu": _silu,
    "Gelu": _gelu,
    "Affine": _affine,
    "Channels": _channels,
    "GroupNorm": _group_norm,
}
