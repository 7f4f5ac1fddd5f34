"""Ops that TFLite or its GPU delegate lacks, as ops that both have."""

import numpy as np

from edge_sdk.converters.graph import Graph, Node, Rule
from edge_sdk.converters.graph.expansions import conv
from edge_sdk.converters.targets.rules import length_as_sum, mish_as_product, softplus_without_overflow


def _hard_sigmoid(graph: Graph, node: Node) -> Node | None:
    if node.op == "HardSigmoid":
        scaled = node.derive("Mul", *node.inputs, node.constant(node.get("alpha", 0.2)))
        return node.derive("Clip", node.derive("Add", scaled, node.constant(node.get("beta", 0.5))), min=0.0, max=1.0)
    return None


def _arithmetic(graph: Graph, node: Node) -> Node | None:
    if node.op == "Reciprocal":
        return node.derive("Div", node.constant(1), *node.inputs)
    if node.op == "Pow" and np.array_equal(np.ravel(graph.value(node.inputs[1])), [2]):  # type: ignore[arg-type]
        return node.derive("Mul", node.inputs[0], node.inputs[0])
    return None


def _padded_average(graph: Graph, node: Node) -> Node | None:
    """TFLite's average leaves padding out of the count. PyTorch's counts it, as a depthwise convolution does."""
    if node.op != "AveragePool" or not (node.get("count_include_pad") and any(node["pads"])) or node.get("ceil_mode"):
        return None
    channels, kernel = graph.shape(node.name)[1], node["kernel_shape"]
    weight = np.full((channels, 1, *kernel), 1 / np.prod(kernel))
    return conv(node, node.inputs[0], weight, group=channels, strides=node["strides"], pads=node["pads"])


REWRITES: list[Rule] = [
    mish_as_product,
    softplus_without_overflow,
    _hard_sigmoid,
    _arithmetic,
    length_as_sum,
    _padded_average,
]
