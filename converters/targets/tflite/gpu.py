"""What Android's GPU delegate would leave to the CPU, by the rules in TensorFlow Lite's `gpu_compatibility.cc`.

LiteRT's own analyzer cannot be asked: its Python wheel calls every model compatible.
"""

from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.targets.base import Job


def gpu_delegate_notes(job: Job) -> list[str]:
    places: dict[str, str] = {}
    for node in job.graph.nodes:
        if reason := _rejection(job.graph, node):
            places.setdefault(reason, node.place)
    return [f"Android's GPU delegate will leave {place} to the CPU: {reason}." for reason, place in places.items()]


def _rejection(graph: Graph, node: Node) -> str | None:
    shape, inputs = graph.shape(node.name), [graph.shape(name) for name in node.inputs]
    if len(shape) > 4:
        return "it takes tensors of up to four axes"
    if node.op in ("Slice", "Pad") and len(shape) < 3:
        return "it slices and pads only tensors of three or four axes"
    if node.op == "Mul" and shape not in inputs:
        return "it cannot broadcast both sides of a product"
    if node.op == "Conv" and node["weight"].shape[1] == 1 < node["group"] < shape[1]:
        return "it has no depthwise convolution that multiplies the channels"
    if node.op == "Gelu":
        return "its older releases have no GELU"
    return None
