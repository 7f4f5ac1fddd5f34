"""Bundles against each other: ratios with intervals, and whether int8 pays."""

import math
from collections.abc import Sequence

import numpy as np

from edge_sdk.benchmarking.results import Comparison, Model, Ratio, Result

# Student's t for a two-sided 95% interval, by degrees of freedom. Between rows, the wider value serves.
_T_95 = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 7: 2.365, 9: 2.262, 15: 2.131, 30: 2.042}
_WORTHWHILE = 0.95  # int8 must save a twentieth of the time or energy


def ratio(values: Sequence[float], baselines: Sequence[float]) -> Ratio:
    """The geometric mean over paired blocks. Frames of one block are too alike to count as independent samples."""
    logs = np.log(np.maximum(values, 1e-9) / np.maximum(baselines, 1e-9))
    mean = logs.mean()
    if len(logs) < 2:
        return Ratio(float(np.exp(mean)))
    t = _T_95[max(freedom for freedom in _T_95 if freedom < len(logs))]
    margin = t * logs.std(ddof=1) / np.sqrt(len(logs))
    return Ratio(*np.exp([mean, mean - margin, mean + margin]).tolist())


def compare(results: Sequence[Result]) -> None:
    """Compare results of one run on one device with the first of them, and note what int8 gains."""
    for result in results[1:]:
        result.versus = _versus(result, results[0])
    for result in results:
        if result.model.precision == "int8" and (verdict := _int8_verdict(result, results)):
            result.notes.append(verdict)


def _versus(result: Result, baseline: Result) -> Comparison:
    pairs = list(zip(result.blocks, baseline.blocks, strict=False))
    pairs = [(own, base) for own, base in pairs if own.complete and base.complete] or pairs
    latency = ratio([own.p50_ms for own, _ in pairs], [base.p50_ms for _, base in pairs])
    if not (result.energy and baseline.energy):
        return Comparison(baseline.bundle, latency)
    energies = [(own.mj_per_frame, base.mj_per_frame) for own, base in pairs if own.mj_per_frame and base.mj_per_frame]
    if not energies:  # the sensor is too slow for single blocks
        return Comparison(baseline.bundle, latency, Ratio(result.energy.mj_per_frame / baseline.energy.mj_per_frame))
    return Comparison(baseline.bundle, latency, ratio([own for own, _ in energies], [base for _, base in energies]))


def _int8_verdict(result: Result, results: Sequence[Result]) -> str | None:
    model = result.model
    cost = ""
    if model.int8_drop is not None and model.int8_drop >= 0.05:
        estimated = "" if model.int8_drop_measured else "an estimated "
        cost = f", and loses {estimated}{model.int8_drop:.1f} {model.short_metric} points"
    alike = [other for other in results if other.model.precision != "int8" and _same_work(other.model, model)]
    twins = [other for other in alike if model.source_sha256 and other.model.source_sha256 == model.source_sha256]
    if not twins and (namesake := next((other for other in alike if other.model.source == model.source), None)):
        if model.source_sha256 and namesake.model.source_sha256:
            return f"No verdict on int8: {namesake.bundle} is of another {model.source}. Convert one model both ways."
        return (
            f"No verdict on int8: it is not recorded that {namesake.bundle} is of the same model. Convert both again."
        )
    if not twins:
        speedup = model.int8_speedup_at_conversion
        if speedup is None or 1 / speedup < _WORTHWHILE:
            return None
        return (
            f"int8 did not pay on the machine that converted it: it ran at {speedup:.2f}x the float model's speed"
            f"{cost}. To check this device, add an fp16 bundle of the same model to the command."
        )
    twin = min(twins, key=lambda other: other.latency.total.p50)
    versus = _versus(result, twin)
    facts = f"it takes {versus.latency.value:.2f}x the time of {twin.bundle}"
    if versus.energy:
        facts += f" and {versus.energy.value:.2f}x the energy"
    ratios = [measured for measured in (versus.latency, versus.energy) if measured]
    if any(measured.value < _WORTHWHILE and (measured.high or 0) < 1 for measured in ratios):
        return f"int8 pays here: {facts}{cost}."
    if all((measured.low or measured.value) >= _WORTHWHILE for measured in ratios):
        return f"int8 does not pay here: {facts}{cost}."
    return f"int8 shows no clear gain here: {facts}{cost}. A gain could hide in the noise: give a longer --duration."


def _same_work(first: Model, second: Model) -> bool:
    alike = all(getattr(first, name) == getattr(second, name) for name in ("target", "height", "width", "fixed"))
    return alike and math.isclose(first.macs, second.macs, rel_tol=0.1)
