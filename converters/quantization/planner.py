"""The precision plan for a model. Candidate plans are judged in the target's real engine, so nothing is simulated."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge_sdk.converters.graph import Node
from edge_sdk.converters.probes import overflow_probes
from edge_sdk.converters.quantization.budget import choose_int8
from edge_sdk.converters.quantization.images import ImageSample, read_pixels
from edge_sdk.converters.quantization.loss import LossEstimate, MeasuredLoss
from edge_sdk.converters.quantization.plan import Plan
from edge_sdk.converters.quantization.quantizer import Quantizer
from edge_sdk.converters.quantization.statistics import collect, overflowing_nodes
from edge_sdk.converters.workbench import Workbench
from edge_sdk.manifest import Accuracy, Precision

# On labelled images the real loss was up to 2.5 times the estimate, so an estimate gets only this share of the budget.
_ESTIMATE_MARGIN = 0.4
_RANKING_IMAGES = 5


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    accuracy: Accuracy | None = None
    agreement: float | None = None


def plan_precision(bench: Workbench, precision: Precision, sample: ImageSample | None, max_drop: float) -> Outcome:
    if precision == "fp32":
        return Outcome(Plan())
    graph, spec, head = bench.graph, bench.input, bench.head
    images = read_pixels(sample.calibration, spec, "Calibrating") if sample else overflow_probes(spec)
    statistics = collect(graph, images)
    half = Plan(half=True, pinned=overflowing_nodes(graph, statistics))
    if precision == "fp16" or sample is None:
        return Outcome(half)

    quantizer = Quantizer(graph, statistics, bench.target.scheme, half, head)
    reference = bench.engine(Plan()).run
    estimate = LossEstimate(list(read_pixels(sample.held_out, spec, "Reading held-out images")), reference, head)
    measured = MeasuredLoss(sample.labelled, bench.names, spec, reference, head) if sample.labelled and head else None
    few = estimate.busiest(_RANKING_IMAGES)

    def loss(layers: Sequence[Node]) -> float:
        return (measured or estimate).drop(bench.engine(quantizer.plan(layers)).run)

    def quick_loss(layers: Sequence[Node]) -> float:
        return estimate.drop(bench.engine(quantizer.plan(layers)).run, few)

    budget = max_drop if measured else max_drop * _ESTIMATE_MARGIN
    chosen, drop = choose_int8(quantizer.eligible, quantizer.work, loss, quick_loss, budget)
    plan = quantizer.plan(chosen)
    if not plan.convs:  # the bundle will be called fp16, so it must be just that
        return Outcome(half)
    count = len(sample.labelled.samples if sample.labelled and measured else sample.held_out)
    accuracy = Accuracy(round(drop, 3), max_drop, measured is not None, count)
    return Outcome(plan, accuracy, estimate.agreement(bench.engine(plan).run))
