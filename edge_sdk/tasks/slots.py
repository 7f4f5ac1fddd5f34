"""Finding the few predictions of a head that pass a threshold, and reading their values."""

import math
from typing import NamedTuple

import numpy as np

from edge_sdk.core.tensors import Tensors
from edge_sdk.tasks.head import Level


class Slots(NamedTuple):
    """Predictions of one level, each named by its anchor and its cell (row by row)."""

    anchor: np.ndarray
    cell: np.ndarray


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
    scores = sigmoid(gather(outputs[level.classes], level, slots))
    if level.objectness:
        scores *= sigmoid(gather(outputs[level.objectness], level, slots))
    return scores


def _by_anchor(tensor: np.ndarray, level: Level) -> np.ndarray:
    return tensor.reshape(level.predictions_per_cell, -1, tensor.shape[2] * tensor.shape[3])


def gather(tensor: np.ndarray, level: Level, slots: Slots) -> np.ndarray:
    return _by_anchor(tensor, level)[slots.anchor, :, slots.cell]


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-logits, 80)))
