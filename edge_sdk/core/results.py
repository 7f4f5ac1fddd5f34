"""What a bundle returns."""

from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.masks import Masks


@dataclass(frozen=True, eq=False)
class Detections:
    """Objects by falling confidence. The field names are those of the `supervision` library, where it has them."""

    xyxy: np.ndarray  # (n, 4) float32; around an oriented box, the upright one that holds it
    confidence: np.ndarray  # (n,) float32
    class_id: np.ndarray  # (n,) int64
    keypoints: np.ndarray | None = None  # (n, k, 3) float32: x, y, confidence
    corners: np.ndarray | None = None  # (n, 4, 2) float32, in order around each oriented box
    lazy_masks: Masks | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, selection: np.ndarray | slice | int) -> "Detections":
        columns = (getattr(self, column.name) for column in fields(self))
        return Detections(*(None if column is None else column[selection] for column in columns))  # type: ignore[arg-type]

    @cached_property
    def mask(self) -> np.ndarray | None:
        """(n, height, width) bool, computed when first read."""
        masks = self.lazy_masks
        return masks.whole().reshape(*self.confidence.shape, *masks.size) if masks else None

    def box_mask(self, index: int) -> np.ndarray:
        """The part of a mask inside its box: `mask[index, top:bottom, left:right]`, with `xyxy[index]` rounded up."""
        if self.lazy_masks is None:
            raise EdgeError("box_mask", "these results have no masks", "Convert a segmentation model.")
        return self.lazy_masks.inside(index)


@dataclass(frozen=True, eq=False)
class Ranking:
    """Every class of a classifier, best first."""

    class_id: np.ndarray  # (classes,) int64
    confidence: np.ndarray  # (classes,) float32, adding up to 1

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, selection: np.ndarray | slice) -> "Ranking":
        if isinstance(selection, int | np.integer):  # NumPy would take the result for a tensor
            advice = "Read class_id[0] and confidence[0], or convert with --task raw to get a list of tensors."
            raise EdgeError("the result", "a classifier returns its ranked classes", advice)
        return Ranking(self.class_id[selection], self.confidence[selection])


def upright_boxes(corners: np.ndarray) -> np.ndarray:
    """The boxes that hold these (n, 4, 2) corners."""
    return np.hstack([corners.min(axis=1), corners.max(axis=1)])


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of corner boxes, broadcast over the leading axes."""
    overlap = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])
    shared = np.maximum(overlap, 0).prod(-1)
    areas = (first[..., 2:] - first[..., :2]).prod(-1) + (second[..., 2:] - second[..., :2]).prod(-1)
    return shared / np.maximum(areas - shared, 1e-9)


def agreement(expected: Detections, found: Detections, min_iou: float = 0.7) -> np.ndarray:
    """For each expected box, whether `found` has one of its class in the same place."""
    close = box_iou(expected.xyxy[:, None], found.xyxy[None]) >= min_iou
    return (close & (expected.class_id[:, None] == found.class_id[None])).any(axis=1)
