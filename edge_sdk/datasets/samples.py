"""What every format of dataset is read into."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Sample:
    image: Path
    xyxy: np.ndarray  # (n, 4), as fractions of the image's width and height
    class_id: np.ndarray
    crowd: np.ndarray  # COCO's regions of many objects, which count neither for nor against
    area: np.ndarray | None = None  # COCO's mask areas in pixels; else the boxes' are used


@dataclass(frozen=True)
class Dataset:
    path: Path
    names: tuple[str, ...]
    samples: list[Sample]

    @property
    def has_labels(self) -> bool:
        return any(len(sample.class_id) for sample in self.samples)
