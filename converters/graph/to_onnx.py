"""Writing the graph as standard ONNX, which also gives its shapes and its reference values."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper

from edge_sdk.converters.graph.core import Graph, Node, Shape, unroll
from edge_sdk.converters.graph.expansions import FUSED
from edge_sdk.core.errors import EdgeError, first_line
from edge_sdk.runtimes import usable_cores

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


def to_onnx(graph: Graph, free_size: bool = False) -> onnx.ModelProto:
    shape: tuple[int | str, ...] = (*graph.input_shape[:2], "height", "width") if free_size else graph.input_shape
    inputs = [helper.make_tensor_value_info(graph.input, TensorProto.FLOAT, shape)]
    outputs = [helper.make_empty_tensor_value_info(name) for name in dict.fromkeys(graph.outputs.values())]
    return assemble(graph.nodes, inputs, outputs)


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


def infer_shapes(graph: Graph) -> dict[str, Shape]:
    source = helper.make_tensor_value_info(graph.input, TensorProto.FLOAT, graph.input_shape)
    shapes = known_shapes(assemble(graph.nodes, [source], [], weights=False))
    return {name: shapes[name] for name in (node.name for node in graph.nodes) if name in shapes}


def known_shapes(model: onnx.ModelProto) -> dict[str, Shape]:
    body = onnx.shape_inference.infer_shapes(model).graph
    shapes = {tensor.name: tuple(tensor.dims) for tensor in body.initializer}
    for value in (*body.input, *body.value_info, *body.output):
        tensor = value.type.tensor_type
        if tensor.HasField("shape") and all(dim.HasField("dim_value") for dim in tensor.shape.dim):
            shapes[value.name] = tuple(dim.dim_value for dim in tensor.shape.dim)
    return shapes


def open_session(model: onnx.ModelProto | bytes, options: ort.SessionOptions | None = None) -> ort.InferenceSession:
    options = options or ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = usable_cores()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # other engines run in this process too
    content = model if isinstance(model, bytes) else model.SerializeToString()
    return ort.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def save_optimised(model: onnx.ModelProto, options: ort.SessionOptions, file: Path) -> None:
    """Have ONNX Runtime write the model as it would run it."""
    options.optimized_model_filepath = str(file)
    try:
        open_session(model, options)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        if not file.exists():  # it did not get as far as writing
            raise
        raise EdgeError(file, f"it cannot be written ({first_line(error)})", "Check the free space.") from error


class Reference:
    """Runs a graph in float32 on ONNX Runtime, at any size that the graph allows."""

    def __init__(self, graph: Graph, optimise: bool = True) -> None:
        self._graph = graph
        options = ort.SessionOptions()
        if not optimise:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.enable_cpu_mem_arena = False  # each session's arena would keep its peak
        self._session = open_session(to_onnx(graph, free_size=True), options)
        self._tensors = list(dict.fromkeys(graph.outputs.values()))

    def __call__(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        values = dict(zip(self._tensors, self._session.run(self._tensors, {self._graph.input: batch}), strict=True))
        return {public: values[name] for public, name in self._graph.outputs.items()}


def as_batch(pixels: np.ndarray) -> np.ndarray:
    """Letterboxed pixels as the graph takes them."""
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)


def _standard(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield from unroll(FUSED[node.op](node), node.name) if node.op in FUSED else [node]


def _as_array(value: object) -> np.ndarray:
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype == np.float64 else array
