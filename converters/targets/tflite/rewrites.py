"""Ops that TFLite or its GPU delegate lacks, as ops that both have."""

import numpy as np

from edge_sdk.converters.graph import Graph, Node, Rule
from edge_sdk.converters.graph.expansions import conv


def _activations(graph: Graph, node: Node) -> Node | None:
    if node.op == "HardSigmoid":
        scaled = node.derive("Mul", *node.inputs, node.constant(node.get("alpha", 0.2)))
        return node.derive("Clip", node.derive("Add", scaled, node.constant(node.get("beta", 0.5))), min=0.0, max=1.0)
    if node.op == "Softplus":  # in the form whose exponential cannot overflow
        decay = node.derive("Exp", node.derive("Neg", node.derive("Abs", *node.inputs)))
        return node.derive(
            "Add", node.derive("Relu", *node.inputs), node.derive("Log", node.derive("Add", decay, node.constant(1)))
        )
    if node.op == "Mish":
        return node.derive("Mul", *node.inputs, node.derive("Tanh", node.derive("Softplus", *node.inputs)))
    return None


def _arithmetic(graph: Graph, node: Node) -> Node | None:
    if node.op == "Reciprocal":
        return node.derive("Div", node.constant(1), *node.inputs)
    if node.op == "Pow" and np.array_equal(np.ravel(graph.value(node.inputs[1])), [2]):  # type: ignore[arg-type]
        return node.derive("Mul", node.inputs[0], node.inputs[0])
    if node.op == "ReduceL2":
        return node.derive("Sqrt", node.derive("ReduceSum", node.derive("Mul", *node.inputs * 2), **node.attrs))
    return None


def _padded_average(graph: Graph, node: Node) -> Node | None:
    """TFLite's average leaves padding out of the count. PyTorch's counts it, as a depthwise convolution does."""
    if node.op != "AveragePool" or not (node.get("count_include_pad") and any(node["pads"])) or node.get("ceil_mode"):
        return None
    channels, kernel = graph.shape(node.name)[1], node["kernel_shape"]
    weight = np.full((channels, 1, *kernel), 1 / np.prod(kernel))
    return conv(node, node.inputs[0], weight, group=channels, strides=node["strides"], pads=node["pads"])


REWRITES: list[Rule] = [_activations, _arithmetic, _padded_average]
