"""The range to give a tensor: clipping a few outliers buys finer steps for all other values."""

from collections.abc import Callable

import numpy as np

from edge_sdk.converters.plan import Encoding
from edge_sdk.converters.quantization.statistics import BIN_CENTRES

Effect = Callable[[np.ndarray], np.ndarray]

_FRACTIONS = np.geomspace(1.03, 0.05, 48)
_ERROR_POWER = 3  # squared error clips too much: rare, large activations are the ones that signal objects


def best_encoding(histogram: np.ndarray, effect: Effect | None = None) -> Encoding:
    """The 8-bit encoding with the least error after `effect`, the function that reads the tensor."""
    values, counts = _occupied(histogram)
    low, high = min(values.min(), 0), max(values.max(), 1e-3)
    for _ in range(2):
        low = _best(values, counts, effect, min(values.min(), 0) * _FRACTIONS, np.full(1, high), 255)[0]
        high = _best(values, counts, effect, np.full(1, low), max(values.max(), 1e-3) * _FRACTIONS, 255)[1]
    scale = float(np.float32((high - low) / 255))
    return Encoding(scale, round(-low / scale))


def best_symmetric_limit(histogram: np.ndarray) -> float:
    values, counts = _occupied(histogram)
    limits = max(np.abs(values).max(), 1e-3) * _FRACTIONS
    return _best(values, counts, None, -limits, limits, 254)[1]


def _occupied(histogram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    used = (histogram > 0) & np.isfinite(BIN_CENTRES)
    return BIN_CENTRES[used].astype(np.float64), histogram[used]


def _best(
    values: np.ndarray, counts: np.ndarray, effect: Effect | None, lows: np.ndarray, highs: np.ndarray, steps: int
) -> tuple[float, float]:
    lows, highs = (bounds[:, None] for bounds in np.broadcast_arrays(lows, highs))
    effect = effect or np.asarray
    clipped = np.clip(values, lows, highs)
    rounding = (highs - lows) / steps / np.sqrt(12)
    error = np.abs(effect(clipped) - effect(values)) + np.abs(effect(clipped + rounding) - effect(clipped))
    best = (error**_ERROR_POWER @ counts).argmin()
    return float(lows[best, 0]), float(highs[best, 0])
