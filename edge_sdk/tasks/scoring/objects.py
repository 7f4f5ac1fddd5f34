"""COCO metrics of detections on labelled images."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edge_sdk.core.results import Detections
from edge_sdk.datasets import Dataset, Sample
from edge_sdk.tasks.scoring import average_precision as rules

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


def score(
    dataset: Dataset, detections: Sequence[Detections], sizes: Sequence[tuple[int, ...]], class_map: np.ndarray
) -> Scores:
    """`detections` and `sizes` (height, width) follow the order of the dataset's samples."""
    return score_stream(dataset, zip(dataset.samples, detections, sizes, strict=True), class_map)


def score_stream(
    dataset: Dataset, images: Iterable[tuple[Sample, Detections, tuple[int, ...]]], class_map: np.ndarray
) -> Scores:
    label_counts = np.zeros((len(dataset.names), len(rules.SIZES)), int)
    judged = []
    for sample, found, size in images:
        labels = _in_pixels(sample, *size[:2])
        np.add.at(label_counts, labels.class_id, labels.counted)
        found = Detections(found.xyxy, found.confidence, class_map[found.class_id])
        found = rules.best_of_each_class(found[found.class_id >= 0])
        judged.append((found.class_id, found.confidence, rules.judge(found, labels)))
    class_id, confidence, verdicts = map(np.concatenate, zip(*judged, strict=True))

    ap = np.full((*label_counts.shape, len(rules.IOU_THRESHOLDS)), np.nan)  # class, size, threshold
    precision, recall = np.full((2, len(dataset.names)), np.nan)
    for number in np.flatnonzero(label_counts[:, 0]):
        own = np.flatnonzero(class_id == number)
        own = own[np.argsort(-confidence[own], kind="stable")]
        ranked = verdicts[own]
        for band in np.flatnonzero(label_counts[number]):
            ap[number, band] = [rules.average_precision(at, label_counts[number, band]) for at in ranked[:, band].T]
        confident = ranked[confidence[own] > OPERATING_CONF, 0, 0]
        right, wrong = (np.count_nonzero(confident == verdict) for verdict in (rules.RIGHT, rules.WRONG))
        precision[number] = right / (right + wrong) if right + wrong else np.nan
        recall[number] = right / label_counts[number, 0]

    by_class = {name: _percent(own[0]) for name, own in zip(_told_apart(dataset.names), ap, strict=True)}
    return Scores(
        images=len(judged),
        map=_percent(ap[:, 0]) or 0.0,
        map50=_percent(ap[:, 0, 0]) or 0.0,
        map75=_percent(ap[:, 0, 5]) or 0.0,
        precision=_percent(precision) or 0.0,
        recall=_percent(recall) or 0.0,
        ap_small=_percent(ap[:, 1]),
        ap_medium=_percent(ap[:, 2]),
        ap_large=_percent(ap[:, 3]),
        ap_by_class={name: value for name, value in by_class.items() if value is not None},
    )


def _in_pixels(sample: Sample, height: int, width: int) -> rules.Labels:
    sample.check_size(height, width)
    xyxy = sample.xyxy * ([width, height] * 2)
    area = rules.box_area(xyxy) if sample.area is None else sample.area
    return rules.Labels(xyxy, sample.class_id, sample.crowd, area)


def _told_apart(names: Sequence[str]) -> list[str]:
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} ({number})" for number, name in enumerate(names)]


def _percent(values: np.ndarray) -> float | None:
    """The mean of those that exist."""
    present = values[~np.isnan(values)]
    return float(present.mean()) * 100 if present.size else None
