"""Classes for the whole picture, from one output of logits."""

import math
from typing import Any

import numpy as np

from edge_sdk.core.results import Ranking
from edge_sdk.core.tensors import Outputs
from edge_sdk.tasks.base import Distortion, Limits, Names, Shapes, Task, rounded
from edge_sdk.tasks.drawing import Pen
from edge_sdk.tasks.noise import capped_squares
from edge_sdk.tasks.scoring.classes import TopClasses

_SHOWN = 5
_MAX_LEAD_ERROR = 10.0  # logits; beyond it an answer is simply lost


class Classify(Task):
    name = "classify"
    metric = TopClasses()
    unit = "points of top-1 accuracy"
    # Noise changes an answer only where the best class hardly leads. If a model's confidences are honest, that costs an
    # eighth of the lead's variance, times the share of pictures for each logit of lead near 0. A trained model lost
    # more than that on its own labels, so it counts double.
    points_per_error = (2 * 100 / 8,)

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
        return Ranking(order, _softmax(logits)[order])

    def distortion(self, reference: Outputs) -> Distortion:
        """A few pictures hold no near tie, least of all training ones, so ties are inferred from the usual lead."""
        logits = _logits(reference)
        best, is_rival = logits.argmax(), np.arange(len(logits)) != logits.argmax()
        rivalry = _softmax(logits[is_rival])
        ties = 1 / (1 + logits[best] - logits[is_rival].max())

        def errors(outputs: Outputs) -> np.ndarray:
            moved = _logits(outputs) - logits
            return np.array([ties * rivalry @ capped_squares(moved[best] - moved[is_rival], _MAX_LEAD_ERROR)])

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


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max())
    return weights / weights.sum()
