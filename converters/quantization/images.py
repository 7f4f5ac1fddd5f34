"""A bounded, seeded sample of the user's images: some to calibrate on, and others to judge the result."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.letterbox import Input, letterbox
from edge_sdk.core.progress import say, track
from edge_sdk.datasets import YAML_SUFFIXES, Dataset, DataYaml
from edge_sdk.media.images import find_images, read_image

CALIBRATION_IMAGES = 48
HELD_OUT_IMAGES = 32
LABELLED_IMAGES = 128
_BLANK_SPAN = 10  # gray levels, which a sensor's noise spans under a lens cap


@dataclass(frozen=True)
class ImageSample:
    calibration: list[Path]
    held_out: list[Path]
    labelled: Dataset | None  # never among the calibration images


def sample_images(calib: Path) -> ImageSample:
    labelled = None
    if calib.suffix.lower() in YAML_SUFFIXES:
        config = DataYaml(calib)
        pool = config.images("train" if config.has("train") else "val")
        labelled = _labelled_sample(config, pool)
        measured = {sample.image for sample in labelled.samples} if labelled else set()
        pool = [image for image in pool if image not in measured]
    elif calib.is_dir():
        pool = find_images(calib)
    else:
        raise EdgeError(calib, "this is not a folder or a data.yaml", "Give --calib a folder of typical pictures.")
    usable, blank = [], 0
    for file, image in _readable(pool):
        if np.ptp(cv2.blur(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (3, 3))) < _BLANK_SPAN:
            blank += 1
        else:
            usable.append(file)
        if len(usable) == CALIBRATION_IMAGES + HELD_OUT_IMAGES:
            break
    if len(usable) < 2:
        cause = (
            f"{blank} of its {blank + len(usable)} images are blank, as under a lens cap, and tell nothing of a scene"
            if blank
            else f"it has {len(usable)} readable images, too few to calibrate on some and check on others"
        )
        raise EdgeError(calib, cause, "Give 50 or more pictures like those that the model will see.")
    held_out = max(1, len(usable) * HELD_OUT_IMAGES // (CALIBRATION_IMAGES + HELD_OUT_IMAGES))
    return ImageSample(usable[held_out:], usable[:held_out], labelled)


def read_pixels(files: Sequence[Path], spec: Input, description: str) -> Iterator[np.ndarray]:
    for file in track(files, description):
        yield letterbox(read_image(file), spec)[0]


def _labelled_sample(config: DataYaml, train: list[Path]) -> Dataset | None:
    if not config.has("val"):
        return None
    images = config.images("val")
    # Where both splits are the same pictures, half of them must remain for calibration.
    limit = LABELLED_IMAGES if set(train) - set(images) else min(LABELLED_IMAGES, len(images) // 2)
    chosen = sorted(file for file, _ in islice(_readable(images), limit))
    dataset = Dataset(config.file, config.names, [config.sample(image) for image in chosen])
    return dataset if dataset.has_labels else None


def _readable(files: list[Path]) -> Iterator[tuple[Path, np.ndarray]]:
    """In a seeded random order."""
    for file in random.Random(0).sample(files, len(files)):
        try:
            yield file, read_image(file)
        except EdgeError as error:
            say(f"Skipping {error.place}: {error.cause}.")
