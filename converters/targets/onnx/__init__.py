"""ONNX files: for ONNX Runtime's CPU kernels, for Qualcomm's NPU and for TensorRT."""

from collections.abc import Callable
from functools import partial

import onnx

from edge_sdk.bundle.manifest import Network
from edge_sdk.converters.graph import Graph, Rule, expand, rewrite
from edge_sdk.converters.passes.channels import merge_groups, selection_as_convolution
from edge_sdk.converters.plan import Scheme
from edge_sdk.converters.targets.base import Job, Target
from edge_sdk.converters.targets.fp16 import overflow_notes
from edge_sdk.converters.targets.onnx.mobile import write_mobile_files
from edge_sdk.converters.targets.onnx.model import layout_of, onnx_model
from edge_sdk.converters.targets.onnx.qnn import qnn_model, write_parts
from edge_sdk.converters.targets.onnx.tensorrt import tensorrt_model
from edge_sdk.converters.targets.rules import length_as_sum, mish_as_product

_KEEP_FP32 = "leave the provider's FP16 option off, and do not use an NPU"


def _lower(build: Callable[[Job], onnx.ModelProto], job: Job) -> Network:
    onnx.save(build(job), job.path.with_suffix(".onnx"))
    return job.network((".onnx",), layout_of(job))


def _for_accelerator(graph: Graph, *rules: Rule) -> Graph:
    """Norms are spelt out, so that the check for FP16 overflow sees the squares inside them."""
    graph = expand(graph, keep=("Silu", "Gelu", "Affine", "Channels"))
    return rewrite(graph, [selection_as_convolution, length_as_sum, *rules])


ONNX = Target(
    engine="onnxruntime",
    scheme=Scheme(end_to_end=True, adds_pairs_in_16_bits=True),
    lower=partial(_lower, lambda job: onnx_model(job)[0]),
    prepare=lambda graph: rewrite(graph, [merge_groups]),
    finish=lambda job: write_mobile_files(job) + overflow_notes(job, _KEEP_FP32),
)
QNN = Target(
    engine="onnxruntime",
    scheme=Scheme(end_to_end=True),
    lower=partial(_lower, qnn_model),
    prepare=_for_accelerator,
    fixed_size=True,
    finish=write_parts,
)
# TensorRT wants signed, symmetric Q/DQ before each int8 convolution, and float biases.
TENSORRT = Target(
    engine="onnxruntime",
    scheme=Scheme(end_to_end=False, accepts=lambda graph, conv: conv["group"] == 1),
    lower=partial(_lower, tensorrt_model),
    prepare=lambda graph: _for_accelerator(graph, mish_as_product),
    fixed_size=True,
    finish=partial(overflow_notes, remedy="build the engine without FP16"),
)
