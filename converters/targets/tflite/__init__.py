"""TFLite: a flatbuffer written straight from the graph, NHWC, in ops that XNNPACK and the GPU delegate take."""

from edge_sdk.bundle.manifest import Network
from edge_sdk.converters.graph import Graph, Node, expand, rewrite
from edge_sdk.converters.passes.channels import selection_as_convolution
from edge_sdk.converters.passes.resampling import repeat_factor, transposed_as_subpixel
from edge_sdk.converters.plan import Scheme
from edge_sdk.converters.targets.base import Job, Target
from edge_sdk.converters.targets.fp16 import fp32_notes
from edge_sdk.converters.targets.tflite.gpu import gpu_delegate_notes
from edge_sdk.converters.targets.tflite.operators import emit
from edge_sdk.converters.targets.tflite.rewrites import REWRITES
from edge_sdk.converters.targets.tflite.tensors import Tensors


def _prepare(graph: Graph) -> Graph:
    graph = expand(graph, keep=("Silu", "Gelu", "Channels"))
    return rewrite(graph, [selection_as_convolution, transposed_as_subpixel, *REWRITES])


def _pins_size(node: Node) -> bool:
    return node.op == "Resize" and not repeat_factor(node)


def _lower(job: Job) -> Network:
    tensors = Tensors(job)
    for node in job.graph.nodes:
        emit(tensors, node)
    job.path.with_suffix(".tflite").write_bytes(tensors.finish())
    return job.network((".tflite",), "nhwc")


TFLITE = Target(
    engine="litert",
    scheme=Scheme(end_to_end=True),
    lower=_lower,
    prepare=_prepare,
    pins_size=_pins_size,
    finish=lambda job: gpu_delegate_notes(job) + fp32_notes(job, "set the GPU's precision to FP32"),
)
