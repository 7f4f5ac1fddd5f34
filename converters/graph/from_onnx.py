"""Reading an ONNX model of any common opset at one input size."""

import tempfile
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

from edge_sdk.converters.graph.core import Graph
from edge_sdk.converters.graph.node import Node, Shape
from edge_sdk.converters.graph.reference import save_optimised
from edge_sdk.converters.graph.to_onnx import OPERANDS, known_shapes

_WEIGHTS = ("weight", "bias", "scale", "mean", "variance")
# These would undo structure that the passes look for, or introduce ops of ONNX Runtime's own.
_UNWANTED = [
    "SliceConcatToSpaceToDepthFusion",
    "TransposeOptimizer",
    "MatMulAddFusion",
    "ReshapeFusion",
    "GemmTransposeFusion",
    "MatMul_BatchNormalization_Fusion",
]


def from_onnx(model: onnx.ModelProto, input_shape: Shape) -> Graph:
    """The graph as the file has it. Cut it where needed, then call `normalise`."""
    model = _fold_constants(model, input_shape)
    shapes = known_shapes(model)
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    nodes = [Node("Constant", (), name, {"value": value}) for name, value in constants.items()]
    for proto in model.graph.node:
        nodes += _read_node(proto, constants, shapes)
    outputs = {output.name: output.name for output in model.graph.output}
    return Graph(nodes, model.graph.input[0].name, input_shape, outputs, shapes)


def module_path(node_name: str) -> str:
    """`/model.10/m/m.0/attn/Softmax`, as PyTorch names a node, becomes `model.10.m.0.attn`."""
    scopes = [
        scope.removeprefix("edge_sdk_root.")
        for scope in node_name.split("/")[:-1]
        if scope and scope != "edge_sdk_root"
    ]
    kept = [scope for scope, inner in pairwise([*scopes, ""]) if not inner.startswith(f"{scope}.")]
    return ".".join(kept) if node_name.startswith("/") else node_name


def _fold_constants(model: onnx.ModelProto, input_shape: Shape) -> onnx.ModelProto:
    """With the size fixed, all arithmetic on shapes folds away."""
    fixed = onnx.ModelProto()
    fixed.CopyFrom(model)
    weights = {tensor.name for tensor in fixed.graph.initializer}
    (source,) = (value for value in model.graph.input if value.name not in weights)
    fixed.graph.ClearField("input")
    fixed.graph.ClearField("value_info")
    fixed.graph.input.append(helper.make_tensor_value_info(source.name, source.type.tensor_type.elem_type, input_shape))
    for output in fixed.graph.output:
        output.type.tensor_type.ClearField("shape")
    fixed.ir_version = max(fixed.ir_version, 4)
    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.add_session_config_entry("optimization.disable_specified_optimizers", ";".join(_UNWANTED))
        file = Path(folder, "folded.onnx")
        save_optimised(fixed, options, file)
        return onnx.load(file)


def _read_node(proto: onnx.NodeProto, constants: dict[str, np.ndarray], shapes: dict[str, Shape]) -> Iterator[Node]:
    attrs = {attribute.name: _plain(helper.get_attribute_value(attribute)) for attribute in proto.attribute}
    inputs = list(proto.input)
    if proto.op_type in OPERANDS and all(name in constants for name in inputs[1:] if name):
        for key, name in zip(OPERANDS[proto.op_type], inputs[1:], strict=False):
            if name and constants[name].size:
                attrs[key] = constants[name] if key in _WEIGHTS else _plain(constants[name].tolist())
        inputs = inputs[:1]
    module = module_path(proto.name)
    if proto.op_type == "Split" and proto.output[0] in shapes:
        axis = attrs.get("axis", 0)
        edges = [0, *accumulate(shapes[name][axis] for name in proto.output)]
        for name, (start, end) in zip(proto.output, pairwise(edges), strict=True):
            yield Node("Slice", (inputs[0],), name, {"starts": (start,), "ends": (end,), "axes": (axis,)}, module)
        return
    has_body = any(attribute.type == onnx.AttributeProto.GRAPH for attribute in proto.attribute)
    for position, name in enumerate(proto.output):
        odd = {"unsupported": True} if position or has_body or proto.op_type == "TopK" else {}
        yield Node(proto.op_type, tuple(inputs), name, {**attrs, **odd}, module)


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode()
    return tuple(value) if isinstance(value, list) else value
