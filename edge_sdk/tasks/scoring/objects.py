"""The mAP of boxes, and what that of other shapes shares with it: only overlaps, areas and limits differ."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.results import Detections
from edge_sdk.datasets import Dataset, Sample
from edge_sdk.datasets.names import match_classes
from edge_sdk.datasets.shapes import Shape
from edge_sdk.tasks.scoring import average_precision as rules
from edge_sdk.tasks.scoring.metric import Metric, Scored, Table, cells, class_table
from edge_sdk.tasks.scoring.tally import OPERATING_CONF, Scores, Tally

EVALUATION_CONF = 0.001


class BoxMap(Metric):
    name = "mAP50-95"
    overlap: ClassVar[str] = "IoU"
    most_of_a_class: ClassVar[int | None] = 100  # detections that are judged in one image

    @property
    def note(self) -> str:
        return f"Precision and recall are at confidence {OPERATING_CONF} and {self.overlap} 0.5."

    def match(self, dataset: Dataset, names: Sequence[str]) -> np.ndarray:
        if not dataset.has_boxes:
            cause = "a folder gives only a class for each picture, and this model finds objects"
            raise EdgeError(dataset.path, cause, "Give the dataset's data.yaml or COCO file.")
        return match_classes(names, dataset)

    def score(self, dataset: Dataset, results: Scored, class_map: np.ndarray) -> Scores:
        return _score_each([self], dataset, results, class_map)[0]

    def compare(self, found: Detections, sample: Sample, height: int, width: int) -> rules.Comparison:
        xyxy, truth = found.xyxy.astype(np.float64), sample.xyxy * ([width, height] * 2)
        areas, true_areas = rules.box_area(xyxy), rules.box_area(truth)
        labels = rules.Labels(sample.class_id, sample.crowd, true_areas if sample.area is None else sample.area)
        overlaps = rules.iou(rules.shared_box_area(xyxy, truth), areas, true_areas, sample.crowd)
        return rules.Comparison(labels, areas, overlaps)


@dataclass(frozen=True)
class ShapeScores(Scores):
    metric: str  # what `map` is
    box_map: float
    box_map50: float

    @property
    def budgeted(self) -> tuple[float, ...]:
        return self.map, self.box_map

    def tables(self) -> list[Table]:
        name, (headings, rows) = self.metric[0].upper() + self.metric[1:], super().tables()[-1]
        return [
            class_table(name.replace("mAP", "AP"), self.ap_by_class),
            (("Box mAP50-95", "Box mAP50"), [cells((self.box_map, self.box_map50))]),
            ((name, *headings[1:]), rows),
        ]


class ShapeMap(BoxMap, ABC):
    """The mAP of what a task finds beside each box."""

    @abstractmethod
    def read(self, shape: Shape) -> Any:
        """The part of a label that is compared."""

    def match(self, dataset: Dataset, names: Sequence[str]) -> np.ndarray:
        for sample in dataset.samples:
            for shape in sample.shapes:
                self.read(shape)  # a bad label must not wait for its picture's turn
        return super().match(dataset, names)

    def score(self, dataset: Dataset, results: Scored, class_map: np.ndarray) -> ShapeScores:
        own, boxes = _score_each([self, BoxMap()], dataset, results, class_map)
        return ShapeScores(**vars(own), metric=self.name, box_map=boxes.map, box_map50=boxes.map50)

    def digest(self, dataset: Dataset) -> str:
        return dataset.digest(lambda shape: (shape.area, self.read(shape)))


def stated_areas(sample: Sample, otherwise: np.ndarray, pixels: int) -> np.ndarray:
    pairs = zip(sample.shapes, otherwise, strict=True)
    # Rounded, so that an area right on the border between two sizes stays there.
    return np.array([round(shape.area * pixels, 6) if shape.area else area for shape, area in pairs])


def _score_each(metrics: Sequence[BoxMap], dataset: Dataset, results: Scored, class_map: np.ndarray) -> list[Scores]:
    tallies = [Tally(dataset.names) for _ in metrics]
    for sample, found, (height, width, *_) in results:
        sample.check_size(height, width)
        found = replace(found, class_id=class_map[found.class_id])
        for metric, tally in zip(metrics, tallies, strict=True):
            judged = rules.best_of_each_class(found[found.class_id >= 0], metric.most_of_a_class)
            tally.add(judged, metric.compare(judged, sample, height, width))
    return [tally.scores() for tally in tallies]
