"""What every format of dataset is read into."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.datasets.shapes import Shape


@dataclass(frozen=True)
class Sample:
    image: Path
    xyxy: np.ndarray  # (n, 4), as fractions of the image's width and height
    class_id: np.ndarray
    crowd: np.ndarray  # COCO's regions of many objects, which count neither for nor against
    area: np.ndarray | None = None  # COCO's mask areas in pixels; else the boxes' are used
    labelled_size: tuple[float, float] | None = None  # the height and width that COCO lists
    shapes: Sequence[Shape] = ()  # one for each box

    def check_size(self, height: int, width: int) -> None:
        """Labels fit a scaled copy of their picture, but not a turned or cropped one."""
        listed_height, listed_width = self.labelled_size or (height, width)
        if len(self.xyxy) and abs(listed_width / listed_height * height - width) > 1 + 0.02 * width:
            cause = f"upright it is {width}x{height}, but its labels are for {listed_width:g}x{listed_height:g}"
            advice = "Correct `width` and `height`. If the labels ignore its EXIF rotation, remove that from the file."
            raise EdgeError(self.image, cause, advice)


@dataclass(frozen=True)
class Dataset:
    path: Path
    names: tuple[str, ...]
    samples: list[Sample]
    remarks: tuple[str, ...] = ()  # oddities that do not stop it from being scored
    has_boxes: bool = True  # else a sample's one label is its picture's class, and no object's

    @cached_property
    def labelled_classes(self) -> set[int]:
        return {number for sample in self.samples for number in sample.class_id[~sample.crowd].tolist()}

    @property
    def has_labels(self) -> bool:
        return bool(self.labelled_classes)

    def digest(self, read: Callable[[Shape], object] | None = None) -> str:
        """Tells datasets apart wherever they lie, since most are called data.yaml. `read` adds a part of each shape."""
        digest = hashlib.sha256(repr(self.names).encode())
        for sample in self.samples:
            labels = (column.tolist() for column in (sample.xyxy, sample.class_id, sample.crowd))
            digest.update(repr((sample.image.stat().st_size, *labels)).encode())
            if read:
                digest.update(msgspec.json.encode(list(map(read, sample.shapes)), enc_hook=np.ndarray.tolist))
        return digest.hexdigest()
