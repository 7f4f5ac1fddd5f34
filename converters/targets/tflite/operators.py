"""Each op as TFLite operators."""

import math
from collections.abc import Callable

import numpy as np

from edge_sdk.converters.graph import Node
from edge_sdk.converters.graph.normalise import OPEN_END
from edge_sdk.converters.passes.resampling import interpolation, repeat_factor
from edge_sdk.converters.plan import SIGMOID_ENCODING
from edge_sdk.converters.targets.base import unsupported
from edge_sdk.converters.targets.tflite.flatbuffer import Options
from edge_sdk.converters.targets.tflite.gpu import repeats_right_matrix
from edge_sdk.converters.targets.tflite.tensors import NHWC, Tensors
from edge_sdk.converters.targets.tflite.windows import convolution, pool

_ELEMENTWISE = {
    **{op: op.upper() for op in ("Abs", "Add", "Cos", "Div", "Elu", "Exp", "Floor", "Gelu", "Log", "Mul", "Neg")},
    **{op: op.upper() for op in ("Pow", "Relu", "Sin", "Sqrt", "Sub", "Tanh")},
    **{"Sigmoid": "LOGISTIC", "HardSwish": "HARD_SWISH", "LeakyRelu": "LEAKY_RELU", "Max": "MAXIMUM", "Min": "MINIMUM"},
}
_REDUCTIONS = {"ReduceMean": "MEAN", "ReduceSum": "SUM", "ReduceMax": "REDUCE_MAX", "ReduceMin": "REDUCE_MIN"}
_GLOBAL_POOLS = {"GlobalAveragePool": "MEAN", "GlobalMaxPool": "REDUCE_MAX"}


def emit(tensors: Tensors, node: Node) -> None:
    if node.op not in _OPERATORS:
        raise unsupported(node, "TFLite")
    _OPERATORS[node.op](tensors, node)


def _elementwise(tensors: Tensors, node: Node) -> None:
    if node.op == "Elu" and node.get("alpha", 1) != 1:
        raise unsupported(node, "TFLite", "with an alpha other than 1")
    options: dict[str, Options] = {op: (op, {}) for op in ("Add", "Sub", "Mul", "Div")}
    options["LeakyRelu"] = ("LeakyRelu", {"alpha": node.get("alpha", 0.01)})
    options["Gelu"] = ("Gelu", {"approximate": node.get("approximate") == "tanh"})
    order = tensors.order_for(node)
    inputs = [tensors.read(node, order, position) for position in range(len(node.inputs))]
    tensors.write(node, _ELEMENTWISE[node.op], inputs, order, options.get(node.op))


def _silu(tensors: Tensors, node: Node) -> None:
    order = tensors.order_for(node)
    source = tensors.read(node, order)
    gate = tensors.new(tensors.shape(node.name, order), tensors.encoding(node, node.name) and SIGMOID_ENCODING)
    tensors.write(node, "MUL", [source, tensors.file.operator("LOGISTIC", [source], gate)], order, ("Mul", {}))


def _clip(tensors: Tensors, node: Node) -> None:
    order, file = tensors.order_for(node), tensors.file
    source, low, high = tensors.read(node, order), node.get("min", -3e38), node.get("max", 3e38)
    if (low, high) == (0, 6):
        tensors.write(node, "RELU6", [source], order)
        return
    raised = file.operator(
        "MAXIMUM", [source, file.constant(np.asarray([low], np.float32))], tensors.new(tensors.shape(node.name, order))
    )
    tensors.write(node, "MINIMUM", [raised, file.constant(np.asarray([high], np.float32))], order)


def _prelu(tensors: Tensors, node: Node) -> None:
    slope = tensors.graph.value(node.inputs[1])
    if slope is None or len(shape := tensors.graph.shape(node.name)) != 4:
        raise unsupported(node, "TFLite", "of that form")
    slopes = tensors.file.constant(np.resize(slope, (1, 1, shape[1])))
    tensors.write(node, "PRELU", [tensors.read(node, NHWC), slopes], NHWC)


def _concat(tensors: Tensors, node: Node) -> None:
    order = tensors.order_for(node)
    inputs = [tensors.read(node, order, position) for position in range(len(node.inputs))]
    tensors.write(node, "CONCATENATION", inputs, order, ("Concatenation", {"axis": order.index(node["axis"])}))


def _channels(tensors: Tensors, node: Node) -> None:
    _crop(tensors, node, {1: (node["indices"][0], node["indices"][-1] + 1)})  # scattered picks became convolutions


def _slice(tensors: Tensors, node: Node) -> None:
    if set(node["steps"]) != {1}:
        raise unsupported(node, "TFLite", "with that step")
    _crop(tensors, node, dict(zip(node["axes"], zip(node["starts"], node["ends"], strict=True), strict=True)))


def _crop(tensors: Tensors, node: Node, bounds: dict[int, tuple[int, ...]]) -> None:
    order, file = tensors.order_for(node), tensors.file
    starts, ends = zip(*(bounds.get(axis, (0, OPEN_END)) for axis in order), strict=True)
    source = tensors.read(node, order)
    if min(*starts, *ends) >= 0:
        sizes = [-1 if end == OPEN_END else end - start for start, end in zip(starts, ends, strict=True)]
        operands = map(file.integers, (starts, sizes))
        index = tensors.write(node, "SLICE", [source, *operands], order, ("Slice", {}))
        if tensors.free_size:  # LiteRT's own kernel holds its output to the stored shape unless that is marked free
            file.tensors[index].shapeSignature = sizes
        return
    open_ends = sum(1 << axis for axis, end in enumerate(ends) if end == OPEN_END)
    operands = map(file.integers, (starts, [0 if end == OPEN_END else end for end in ends], [1] * len(order)))
    tensors.write(node, "STRIDED_SLICE", [source, *operands], order, ("StridedSlice", {"endMask": open_ends}))


def _reduce(tensors: Tensors, node: Node) -> None:
    keep = bool(node.get("keepdims", 1))
    axes = node.get("axes", (2, 3))
    order = tensors.order_for(node) if keep else tensors.plain_order(node.inputs[0])
    inputs = [tensors.read(node, order), tensors.file.integers(sorted(map(order.index, axes)))]
    code = (_REDUCTIONS | _GLOBAL_POOLS)[node.op]
    tensors.write(
        node, code, inputs, order if keep else tensors.plain_order(node.name), ("Reducer", {"keepDims": keep})
    )


def _resize(tensors: Tensors, node: Node) -> None:
    source = tensors.read(node, NHWC)
    if factor := repeat_factor(node):  # XNNPACK has no nearest-neighbour resize, and this form states no size
        *leading, channels = tensors.shape(node.inputs[0], NHWC)
        copies = tensors.new((*leading, channels * factor**2), tensors.encoding(node, node.name))
        tensors.file.operator("CONCATENATION", [source] * factor**2, copies, ("Concatenation", {"axis": 3}))
        tensors.write(node, "DEPTH_TO_SPACE", [copies], NHWC, ("DepthToSpace", {"blockSize": factor}))
        return
    kind, align_corners = interpolation(node)
    inputs = [source, tensors.file.integers(tensors.graph.shape(node.name)[2:])]
    if kind == "nearest":
        tensors.write(node, "RESIZE_NEAREST_NEIGHBOR", inputs, NHWC, ("ResizeNearestNeighbor", {}))
    elif kind == "linear":
        options = {"alignCorners": align_corners, "halfPixelCenters": not align_corners}
        tensors.write(node, "RESIZE_BILINEAR", inputs, NHWC, ("ResizeBilinear", options))
    else:
        raise unsupported(node, "TFLite", "with that sampling")


def _move_blocks(tensors: Tensors, node: Node) -> None:
    code = "SPACE_TO_DEPTH" if node.op == "SpaceToDepth" else "DEPTH_TO_SPACE"
    tensors.write(node, code, [tensors.read(node, NHWC)], NHWC, (node.op, {"blockSize": node["blocksize"]}))


def _reshape(tensors: Tensors, node: Node) -> None:
    inputs = [tensors.read(node, tensors.plain_order(node.inputs[0])), tensors.file.integers(node["shape"])]
    tensors.write(node, "RESHAPE", inputs, tensors.plain_order(node.name))


def _softmax(tensors: Tensors, node: Node) -> None:
    order = (*(axis for axis in tensors.order_for(node) if axis != node["axis"]), node["axis"])
    tensors.write(node, "SOFTMAX", [tensors.read(node, order)], order, ("Softmax", {"beta": 1.0}))


def _matmul(tensors: Tensors, node: Node) -> None:
    left, right = (tensors.read(node, tensors.plain_order(name), position) for position, name in enumerate(node.inputs))
    graph, file, order = tensors.graph, tensors.file, tensors.plain_order(node.name)
    options: Options = ("BatchMatMul", {})
    if tensors.free_size or not repeats_right_matrix(graph, node):
        tensors.write(node, "BATCH_MATMUL", [left, right], order, options)
        return
    # With the size known, the left side's matrices can be stacked into one, which a GPU takes.
    shape, (depth, columns) = graph.shape(node.name), graph.shape(node.inputs[1])[-2:]
    rows = math.prod(shape[:-1])
    inputs = [tensors.reshape(left, (1, 1, rows, depth), None), tensors.reshape(right, (1, 1, depth, columns), None)]
    product = file.operator("BATCH_MATMUL", inputs, tensors.new((1, 1, rows, columns)), options)
    tensors.write(node, "RESHAPE", [product, file.integers(shape)], order)


def _pad(tensors: Tensors, node: Node) -> None:
    if node["mode"] not in ("constant", "reflect") or min(node["pads"]) < 0:
        raise unsupported(node, "TFLite", "of that form")
    order = tensors.order_for(node)
    inputs = [tensors.read(node, order), tensors.file.integers(np.reshape(node["pads"], (2, -1)).T[list(order)])]
    if node["mode"] == "reflect":
        tensors.write(node, "MIRROR_PAD", inputs, order, ("MirrorPad", {}))
    elif node["value"]:
        tensors.write(node, "PADV2", [*inputs, tensors.file.constant(np.asarray([node["value"]], np.float32))], order)
    else:
        tensors.write(node, "PAD", inputs, order)


_OPERATORS: dict[str, Callable[[Tensors, Node], None]] = {
    **dict.fromkeys(_ELEMENTWISE, _elementwise),
    **dict.fromkeys(_REDUCTIONS | _GLOBAL_POOLS, _reduce),
    **dict.fromkeys(("MaxPool", "AveragePool"), pool),
    **dict.fromkeys(("SpaceToDepth", "DepthToSpace"), _move_blocks),
    "Channels": _channels,
    "Clip": _clip,
    "Concat": _concat,
    "Constant": lambda tensors, node: None,  # its readers write it, in the order that they need
    "Conv": convolution,
    "MatMul": _matmul,
    "Pad": _pad,
    "PRelu": _prelu,
    "Reshape": _reshape,
    "Resize": _resize,
    "Silu": _silu,
    "Slice": _slice,
    "Softmax": _softmax,
    "Transpose": Tensors.relabel,
}
