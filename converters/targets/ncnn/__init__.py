"""ncnn: stock layers only, with int8 convolutions between float activations."""

from edge_sdk.bundle.manifest import Network
from edge_sdk.converters.graph import Graph, Node, rewrite
from edge_sdk.converters.passes.channels import merge_groups, selection_as_convolution
from edge_sdk.converters.plan import Scheme
from edge_sdk.converters.targets.base import Job, Target
from edge_sdk.converters.targets.fp16 import fp32_notes
from edge_sdk.converters.targets.ncnn.layers import emit, shuffle_groups
from edge_sdk.converters.targets.ncnn.writer import Writer
from edge_sdk.converters.targets.rules import softplus_without_overflow


def _prepare(graph: Graph) -> Graph:
    def gather(graph: Graph, node: Node) -> Node | None:
        return None if shuffle_groups(graph, node) else selection_as_convolution(graph, node)

    return rewrite(graph, [gather, merge_groups, softplus_without_overflow])


def _int8_pays(graph: Graph, conv: Node) -> bool:
    """With few input channels to each output, as in depthwise layers, quantizing costs more than it saves."""
    return conv["group"] == 1 and conv["weight"].shape[1] >= 8


def _lower(job: Job) -> Network:
    writer = Writer(job.graph, job.plan, job.takes_pixels)
    for node in job.graph.nodes:
        emit(writer, node)
    writer.save(job.path.with_suffix(".param"), job.path.with_suffix(".bin"))
    return job.network((".param", ".bin"), "nchw")


def _notes(job: Job) -> list[str]:
    notes = fp32_notes(job, "turn ncnn's use_fp16 options off for Vulkan; on a CPU the file sees to it")
    if job.plan.gelus or (job.plan.half and any(node.op in ("Gelu", "Tanh", "Mish") for node in job.graph.nodes)):
        notes.append("An app of your own needs ncnn 20261020 or later: on ARM, earlier ones get GELU and tanh wrong.")
    return notes


NCNN = Target(
    engine="ncnn",
    scheme=Scheme(end_to_end=False, per_channel_inputs=True, slow_silu=True, accepts=_int8_pays),
    lower=_lower,
    prepare=_prepare,
    feeds_inner_tensors=True,
    finish=_notes,
)
