"""Rewrites that several targets need."""

from edge_sdk.converters.graph import Graph, Node


def mish_as_product(graph: Graph, node: Node) -> Node | None:
    if node.op != "Mish":
        return None
    return node.derive("Mul", *node.inputs, node.derive("Tanh", node.derive("Softplus", *node.inputs)))


def softplus_without_overflow(graph: Graph, node: Node) -> Node | None:
    """In the form whose exponential stays below 1."""
    if node.op != "Softplus":
        return None
    decay = node.derive("Exp", node.derive("Neg", node.derive("Abs", *node.inputs)))
    return node.derive(
        "Add", node.derive("Relu", *node.inputs), node.derive("Log", node.derive("Add", decay, node.constant(1)))
    )


def length_as_sum(graph: Graph, node: Node) -> Node | None:
    if node.op != "ReduceL2":
        return None
    return node.derive("Sqrt", node.derive("ReduceSum", node.derive("Mul", *node.inputs * 2), **node.attrs))
