"""Classes for the whole picture, from one output of logits."""

import math
from typing import Any

import numpy as np

from edge_sdk.core.results import Ranking
from edge_sdk.core.tensors import Outputs
from edge_sdk.tasks.base import Distortion, Limits, Names, Shapes, Task, rounded
from edge_sdk.tasks.drawing import Pen
from edge_sdk.tasks.scoring.classes import TopClasses

_SHOWN = 5
# A model is surer of the pictures that it was trained on than of new ones, so its lead is shrunk to this many logits.
_WIDEST_LEAD = 2.0
_WORST_DIVERGENCE = 2.0


class Classify(Task):
    name = "classify"
    metric = TopClasses()
    unit = "points of top-1 accuracy"
    # Noise swaps two classes only where they are close. For a model whose confidences are honest, the share of right
    # answers that this costs is half the Kullback-Leibler divergence.
    points_per_error = (50.0,)

    def fault(self, shapes: Shapes) -> str | None:
        return super().fault(shapes) or (None if len(shapes) == 1 else "a classifier has one output")

    def class_count(self, shapes: Shapes) -> int:
        (shape,) = shapes.values()
        return math.prod(shape)

    def describe(self, class_count: int) -> str:
        return f"a classifier of {class_count} classes"

    def decode(self, outputs: Outputs, limits: Limits) -> Ranking:
        logits = _logits(outputs)
        order = np.argsort(-logits, kind="stable")
        return Ranking(order, np.exp(_log_softmax(logits))[order])

    def distortion(self, reference: Outputs) -> Distortion:
        logits = _logits(reference).astype(np.float64)
        temperature = max(1, np.ptp(np.sort(logits)[-2:]) / _WIDEST_LEAD)
        expected = _log_softmax(logits / temperature)

        def errors(outputs: Outputs) -> np.ndarray:
            divergence = np.exp(expected) @ (expected - _log_softmax(_logits(outputs) / np.float64(temperature)))
            return np.fmin([abs(divergence)], _WORST_DIVERGENCE)

        return Distortion(1.0, errors)

    def agreement(self, expected: Ranking, found: Ranking) -> np.ndarray:
        return expected.class_id[:1] == found.class_id[:1]

    def draw(self, frame: np.ndarray, result: Ranking, names: Names) -> np.ndarray:
        pen = Pen(frame, names)
        for row, class_id in enumerate(result.class_id[:_SHOWN].tolist()):
            pen.label(class_id, result.confidence[row], 0, (row + 1) * pen.label_height)
        return pen.picture

    def to_json(self, result: Ranking, names: Names) -> dict[str, Any]:
        rows = zip(result.class_id[:_SHOWN].tolist(), rounded(result.confidence[:_SHOWN], 4), strict=True)
        return {"classes": [{"confidence": score, "class_id": number, "name": names[number]} for number, score in rows]}

    def to_text(self, result: Ranking, names: Names) -> str:
        return ", ".join(f"{row['name']} {row['confidence']:.2f}" for row in self.to_json(result, names)["classes"])


def _logits(outputs: Outputs) -> np.ndarray:
    (tensor,) = outputs.values()
    return tensor.ravel()


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max()
    return shifted - np.log(np.exp(shifted).sum())
