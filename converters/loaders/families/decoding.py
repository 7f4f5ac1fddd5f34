"""Checking our decoding of a head against the model's own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_sdk.core.tensors import Outputs, Tensors
from edge_sdk.tasks import Task
from edge_sdk.tasks.detect import Detect
from edge_sdk.tasks.slots import Slots, class_scores, sigmoid

_PIXELS = 0.1  # far above float32's rounding, and far below the half cell by which codings differ
_EXTRA_SHARE = 2e-4  # of a column's largest value, whether that is in pixels, radians or nothing


class Decoded(NamedTuple):
    """A row for every prediction, in the order that the trainers use."""

    corners: np.ndarray
    scores: np.ndarray
    extra: np.ndarray

    @property
    def box_forms(self) -> tuple[np.ndarray, np.ndarray]:
        start, end = np.hsplit(self.corners, 2)
        return np.hstack([(start + end) / 2, end - start]), self.corners

    @property
    def extra_tolerance(self) -> np.ndarray:
        return _EXTRA_SHARE * np.abs(self.extra).max(axis=0) + 1e-5


def decode_all(outputs: Tensors, task: Task) -> Decoded:
    assert isinstance(task, Detect)
    parts = []
    for level in task.head.levels:
        cells = int(np.prod(outputs[level.box].shape[2:]))
        slots = Slots(*np.divmod(np.arange(cells * level.predictions_per_cell), cells))
        corners, extra = task.locate(Outputs(outputs), level, slots)
        parts.append((corners, class_scores(outputs, level, slots), extra))
    return Decoded(*map(np.concatenate, zip(*parts, strict=True)))


def decodes_alike(outputs: Tensors, task: Task, table: np.ndarray, returned: Sequence[np.ndarray] = ()) -> bool:
    """Whether a model's own table, and the prototypes among all that it returns, are what we get from its logits."""
    head = task.head
    assert head
    if not _has_shapes_for(outputs, task):
        return False
    if head.prototypes:
        own = next((tensor for tensor in returned if tensor.shape == outputs[head.prototypes].shape), None)
        if own is None or not _close(own, outputs[head.prototypes], 1e-3):
            return False
    ours = decode_all(outputs, task)
    # Shapes can coincide, as with 80 classes at 64x64, so each reading is tried.
    as_table = any(_holds_all(rows, ours, bool(head.levels[0].objectness)) for rows in (table[0], table[0].T))
    return as_table or _holds_the_best(table[0], ours, head.nms)


def _has_shapes_for(outputs: Tensors, task: Task) -> bool:
    assert task.head
    shapes = {name: tensor.shape for name, tensor in outputs.items()}
    widths = {shapes[level.classes][1] // level.predictions_per_cell for level in task.head.levels}
    has_sides = not any(shapes[level.box][1] % 4 for level in task.head.levels)
    return len(widths) == 1 and has_sides and task.fault(shapes) is None


def _holds_all(rows: np.ndarray, ours: Decoded, has_objectness: bool) -> bool:
    edges = np.cumsum([4, has_objectness, ours.scores.shape[1], ours.extra.shape[1]])
    if rows.shape != (len(ours.corners), edges[-1]):
        return False
    boxes, objectness, scores, extra = np.hsplit(rows, edges[:-1])
    return bool(
        any(_close(boxes, form, _PIXELS) for form in ours.box_forms)
        and _same_scores(scores * objectness if has_objectness else scores, ours.scores).all()
        and (np.abs(extra - ours.extra) <= ours.extra_tolerance).all()
    )


def _holds_the_best(rows: np.ndarray, ours: Decoded, may_skip: bool) -> bool:
    """An end-to-end model returns only its best rows: box, score, class, extra. NMS skips some, and pads with zeros."""
    rows = rows[rows.any(axis=1)] if may_skip else rows
    if rows.shape[1] != 6 + ours.extra.shape[1] or not rows.size:
        return False
    scores, best = rows[:, 4], np.sort(ours.scores.max(axis=1))[::-1][: len(rows)]
    if not np.isin(rows[:, 5], np.arange(ours.scores.shape[1])).all() or not _same_scores(scores.max(), best[0]):
        return False
    if not may_skip and scores.min() < best[-1] and not _same_scores(scores.min(), best[-1]):
        return False
    tolerance = ours.extra_tolerance

    def is_ours(row: np.ndarray, boxes: np.ndarray) -> bool:
        same = _same_scores(row[4], ours.scores[:, int(row[5])]) & np.isclose(boxes, row[:4], 1e-3, _PIXELS).all(axis=1)
        return bool((np.abs(row[6:] - ours.extra[same]) <= tolerance).all(axis=1).any())

    return any(all(is_ours(row, form) for row in rows) for form in ours.box_forms)


def holds_the_logits(outputs: Tensors, task: Task, returned: Sequence[np.ndarray]) -> bool:
    """Whether a model returns just the head's logits, in any layout, with or without a sigmoid on its scores."""
    assert task.head
    if task.head.extra_coding or not _has_shapes_for(outputs, task):  # logits would not tell one coding from another
        return False
    own = np.sort(np.concatenate([tensor.ravel() for tensor in returned]))
    squashed = {name: sigmoid(outputs[name]) for name in task.head.score_outputs}
    readings = (
        np.concatenate([part.ravel() for part in parts.values()]) for parts in (outputs, {**outputs, **squashed})
    )
    return any(ours.shape == own.shape and _close(own, np.sort(ours), 1e-3) for ours in readings)


def _same_scores(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Relative, because on a test pattern nearly all scores are close to 0."""
    return np.isclose(first, second, rtol=1e-2, atol=1e-6)


def _close(first: np.ndarray, second: np.ndarray, tolerance: float) -> bool:
    return np.allclose(first, second, rtol=1e-3, atol=tolerance)
