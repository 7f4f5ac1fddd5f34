"""A classifier's top-1 and top-5 accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.datasets import Dataset
from edge_sdk.datasets.names import match_classes
from edge_sdk.tasks.scoring.metric import Metric, Scored, Table, cells, class_table


@dataclass(frozen=True)
class Accuracy:
    images: int
    top1: float
    top5: float
    top1_by_class: dict[str, float]

    @property
    def map(self) -> float:
        return self.top1

    @property
    def budgeted(self) -> tuple[float, ...]:
        return (self.top1,)

    def tables(self) -> list[Table]:
        return [class_table("Top-1", self.top1_by_class), (("Top-1", "Top-5"), [cells((self.top1, self.top5))])]


class TopClasses(Metric):
    name = "top-1 accuracy"

    @property
    def note(self) -> str:
        return "Top-1 and top-5 are the shares of images whose class is the model's first, and among its first five."

    def match(self, dataset: Dataset, names: Sequence[str]) -> np.ndarray:
        if dataset.has_boxes:
            cause = "it labels objects, and a classifier needs one class for each picture"
            raise EdgeError(dataset.path, cause, "Give a folder that has a folder of pictures for each class.")
        return match_classes(names, dataset)

    def score(self, dataset: Dataset, results: Scored, class_map: np.ndarray) -> Accuracy:
        """A class that the dataset lacks keeps its rank, as it would in use."""
        counts = np.zeros((len(dataset.names), 3), int)  # pictures, right at once, right within five
        for sample, ranking, _ in results:
            right = class_map[ranking.class_id[:5]] == sample.class_id[0]
            counts[sample.class_id[0]] += 1, right[0], right.any()
        images, top1, top5 = counts.sum(axis=0).tolist()
        rows = zip(dataset.names, counts.tolist(), strict=True)
        by_class = {name: 100 * right / pictures for name, (pictures, right, _) in rows if pictures}
        return Accuracy(images, 100 * top1 / images, 100 * top5 / images, by_class)
