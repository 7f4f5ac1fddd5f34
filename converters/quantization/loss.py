"""The mAP points that a plan loses against the float model: measured on labels, or estimated without them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_sdk.core.letterbox import Input, letterbox
from edge_sdk.core.results import Detections, agreement
from edge_sdk.core.tensors import Run, Tensors, worst_error
from edge_sdk.datasets import Dataset
from edge_sdk.datasets.names import match_classes
from edge_sdk.media.images import read_image
from edge_sdk.tasks.decoding import Slots, boxes, class_scores, decode, passing_slots
from edge_sdk.tasks.head import Head, Level
from edge_sdk.tasks.scoring.objects import EVALUATION_CONF, OPERATING_CONF, score

# Points of mAP50-95 for each unit of mean squared error. `benchmarks/loss_estimate.py` fits and checks them.
POINTS_PER_SCORE_ERROR = 1.8
POINTS_PER_BOX_ERROR = 1100.0
# Those factors are for COCO models, whose detections average a confidence below the first of these. A surer model also
# draws tighter boxes, so the same noise costs it more: about in proportion to the odds, up to the second.
_USUAL_CONFIDENCE, _HIGHEST_CONFIDENCE = 0.6, 0.95
_CANDIDATE_CONFS = (0.05, 0.001, 0.0)  # the first that leaves any candidate is used
_CANDIDATES_PER_LEVEL = 100
_MAX_SCORE_ERROR, _MAX_BOX_ERROR = 3.0, 0.3  # beyond these a detection is simply lost


@dataclass(frozen=True)
class _Candidates:
    """The float model's likeliest predictions on one level of one image."""

    level: Level
    slots: Slots
    class_id: np.ndarray
    confidence: np.ndarray
    xyxy: np.ndarray


class LossEstimate:
    """Noise in scores and boxes costs mAP in proportion to its variance, so the estimate adds up over layers."""

    def __init__(
        self, images: Sequence[np.ndarray], reference: Run, head: Head | None, least_tightness: float = 1.0
    ) -> None:
        self.images = images
        self.has_map = head is not None
        self._least_tightness = least_tightness
        self._head = head
        self._raw: list[Tensors] = []
        self._candidates: list[list[_Candidates]] = []
        self._detections: list[Detections] = []
        for pixels in images:
            outputs = reference(pixels)
            if head is None:
                self._raw.append(outputs)
            else:
                self._candidates.append(_candidates(outputs, head))
                self._detections.append(decode(outputs, head, OPERATING_CONF))

    @property
    def has_detections(self) -> bool:
        """Every output counts in a network that is not a detector."""
        return not self.has_map or any(map(len, self._detections))

    @cached_property
    def tightness(self) -> float:
        """How much more this model's boxes have to lose than those that the estimate was fitted on; 1 or more."""
        confidences = np.concatenate([np.empty(0), *(found.confidence for found in self._detections)])
        mean = min(float(confidences.mean()) if confidences.size else 0, _HIGHEST_CONFIDENCE)
        return max(self._least_tightness, mean / (1 - mean) * (1 - _USUAL_CONFIDENCE) / _USUAL_CONFIDENCE)

    def drop(self, run: Run, indices: Sequence[int] | None = None) -> float:
        indices = indices or range(len(self.images))
        if self._head is None:  # no mAP exists, so a point is 1% of an output's power
            return 100 * float(np.mean([worst_error(self._raw[i], run(self.images[i])) ** 2 for i in indices]))
        return float(self.errors(run, indices) @ (POINTS_PER_SCORE_ERROR, POINTS_PER_BOX_ERROR * self.tightness))

    def errors(self, run: Run, indices: Sequence[int]) -> np.ndarray:
        """Mean squared errors of score logits and of box sides (as a share of the box), weighted by confidence."""
        assert self._head
        total, weight = np.zeros(2), 0.0
        for index in indices:
            outputs = run(self.images[index])
            for expected in self._candidates[index]:
                scores = class_scores(outputs, expected.level, expected.slots)
                moved = _logit(scores[np.arange(len(scores)), expected.class_id]) - _logit(expected.confidence)
                size = np.maximum(np.tile(expected.xyxy[:, 2:] - expected.xyxy[:, :2], 2), 4)
                shifted = (boxes(outputs, self._head.coding, expected.level, expected.slots) - expected.xyxy) / size
                # `fmin` also counts a NaN as the worst case.
                squares = (np.fmin(moved**2, _MAX_SCORE_ERROR**2), np.fmin(shifted**2, _MAX_BOX_ERROR**2).mean(axis=1))
                total += np.stack(squares) @ expected.confidence
                weight += expected.confidence.sum()
        return total / max(weight, 1e-30)

    @property
    def weights(self) -> list[float]:
        """How much each image says about the model."""
        if self._head is None:
            return [1.0] * len(self.images)
        return [sum(found.confidence.sum() for found in image) for image in self._candidates]

    def busiest(self, count: int) -> list[int]:
        """For where there is time for only a few images."""
        return np.argsort(np.negative(self.weights), kind="stable")[:count].tolist()

    def agreement(self, run: Run) -> float | None:
        """The share of the float model's detections that are found again, allowing scores to move a little."""
        if self._head is None or not any(map(len, self._detections)):
            return None
        found = (decode(run(pixels), self._head, OPERATING_CONF / 2) for pixels in self.images)
        return float(np.concatenate([agreement(*pair) for pair in zip(self._detections, found, strict=True)]).mean())


class MeasuredLoss:
    def __init__(self, dataset: Dataset, names: Sequence[str], spec: Input, reference: Run, head: Head) -> None:
        self._dataset, self._spec, self._head = dataset, spec, head
        self._class_map = match_classes(names, dataset)
        self.images = len(dataset.samples)
        self.labels = sum(len(sample.class_id) for sample in dataset.samples)
        self.float_map = self._map(reference)

    def drop(self, run: Run) -> float:
        return self.float_map - self._map(run)

    def _map(self, run: Run) -> float:
        detections, sizes = [], []
        for sample in self._dataset.samples:
            pixels, geometry = letterbox(read_image(sample.image), self._spec)
            found = decode(run(pixels), self._head, EVALUATION_CONF)
            detections.append(Detections(geometry.to_frame(found.xyxy), found.confidence, found.class_id))
            sizes.append(geometry.frame)
        return score(self._dataset, detections, sizes, self._class_map).map


def _candidates(outputs: Tensors, head: Head) -> list[_Candidates]:
    found: list[_Candidates] = []
    for conf in _CANDIDATE_CONFS:
        for level in head.levels:
            slots = passing_slots(outputs, level, conf)
            scores = class_scores(outputs, level, slots)
            confidence = scores.max(axis=1)
            best = np.argsort(-confidence)[: min(_CANDIDATES_PER_LEVEL, int((confidence > conf).sum()))]
            if best.size:
                slots = Slots(slots.anchor[best], slots.cell[best])
                xyxy = boxes(outputs, head.coding, level, slots)
                found.append(_Candidates(level, slots, scores[best].argmax(axis=1), confidence[best], xyxy))
        if found:
            break
    return found


def _logit(score: np.ndarray) -> np.ndarray:
    bounded = np.clip(score, 1e-4, 0.99)  # among near-certain detections, order hardly matters
    return np.log(bounded / (1 - bounded))
