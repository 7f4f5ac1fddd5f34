"""The Focus stem: which form the bundle uses, and its copy for a GPU."""

from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from edge_sdk.bundle.manifest import Activation, Network, Stem
from edge_sdk.converters.graph import rewrite
from edge_sdk.converters.passes.focus import focus_convolutions, unfold_focus
from edge_sdk.converters.plan import Plan
from edge_sdk.converters.probes import probe_image
from edge_sdk.converters.targets.base import Job
from edge_sdk.converters.targets.parts import discard, matches_whole, open_lowered
from edge_sdk.converters.workbench import Workbench, median_ms
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.progress import say
from edge_sdk.core.tensors import Tensors
from edge_sdk.media.images import as_bgr
from edge_sdk.runtimes.stems.frames import Frame
from edge_sdk.runtimes.stems.reference import reference
from edge_sdk.runtimes.stems.stages import can_overflow, read_convolution
from edge_sdk.tasks.raw import Raw

_ACTIVATIONS: dict[str, Activation] = {
    "Silu": "silu",
    "Relu": "relu",
    "LeakyRelu": "leaky_relu",
    "HardSwish": "hardswish",
}
_WEIGHTS = "stem.npz"


def choose_focus_form(bench: Workbench, form: str | None) -> Workbench:
    """Keep Focus folded into its convolution or as a layer of its own. By default, whichever is faster here."""
    convs = focus_convolutions(bench.graph)
    folded = [conv.name for conv in convs if conv.get("focus")]
    if form and not convs:
        raise EdgeError(f"--focus {form}", "the model has no Focus stem", "Leave the option out.")
    if form == "fold" and not folded:
        raise EdgeError("--focus fold", "this stem does more to its slices than convolve them", "Leave the option out.")
    sliced = replace(bench, graph=rewrite(bench.graph, [unfold_focus]))
    if form or not folded:
        return sliced if form == "slice" else bench
    stems = [replace(each, graph=each.graph.with_outputs(folded), task=Raw()) for each in (bench, sliced)]
    pixels = probe_image(bench.input.height, bench.input.width, bench.input.channels)
    fold_ms, slice_ms = median_ms([stem.engine(Plan(half=True)).run for stem in map(_pooled, stems)], pixels, runs=9)
    return sliced if slice_ms < 0.9 * fold_ms else bench  # a near tie must not flip from run to run


def write_gpu_stem(folded: Workbench, job: Job, network: Network) -> Stem | None:
    """Only for a stem that is one convolution of the pixels. `folded` holds it in that form."""
    graph = folded.graph
    conv, *others = graph.consumers(graph.input)
    if others or not conv.get("focus") or len({*conv["pads"]}) != 1 or conv["strides"] != (2, 2):
        return None
    if len({*conv["weight"].shape[2:]}) != 1 or not folded.input.is_padded:  # the kernels only letterbox
        return None
    if can_overflow(conv["weight"], conv["bias"]):
        say(f"FP16 could overflow in {conv.place}, so the bundle gets no GPU stem. Run it without the stem option.")
        return None
    reader = graph.consumers(conv.name)[0] if graph.private_producer(conv.name) else conv
    last = reader if reader.op in _ACTIVATIONS else conv
    if graph.is_output(last.name):  # no trunk would be left
        return None
    np.savez(job.path.with_name(_WEIGHTS), weight=conv["weight"], bias=conv["bias"])
    target = folded.target
    trunk = (
        msgspec.structs.replace(network, input=last.name)
        if target.feeds_inner_tensors
        else target.lower(job.after(last.name, "trunk"))
    )
    slope = last.get("alpha", 0.01) if last.op == "LeakyRelu" else 0.0
    stem = Stem(_WEIGHTS, 2, conv["pads"][0], _ACTIVATIONS.get(last.op, "none"), slope, trunk)
    if matches_whole(target.engine, job, network, partial(_run_stem_and_trunk, folded, job, stem)):
        return stem
    say(f"The network gives other values when it is cut after {conv.place}, so the bundle gets no GPU stem")
    discard(job, {_WEIGHTS, *trunk.files} - {*network.files})
    return None


def _run_stem_and_trunk(bench: Workbench, job: Job, stem: Stem, pixels: np.ndarray) -> Tensors:
    """The stem's file is read as the runtime reads it, and computed as the kernels must."""
    file = job.path.with_name(stem.weights)
    stage = read_convolution(file, file.read_bytes(), stem, bench.input)
    features = reference(Frame(as_bgr(pixels)), bench.input, stage)
    return open_lowered(bench.target.engine, job, stem.trunk).run(features.astype(np.float32))


def _pooled(stem: Workbench) -> Workbench:
    """Reduce the output to a few numbers, so that copying it out is not what gets timed."""
    pools = [
        node.derive("GlobalAveragePool", node.name) for node in stem.graph.nodes if stem.graph.is_output(node.name)
    ]
    return replace(
        stem,
        graph=stem.graph.with_nodes(
            [*stem.graph.nodes, *pools], {f"out{i}": pool.name for i, pool in enumerate(pools)}
        ),
    )
