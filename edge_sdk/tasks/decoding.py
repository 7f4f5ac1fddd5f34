"""From a head's logits to boxes. Only the few cells that pass the threshold are decoded."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from edge_sdk.core.results import Detections
from edge_sdk.core.tensors import Tensors
from edge_sdk.tasks.head import BoxCoding, Head, Level

MAX_CANDIDATES = 30_000
_NOTHING = Detections(np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty(0, np.int64))


class Slots(NamedTuple):
    """Predictions of one level, each named by its anchor and its cell (row by row)."""

    anchor: np.ndarray
    cell: np.ndarray


def decode(outputs: Tensors, head: Head, conf: float, iou: float = 0.7, max_det: int = 300) -> Detections:
    """The final detections, in input pixels."""
    found = candidates(outputs, head, conf)
    found = found[np.argsort(-found.confidence, kind="stable")[:MAX_CANDIDATES]]
    return found[suppress(found, iou, max_det)] if head.nms else found[:max_det]


def candidates(outputs: Tensors, head: Head, conf: float) -> Detections:
    """Every prediction that scores above `conf`, under its best class."""
    parts = []
    for level in head.levels:
        slots = passing_slots(outputs, level, conf)
        if not slots.cell.size:
            continue
        scores = class_scores(outputs, level, slots)
        # A one-to-one head reports each class that passes, as its own top-k does.
        rows, class_id = (np.arange(len(scores)), scores.argmax(axis=1)) if head.nms else np.nonzero(scores > conf)
        confidence = scores[rows, class_id]
        keep = confidence > conf
        if keep.any():
            xyxy = boxes(outputs, head.coding, level, Slots(slots.anchor[rows[keep]], slots.cell[rows[keep]]))
            parts.append((xyxy, confidence[keep], class_id[keep]))
    return Detections(*map(np.concatenate, zip(*parts, strict=True))) if parts else _NOTHING


def passing_slots(outputs: Tensors, level: Level, conf: float) -> Slots:
    """The predictions that can score above `conf`, found on logits so that no sigmoid runs over a whole map."""
    threshold = math.log(max(conf, 1e-30) / max(1 - conf, 1e-30))
    logits = _by_anchor(outputs[level.objectness or level.classes], level)
    if logits.strides[1] < logits.strides[2]:  # channels last: reducing many short rows is slow, scanning is not
        anchors, width, _ = logits.shape
        rows = np.unique(np.flatnonzero(logits.transpose(2, 0, 1) > threshold) // width)
        return Slots(rows % anchors, rows // anchors)
    return Slots(*np.nonzero(logits.max(axis=1) > threshold))


def class_scores(outputs: Tensors, level: Level, slots: Slots) -> np.ndarray:
    scores = _sigmoid(_gather(outputs[level.classes], level, slots))
    if level.objectness:
        scores *= _sigmoid(_gather(outputs[level.objectness], level, slots))
    return scores


def boxes(outputs: Tensors, coding: BoxCoding, level: Level, slots: Slots) -> np.ndarray:
    tensor = outputs[level.box]
    row, column = np.divmod(slots.cell, tensor.shape[3])
    cell_xy = np.stack([column, row], axis=1).astype(np.float32)
    return _BOX_DECODERS[coding](_gather(tensor, level, slots), cell_xy, level, slots)


def suppress(ranked: Detections, iou: float, max_det: int) -> np.ndarray:
    """The indices that per-class NMS keeps, of detections sorted by falling confidence."""
    if len(ranked) < 2:
        return np.arange(len(ranked))
    corners = ranked.xyxy.astype(np.float64)
    apart = ranked.class_id[:, None] * (np.ptp(corners) + 1)  # boxes of different classes never touch
    xywh = np.hstack([corners[:, :2] + apart, corners[:, 2:] - corners[:, :2]])
    # Weaker boxes cannot change the fate of stronger ones, so stop once enough have survived.
    kept = np.empty(0, np.int64)
    step = max(2 * max_det, 512)
    for start in range(0, len(ranked), step):
        rivals = np.concatenate([kept, np.arange(start, min(start + step, len(ranked)))])
        ranks = np.arange(len(rivals), 0, -1, dtype=np.float32)
        kept = rivals[np.asarray(cv2.dnn.NMSBoxes(xywh[rivals], ranks, 0.0, iou), np.int64)]  # type: ignore[arg-type]
        if len(kept) >= max_det:
            break
    return kept[:max_det]


def _by_anchor(tensor: np.ndarray, level: Level) -> np.ndarray:
    return tensor.reshape(level.predictions_per_cell, -1, tensor.shape[2] * tensor.shape[3])


def _gather(tensor: np.ndarray, level: Level, slots: Slots) -> np.ndarray:
    return _by_anchor(tensor, level)[slots.anchor, :, slots.cell]


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-logits, 80)))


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
    doubled = 2 * _sigmoid(values)
    size = doubled[:, 2:] ** 2 * np.array(level.anchors, np.float32)[slots.anchor]
    return _corners((doubled[:, :2] - 0.5 + cell_xy) * level.stride, size)


def _from_yolox(values: np.ndarray, cell_xy: np.ndarray, level: Level, _: Slots) -> np.ndarray:
    """YOLOX: an offset from the cell, and the logarithm of the size."""
    return _corners((values[:, :2] + cell_xy) * level.stride, np.exp(np.minimum(values[:, 2:], 12)) * level.stride)


def _corners(centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.hstack([centre - size / 2, centre + size / 2])


_BOX_DECODERS: dict[BoxCoding, Callable[[np.ndarray, np.ndarray, Level, Slots], np.ndarray]] = {
    "distances": _from_distances,
    "anchors": _from_anchors,
    "yolox": _from_yolox,
}
