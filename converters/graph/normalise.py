"""One spelling for each op, whatever exporter and opset wrote it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from edge_sdk.converters.graph.core import Graph, rewrite
from edge_sdk.converters.graph.node import Node, Shape
from edge_sdk.converters.graph.to_onnx import OPERANDS, REDUCTIONS
from edge_sdk.core.errors import EdgeError

OPEN_END = 2**31 - 1  # the end of a slice that runs to the edge


def normalise(graph: Graph) -> Graph:
    for node in graph.nodes:
        try:
            graph.shape(node.name)
            usable = node.op not in OPERANDS or len(node.inputs) == 1
        except (KeyError, TypeError, ValueError):
            usable = False
        if not usable or node.get("unsupported"):
            raise EdgeError(
                node.place,
                f"its {node.op} depends on the data in a way that a fixed graph cannot hold",
                "Rewrite it with constant weights and sizes, or do that step outside the model.",
            )
    for node in graph.nodes:
        if node.op in _SPELLINGS and (current := graph.producer(node.name)):
            graph = graph.replacing(current, _SPELLINGS[node.op](graph, current))
    return rewrite(graph, [_lift_conv1d])


def _window(graph: Graph, node: Node, kernel: Shape) -> dict[str, Any]:
    rank = len(kernel)
    strides, dilations = node.get("strides", (1,) * rank), node.get("dilations", (1,) * rank)
    pads = node.get("pads", (0,) * 2 * rank)
    if node.get("auto_pad", "").startswith("SAME"):
        sides = zip(
            graph.shape(node.inputs[0])[2:], graph.shape(node.name)[2:], kernel, strides, dilations, strict=True
        )
        totals = [max((out - 1) * step + (size - 1) * gap + 1 - side, 0) for side, out, size, step, gap in sides]
        small, large = [total // 2 for total in totals], [total - total // 2 for total in totals]
        pads = (*small, *large) if node["auto_pad"] == "SAME_UPPER" else (*large, *small)
    return {"strides": strides, "pads": pads, "dilations": dilations}


def _conv(graph: Graph, node: Node) -> Node:
    bias = node.get("bias", np.zeros(graph.shape(node.name)[1], np.float32))
    extra = {"output_padding": node.get("output_padding", (0, 0))} if node.op == "ConvTranspose" else {}
    window = _window(graph, node, node["weight"].shape[2:])
    return node.derive(
        node.op, *node.inputs, weight=node["weight"], bias=bias, group=node.get("group", 1), **window, **extra
    )


def _lift_conv1d(graph: Graph, node: Node) -> Node | None:
    if node.op != "Conv" or node["weight"].ndim != 3:
        return None
    batch, channels, length = graph.shape(node.inputs[0])
    flat = node.edited(
        node.derive("Reshape", node.inputs[0], shape=(batch, channels, 1, length)),
        weight=node["weight"][:, :, None],
        strides=(1, *node["strides"]),
        dilations=(1, *node["dilations"]),
        pads=(0, node["pads"][0], 0, node["pads"][1]),
    )
    return node.derive("Reshape", flat, shape=graph.shape(node.name))


def _pool(graph: Graph, node: Node) -> Node:
    window = _window(graph, node, node["kernel_shape"])
    if set(window["dilations"]) == {1}:
        del window["dilations"]
    options = {key: node[key] for key in ("ceil_mode", "count_include_pad") if node.get(key)}
    return node.derive(node.op, *node.inputs, kernel_shape=node["kernel_shape"], **window, **options)


def _reshape(graph: Graph, node: Node) -> Node:
    return node.derive("Reshape", *node.inputs, shape=graph.shape(node.name))


def _slice(graph: Graph, node: Node) -> Node:
    """Axes count from 0, and a slice that reaches the edge does so at every size."""
    shape = graph.shape(node.inputs[0])
    axes = tuple(axis % len(shape) for axis in node.get("axes", range(len(node["starts"]))))
    steps = node.get("steps", (1,) * len(axes))
    ends = tuple(OPEN_END if end >= shape[axis] else end for axis, end in zip(axes, node["ends"], strict=True))
    return node.derive("Slice", *node.inputs, starts=node["starts"], ends=ends, axes=axes, steps=steps)


def _reduce(graph: Graph, node: Node) -> Node:
    rank = len(graph.shape(node.inputs[0]))
    axes = tuple(sorted(axis % rank for axis in np.atleast_1d(node.get("axes", range(rank))).tolist()))
    return node.derive(node.op, *node.inputs, axes=axes, keepdims=node.get("keepdims", 1))


def _with_axis(graph: Graph, node: Node) -> Node:
    return node.edited(axis=node.get("axis", -1) % len(graph.shape(node.name)))


def _gemm(graph: Graph, node: Node) -> Node:
    def operand(position: int, transposed: bool, factor: float) -> Node | str:
        name = node.inputs[position]
        if (value := graph.value(name)) is not None:
            return node.constant((value.T if transposed else value) * factor)
        source = node.derive("Transpose", name, perm=(1, 0)) if transposed else name
        return source if factor == 1 else node.derive("Mul", source, node.constant(factor))

    left, right = operand(0, node.get("transA"), 1), operand(1, node.get("transB"), node.get("alpha", 1))
    product = node.derive("MatMul", left, right)
    return node.derive("Add", product, operand(2, False, node.get("beta", 1))) if len(node.inputs) > 2 else product


def _resize(graph: Graph, node: Node) -> Node:
    """Whole factors are kept as factors, which hold at every size."""
    before, after = graph.shape(node.inputs[0]), graph.shape(node.name)
    attrs = {key: node[key] for key in ("mode", "nearest_mode", "coordinate_transformation_mode") if key in node.attrs}
    whole = all(new % old == 0 for old, new in zip(before, after, strict=True))
    scales = tuple(new / old for old, new in zip(before, after, strict=True)) if whole else node.get("scales")
    return node.derive("Resize", *node.inputs, **attrs, **({"scales": scales} if scales else {"sizes": after}))


def _pad(graph: Graph, node: Node) -> Node:
    rank = len(graph.shape(node.name))
    pads = np.zeros((2, rank), int)
    pads[:, list(node.get("axes", range(rank)))] = np.reshape(node["pads"], (2, -1))
    value = float(np.ravel(node.get("value", 0))[0])
    return node.derive(
        "Pad", *node.inputs, pads=tuple(pads.ravel().tolist()), value=value, mode=node.get("mode", "constant")
    )


def _gather(graph: Graph, node: Node) -> Node:
    """Picking one index is a slice."""
    index, shape = graph.value(node.inputs[1]), graph.shape(node.inputs[0])
    axis = node.get("axis", 0) % len(shape)
    if index is None or index.size > 1:
        return node.edited(axis=axis)
    start = int(index.item()) % shape[axis]
    picked = node.derive("Slice", node.inputs[0], starts=(start,), ends=(start + 1,), axes=(axis,), steps=(1,))
    return node.derive("Reshape", picked, shape=graph.shape(node.name))


def _layer_norm(graph: Graph, node: Node) -> Node:
    rank = len(graph.shape(node.name))
    axes = tuple(range(node.get("axis", -1) % rank, rank))
    centred = node.derive("Sub", *node.inputs, node.derive("ReduceMean", *node.inputs, axes=axes, keepdims=1))
    variance = node.derive("ReduceMean", node.derive("Mul", centred, centred), axes=axes, keepdims=1)
    deviation = node.derive("Sqrt", node.derive("Add", variance, node.constant(node.get("epsilon", 1e-5))))
    scaled = node.derive("Mul", node.derive("Div", centred, deviation), node.constant(node["scale"]))
    return node.derive("Add", scaled, node.constant(node.get("bias", 0)))


def _cast(graph: Graph, node: Node) -> Node | str:
    return (
        node.inputs[0] if node["to"] == onnx.TensorProto.FLOAT and _is_float(graph, node.inputs[0]) else node.edited()
    )


def _is_float(graph: Graph, name: str) -> bool:
    source = graph.producer(name)
    return source is None or source.op not in (
        "Greater",
        "Less",
        "GreaterOrEqual",
        "LessOrEqual",
        "Equal",
        "ArgMax",
        "Cast",
    )


_SPELLINGS: dict[str, Callable[[Graph, Node], Node | str]] = {
    **dict.fromkeys(("Conv", "ConvTranspose"), _conv),
    **dict.fromkeys(("MaxPool", "AveragePool"), _pool),
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze"), _reshape),
    **dict.fromkeys(REDUCTIONS, _reduce),
    **dict.fromkeys(("Concat", "Softmax"), _with_axis),
    **dict.fromkeys(("Identity", "Dropout"), lambda _, node: node.inputs[0]),
    "Cast": _cast,
    "Gather": _gather,
    "Gemm": _gemm,
    "LayerNormalization": _layer_norm,
    "Pad": _pad,
    "Resize": _resize,
    "Slice": _slice,
}
