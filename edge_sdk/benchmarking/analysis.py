"""From what devices recorded to results."""

from collections.abc import Sequence
from datetime import datetime, timezone
from importlib.metadata import version

import numpy as np

from edge_sdk.benchmarking import timeline
from edge_sdk.benchmarking.comparison import compare
from edge_sdk.benchmarking.energy import measure_energy, time_average
from edge_sdk.benchmarking.plan import Plan
from edge_sdk.benchmarking.recording import Recording, Span
from edge_sdk.benchmarking.results import Block, Energy, Latency, Model, Result, Stages
from edge_sdk.bundle.reading import Bundle

_QUANTILES = 101
_KEEPING_UP = 0.98


def describe(bundle: Bundle) -> Model:
    manifest = bundle.manifest
    checked = manifest.verification if manifest.precision == "int8" else None
    accuracy = checked.accuracy if checked else None
    return Model(
        source=manifest.source,
        source_sha256=manifest.source_sha256,
        target=manifest.target,
        precision=manifest.precision,
        height=manifest.input.height,
        width=manifest.input.width,
        fixed=manifest.input.fixed,
        metric=manifest.task.metric.name,
        size_mb=bundle.size_bytes / 1e6,
        macs=sum(layer.macs for layer in manifest.layers),
        int8_drop=accuracy.drop if accuracy else None,
        int8_drop_measured=bool(accuracy and accuracy.measured),
        int8_speedup_at_conversion=(
            checked.float_latency_ms / checked.latency_ms if checked and checked.latency_ms > 0 else None
        ),
    )


def analyse(recordings: Sequence[Recording], plan: Plan, models: dict[str, Model]) -> list[Result]:
    """One result for each device and each bundle in `models` that has a timed frame, compared with the first."""
    results = []
    for device in dict.fromkeys(recording.device for recording in recordings):
        here = []
        for bundle, model in models.items():
            own = [recording for recording in recordings if (recording.device, recording.bundle) == (device, bundle)]
            if timed := [recording for recording in own if recording.frames.start_s]:
                here.append(_summarise(timed, plan, model))
        compare(here)
        results += here
    return results


def _summarise(recordings: Sequence[Recording], plan: Plan, model: Model) -> Result:
    first = recordings[0]
    spans = [_span(recording, plan.fps) for recording in recordings]
    blocks = [_block(recording, span) for recording, span in zip(recordings, spans, strict=True)]
    totals = np.concatenate([timeline.total_ms(recording.frames) for recording in recordings])
    stages = [
        np.concatenate([getattr(recording.frames, stage) for recording in recordings])
        for stage in ("preprocess_ms", "inference_ms", "postprocess_ms")
    ]
    fps = len(totals) / sum(block.seconds for block in blocks)
    energy, energy_notes = measure_energy(recordings, spans)
    windows = timeline.windows(recordings, spans)
    power_w, temperature_c = timeline.traces(recordings, spans)
    complete = sum(block.complete for block in blocks) >= plan.blocks

    notes = [note for recording in recordings for note in recording.notes] + energy_notes
    notes += timeline.heat_notes(windows, max(block.seconds for block in blocks))
    if plan.fps and fps < plan.fps * _KEEPING_UP:
        notes.append(f"It cannot keep up with {plan.fps:g} frames a second: it managed {fps:.1f}.")
    if not complete:
        notes.insert(0, f"The run was cut short. These figures cover the {len(totals)} frames timed until then.")
    return Result(
        bundle=first.bundle,
        model=model,
        device=first.device,
        details=first.details,
        provider=first.provider,
        threads=first.threads,
        plan=plan,
        date=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        release=version("edge-sdk"),
        complete=complete,
        load_ms=_median([recording.load_ms for recording in recordings]),
        first_frame_ms=_median([recording.first_frame_ms for recording in recordings]),
        peak_memory_mb=max(filter(None, (recording.peak_memory_mb for recording in recordings)), default=None),
        fps=fps,
        latency=Stages(*map(_latency, (totals, *stages))),
        quantiles_ms=np.quantile(totals, np.linspace(0, 1, _QUANTILES)).round(4).tolist(),
        energy=energy if isinstance(energy, Energy) else None,
        no_energy=energy if isinstance(energy, str) else None,
        rails_w=_rails(recordings, spans),
        power_w=power_w,
        temperature_c=temperature_c,
        windows=windows,
        blocks=blocks,
        notes=list(dict.fromkeys(notes)),
    )


def _span(recording: Recording, fps: float | None) -> Span:
    """From the first frame's start to the last one's end. At a fixed rate, each frame also owns the wait after it."""
    starts = recording.frames.start_s
    end = starts[-1] + float(timeline.total_ms(recording.frames)[-1]) / 1000
    return starts[0], max(end, starts[0] + (len(starts) / fps if fps else 1e-6))


def _block(recording: Recording, span: Span) -> Block:
    energy = measure_energy([recording], [span])[0]
    return Block(
        seconds=span[1] - span[0],
        frames=len(recording.frames.start_s),
        p50_ms=float(np.median(timeline.total_ms(recording.frames))),
        load_ms=recording.load_ms,
        mj_per_frame=energy.mj_per_frame if isinstance(energy, Energy) else None,
        complete=recording.complete,
    )


def _latency(ms: np.ndarray) -> Latency:
    return Latency(len(ms), float(ms.mean()), *np.percentile(ms, (50, 90, 99)).tolist())


def _median(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.median(known)) if known else None


def _rails(recordings: Sequence[Recording], spans: Sequence[Span]) -> dict[str, float]:
    means: dict[str, list[tuple[float, float]]] = {}
    for recording, span in zip(recordings, spans, strict=True):
        for name, series in list(recording.sensors.rails_w.items()):
            if (watts := time_average(series, span)) is not None:
                means.setdefault(name, []).append((watts, span[1] - span[0]))
    return {
        name: sum(watts * seconds for watts, seconds in blocks) / sum(seconds for _, seconds in blocks)
        for name, blocks in means.items()
    }
