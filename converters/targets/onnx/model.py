"""What the ONNX targets' files share: their input, outputs and nodes."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from edge_sdk.bundle.manifest import Layout
from edge_sdk.converters.graph.to_onnx import assemble
from edge_sdk.converters.targets.base import Job
from edge_sdk.converters.targets.onnx.qdq import QdqWriter


def layout_of(job: Job) -> Layout:
    """ONNX Runtime's integer kernels are channels-last, so such outputs need no transpose."""
    return "nhwc" if job.plan.integer_nodes and not job.keep_layout else "nchw"


def onnx_model(job: Job, cast_pixels: bool = False) -> tuple[onnx.ModelProto, set[str]]:
    """The model, and the names of its nodes that need no float arithmetic."""
    graph, layout = job.graph, layout_of(job)
    shape: list[int | str] = [*graph.input_shape[:2], "height", "width"] if job.free_size else [*graph.input_shape]
    channels_last = job.takes_pixels or layout == "nhwc"
    element = TensorProto.UINT8 if job.takes_pixels else TensorProto.FLOAT
    source = helper.make_tensor_value_info(
        graph.input, element, np.array(shape, object)[[0, 2, 3, 1]].tolist() if channels_last else shape
    )

    writer = QdqWriter(job.plan)
    writer.add_input(graph.input, job.takes_pixels, cast_pixels, channels_last)
    for node in graph.nodes:
        writer.add(node)
    outputs = []
    for public, name in graph.outputs.items():
        dims: list[int | None] = list(graph.shape(name))
        if len(dims) == 4 and job.free_size:
            dims[2:] = None, None
        order = (0, 2, 3, 1) if len(dims) == 4 and layout == "nhwc" else tuple(range(len(dims)))
        writer.add_output(public, name, order)
        outputs.append(helper.make_tensor_value_info(public, TensorProto.FLOAT, [dims[axis] for axis in order]))
    return assemble(writer.nodes, [source], outputs), writer.integer_part
