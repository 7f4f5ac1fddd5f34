"""Energy: timestamped power, integrated over the very frames that were timed."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np

from edge_sdk.benchmarking.recording import Recording, Sensors, Series, Span
from edge_sdk.benchmarking.results import Energy
from edge_sdk.jetson.rails import NO_SENSOR

MIN_READINGS = 10
_MIN_IDLE_READINGS = 3
_GAP_IN_INTERVALS = 5
_MAX_GAP_SHARE = 0.2
_MAX_IDLE_DRIFT = 0.1
_MAX_DOUBT = 0.02


def within(series: Series, span: Span) -> tuple[np.ndarray, np.ndarray]:
    count = len(series.values)  # a sampler may be halfway through adding one more
    inside = slice(bisect_left(series.time_s, span[0], hi=count), bisect_right(series.time_s, span[1], hi=count))
    times, values = np.array(series.time_s[inside], float), np.array(series.values[inside], float)
    return times[np.isfinite(values)], values[np.isfinite(values)]


def time_average(series: Series, span: Span) -> float | None:
    """The mean over time, with each reading standing for the moments nearest to it.

    Readings outside the span belong to another load, so they take no part.
    """
    times, values = within(series, span)
    if not len(times) or span[1] <= span[0]:
        return None
    edges = np.concatenate([[span[0]], (times[1:] + times[:-1]) / 2, [span[1]]])
    return float(np.average(values, weights=np.diff(edges)))


def measure_energy(recordings: Sequence[Recording], spans: Sequence[Span]) -> tuple[Energy | str, list[str]]:
    """The energy of the frames in `spans`, or the reason why it is not known; and notes on how far to trust it."""
    blocks = [(recording.sensors, span) for recording, span in zip(recordings, spans, strict=True)]
    if reason := _why_unusable(blocks):
        return reason, []
    seconds = [end - start for start, end in spans]
    means = [time_average(sensors.power_w, span) for sensors, span in blocks]
    # A block that was cut short may hold no reading. Its frames are left out with it.
    read = [index for index, mean in enumerate(means) if mean is not None]
    read_s = sum(seconds[index] for index in read)
    frames = sum(len(recordings[index].frames.start_s) for index in read)
    joules = sum((means[index] or 0) * seconds[index] for index in read)
    power_w = joules / read_s
    if power_w <= 0:
        return "The power sensor reads zero or less under load, so it does not measure this device's supply.", []

    idle_w, notes = _idle_power(recordings)
    above_idle = None
    if idle_w is not None and idle_w < power_w:
        above_idle = 1000 * (power_w - idle_w) * read_s / frames
    elif idle_w is not None:
        notes.append("Idle power was no lower than the run's, so there is no figure above idle. Stop other programs.")
    doubt = np.linalg.norm([_doubtful_joules(*block) for block in blocks]) / joules
    if doubt > _MAX_DOUBT:
        notes.append(f"Power varies between readings: energy is uncertain by about {doubt:.0%}. Run for longer.")
    energy = Energy(
        scope=recordings[0].sensors.scope or "board",
        samples=sum(len(within(sensors.power_w, span)[0]) for sensors, span in blocks),
        power_w=power_w,
        mj_per_frame=1000 * joules / frames,
        frames_per_joule=frames / joules,
        idle_w=idle_w,
        mj_above_idle=above_idle,
    )
    return energy, notes


def _why_unusable(blocks: Sequence[tuple[Sensors, Span]]) -> str | None:
    for sensors, _ in blocks:
        if sensors.no_power:
            return sensors.no_power
        if sensors.scope is None:
            return NO_SENSOR
    readings = sum(_fresh_readings(*block) for block in blocks)
    if readings < MIN_READINGS:
        return f"Too few power samples: {readings} fresh, and {MIN_READINGS} are needed. Give a longer --duration."
    missed = sum(_unobserved_s(*block) for block in blocks) / sum(end - start for _, (start, end) in blocks)
    if missed > _MAX_GAP_SHARE:
        return f"The power sensor was silent for {missed:.0%} of the run. Run again."
    return None


def _fresh_readings(sensors: Sensors, span: Span) -> int:
    """A sensor that is read faster than it updates only repeats itself."""
    values = within(sensors.power_w, span)[1]
    if sensors.refresh_s is None:
        return int(np.count_nonzero(np.diff(values))) + min(len(values), 1)
    return min(len(values), 1 + int((span[1] - span[0]) / max(sensors.refresh_s, 1e-6)))


def _unobserved_s(sensors: Sensors, span: Span) -> float:
    times = within(sensors.power_w, span)[0]
    if len(times) < 2:
        return span[1] - span[0]
    gaps = np.diff([span[0], *times, span[1]])
    return float(gaps[gaps > _GAP_IN_INTERVALS * np.median(np.diff(times))].sum())


def _doubtful_joules(sensors: Sensors, span: Span) -> float:
    """Each change of power came at an unknown moment before it was read. For noise, this is two standard errors."""
    times, values = within(sensors.power_w, span)
    refresh_s = sensors.refresh_s
    if refresh_s is None:
        refresh_s = (span[1] - span[0]) / max(_fresh_readings(sensors, span), 1)
    return float(np.sqrt(2) * np.linalg.norm(np.diff(values) * np.maximum(np.diff(times), refresh_s)))


def _idle_power(recordings: Sequence[Recording]) -> tuple[float | None, list[str]]:
    sides: tuple[list[float], list[float]] = ([], [])
    for recording in recordings:
        sensors = recording.sensors
        for side, (start, end) in zip(sides, recording.idle, strict=False):
            settled = ((start + end) / 2, end)  # clocks, and a slow sensor, lag behind the load
            if len(within(sensors.power_w, settled)[0]) >= _MIN_IDLE_READINGS:
                side.append(time_average(sensors.power_w, settled) or 0)
    levels = [float(np.median(side)) for side in sides if side]
    if not levels or min(levels) <= 0:
        return None, ["Too few power samples while idle, so there is no figure above idle."]
    if max(levels) > min(levels) * (1 + _MAX_IDLE_DRIFT):
        drift = f"Idle power drifted from {levels[0]:.2f} W to {levels[1]:.2f} W, so the figure above idle is rough."
        return float(np.mean(levels)), [drift]
    return float(np.mean(levels)), []
