"""The points that a plan loses against the float model: measured on labels, or estimated without them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from edge_sdk.converters.workbench import Workbench
from edge_sdk.core.letterbox import letterbox
from edge_sdk.core.tensors import Outputs, Run
from edge_sdk.datasets import Dataset, Sample
from edge_sdk.media.images import read_image
from edge_sdk.tasks import Limits, Task
from edge_sdk.tasks.scoring.metric import Figures
from edge_sdk.tasks.scoring.objects import EVALUATION_CONF

# A task's factors are for COCO models, whose detections average a confidence below the first of these. A surer model
# also draws tighter shapes, so the same noise costs it more: about in proportion to the odds, up to the second.
_USUAL_CONFIDENCE, _HIGHEST_CONFIDENCE = 0.6, 0.95
_LENIENT = Limits(conf=Limits().conf / 2)  # a score that only slips below the threshold is not a lost result


class LossEstimate:
    """Noise costs accuracy in proportion to its variance, so the estimate adds up over layers."""

    def __init__(self, images: Sequence[np.ndarray], reference: Run, task: Task, least_tightness: float = 1.0) -> None:
        self.images = images
        self._task, self._least_tightness = task, least_tightness
        self._distortions, self._results = [], []
        for pixels in images:
            outputs = Outputs(reference(pixels))
            self._distortions.append(task.distortion(outputs))
            self._results.append(task.decode(outputs, Limits()))

    @property
    def has_results(self) -> bool:
        return any(map(len, self._results))

    @cached_property
    def tightness(self) -> float:
        """How much more this model's shapes have to lose than those that the estimate was fitted on; 1 or more."""
        confidences = np.concatenate([np.empty(0), *(found.confidence for found in self._results if self._task.head)])
        mean = min(float(confidences.mean()) if confidences.size else 0, _HIGHEST_CONFIDENCE)
        return max(self._least_tightness, _odds(mean) / _odds(_USUAL_CONFIDENCE))

    def drop(self, run: Run, indices: Sequence[int] | None = None) -> float:
        return self._task.points(self.errors(run, indices or range(len(self.images))), self.tightness)

    def errors(self, run: Run, indices: Sequence[int]) -> np.ndarray:
        """The task's mean errors over these images."""
        errors = [self._distortions[index].errors(Outputs(run(self.images[index]))) for index in indices]
        weights = np.array([self._distortions[index].weight for index in indices])
        return weights @ errors / max(weights.sum(), np.finfo(float).tiny)

    def busiest(self, count: int) -> list[int]:
        """For where there is time for only a few images."""
        return np.argsort([-each.weight for each in self._distortions], kind="stable")[:count].tolist()

    def agreement(self, run: Run) -> float | None:
        """The share of the float model's results that are found again."""
        found = (self._task.decode(Outputs(run(pixels)), _LENIENT) for pixels in self.images)
        matches = np.concatenate([self._task.agreement(*pair) for pair in zip(self._results, found, strict=True)])
        return float(matches.mean()) if matches.size else None


class MeasuredLoss:
    def __init__(self, dataset: Dataset, class_map: np.ndarray, bench: Workbench, reference: Run) -> None:
        self._dataset, self._spec, self._task = dataset, bench.input, bench.task
        self._class_map = class_map
        self.images = len(dataset.samples)
        self.labels = sum(len(sample.class_id) for sample in dataset.samples)
        self._in_float = self._score(reference)
        self.float_map = self._in_float.map

    def drop(self, run: Run) -> float:
        return max(np.subtract(self._in_float.budgeted, self._score(run).budgeted).tolist())

    def _score(self, run: Run) -> Figures:
        return self._task.score(self._dataset, self._results(run), self._class_map)

    def _results(self, run: Run) -> Iterator[tuple[Sample, Any, tuple[int, int]]]:
        for sample in self._dataset.samples:
            pixels, geometry = letterbox(read_image(sample.image), self._spec)
            found = self._task.decode(Outputs(run(pixels)), Limits(EVALUATION_CONF))
            yield sample, self._task.to_frame(found, geometry), geometry.frame


def _odds(chance: float) -> float:
    return chance / (1 - chance)
