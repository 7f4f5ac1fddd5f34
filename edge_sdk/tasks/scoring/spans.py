"""Masks as spans, which take little memory however large the picture is.

Pixels are numbered down each column in turn, as in COCO's code. A mask is an (n, 2) array of each span's first pixel
and the one after its last, in order.
"""

import cv2
import numpy as np

from edge_sdk.core.run_lengths import changes_of
from edge_sdk.datasets.shapes import Polygons, Runs

_FINE = 5  # COCO's tools trace a polygon on a grid this much finer than the pixels


def spans_of(outline: Polygons | Runs, height: int, width: int) -> np.ndarray:
    if isinstance(outline, Runs):
        return _decoded(outline, height, width)
    spans = np.vstack([_filled(polygon * (width, height), height, width) for polygon in outline])
    starts, ends = np.sort(spans, axis=0).T
    return np.stack([np.maximum(starts, np.append(0, ends)[:-1]), ends], axis=1)  # where parts overlap, count once


def span_area(spans: np.ndarray) -> int:
    return int((spans[:, 1] - spans[:, 0]).sum())


def shared_area(first: np.ndarray, second: np.ndarray) -> int:
    if not len(first):
        return 0
    lengths = first[:, 1] - first[:, 0]
    last_begun = np.maximum(np.searchsorted(first[:, 0], second, side="right") - 1, 0)
    passed = (lengths.cumsum() - lengths)[last_begun] + np.clip(second - first[last_begun, 0], 0, lengths[last_begun])
    return span_area(passed)


def _decoded(runs: Runs, height: int, width: int) -> np.ndarray:
    if runs.size == (height, width):
        return runs.lengths.cumsum()[: len(runs.lengths) // 2 * 2].reshape(-1, 2)
    columns = np.repeat(np.arange(len(runs.lengths)).astype(np.uint8) % 2, runs.lengths).reshape(runs.size[::-1])
    scaled = cv2.resize(columns, (height, width), interpolation=cv2.INTER_NEAREST_EXACT)
    return changes_of(scaled.T > 0, 0, 0, height).reshape(-1, 2)


def _filled(polygon: np.ndarray, height: int, width: int) -> np.ndarray:
    """The mask turns on or off wherever a side crosses the middle of a column of pixels."""
    points = np.trunc(polygon.round(6) * _FINE + 0.5)  # the trip through fractions must not tip a tie
    sides = np.stack([points, np.roll(points, -1, axis=0)], axis=1)  # side, end, x or y
    first, stop = np.clip(np.ceil(np.sort(sides[..., 0]) / _FINE - 0.5), 0, width).astype(np.int64).T
    side = np.repeat(np.arange(len(sides)), stop - first)
    column = first[side] + np.arange(len(side)) - np.searchsorted(side, side)
    row = np.ceil((_crossing(sides[side], (column + 0.5) * _FINE) + 0.5) / _FINE - 0.5)
    return np.sort(column * height + np.clip(row, 0, height).astype(np.int64)).reshape(-1, 2)


def _crossing(sides: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The upper of the two fine cells between which each side, drawn as a line of cells, passes `x`."""
    (x0, y0), (across, down) = sides[:, 0].T, (sides[:, 1] - sides[:, 0]).T
    y, slope = y0 + (x - x0) * down / across, down / across
    steep = np.where(slope > 0, np.ceil(y) - 1, np.floor(y))
    return np.where(abs(slope) > 1, steep, np.floor(y - abs(slope) / 2 + 0.5))
