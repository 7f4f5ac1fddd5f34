"""Checking our decoding of a head against the model's own."""

from collections.abc import Sequence

import numpy as np

from edge_sdk.core.tensors import Outputs, Tensors
from edge_sdk.tasks import Task
from edge_sdk.tasks.detect import Detect
from edge_sdk.tasks.slots import Slots, class_scores


def decode_all(outputs: Tensors, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Corners and class scores of every prediction, in the order that the trainers use."""
    assert isinstance(task, Detect)
    corners, scores = [], []
    for level in task.head.levels:
        cells = int(np.prod(outputs[level.box].shape[2:]))
        slots = Slots(*np.divmod(np.arange(cells * level.predictions_per_cell), cells))
        corners.append(task.locate(Outputs(outputs), level, slots).xyxy)
        scores.append(class_scores(outputs, level, slots))
    return np.concatenate(corners), np.concatenate(scores)


def decodes_alike(outputs: Tensors, task: Task, decoded: np.ndarray) -> bool:
    """Whether a model's own decoded output holds the boxes and scores that we get from its logits."""
    corners, scores = decode_all(outputs, task)
    has_objectness = bool(task.head and task.head.levels[0].objectness)
    # Shapes can coincide, as with 80 classes at 64x64, so each reading is tried.
    as_table = any(_holds_all(rows, corners, scores, has_objectness) for rows in (decoded[0], decoded[0].T))
    return as_table or _holds_the_best(decoded[0], corners, scores)


def _holds_all(rows: np.ndarray, corners: np.ndarray, scores: np.ndarray, has_objectness: bool) -> bool:
    if rows.shape != (len(corners), 4 + has_objectness + scores.shape[1]):
        return False
    own_scores = rows[:, 5:] * rows[:, 4:5] if has_objectness else rows[:, 4:]
    centred = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
    same_boxes = any(_close(rows[:, :4], ours, 0.1) for ours in (centred, corners))
    return same_boxes and bool(_same_scores(own_scores, scores).all())


def _holds_the_best(rows: np.ndarray, corners: np.ndarray, scores: np.ndarray) -> bool:
    """An end-to-end model returns only its best rows: corners, score, class. Rows of zeros may fill the table."""
    if rows.shape[1] != 6 or not (rows := rows[rows.any(axis=1)]).size:
        return False
    classes = rows[:, 5]
    if not np.isin(classes, np.arange(scores.shape[1])).all() or not _same_scores(rows[:, 4].max(), scores.max()):
        return False
    return all(
        _same_scores(row[4], scores[np.isclose(corners, row[:4], 1e-3, 0.1).all(axis=1), int(row[5])]).any()
        for row in rows
    )


def holds_the_logits(outputs: Tensors, task: Task, returned: Sequence[np.ndarray]) -> bool:
    """Whether a model returns just the head's logits, in any layout, with or without a sigmoid on its scores."""
    assert task.head
    own = np.sort(np.concatenate([tensor.ravel() for tensor in returned]))
    squashed = {name: 0.5 + 0.5 * np.tanh(outputs[name] / 2) for name in task.head.score_outputs}
    readings = (
        np.concatenate([part.ravel() for part in parts.values()]) for parts in (outputs, {**outputs, **squashed})
    )
    return any(ours.shape == own.shape and _close(own, np.sort(ours), 1e-3) for ours in readings)


def _same_scores(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Relative, because on a test pattern nearly all scores are close to 0."""
    return np.isclose(first, second, rtol=1e-2, atol=1e-6)


def _close(first: np.ndarray, second: np.ndarray, tolerance: float) -> bool:
    return np.allclose(first, second, rtol=1e-3, atol=tolerance)
