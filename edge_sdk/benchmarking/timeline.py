"""How a run changed as it went on: windows of latency, power, temperature and clocks."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from edge_sdk.benchmarking.energy import time_average, within
from edge_sdk.benchmarking.recording import Frames, Recording, Sensors, Series, Span
from edge_sdk.benchmarking.results import Window

SUSTAINED_S = 30  # a block this long can show what heat does
_WINDOWS = 20
_TRACE_POINTS = 200
_NOTABLE_SLOWDOWN = 1.1


def total_ms(frames: Frames) -> np.ndarray:
    return np.sum([frames.preprocess_ms, frames.inference_ms, frames.postprocess_ms], axis=0)


def windows(recordings: Sequence[Recording], spans: Sequence[Span]) -> list[Window]:
    latencies = [Series(recording.frames.start_s, total_ms(recording.frames).tolist()) for recording in recordings]
    found = []
    for block, part, shift in _parts(spans, _WINDOWS, shortest_s=1):
        sensors = recordings[block].sensors
        frames = within(latencies[block], (part[0], np.nextafter(part[1], -np.inf)))[1]
        throttling = within(sensors.throttling, part)[1]
        clocks = {name: time_average(series, part) for name, series in list(sensors.clocks_mhz.items())}
        window = Window(
            start_s=part[0] + shift,
            end_s=part[1] + shift,
            frames=len(frames),
            p50_ms=float(np.median(frames)) if len(frames) else None,
            power_w=_power(sensors, part),
            temperature_c=_hottest(sensors, part),
            clocks_mhz={name: mhz for name, mhz in clocks.items() if mhz is not None},
            throttled=bool(throttling.any()) if len(throttling) else None,
        )
        found.append(window)
    return found


def traces(recordings: Sequence[Recording], spans: Sequence[Span]) -> tuple[Series, Series]:
    """Power and the hottest temperature, thinned for a chart."""
    power, temperature = Series(), Series()
    for block, part, shift in _parts(spans, _TRACE_POINTS, shortest_s=0.1):
        for series, read in ((power, _power), (temperature, _hottest)):
            if (value := read(recordings[block].sensors, part)) is not None:
                series.add(round(sum(part) / 2 + shift, 2), round(value, 3))
    return power, temperature


def heat_notes(timeline: Sequence[Window], longest_block_s: float) -> Iterator[str]:
    if throttled := next((window for window in timeline if window.throttled), None):
        yield f"The device throttled, first between {throttled.start_s:.0f} s and {throttled.end_s:.0f} s."
    first, last = timeline[0].p50_ms, timeline[-1].p50_ms
    if longest_block_s >= SUSTAINED_S and first and last and last > first * _NOTABLE_SLOWDOWN:
        yield f"It slowed from {first:.1f} ms in the first window to {last:.1f} ms in the last."


def _parts(spans: Sequence[Span], most: int, shortest_s: float) -> Iterator[tuple[int, Span, float]]:
    """Equal parts of each block, with the shift that puts the blocks end to end from time 0."""
    elapsed = 0.0
    for block, (start, end) in enumerate(spans):
        count = max(1, min(most // len(spans), int((end - start) / shortest_s)))
        for part in pairwise(np.linspace(start, end, count + 1).tolist()):
            yield block, part, elapsed - start
        elapsed += end - start


def _power(sensors: Sensors, span: Span) -> float | None:
    watts = None if sensors.no_power else time_average(sensors.power_w, span)
    return watts if watts and watts > 0 else None


def _hottest(sensors: Sensors, span: Span) -> float | None:
    readings = [within(series, span)[1] for series in list(sensors.temperatures_c.values())]
    return max((float(values.max()) for values in readings if len(values)), default=None)
