"""The precision plan for a model. Candidate plans are judged in the target's real engine, so nothing is simulated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from edge_sdk.bundle.manifest import Accuracy, Precision
from edge_sdk.converters.branches import cell_branches, layers_of
from edge_sdk.converters.graph import Node
from edge_sdk.converters.plan import Plan
from edge_sdk.converters.probes import overflow_probes
from edge_sdk.converters.quantization.budget import choose_layers
from edge_sdk.converters.quantization.images import ImageSample, read_pixels
from edge_sdk.converters.quantization.judge import Judge
from edge_sdk.converters.quantization.material import gather
from edge_sdk.converters.quantization.quantizer import Quantizer
from edge_sdk.converters.quantization.statistics import collect, overflowing_nodes, with_headroom
from edge_sdk.converters.workbench import Workbench

# int8 pays on every processor and is served first. Where the estimate is at its best, a cheaper SiLU may then use up
# some of the margin that it is given.
_SILU_ALLOWANCE = 1.5
_WINDOWS_SHARE = 0.05  # of a map, that a branch runs on in a usual picture
_MOST_DOUBT_FOR_INT8_OUTPUTS = 0.5  # only real objects show how high a head's scores and sizes go


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    accuracy: Accuracy | None = None
    agreement: float | None = None
    notes: tuple[str, ...] = ()


def plan_precision(bench: Workbench, precision: Precision, sample: ImageSample | None, max_drop: float) -> Outcome:
    if precision == "fp32":
        return Outcome(Plan())
    graph, spec, task = bench.graph, bench.input, bench.task
    pinned = overflowing_nodes(graph, collect(graph, overflow_probes(spec)))
    if sample is None:
        return Outcome(Plan(half=True, pinned=pinned))
    if precision == "fp16":
        statistics = collect(graph, read_pixels(sample.calibration, spec, "Calibrating"))
        return Outcome(Plan(half=True, pinned=pinned | overflowing_nodes(graph, statistics)))

    reference = bench.engine(Plan()).run
    material = gather(sample, spec, reference, task, len(bench.names))
    statistics, doubt = collect(graph, material.calibration()), material.evidence.doubt
    half = Plan(half=True, pinned=pinned | overflowing_nodes(graph, statistics))
    # An unknown output may hold pixel boxes beside scores, and one scale for both would round the scores to 0.
    float_outputs = task.head is None or doubt > _MOST_DOUBT_FOR_INT8_OUTPUTS
    quantizer = Quantizer(
        graph, with_headroom(graph, statistics, doubt), bench.target.scheme, half, task.head, float_outputs
    )
    judge = Judge(material, reference, bench)

    branches = cell_branches(graph, task.head, not spec.fixed) if task.head else []
    # A branch of boxes alone counts in full, since the Android app runs a detector whole.
    seldom_run = set(layers_of([chains for chains in branches if len(chains) > 1]))

    def work(layer: Node) -> float:
        """What there is to gain from a convolution or a SiLU, compared with others of its kind."""
        share = _WINDOWS_SHARE if layer in seldom_run else 1
        return share * (graph.macs(layer) or math.prod(graph.shape(layer.name)))

    def cost(layers: Sequence[Node]) -> float:
        return judge.cost(bench.engine(quantizer.plan(layers)).run)

    def quick_cost(layers: Sequence[Node]) -> float:
        return judge.quick_cost(bench.engine(quantizer.plan(layers)).run)

    convs = choose_layers(quantizer.eligible, work, cost, quick_cost, max_drop)
    if not convs:
        note = f"No layer could go to int8 within --max-drop {max_drop:g}, so the bundle is fp16."
        return Outcome(half, notes=(note, *judge.notes()))
    silu_budget = max_drop * (_SILU_ALLOWANCE if judge.is_like_the_fitted_cases else 1)
    silus = choose_layers(
        quantizer.replaceable_silus, work, lambda more: cost([*convs, *more]), quick_cost, silu_budget
    )
    plan = quantizer.plan([*convs, *silus])
    run = bench.engine(plan).run
    return Outcome(plan, judge.accuracy(run, max_drop), judge.agreement(run), tuple(judge.notes()))
