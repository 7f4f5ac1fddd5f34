"""What a task is: all that the runtime, the commands and the converter need to know of a network's outputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from edge_sdk.core.letterbox import Geometry
from edge_sdk.core.tensors import Outputs
from edge_sdk.datasets import Dataset
from edge_sdk.tasks.head import Head
from edge_sdk.tasks.scoring.metric import Figures, Metric, Scored

Names = Mapping[int, str]
Shapes = Mapping[str, tuple[int, ...]]


class Limits(NamedTuple):
    conf: float = 0.25
    iou: float = 0.7
    max_det: int = 300
    frame_pixel: float = 1.0  # the input pixels that one pixel of the frame spans


@dataclass(frozen=True)
class Distortion:
    """How far other outputs for one picture lie from the float model's, in what the task makes of them."""

    weight: float  # how much this picture says about the model
    errors: Callable[[Outputs], np.ndarray]  # one mean for each of `Task.points_per_error`


class Task(ABC):
    name: ClassVar[str]
    needs_head: ClassVar[bool] = False
    metric: ClassVar[Metric] = Metric()
    unit: ClassVar[str]  # of the accuracy budget
    # What each of a distortion's errors costs: the first is that of the scores, and any others are those of shapes.
    points_per_error: ClassVar[tuple[float, ...]]

    def __init__(self, head: Head | None = None) -> None:
        self.head = head

    def points(self, errors: np.ndarray, tightness: float = 1.0) -> float:
        """Each shape has a score of its own, such as box mAP and mask mAP, so the worst counts."""
        scores, *shapes = errors * self.points_per_error
        return float(scores + tightness * max(shapes, default=0))

    def fault(self, shapes: Shapes) -> str | None:
        """Why outputs of these shapes cannot be this task's, beyond what holds for every head."""
        return "this task has no `head`" if self.head else None

    @abstractmethod
    def class_count(self, shapes: Shapes) -> int | None:
        """None if the outputs do not say."""

    @abstractmethod
    def describe(self, class_count: int) -> str:
        """A few words for the summary."""

    @abstractmethod
    def decode(self, outputs: Outputs, limits: Limits) -> Any:
        """The final result, in input pixels."""

    def to_frame(self, result: Any, geometry: Geometry) -> Any:
        return result

    @abstractmethod
    def distortion(self, reference: Outputs) -> Distortion: ...

    @abstractmethod
    def agreement(self, expected: Any, found: Any) -> np.ndarray:
        """For each thing that `expected` reports, whether `found` does too."""

    def match_labels(self, dataset: Dataset, names: Sequence[str], shapes: Shapes) -> np.ndarray:
        """For each class of the model, the dataset's number for it, or -1.

        Labels that cannot score the model are refused with an EdgeError. No picture is read.
        """
        return self.metric.match(dataset, names)

    def score(self, dataset: Dataset, results: Scored, class_map: np.ndarray) -> Figures:
        return self.metric.score(dataset, results, class_map)

    @abstractmethod
    def draw(self, frame: np.ndarray, result: Any, names: Names) -> np.ndarray:
        """A copy of a BGR frame with the result on it."""

    @abstractmethod
    def to_json(self, result: Any, names: Names) -> dict[str, Any]: ...

    @abstractmethod
    def to_text(self, result: Any, names: Names) -> str: ...


def rounded(values: np.ndarray, digits: int = 2) -> Any:
    return values.astype(float).round(digits).tolist()
