"""Oriented boxes: each is predicted upright, and then turned about its cell's centre."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from edge_sdk.core.letterbox import Geometry
from edge_sdk.core.results import Detections, upright_boxes
from edge_sdk.core.tensors import Outputs
from edge_sdk.tasks.base import Limits, Shapes, rounded
from edge_sdk.tasks.detect import Detect, Located
from edge_sdk.tasks.drawing import Pen
from edge_sdk.tasks.nms import suppress_oriented
from edge_sdk.tasks.noise import ShapeErrors, side_errors
from edge_sdk.tasks.scoring.rotated import RotatedMap
from edge_sdk.tasks.slots import sigmoid

# To radians, clockwise on the picture.
CODINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "squashed_angle": lambda values: (sigmoid(values) - 0.25) * np.pi,
    "radians": lambda values: values,
}
_CORNER_SIGNS = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]], np.float32)


class Oriented(Detect):
    name = "oriented"
    metric = RotatedMap()
    unit = "points of rotated mAP50-95"

    def fault(self, shapes: Shapes) -> str | None:
        has_angles = all(level.extra and shapes[level.extra][1] == 1 for level in self.head.levels)
        if self.head.extra_coding not in CODINGS or not has_angles:
            return "`head` needs a known `extra_coding`, and one angle on each level"
        return None

    def describe(self, class_count: int) -> str:
        return f"oriented boxes of {super().describe(class_count)}"

    def to_frame(self, result: Detections, geometry: Geometry) -> Detections:
        assert result.corners is not None
        return replace(super().to_frame(result, geometry), corners=geometry.points_to_frame(result.corners))

    def _decode_extra(self, located: Located, cell_xy: np.ndarray, stride: int) -> Located:
        """The box moves to where its centre is after the turn. It stays upright, with the angle beside it."""
        angle = CODINGS[str(self.head.extra_coding)](located.extra)
        arm = (located.xyxy[:, :2] + located.xyxy[:, 2:]) / 2 - (cell_xy + 0.5) * stride
        return Located(located.xyxy + np.tile(_turned(arm[:, None], angle)[:, 0] - arm, 2), angle)

    def _suppress(self, ranked: Located, class_id: np.ndarray, limits: Limits) -> np.ndarray:
        return suppress_oriented(ranked.xyxy, ranked.extra[:, 0], class_id, limits.iou, limits.max_det)

    def _complete(self, found: Detections, extra: np.ndarray, outputs: Outputs, limits: Limits) -> Detections:
        corners = _corners(Located(found.xyxy, extra))
        return replace(found, xyxy=upright_boxes(corners), corners=corners)

    def _shape_errors(self, expected: Located, reference: Outputs) -> ShapeErrors:
        exact = _corners(expected)
        return lambda found, outputs: [side_errors(expected.xyxy, _turned(_corners(found) - exact, -expected.extra))]

    def _draw_shape(self, pen: Pen, found: Detections, index: int) -> None:
        assert found.corners is not None
        pen.lines(int(found.class_id[index]), found.corners[index], closed=True)

    def _fields(self, found: Detections, index: int) -> dict[str, Any]:
        assert found.corners is not None
        return {"corners": rounded(found.corners[index])}


def _corners(boxes: Located) -> np.ndarray:
    start, end = boxes.xyxy[:, None, :2], boxes.xyxy[:, None, 2:]
    return (start + end) / 2 + _turned(_CORNER_SIGNS * (end - start) / 2, boxes.extra)


def _turned(points: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """(n, points, 2), each row about the origin by its own angle (n, 1)."""
    turned = (points[..., 0] + 1j * points[..., 1]) * np.exp(1j * angle)
    return np.stack([turned.real, turned.imag], axis=-1).astype(np.float32)
