"""ONNX files: for ONNX Runtime's CPU kernels, for Qualcomm's NPU and for TensorRT."""

from dataclasses import replace
from functools import partial

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper

from edge_sdk.converters.graph import Graph, rewrite
from edge_sdk.converters.graph.to_onnx import assemble, save_optimised
from edge_sdk.converters.passes.channels import merge_groups, selection_as_convolution
from edge_sdk.converters.quantization.plan import Scheme
from edge_sdk.converters.targets.base import Job, Target
from edge_sdk.converters.targets.qdq import QdqWriter
from edge_sdk.manifest import Layout, Network


def _lower(job: Job, cast_pixels: bool) -> Network:
    graph = job.graph
    # ONNX Runtime's integer kernels are channels-last, so such outputs need no transpose.
    layout: Layout = "nhwc" if job.plan.integer_nodes and not job.keep_layout else "nchw"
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
    onnx.save(assemble(writer.nodes, [source], outputs), job.path.with_suffix(".onnx"))
    return job.network((".onnx",), layout)


def _write_mobile_files(job: Job) -> list[str]:
    """The `.ort` model and the operator list that a reduced build of ONNX Runtime needs."""
    model = onnx.load(job.path.with_suffix(".onnx"))
    optimised = job.path.with_suffix(".ort")
    for file_format in ("ONNX", "ORT"):
        options = ort.SessionOptions()
        # The level above this one would tie the file to this machine's instruction set.
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.add_session_config_entry("session.save_model_format", file_format)
        save_optimised(model, options, optimised)
        if file_format == "ONNX":
            job.path.with_name("required_operators.config").write_text(
                _operator_list(onnx.load(optimised)), encoding="utf-8"
            )
    return []


def _operator_list(model: onnx.ModelProto) -> str:
    # On loading, ONNX Runtime moves integer kernels to channels-last, which brings in these.
    added = {"": {"Transpose"}, "com.microsoft": {"NhwcMaxPool", "QLinearConv"}}
    lines = []
    for opset in model.opset_import:
        if ops := {node.op_type for node in model.graph.node if node.domain == opset.domain} | added.get(
            opset.domain, set()
        ):
            lines.append(f"{opset.domain or 'ai.onnx'};{opset.version};{','.join(sorted(ops))}\n")
    return "".join(lines)


def _without_gather(graph: Graph) -> Graph:
    return rewrite(graph, [selection_as_convolution])


ONNX = Target(
    engine="onnxruntime",
    scheme=Scheme(end_to_end=True, adds_pairs_in_16_bits=True),
    lower=partial(_lower, cast_pixels=False),
    prepare=lambda graph: rewrite(graph, [merge_groups]),
    finish=_write_mobile_files,
)
QNN = replace(ONNX, prepare=_without_gather, fixed_size=True, finish=lambda job: [])
# TensorRT wants signed, symmetric Q/DQ before each int8 convolution, float biases, and uint8 cast before any use.
TENSORRT = replace(
    QNN,
    scheme=Scheme(end_to_end=False, accepts=lambda graph, conv: conv["group"] == 1),
    lower=partial(_lower, cast_pixels=True),
)
