"""Rotated mAP, by the true IoU of the two quadrilaterals, as in DOTA's benchmark."""

import numpy as np

from edge_sdk.core.results import Detections, upright_boxes
from edge_sdk.datasets import Sample
from edge_sdk.datasets.shapes import Shape
from edge_sdk.tasks.scoring.average_precision import Comparison, Labels, iou, shared_box_area
from edge_sdk.tasks.scoring.objects import ShapeMap

Polygon = list[complex]  # x + iy, clockwise on the picture


class RotatedMap(ShapeMap):
    name = "rotated mAP50-95"
    most_of_a_class = None  # an aerial picture can hold hundreds

    def read(self, shape: Shape) -> np.ndarray:
        return shape.corners()

    def compare(self, found: Detections, sample: Sample, height: int, width: int) -> Comparison:
        assert found.corners is not None
        corners = found.corners.astype(np.float64)
        true_corners = np.reshape([self.read(shape) for shape in sample.shapes], (-1, 4, 2)) * (width, height)
        boxes, truth = _clockwise(corners), _clockwise(true_corners)
        areas, true_areas = (np.array([_area(polygon) for polygon in each]) for each in (boxes, truth))
        # A pair matches only if half of the detection lies in the label, and so in the label's upright box.
        near = shared_box_area(upright_boxes(corners), upright_boxes(true_corners)) > 0.49 * areas[:, None]
        shared = np.zeros(near.shape)
        for box, label in np.argwhere(near & (areas > 0)[:, None] & (found.class_id[:, None] == sample.class_id)):
            shared[box, label] = _area(_clipped(truth[label], boxes[box]))
        labels = Labels(sample.class_id, sample.crowd, true_areas)
        return Comparison(labels, areas, iou(shared, areas, true_areas, sample.crowd))


def _clockwise(corners: np.ndarray) -> list[Polygon]:
    """Tools list corners either way round, or row by row."""
    points = corners[..., 0] + 1j * corners[..., 1]
    order = np.angle(points - points.mean(axis=1, keepdims=True)).argsort(axis=1)
    return np.take_along_axis(points, order, axis=1).tolist()


def _clipped(polygon: Polygon, convex: Polygon) -> Polygon:
    """Sutherland and Hodgman's method: cut off what lies outside each side in turn."""
    for start, end in _sides(convex):
        kept = []
        for point, following in _sides(polygon):
            depth, next_depth = _cross(end - start, point - start), _cross(end - start, following - start)
            if depth >= 0:
                kept.append(point)
            if depth * next_depth < 0:
                kept.append(point + (following - point) * depth / (depth - next_depth))
        polygon = kept
    return polygon


def _area(polygon: Polygon) -> float:
    return sum(_cross(*side) for side in _sides(polygon)) / 2


def _sides(polygon: Polygon) -> list[tuple[complex, complex]]:
    return list(zip(polygon, polygon[1:] + polygon[:1], strict=True))


def _cross(first: complex, second: complex) -> float:
    return (first.conjugate() * second).imag
