"""COCO's rules: which detections are right, and the average precision that follows.

COCO's own tools hold every detection as Python objects, about 1 kB each. Here an image is judged as it arrives, and
leaves 40 bytes for each. The tests hold the figures to those of faster-coco-eval.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge_sdk.core.results import Detections

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
SIZES = np.array([[0, np.inf], [0, 32**2], [32**2, 96**2], [96**2, np.inf]])  # areas: any, small, medium, large
WRONG, RIGHT, IGNORED = 0, 1, 2
_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Labels:
    """Those of one image, in pixels."""

    class_id: np.ndarray
    crowd: np.ndarray
    area: np.ndarray
    excused: np.ndarray | bool = False  # need not be found, but unlike a crowd takes only one detection

    @property
    def counted(self) -> np.ndarray:
        """(label, size): whether it is to be found among the objects of that size."""
        return _has_size(self.area) & ~(self.crowd | self.excused)[:, None]


class Comparison(NamedTuple):
    """One image's detections beside its labels."""

    labels: Labels
    areas: np.ndarray  # the detections'
    overlaps: np.ndarray  # (detection, label); needed only within a class


def box_area(xyxy: np.ndarray) -> np.ndarray:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def shared_box_area(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    return np.maximum(sides[..., 0], 0) * np.maximum(sides[..., 1], 0)


def iou(shared: np.ndarray, areas: np.ndarray, label_areas: np.ndarray, crowd: np.ndarray) -> np.ndarray:
    """(detection, label). For a crowd, it is the share of the detection that lies inside."""
    whole = np.where(crowd, areas[:, None], areas[:, None] + label_areas - shared)
    return shared / np.maximum(whole, 1e-9)


def best_of_each_class(found: Detections, most: int | None) -> Detections:
    """The detections that are judged: class by class, the most confident first."""
    found = found[np.lexsort((-found.confidence, found.class_id))]
    rank = np.arange(len(found)) - np.searchsorted(found.class_id, found.class_id)
    return found[rank < most] if most else found


def judge(class_id: np.ndarray, comparison: Comparison) -> np.ndarray:
    """A verdict for each (detection, size, IoU threshold). In turn, each detection takes the closest free label."""
    labels = comparison.labels
    verdicts = np.empty((len(class_id), len(SIZES), len(IOU_THRESHOLDS)), np.int8)
    verdicts[:] = np.where(_has_size(comparison.areas), WRONG, IGNORED)[..., None]
    overlaps = comparison.overlaps * (class_id[:, None] == labels.class_id)
    near = overlaps >= IOU_THRESHOLDS[0]
    counted = labels.counted[..., None]
    free = np.ones((len(labels.class_id), *verdicts.shape[1:]), bool)
    for detection in np.flatnonzero(near.any(axis=1)):
        rivals = np.flatnonzero(near[detection])[::-1]  # of equals, the last is taken
        overlap = overlaps[detection, rivals, None, None]
        # A label that counts goes before a closer one that does not.
        appeal = (overlap + counted[rivals]) * (free[rivals] & (overlap >= IOU_THRESHOLDS))
        size, threshold = appeal.any(axis=0).nonzero()
        taken = rivals[appeal.argmax(axis=0)[size, threshold]]
        verdicts[detection, size, threshold] = np.where(counted[taken, size, 0], RIGHT, IGNORED)
        free[taken, size, threshold] = labels.crowd[taken]  # a crowd takes any number
    return verdicts


def average_precision(verdicts: np.ndarray, label_count: int) -> float:
    """Of one class at one size and threshold, from verdicts by falling confidence."""
    right_at = np.flatnonzero(verdicts[verdicts != IGNORED] == RIGHT)
    hits = np.arange(1, len(right_at) + 1)
    best_from_here = np.maximum.accumulate((hits / (right_at + 1))[::-1])[::-1]
    return float(np.append(best_from_here, 0)[np.searchsorted(hits / label_count, _RECALLS)].mean())


def _has_size(area: np.ndarray) -> np.ndarray:
    return (SIZES[:, 0] <= area[:, None]) & (area[:, None] <= SIZES[:, 1])
