"""Keypoint mAP, in which COCO's object keypoint similarity (OKS) stands for the IoU."""

import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.results import Detections
from edge_sdk.datasets import Dataset, Sample
from edge_sdk.datasets.shapes import Keypoints, Shape
from edge_sdk.tasks.scoring.average_precision import Comparison, Labels, box_area
from edge_sdk.tasks.scoring.objects import ShapeMap, stated_areas

# COCO's, for the nose and then the left and right eye, ear, shoulder, elbow, wrist, hip, knee and ankle.
_HUMAN_SIGMAS = np.repeat([0.026, 0.025, 0.035, 0.079, 0.072, 0.062, 0.107, 0.087, 0.089], [1] + [2] * 8)
_SHARE_OF_BOX = 0.53  # that trainers take an object to fill, where its label states no area


class KeypointMap(ShapeMap):
    name = "keypoint mAP50-95"
    overlap = "OKS"
    most_of_a_class = 20

    def read(self, shape: Shape) -> Keypoints:
        return shape.keypoints()

    def compare(self, found: Detections, sample: Sample, height: int, width: int) -> Comparison:
        assert found.keypoints is not None
        xy, boxes = found.keypoints[..., :2].astype(np.float64), sample.xyxy * ([width, height] * 2)
        truth = [self.read(shape) for shape in sample.shapes]
        areas = stated_areas(sample, _SHARE_OF_BOX * box_area(boxes), height * width)
        similarity = np.zeros((len(found), len(truth)))
        for index in np.flatnonzero(np.isin(sample.class_id, found.class_id)):
            in_pixels = truth[index]._replace(xy=truth[index].xy * (width, height))
            similarity[:, index] = _similarity(xy, in_pixels, boxes[index], areas[index])
        bare = np.array([not each.labelled.any() for each in truth], bool)
        return Comparison(Labels(sample.class_id, sample.crowd, areas, bare), np.ptp(xy, axis=1).prod(1), similarity)


def check_keypoint_count(dataset: Dataset, class_map: np.ndarray, count: int) -> None:
    """A model for classes with different counts has the largest, and each class uses the first of them."""
    known = set(class_map.tolist())
    pairs = (pair for sample in dataset.samples for pair in zip(sample.class_id, sample.shapes, strict=True))
    labels = [shape.keypoints().labelled for number, shape in pairs if number in known]
    if not any(labelled.any() for labelled in labels):
        cause = "no label of the model's classes has keypoints"
        raise EdgeError(dataset.path, cause, "Give labels with keypoints, such as COCO's person_keypoints file.")
    if (most := max(map(len, labels))) != count:
        cause = f"its labels have {most} keypoints, and the model has {count}"
        raise EdgeError(dataset.path, cause, "Give labels of the keypoints that the model was trained on.")


def _similarity(xy: np.ndarray, truth: Keypoints, box: np.ndarray, area: float) -> np.ndarray:
    """Of each detection to one label. A label without keypoints excuses those that lie around its box."""
    xy = xy[:, : len(truth.xy) or None]
    sigmas = _usual_sigmas(xy.shape[1]) if truth.sigmas is None else truth.sigmas
    if truth.labelled.any():
        misses, sigmas = (xy - truth.xy)[:, truth.labelled], sigmas[truth.labelled]
    else:
        sides = box[2:] - box[:2]
        misses = xy - np.clip(xy, box[:2] - sides, box[2:] + sides)
    return np.exp(-(misses**2).sum(axis=2) / (8 * sigmas**2 * max(area, 1e-9))).mean(axis=1)


def _usual_sigmas(count: int) -> np.ndarray:
    return _HUMAN_SIGMAS if count == len(_HUMAN_SIGMAS) else np.full(count, 1 / count)
