"""Running a graph in ONNX Runtime, for the values that a target must match."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper

from edge_sdk.converters.graph.core import Graph
from edge_sdk.converters.graph.to_onnx import assemble
from edge_sdk.core.errors import EdgeError, first_line
from edge_sdk.runtimes import usable_cores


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
        self._session = open_session(_with_free_size(graph), options)
        self._tensors = list(dict.fromkeys(graph.outputs.values()))

    def __call__(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        values = dict(zip(self._tensors, self._session.run(self._tensors, {self._graph.input: batch}), strict=True))
        return {public: values[name] for public, name in self._graph.outputs.items()}


def as_batch(pixels: np.ndarray) -> np.ndarray:
    """Letterboxed pixels as the graph takes them."""
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)


def _with_free_size(graph: Graph) -> onnx.ModelProto:
    shape: tuple[int | str, ...] = (*graph.input_shape[:2], "height", "width")
    inputs = [helper.make_tensor_value_info(graph.input, TensorProto.FLOAT, shape)]
    outputs = [helper.make_empty_tensor_value_info(name) for name in dict.fromkeys(graph.outputs.values())]
    return assemble(graph.nodes, inputs, outputs)
