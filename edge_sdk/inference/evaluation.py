"""Running a bundle on labelled images, to score it."""

from collections.abc import Iterator

import numpy as np

from edge_sdk.bundle.reading import Bundle
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.progress import say, track
from edge_sdk.datasets import Dataset
from edge_sdk.datasets.names import describe_match, match_classes
from edge_sdk.inference.detector import Detector
from edge_sdk.media.images import read_image
from edge_sdk.tasks.scoring.objects import EVALUATION_CONF, Scores, score_stream


def classes_to_score(bundle: Bundle, dataset: Dataset) -> np.ndarray:
    """For each class of the bundle, the dataset's number for it, or -1. Refuses a pair that cannot be scored."""
    if bundle.manifest.head is None:
        raise EdgeError(bundle.path, "this network is not a detector", "Only detectors have an mAP.")
    return match_classes(bundle.manifest.names, dataset)


def evaluate(detector: Detector, dataset: Dataset) -> Scores:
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
    return score_stream(dataset, ((sample, found, sizes[n]) for n, (sample, found) in enumerate(results)), class_map)
