"""Each op as stock ncnn layers. Parameter numbers are those of ncnn's operator reference."""

from collections.abc import Callable
from itertools import permutations
from typing import Any

import numpy as np

from edge_sdk.converters.graph import Graph, Node, Shape
from edge_sdk.converters.graph.expansions import channel_range
from edge_sdk.converters.passes.resampling import interpolation
from edge_sdk.converters.targets.base import unsupported
from edge_sdk.converters.targets.ncnn.convolutions import convolution, deconvolution
from edge_sdk.converters.targets.ncnn.writer import (
    FEATURE_MASK,
    NO_FP16_ARITHMETIC,
    Writer,
    floats,
    mat_shape,
    size_params,
)

_BINARY = {"Add": (0, 0), "Sub": (1, 7), "Mul": (2, 2), "Div": (3, 8), "Max": (4, 4), "Min": (5, 5), "Pow": (6, 9)}
_UNARY = {
    "Abs": 0,
    "Neg": 1,
    "Floor": 2,
    "Ceil": 3,
    "Sqrt": 5,
    "Exp": 7,
    "Log": 8,
    "Sin": 9,
    "Cos": 10,
    "Reciprocal": 15,
}
_REDUCTIONS = {"ReduceSum": 0, "ReduceMean": 3, "ReduceMax": 4, "ReduceMin": 5, "ReduceL2": 8}
_SAME_NAME = {
    "Silu": "Swish",
    "Sigmoid": "Sigmoid",
    "Relu": "ReLU",
    "Tanh": "TanH",
    "Mish": "Mish",
    "Erf": "Erf",
}
# The sum inside a mean or a length overflows FP16 long before any tensor does.
_SUM_IN_FP32 = {FEATURE_MASK: NO_FP16_ARITHMETIC}
_PAD_MODES = {"constant": 0, "edge": 1, "reflect": 2}

_ELEMENTWISE: dict[str, Callable[[Node], tuple[str, dict[int, Any]]]] = {
    **dict.fromkeys(_SAME_NAME, lambda node: (_SAME_NAME[node.op], {})),
    **dict.fromkeys(_UNARY, lambda node: ("UnaryOp", {0: _UNARY[node.op]})),
    "LeakyRelu": lambda node: ("ReLU", {0: node.get("alpha", 0.01)}),
    "Elu": lambda node: ("ELU", {0: node.get("alpha", 1.0)}),
    "Gelu": lambda node: ("GELU", {0: node.get("approximate") == "tanh"}),
    "HardSwish": lambda node: ("HardSwish", {0: 1 / 6, 1: 0.5}),
    "HardSigmoid": lambda node: ("HardSigmoid", {0: node.get("alpha", 0.2), 1: node.get("beta", 0.5)}),
    "Clip": lambda node: (
        "Clip",
        {key: float(node[bound]) for key, bound in enumerate(("min", "max")) if bound in node.attrs},
    ),
    "GroupNorm": lambda node: ("GroupNorm", {0: node["groups"], 1: node["channels"], 2: node["epsilon"], 3: 0}),
    "SpaceToDepth": lambda node: ("Reorg", {0: node["blocksize"], 1: 1}),
    "DepthToSpace": lambda node: ("PixelShuffle", {0: node["blocksize"], 1: 1}),
}


def emit(writer: Writer, node: Node) -> None:
    if writer.has(node.name) or node.op == "Constant":  # fused already, or written by its reader
        return
    if node.op not in _ELEMENTWISE and node.op not in _LAYERS:
        raise unsupported(node, "ncnn")
    if any(len(mat_shape(writer.graph.shape(name))) > 4 for name in (*node.inputs, node.name)):
        raise unsupported(node, "ncnn", "for tensors of that many dimensions")
    if fit := writer.plan.gelus.get(node.name):  # the convolution before it has applied the gain
        gelu = writer.add(node, "GELU", {0: 1}, blob=f"{node.name}_gelu")
        _scale_channels(writer, node, gelu, 1 / fit.gain, fit.offset)
    elif node.op in _ELEMENTWISE:
        writer.add(node, *_ELEMENTWISE[node.op](node))
    else:
        _LAYERS[node.op](writer, node)


def shuffle_groups(graph: Graph, node: Node) -> int:
    """The group count if a node is a channel shuffle, else 0."""
    if node.op != "Channels" or len(indices := node["indices"]) != graph.shape(node.inputs[0])[1] or len(indices) < 4:
        return 0
    size = max(indices[1], 1)
    fits = len(indices) % size == 0 and indices == tuple(np.arange(len(indices)).reshape(-1, size).T.ravel())
    return len(indices) // size if fits else 0


def _operand(writer: Writer, node: Node, position: int, rank: int | None = None) -> str:
    """An input's blob. With `rank`, it gets leading axes of 1: ncnn broadcasts a lower rank from the other end."""
    name, blob = node.inputs[position], f"{node.name}_in{position}"
    shape = mat_shape(writer.graph.shape(name))
    padded = (1,) * ((rank or 1) - len(shape)) + shape
    if (value := writer.graph.value(name)) is not None:
        return writer.add(node, "MemoryData", size_params(padded), floats(value), [], blob)
    return name if padded == shape else writer.add(node, "Reshape", size_params(padded), inputs=[name], blob=blob)


def _axis(writer: Writer, node: Node, axis: int) -> int:
    shape = writer.graph.shape(node.inputs[0])
    if (moved := axis - (len(shape) - len(mat_shape(shape)))) < 0:
        raise unsupported(node, "ncnn", "along the batch axis")
    return moved


def _binary(writer: Writer, node: Node) -> None:
    if len(node.inputs) != 2:
        raise unsupported(node, "ncnn", f"of {len(node.inputs)} tensors")
    rank = len(mat_shape(writer.graph.shape(node.name)))
    for position, name in enumerate(node.inputs):
        if (value := writer.graph.value(name)) is not None and value.size == 1:
            params = {0: _BINARY[node.op][position == 0], 1: 1, 2: float(value.item())}
            if node.op == "Pow" and position == 1 and value == 2:  # its power function takes a logarithm
                writer.add(node, "UnaryOp", {0: 4}, inputs=node.inputs[:1])
            else:
                writer.add(node, "BinaryOp", params, inputs=[_operand(writer, node, 1 - position, rank)])
            return
    writer.add(node, "BinaryOp", {0: _BINARY[node.op][0]}, inputs=[_operand(writer, node, i, rank) for i in (0, 1)])


def _scale_channels(writer: Writer, node: Node, source: str, scale: np.ndarray, shift: np.ndarray) -> None:
    """As a BatchNorm of mean 0 and variance 1, because the Scale layer has no FP16 kernel on ARM."""
    weights = floats(scale, np.zeros_like(scale), np.ones_like(scale), shift)
    writer.add(node, "BatchNorm", {0: len(scale), 1: 0.0}, weights, [source])


def _affine(writer: Writer, node: Node) -> None:
    scale, shift = node["scale"], node["shift"]
    if np.ptp(scale) or np.ptp(shift):
        _scale_channels(writer, node, node.inputs[0], scale, shift)
        return
    # One number holds along any axis, even one whose length is free.
    scaled = writer.add(node, "BinaryOp", {0: 2, 1: 1, 2: scale[0]}, blob=f"{node.name}_scaled" if shift[0] else None)
    if shift[0]:
        writer.add(node, "BinaryOp", {0: 0, 1: 1, 2: shift[0]}, inputs=[scaled])


def _prelu(writer: Writer, node: Node) -> None:
    if (slope := writer.graph.value(node.inputs[1])) is None:
        raise unsupported(node, "ncnn", "with a computed slope")
    writer.add(node, "PReLU", {0: slope.size}, floats(slope), node.inputs[:1])


def _concat(writer: Writer, node: Node) -> None:
    inputs = [_operand(writer, node, position) for position in range(len(node.inputs))]
    writer.add(node, "Concat", {0: _axis(writer, node, node["axis"])}, inputs=inputs)


def _channels(writer: Writer, node: Node) -> None:
    if run := channel_range(node):
        writer.add(node, "Crop", {9: [run[0]], 10: [run[1]], 11: [0]})
    else:
        writer.add(node, "ShuffleChannel", {0: shuffle_groups(writer.graph, node)})


def _slice(writer: Writer, node: Node) -> None:
    if set(node["steps"]) != {1}:
        raise unsupported(node, "ncnn", "with that step")
    params = {9: node["starts"], 10: node["ends"], 11: [_axis(writer, node, axis) for axis in node["axes"]]}
    _add_reshaped(writer, node, "Crop", params, _trailing(writer, node, node.inputs[:1]))


def _add_reshaped(writer: Writer, node: Node, kind: str, params: dict[int, Any], gives: Shape, **more: Any) -> None:
    """Add a layer whose result has the shape `gives`, and reshape it if the graph's tensor has another."""
    wanted = mat_shape(writer.graph.shape(node.name)) or (1,)
    if gives == wanted:
        writer.add(node, kind, params, **more)
    else:
        result = writer.add(node, kind, params, blob=f"{node.name}_raw", **more)
        writer.add(node, "Reshape", size_params(wanted), inputs=[result])


def _pool(writer: Writer, node: Node) -> None:
    if "dilations" in node.attrs or len(node["kernel_shape"]) != 2:
        raise unsupported(node, "ncnn", "of that form")
    (rows, columns), (down, across), (top, left, bottom, right) = node["kernel_shape"], node["strides"], node["pads"]
    window = {1: columns, 11: rows, 2: across, 12: down, 3: left, 13: top, 14: right, 15: bottom}
    options = {0: node.op == "AveragePool", 5: not node.get("ceil_mode"), 6: node.get("count_include_pad", 0)}
    writer.add(node, "Pooling", options | window | (_SUM_IN_FP32 if node.op == "AveragePool" else {}))


def _global_pool(writer: Writer, node: Node) -> None:
    _add_reshaped(
        writer, node, "Pooling", {0: node.op == "GlobalAveragePool", 4: 1}, writer.graph.shape(node.name)[1:2]
    )


def _reduce(writer: Writer, node: Node) -> None:
    shape = writer.graph.shape(node.inputs[0])
    axes = [_axis(writer, node, axis) for axis in node["axes"] if axis or shape[0] > 1]
    params = {0: _REDUCTIONS[node.op], 1: 0, 3: axes, 4: 1, 5: 1} | _SUM_IN_FP32
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(mat_shape(shape)))
    _add_reshaped(writer, node, "Reduction", params, kept)


def _resize(writer: Writer, node: Node) -> None:
    kind, align_corners = interpolation(node)
    if kind is None:
        raise unsupported(node, "ncnn", "with that sampling")
    size = (
        {1: float(node["scales"][2]), 2: float(node["scales"][3])}
        if "scales" in node.attrs
        else {3: node["sizes"][2], 4: node["sizes"][3]}
    )
    writer.add(node, "Interp", {0: {"nearest": 1, "linear": 2, "cubic": 3}[kind], 6: align_corners} | size)


def _transpose(writer: Writer, node: Node) -> None:
    before = writer.graph.shape(node.inputs[0])
    dropped = len(before) - len(mat_shape(before))  # an axis of 1 can stand anywhere, so it needs only a reshape
    order = tuple(axis - dropped for axis in node["perm"] if axis >= dropped)
    code = list(permutations(range(len(order)))).index(order)
    _add_reshaped(writer, node, "Permute", {0: code}, tuple(mat_shape(before)[axis] for axis in order))


def _matmul(writer: Writer, node: Node) -> None:
    inputs = [_operand(writer, node, position) for position in (0, 1)]
    _add_reshaped(writer, node, "MatMul", {}, _trailing(writer, node, node.inputs), inputs=inputs)


def _trailing(writer: Writer, node: Node, inputs: tuple[str, ...]) -> Shape:
    """The node's shape, with as many axes as its inputs have in ncnn."""
    return writer.graph.shape(node.name)[-max(len(mat_shape(writer.graph.shape(name))) for name in inputs) :]


def _pad(writer: Writer, node: Node) -> None:
    if len(node["pads"]) != 8 or min(node["pads"]) < 0 or node["mode"] not in _PAD_MODES:
        raise unsupported(node, "ncnn", "of that form")
    _, front, top, left, _, behind, bottom, right = node["pads"]
    writer.add(
        node,
        "Padding",
        {0: top, 1: bottom, 2: left, 3: right, 4: _PAD_MODES[node["mode"]], 5: node["value"], 7: front, 8: behind},
    )


_LAYERS: dict[str, Callable[[Writer, Node], object]] = {
    **dict.fromkeys(_BINARY, _binary),
    **dict.fromkeys(_REDUCTIONS, _reduce),
    **dict.fromkeys(("MaxPool", "AveragePool"), _pool),
    **dict.fromkeys(("GlobalMaxPool", "GlobalAveragePool"), _global_pool),
    "Affine": _affine,
    "Channels": _channels,
    "Concat": _concat,
    "Conv": convolution,
    "ConvTranspose": deconvolution,
    "MatMul": _matmul,
    "Pad": _pad,
    "PRelu": _prelu,
    "Reshape": lambda writer, node: writer.add(node, "Reshape", size_params(mat_shape(node["shape"]) or (1,))),
    "Resize": _resize,
    "Slice": _slice,
    "Softmax": lambda writer, node: writer.add(node, "Softmax", {0: _axis(writer, node, node["axis"]), 1: 1}),
    "Transpose": _transpose,
}
