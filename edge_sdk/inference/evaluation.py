"""Running a bundle on labelled images, to score it."""

from collections.abc import Iterator

import numpy as np

from edge_sdk.bundle.reading import Bundle
from edge_sdk.core.progress import say, track
from edge_sdk.datasets import Dataset
from edge_sdk.datasets.names import describe_match
from edge_sdk.inference.detector import Detector
from edge_sdk.media.images import read_image
from edge_sdk.tasks.scoring.metric import Figures
from edge_sdk.tasks.scoring.objects import EVALUATION_CONF


def classes_to_score(bundle: Bundle, dataset: Dataset) -> np.ndarray:
    """For each class of the bundle, the dataset's number for it, or -1. Refuses a pair that cannot be scored."""
    manifest = bundle.manifest
    return manifest.task.match_labels(dataset, manifest.names, manifest.network.shapes)


def evaluate(detector: Detector, dataset: Dataset) -> Figures:
    class_map = classes_to_score(detector.bundle, dataset)
    for remark in (*dataset.remarks, *describe_match(detector.bundle.manifest.names, dataset, class_map)):
        say(remark)
    sizes = []

    def frames() -> Iterator[np.ndarray]:
        for sample in dataset.samples:
            frame = read_image(sample.image)
            sizes.append(frame.shape[:2])
            yield frame

    results = zip(track(dataset.samples, "Evaluating"), detector.stream(frames(), EVALUATION_CONF), strict=True)
    scored = ((sample, found, sizes[n]) for n, (sample, found) in enumerate(results))
    return detector.task.score(dataset, scored, class_map)
