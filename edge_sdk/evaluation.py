"""COCO metrics of a detector on labelled images."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from edge_sdk.datasets import Dataset, Sample
from edge_sdk.datasets.names import match_classes
from edge_sdk.detections import Detections
from edge_sdk.detector import Detector
from edge_sdk.errors import EdgeError
from edge_sdk.images import read_image
from edge_sdk.progress import track

EVALUATION_CONF = 0.001
OPERATING_CONF = 0.25


@dataclass(frozen=True)
class Scores:
    """In percent. None where the dataset has no such object."""

    images: int
    map: float
    map50: float
    map75: float
    precision: float  # at confidence 0.25 and IoU 0.5, averaged over classes
    recall: float
    ap_small: float | None
    ap_medium: float | None
    ap_large: float | None
    ap_by_class: dict[str, float]


def evaluate(detector: Detector, dataset: Dataset) -> Scores:
    if detector.bundle.manifest.head is None:
        raise EdgeError(detector.bundle.path, "this network is not a detector", "Only detectors have an mAP.")
    class_map = match_classes(detector.bundle.manifest.names, dataset)
    sizes = []

    def frames() -> Iterator[np.ndarray]:
        for sample in dataset.samples:
            frame = read_image(sample.image)
            sizes.append(frame.shape[:2])
            yield frame

    results = zip(track(dataset.samples, "Evaluating"), detector.stream(frames(), EVALUATION_CONF), strict=True)
    return score(dataset, [found for _, found in results], sizes, class_map)


def score(
    dataset: Dataset, detections: Sequence[Detections], sizes: Sequence[tuple[int, ...]], class_map: np.ndarray
) -> Scores:
    """`detections` and `sizes` (height, width) follow the order of the dataset's samples."""
    labels: list[dict[str, Any]] = []
    predictions = []
    for image_id, (sample, found, size) in enumerate(zip(dataset.samples, detections, sizes, strict=True)):
        labels += _labels(image_id, sample, size)
        found = found[class_map[found.class_id] >= 0]
        predictions += _records(image_id, found.xyxy, class_map[found.class_id], score=found.confidence)

    def index(records: list[dict[str, Any]]) -> COCO:
        return COCO(
            {
                "images": [{"id": image_id} for image_id in range(len(sizes))],
                "categories": [{"id": number, "name": name} for number, name in enumerate(dataset.names)],
                "annotations": [{**record, "id": number} for number, record in enumerate(records, 1)],
            }
        )

    truth = index(labels)
    curves = _accumulate(truth, index(predictions))["precision"][..., -1]  # IoU, recall, class, size
    confident = [record for record in predictions if record["score"] > OPERATING_CONF]
    precision, recall = _operating_point(labels, confident, _accumulate(truth, index(confident), at_half_iou=True))
    by_class = {name: _mean(curves[:, :, number, 0]) for number, name in enumerate(dataset.names)}
    return Scores(
        images=len(sizes),
        map=_mean(curves[..., 0]) or 0.0,
        map50=_mean(curves[0, ..., 0]) or 0.0,
        map75=_mean(curves[5, ..., 0]) or 0.0,
        precision=precision,
        recall=recall,
        ap_small=_mean(curves[..., 1]),
        ap_medium=_mean(curves[..., 2]),
        ap_large=_mean(curves[..., 3]),
        ap_by_class={name: value for name, value in by_class.items() if value is not None},
    )


def _labels(image_id: int, sample: Sample, size: tuple[int, ...]) -> Iterable[dict[str, Any]]:
    xyxy = sample.xyxy * ([size[1], size[0]] * 2)
    areas = {} if sample.area is None else {"area": sample.area}
    return _records(image_id, xyxy, sample.class_id, iscrowd=sample.crowd.astype(int), **areas)


def _records(image_id: int, xyxy: np.ndarray, class_id: np.ndarray, **extra: np.ndarray) -> list[dict[str, Any]]:
    size = xyxy[:, 2:] - xyxy[:, :2]
    columns = {"bbox": np.hstack([xyxy[:, :2], size]), "area": size.prod(axis=1), "category_id": class_id, **extra}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [{"image_id": image_id, "iscrowd": 0, **dict(zip(columns, row, strict=True))} for row in rows]


def _accumulate(truth: COCO, predictions: COCO, at_half_iou: bool = False) -> dict[str, Any]:
    evaluator = COCOeval_faster(truth, predictions, "bbox", print_function=lambda *_: None, extra_calc=at_half_iou)
    if at_half_iou:
        evaluator.params.iouThrs = np.array([0.5])
    evaluator.evaluate()
    evaluator.accumulate()
    return evaluator.eval


def _operating_point(
    labels: list[dict[str, Any]], predictions: list[dict[str, Any]], result: dict[str, Any]
) -> tuple[float, float]:
    """Precision and recall, each averaged over the classes for which it exists."""
    pairs = (pair.split("_") for pair in result.get("matched", ()))
    label_of = {int(prediction): int(label) for prediction, label in pairs}  # both are numbered from 1
    hits = defaultdict(list)
    for number, record in enumerate(predictions, 1):
        if number not in label_of or not labels[label_of[number] - 1]["iscrowd"]:
            hits[record["category_id"]].append(number in label_of)
    recall = result["recall"][0, :, 0, -1]
    precision = np.array([np.mean(found) for category, found in hits.items() if recall[category] >= 0])
    return _mean(precision) or 0.0, _mean(recall) or 0.0


def _mean(values: np.ndarray) -> float | None:
    present = values[values >= 0]  # the evaluator marks absent classes and sizes with -1
    return float(present.mean()) * 100 if present.size else None
