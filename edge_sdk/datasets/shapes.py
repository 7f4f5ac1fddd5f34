"""What a label holds beside its box. It is read only when a task asks, so a detector is not held up by a bad mask."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np


class Runs(NamedTuple):
    """A mask in COCO's run-length code."""

    lengths: np.ndarray
    size: tuple[int, int]  # height and width


Polygons = list[np.ndarray]  # each (points, 2), as fractions of the picture's width and height


class Keypoints(NamedTuple):
    xy: np.ndarray  # (k, 2), as fractions of the picture's width and height
    labelled: np.ndarray  # (k,) bool
    sigmas: np.ndarray | None = None  # the dataset's own tolerances


class Shape(ABC):
    """A method raises an EdgeError, with the label's place, if what it reads is missing or malformed."""

    place: str
    area: float | None = None  # the object's own, as a share of the picture

    @abstractmethod
    def outline(self) -> Polygons | Runs: ...

    @abstractmethod
    def corners(self) -> np.ndarray:
        """(4, 2), as fractions of the picture's width and height."""

    @abstractmethod
    def keypoints(self) -> Keypoints: ...


def without_closing_point(polygon: np.ndarray) -> np.ndarray:
    """Some tools end four corners with the first one again."""
    return polygon[:4] if len(polygon) == 5 and (polygon[0] == polygon[4]).all() else polygon
