"""Verdicts on detections, gathered image by image, and COCO's figures from them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_sdk.core.results import Detections
from edge_sdk.tasks.scoring import average_precision as rules
from edge_sdk.tasks.scoring.metric import Table, cells, class_table

OPERATING_CONF = 0.25
_HEADINGS = {
    "map": "mAP50-95",
    "map50": "mAP50",
    "map75": "mAP75",
    "precision": "Precision",
    "recall": "Recall",
    "ap_small": "AP small",
    "ap_medium": "AP medium",
    "ap_large": "AP large",
}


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

    @property
    def budgeted(self) -> tuple[float, ...]:
        return (self.map,)

    def tables(self) -> list[Table]:
        overall = list(_HEADINGS.values()), [cells(getattr(self, key) for key in _HEADINGS)]
        return [class_table("AP50-95", self.ap_by_class), overall]


class Tally:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._label_counts = np.zeros((len(names), len(rules.SIZES)), int)
        self._judged: list[tuple[np.ndarray, ...]] = []

    def add(self, found: Detections, comparison: rules.Comparison) -> None:
        np.add.at(self._label_counts, comparison.labels.class_id, comparison.labels.counted)
        self._judged.append((found.class_id, found.confidence, rules.judge(found.class_id, comparison)))

    def scores(self) -> Scores:
        label_counts = self._label_counts
        class_id, confidence, verdicts = map(np.concatenate, zip(*self._judged, strict=True))

        ap = np.full((*label_counts.shape, len(rules.IOU_THRESHOLDS)), np.nan)  # class, size, threshold
        precision, recall = np.full((2, len(self._names)), np.nan)
        for number in np.flatnonzero(label_counts[:, 0]):
            own = np.flatnonzero(class_id == number)
            own = own[np.argsort(-confidence[own], kind="stable")]
            ranked = verdicts[own]
            for band in np.flatnonzero(label_counts[number]):
                count = label_counts[number, band]
                ap[number, band] = [rules.average_precision(at, count) for at in ranked[:, band].T]
            confident = ranked[confidence[own] > OPERATING_CONF, 0, 0]
            right, wrong = (np.count_nonzero(confident == verdict) for verdict in (rules.RIGHT, rules.WRONG))
            precision[number] = right / (right + wrong) if right + wrong else np.nan
            recall[number] = right / label_counts[number, 0]

        by_class = {name: _percent(own[0]) for name, own in zip(_told_apart(self._names), ap, strict=True)}
        return Scores(
            images=len(self._judged),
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


def _told_apart(names: Sequence[str]) -> list[str]:
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} ({number})" for number, name in enumerate(names)]


def _percent(values: np.ndarray) -> float | None:
    """The mean of those that exist."""
    present = values[~np.isnan(values)]
    return float(present.mean()) * 100 if present.size else None
