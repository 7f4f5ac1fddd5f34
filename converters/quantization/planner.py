"""The precision plan for a model. Candidate plans are judged in the target's real engine, so nothing is simulated."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge_sdk.converters.graph import Node
from edge_sdk.converters.probes import overflow_probes
from edge_sdk.converters.quantization.budget import choose_layers
from edge_sdk.converters.quantization.images import ImageSample, read_pixels
from edge_sdk.converters.quantization.loss import LossEstimate, MeasuredLoss
from edge_sdk.converters.quantization.plan import Plan
from edge_sdk.converters.quantization.quantizer import Quantizer
from edge_sdk.converters.quantization.statistics import collect, overflowing_nodes
from edge_sdk.converters.workbench import Workbench
from edge_sdk.manifest import Accuracy, Precision

# An estimate can be well below the real loss, so it gets only a share of the budget. int8 pays on every processor and
# is served first; a cheaper SiLU may then bring the total to the second share, for models like those that
# the estimate was fitted on.
_INT8_SHARE, _TOTAL_SHARE = 0.4, 0.6
_RANKING_IMAGES = 5


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    accuracy: Accuracy | None = None
    agreement: float | None = None
    notes: tuple[str, ...] = ()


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

    int8_budget = max_drop * (1 if measured else _INT8_SHARE)
    total_budget = int8_budget if measured or estimate.tightness > 1 else max_drop * _TOTAL_SHARE
    convs, drop = choose_layers(quantizer.eligible, quantizer.work, loss, quick_loss, int8_budget)
    if not convs:
        return Outcome(
            half, notes=(f"No layer could go to int8 within --max-drop {max_drop:g}, so the bundle is fp16.",)
        )
    silus, total = choose_layers(
        quantizer.replaceable_silus, quantizer.work, lambda more: loss([*convs, *more]), quick_loss, total_budget
    )
    plan, drop = quantizer.plan([*convs, *silus]), total if silus else drop
    count = len(sample.labelled.samples if sample.labelled and measured else sample.held_out)
    accuracy = Accuracy(round(drop, 3), max_drop, measured is not None, count)
    return Outcome(plan, accuracy, estimate.agreement(bench.engine(plan).run))
