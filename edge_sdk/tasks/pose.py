"""Keypoints, such as a person's joints, beside each box."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from edge_sdk.core.letterbox import Geometry
from edge_sdk.core.results import Detections
from edge_sdk.core.tensors import Outputs
from edge_sdk.datasets import Dataset
from edge_sdk.tasks.base import Limits, Shapes, rounded
from edge_sdk.tasks.detect import Detect, Located
from edge_sdk.tasks.drawing import Pen
from edge_sdk.tasks.noise import ShapeErrors, capped_squares, sides
from edge_sdk.tasks.scoring.keypoints import KeypointMap, check_keypoint_count
from edge_sdk.tasks.slots import sigmoid

# In cells, a keypoint lies at gain * value + shift from its cell's corner.
CODINGS = {"doubled_offsets": (2.0, 0.0), "centred_offsets": (1.0, 0.5)}
_MAX_KEYPOINT_ERROR = 0.1  # of the box's size; beyond it a keypoint is simply lost
_VISIBLE = 0.5
_HUMAN_KEYPOINTS = 17
# In COCO's order: across the face, from hand to hand, from foot to foot, and each shoulder to its hip.
_HUMAN_LINES = ((3, 1, 0, 2, 4), (9, 7, 5, 6, 8, 10), (15, 13, 11, 12, 14, 16), (5, 11), (6, 12))


class Pose(Detect):
    name = "pose"
    metric = KeypointMap()
    unit = "points of keypoint mAP50-95"
    points_per_error = (*Detect.points_per_error, 2000.0)  # the last for a keypoint's squared shift over its box's area

    def fault(self, shapes: Shapes) -> str | None:
        widths = {shapes[level.extra][1] if level.extra else 0 for level in self.head.levels}
        values = self.head.keypoint_values
        is_whole = values and len(widths) == 1 and min(widths) and not min(widths) % values
        if self.head.extra_coding not in CODINGS or not is_whole:
            return "`head` needs a known `extra_coding`, and the same whole number of keypoints on each level"
        return None

    def describe(self, class_count: int) -> str:
        return f"keypoints of {super().describe(class_count)}"

    def to_frame(self, result: Detections, geometry: Geometry) -> Detections:
        assert result.keypoints is not None
        keypoints = result.keypoints.copy()
        keypoints[..., :2] = np.clip(geometry.points_to_frame(keypoints[..., :2]), 0, geometry.frame[::-1])
        return replace(super().to_frame(result, geometry), keypoints=keypoints)

    def match_labels(self, dataset: Dataset, names: Sequence[str], shapes: Shapes) -> np.ndarray:
        class_map, extra = super().match_labels(dataset, names, shapes), self.head.levels[0].extra
        assert extra and self.head.keypoint_values
        check_keypoint_count(dataset, class_map, shapes[extra][1] // self.head.keypoint_values)
        return class_map

    def _decode_extra(self, located: Located, cell_xy: np.ndarray, stride: int) -> Located:
        gain, shift = CODINGS[str(self.head.extra_coding)]
        values = self._by_keypoint(located.extra)
        xy = (gain * values[..., :2] + (cell_xy[:, None] + shift)) * stride
        return Located(located.xyxy, np.dstack([xy, sigmoid(values[..., 2:])]).reshape(located.extra.shape))

    def _complete(self, found: Detections, extra: np.ndarray, outputs: Outputs, limits: Limits) -> Detections:
        return replace(found, keypoints=self._keypoints(extra))

    def _by_keypoint(self, extra: np.ndarray) -> np.ndarray:
        assert self.head.keypoint_values
        return extra.reshape(len(extra), extra.shape[1] // self.head.keypoint_values, self.head.keypoint_values)

    def _keypoints(self, extra: np.ndarray) -> np.ndarray:
        """A model that predicts no confidence is sure of each."""
        values = self._by_keypoint(extra)
        return values if values.shape[2] == 3 else np.dstack([values, np.ones_like(values[..., 0])])

    def _shape_errors(self, expected: Located, reference: Outputs) -> ShapeErrors:
        box_errors, exact = super()._shape_errors(expected, reference), self._keypoints(expected.extra)
        size = np.sqrt(sides(expected.xyxy).prod(axis=1, keepdims=True))
        weights = exact[..., 2] / np.maximum(exact[..., 2].sum(axis=1, keepdims=True), 1e-9)

        def errors(found: Located, outputs: Outputs) -> list[np.ndarray]:
            shifts = np.linalg.norm((self._keypoints(found.extra) - exact)[..., :2], axis=2) / size
            return [*box_errors(found, outputs), (weights * capped_squares(shifts, _MAX_KEYPOINT_ERROR)).sum(axis=1)]

        return errors

    def _draw_shape(self, pen: Pen, found: Detections, index: int) -> None:
        assert found.keypoints is not None
        super()._draw_shape(pen, found, index)
        xy, visible = found.keypoints[index, :, :2], found.keypoints[index, :, 2] > _VISIBLE
        for line in _HUMAN_LINES if len(xy) == _HUMAN_KEYPOINTS else ():
            for ends in map(list, pairwise(line)):
                if visible[ends].all():
                    pen.lines(int(found.class_id[index]), xy[ends])
        for number in np.flatnonzero(visible).tolist():
            pen.dot(number, xy[number])

    def _fields(self, found: Detections, index: int) -> dict[str, Any]:
        assert found.keypoints is not None
        return {"keypoints": rounded(found.keypoints[index])}
