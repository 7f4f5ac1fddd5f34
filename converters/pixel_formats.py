"""The pixel values that a source model expects, and the spellings of `--pixels`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_sdk.core.errors import EdgeError


@dataclass(frozen=True)
class PixelFormat:
    """(pixel - mean) / deviation, in the model's own channel order."""

    rgb: bool
    mean: tuple[float, ...] = (0,)
    deviation: tuple[float, ...] = (1,)

    def order(self, channels: int) -> tuple[int, ...]:
        return (2, 1, 0) if self.rgb and channels == 3 else tuple(range(channels))

    def affine(self, channels: int) -> tuple[np.ndarray, np.ndarray]:
        scale = 1 / np.resize(np.asarray(self.deviation, np.float32), channels)
        return scale, -np.resize(np.asarray(self.mean, np.float32), channels) * scale

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        channels = pixels.shape[2]
        scale, shift = self.affine(channels)
        values = pixels[..., self.order(channels)] * scale + shift
        return np.ascontiguousarray(values.transpose(2, 0, 1)[None], np.float32)

    def __str__(self) -> str:
        """As `--pixels` takes it."""
        for name, named in PIXEL_FORMATS.items():
            if named.rgb == self.rgb and np.allclose(named.affine(3), self.affine(3)):
                return name
        parts = (values[:1] if len(set(values)) == 1 else values for values in (self.mean, self.deviation))
        return "/".join(",".join(f"{value / 255:.6g}" for value in values) for values in parts)


def normalised(mean: Sequence[float], deviation: Sequence[float]) -> PixelFormat:
    """What torchvision's `ToTensor` and `Normalize` give."""
    return PixelFormat(True, *(tuple(255 * float(value) for value in values) for values in (mean, deviation)))


PIXEL_FORMATS = {
    "rgb01": PixelFormat(rgb=True, deviation=(255,)),
    "bgr01": PixelFormat(rgb=False, deviation=(255,)),
    "rgb255": PixelFormat(rgb=True),
    "bgr255": PixelFormat(rgb=False),
    "imagenet": normalised((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
}
_NUMBERS = r"(\d*\.?\d+(?:,\d*\.?\d+,\d*\.?\d+)?)"


def parse_pixels(text: str) -> PixelFormat:
    if text in PIXEL_FORMATS:
        return PIXEL_FORMATS[text]
    if match := re.fullmatch(f"{_NUMBERS}/{_NUMBERS}", str(text).replace(" ", "")):
        mean, deviation = ([float(value) for value in part.split(",")] for part in match.groups())
        if min(deviation) > 0:
            return normalised(mean, deviation)
    advice = f"Choose one of {', '.join(PIXEL_FORMATS)}, or give Normalize's MEAN/STD, such as 0.5/0.5."
    raise EdgeError(f"pixels={text!r}", "there is no such choice", advice)
