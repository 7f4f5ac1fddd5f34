"""Writing nodes as standard ONNX, which also gives their shapes."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edge_sdk.converters.graph.expansions import FUSED
from edge_sdk.converters.graph.node import Node, Shape, unroll

OPSET = 18
_IR_VERSION = 8
REDUCTIONS = ("ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum", "ReduceL2")

# The attributes that ONNX passes as inputs, in its order.
OPERANDS: dict[str, tuple[str, ...]] = {
    "Conv": ("weight", "bias"),
    "ConvTranspose": ("weight", "bias"),
    "BatchNormalization": ("scale", "bias", "mean", "variance"),
    "InstanceNormalization": ("scale", "bias"),
    "LayerNormalization": ("scale", "bias"),
    "Clip": ("min", "max"),
    "Expand": ("shape",),
    "Pad": ("pads", "value", "axes"),
    "Reshape": ("shape",),
    "Resize": ("roi", "scales", "sizes"),
    "Slice": ("starts", "ends", "axes", "steps"),
    "Split": ("split",),
    "Squeeze": ("axes",),
    "Unsqueeze": ("axes",),
    "QuantizeLinear": ("scale", "zero_point"),
    "DequantizeLinear": ("scale", "zero_point"),
    **dict.fromkeys(REDUCTIONS, ("axes",)),
}
_ANNOTATIONS = ("focus", "selection")  # attributes that only the converter reads


def assemble(
    nodes: Iterable[Node], inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto], weights: bool = True
) -> onnx.ModelProto:
    """Without `weights`, large constants become inputs, which is enough to infer shapes and far quicker."""
    protos, constants = [], {}
    for node in _standard(nodes):
        if node.op == "Constant":
            constants[node.name] = node["value"]
            continue
        attrs = {key: value for key, value in node.attrs.items() if key not in _ANNOTATIONS}
        operands = list(node.inputs)
        for key in OPERANDS.get(node.op, ())[len(operands) - 1 :]:
            operands.append(f"{node.name}.{key}" if key in attrs else "")
            if key in attrs:
                constants[operands[-1]] = _as_array(attrs.pop(key))
        while operands and not operands[-1]:
            operands.pop()
        protos.append(helper.make_node(node.op, operands, [node.name], node.name, doc_string=node.module, **attrs))
    stored = {name: array for name, array in constants.items() if weights or array.size <= 64}
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in constants.items()
        if name not in stored
    ]
    initializers = [numpy_helper.from_array(array, name) for name, array in stored.items()]
    body = helper.make_graph(protos, "edge_sdk", inputs + declared, outputs, initializers)
    return helper.make_model(
        body, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=_IR_VERSION, producer_name="edge-sdk"
    )


def infer_shapes(nodes: Sequence[Node], input_name: str, input_shape: Shape) -> dict[str, Shape]:
    source = helper.make_tensor_value_info(input_name, TensorProto.FLOAT, input_shape)
    shapes = known_shapes(assemble(nodes, [source], [], weights=False))
    return {name: shapes[name] for name in (node.name for node in nodes) if name in shapes}


def known_shapes(model: onnx.ModelProto) -> dict[str, Shape]:
    body = onnx.shape_inference.infer_shapes(model).graph
    shapes = {tensor.name: tuple(tensor.dims) for tensor in body.initializer}
    for value in (*body.input, *body.value_info, *body.output):
        tensor = value.type.tensor_type
        if tensor.HasField("shape") and all(dim.HasField("dim_value") for dim in tensor.shape.dim):
            shapes[value.name] = tuple(dim.dim_value for dim in tensor.shape.dim)
    return shapes


def _standard(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield from unroll(FUSED[node.op](node), node.name) if node.op in FUSED else [node]


def _as_array(value: object) -> np.ndarray:
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype == np.float64 else array
