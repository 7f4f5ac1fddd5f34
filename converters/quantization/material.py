"""The pictures that set the ranges and judge a plan: the user's, and generated ones where those fall short."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from edge_sdk.converters.quantization.evidence import THUMBNAIL_SIDE, Evidence, assess_objects, assess_pictures
from edge_sdk.converters.quantization.images import CALIBRATION_IMAGES, ImageSample, read_pixels
from edge_sdk.converters.quantization.variety import synthetic_picture, varied_picture
from edge_sdk.core.letterbox import Input, letterbox
from edge_sdk.core.progress import track
from edge_sdk.core.tensors import Outputs, Run
from edge_sdk.media.images import read_image
from edge_sdk.tasks import Limits, Task

_JUDGING_SEEDS = range(1000, 1072)  # apart from those of calibration
_ORIGINALS = 24  # the most frames that are held in memory to be varied


@dataclass(frozen=True)
class Material:
    sample: ImageSample
    spec: Input
    held_out: list[np.ndarray]
    evidence: Evidence

    def calibration(self) -> Iterator[np.ndarray]:
        seeds = range(round(CALIBRATION_IMAGES * self.evidence.need_for_generated))
        own = read_pixels(self.sample.calibration, self.spec, "Calibrating")
        return chain(own, self._generated(self.sample.calibration, seeds, "Widening the ranges"))

    def generated_for_judging(self) -> Iterator[np.ndarray]:
        return self._generated(self.sample.held_out, _JUDGING_SEEDS, "Looking for pictures on which the model fires")

    def _generated(self, files: Sequence[Path], seeds: range, description: str) -> Iterator[np.ndarray]:
        spec = self.spec
        frames = [_shrunk(read_image(file), max(spec.height, spec.width)) for file in files[:_ORIGINALS] if seeds]
        height = spec.height if spec.fixed else max(1, spec.height * 3 // 4)
        for seed in track(seeds, description):
            make = synthetic_picture if seed % 2 else partial(varied_picture, frames)
            yield letterbox(make(seed, height, spec.width), spec)[0]


def gather(sample: ImageSample, spec: Input, reference: Run, task: Task, class_count: int) -> Material:
    files = (*sample.held_out, *sample.calibration)
    evidence = assess_pictures([_shrunk(read_image(file), THUMBNAIL_SIDE) for file in files], spec.channels == 3)
    held_out = list(read_pixels(sample.held_out, spec, "Reading held-out images"))
    if task.head:
        faults = assess_objects(held_out, lambda pixels: task.decode(Outputs(reference(pixels)), Limits()), class_count)
        evidence = replace(evidence, of_content=evidence.of_content | faults)
    return Material(sample, spec, held_out, evidence)


def _shrunk(frame: np.ndarray, long_side: int) -> np.ndarray:
    scale = min(1, long_side / max(frame.shape[:2]))
    size = [max(1, round(side * scale)) for side in frame.shape[1::-1]]
    return cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
