"""The errors in a head's predictions that cost mAP. They do so in proportion to their variance."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from edge_sdk.core.tensors import Outputs, Tensors
from edge_sdk.tasks.head import Head, Level
from edge_sdk.tasks.slots import Slots, class_scores, passing_slots

# From where another model locates the same predictions, and its outputs: for each kind of shape, their squared errors.
ShapeErrors = Callable[[Any, Outputs], list[np.ndarray]]

_CONFS = (0.05, 0.001, 0.0)  # the first that leaves any prediction is used
_PER_LEVEL = 100
_MAX_SCORE_ERROR, _MAX_SIDE_ERROR = 3.0, 0.3  # beyond these a detection is simply lost
_SMALLEST_SIDE = 4  # pixels; labels are no more exact than this
_SCORE_RANGE = (1e-4, 0.99)  # among hopeless or near-certain detections, order hardly matters


class Likeliest(NamedTuple):
    """The float model's best predictions on one level of one picture, by falling confidence."""

    level: Level
    slots: Slots
    class_id: np.ndarray
    confidence: np.ndarray


def likeliest(outputs: Tensors, head: Head) -> list[Likeliest]:
    found: list[Likeliest] = []
    for conf in _CONFS:
        for level in head.levels:
            slots = passing_slots(outputs, level, conf)
            scores = class_scores(outputs, level, slots)
            confidence = scores.max(axis=1)
            best = np.argsort(-confidence)[: min(_PER_LEVEL, int((confidence > conf).sum()))]
            if best.size:
                slots = Slots(slots.anchor[best], slots.cell[best])
                found.append(Likeliest(level, slots, scores[best].argmax(axis=1), confidence[best]))
        if found:
            break
    return found


def score_errors(expected: Likeliest, outputs: Tensors) -> np.ndarray:
    scores = class_scores(outputs, expected.level, expected.slots)
    moved = _logit(scores[np.arange(len(scores)), expected.class_id]) - _logit(expected.confidence)
    return capped_squares(moved, _MAX_SCORE_ERROR)


def side_errors(xyxy: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """`shifts` holds pairs for each box, along its width and its height. They count as shares of those."""
    shares = shifts.reshape(len(xyxy), -1, 2) / sides(xyxy)[:, None]
    return capped_squares(shares, _MAX_SIDE_ERROR).mean(axis=(1, 2))


def sides(xyxy: np.ndarray) -> np.ndarray:
    return np.maximum(xyxy[:, 2:] - xyxy[:, :2], _SMALLEST_SIDE)


def capped_squares(errors: np.ndarray, worst: float) -> np.ndarray:
    return np.fmin(np.abs(errors), worst) ** 2  # `fmin` also counts a NaN as the worst


def _logit(score: np.ndarray) -> np.ndarray:
    bounded = np.clip(score, *_SCORE_RANGE)
    return np.log(bounded / (1 - bounded))
