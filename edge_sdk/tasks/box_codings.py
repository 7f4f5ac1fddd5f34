"""How each family writes a box."""

from collections.abc import Callable

import numpy as np

from edge_sdk.tasks.head import BoxCoding, Level
from edge_sdk.tasks.slots import Slots, sigmoid


def _from_distances(values: np.ndarray, cell_xy: np.ndarray, level: Level, _: Slots) -> np.ndarray:
    """YOLOv8 and later: distances from the cell's centre to each side, direct or as distributions over bins."""
    bins = values.shape[1] // 4
    if bins > 1:
        logits = values.reshape(-1, bins)
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        values = (np.einsum("nb,b->n", weights, np.arange(bins, dtype=np.float32)) / weights.sum(1)).reshape(-1, 4)
    centre = cell_xy + 0.5
    return np.hstack([centre - values[:, :2], centre + values[:, 2:]]) * level.stride


def _from_anchors(values: np.ndarray, cell_xy: np.ndarray, level: Level, slots: Slots) -> np.ndarray:
    """YOLOv5: a bounded offset from the cell, and a bounded multiple of the anchor."""
    doubled = 2 * sigmoid(values)
    size = doubled[:, 2:] ** 2 * np.array(level.anchors, np.float32)[slots.anchor]
    return _corners((doubled[:, :2] - 0.5 + cell_xy) * level.stride, size)


def _from_yolox(values: np.ndarray, cell_xy: np.ndarray, level: Level, _: Slots) -> np.ndarray:
    """YOLOX: an offset from the cell, and the logarithm of the size."""
    return _corners((values[:, :2] + cell_xy) * level.stride, np.exp(np.minimum(values[:, 2:], 12)) * level.stride)


def _corners(centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.hstack([centre - size / 2, centre + size / 2])


# From each slot's values and its cell's column and row, to corners in input pixels.
BOX_CODINGS: dict[BoxCoding, Callable[[np.ndarray, np.ndarray, Level, Slots], np.ndarray]] = {
    "distances": _from_distances,
    "anchors": _from_anchors,
    "yolox": _from_yolox,
}
