"""What a detector returns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """Boxes by falling confidence. The field names are those of the `supervision` library."""

    xyxy: np.ndarray  # (n, 4) float32
    confidence: np.ndarray  # (n,) float32
    class_id: np.ndarray  # (n,) int64

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, selection: np.ndarray | slice) -> "Detections":
        return Detections(self.xyxy[selection], self.confidence[selection], self.class_id[selection])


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
