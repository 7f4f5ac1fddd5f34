"""What Android's GPU delegate would leave to the CPU.

The rules are from TensorFlow Lite's `gpu_compatibility.cc`, and tests hold them against LiteRT's GPU accelerator.
LiteRT's own analyzer cannot be asked: its Python wheel calls every model compatible.
"""

import math

from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.targets.base import Job


def gpu_delegate_notes(job: Job) -> list[str]:
    places: dict[str, str] = {}
    for node in job.graph.nodes:
        if reason := _rejection(job.graph, node, job.free_size):
            places.setdefault(reason, node.place)
    return [f"Android's GPU delegate will leave {place} to the CPU: {reason}." for reason, place in places.items()]


def repeats_right_matrix(graph: Graph, node: Node) -> bool:
    """Whether a product takes one computed matrix for each of several, as attention does for each row of a map."""
    if node.op != "MatMul" or graph.value(node.inputs[1]) is not None:
        return False
    left, right = map(graph.shape, node.inputs)
    return len(right) >= 2 and math.prod(left[:-2]) > math.prod(right[:-2]) == 1


def _rejection(graph: Graph, node: Node, free_size: bool) -> str | None:
    shape, inputs = graph.shape(node.name), [graph.shape(name) for name in node.inputs]
    if len(shape) > 4:
        return "it takes tensors of up to four axes"
    if node.op in ("Slice", "Pad") and len(shape) < 3:
        return "it slices and pads only tensors of three or four axes"
    if node.op == "Mul" and shape not in inputs:
        return "it cannot broadcast both sides of a product"
    if node.op == "Conv" and node["weight"].shape[1] == 1 < node["group"] < shape[1]:
        return "it has no depthwise convolution that multiplies the channels"
    if free_size and repeats_right_matrix(graph, node):
        return "it takes attention only at a fixed size, which --imgsz HxW gives"
    if node.op == "Gelu":
        return "its older releases have no GELU"
    return None
