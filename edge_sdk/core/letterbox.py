"""The one preprocessing step, shared by calibration, verification, evaluation and inference."""

from dataclasses import dataclass
from typing import Annotated, Literal

import cv2
import numpy as np
from msgspec import Meta, Struct

MAX_INPUT_SIDE = 4096
Side = Annotated[int, Meta(ge=1, le=MAX_INPUT_SIDE)]


class Input(Struct, frozen=True):
    """How a frame is scaled and padded. Networks take 0-255 pixels, BGR or gray."""

    height: Side
    width: Side
    fixed: bool  # pad to exactly height x width, not to the next multiple of `stride`
    stride: Side
    channels: Literal[1, 3] = 3
    placement: Literal["center", "corner"] = "center"
    pad_value: Annotated[int, Meta(ge=0, le=255)] = 114


@dataclass(frozen=True)
class Geometry:
    """Where a frame lies on the network's input. Sizes are (height, width)."""

    frame: tuple[int, int]
    scaled: tuple[int, int]
    canvas: tuple[int, int]
    top: int
    left: int
    scale: float

    def to_frame(self, xyxy: np.ndarray) -> np.ndarray:
        """Map boxes from input pixels to frame pixels."""
        height, width = self.frame
        boxes = (xyxy - np.array([self.left, self.top] * 2, np.float32)) / np.float32(self.scale)
        return np.minimum(np.maximum(boxes, 0), np.array([width, height] * 2, np.float32))


def fit(height: int, width: int, spec: Input) -> Geometry:
    scale = min(spec.height / height, spec.width / width)
    centered = spec.placement == "center"
    # Each family's own rounding: YOLOX, which pads from the corner, truncates.
    rows, columns = (max(1, round(side * scale) if centered else int(side * scale + 1e-6)) for side in (height, width))
    canvas = (spec.height, spec.width) if spec.fixed else (rows + -rows % spec.stride, columns + -columns % spec.stride)
    top, left = ((canvas[0] - rows) // 2, (canvas[1] - columns) // 2) if centered else (0, 0)
    return Geometry((height, width), (rows, columns), canvas, top, left, scale)


def letterbox(frame: np.ndarray, spec: Input) -> tuple[np.ndarray, Geometry]:
    """Scale and pad a BGR frame into a new (height, width, channels) uint8 array."""
    geometry = fit(frame.shape[0], frame.shape[1], spec)
    rows, columns = geometry.scaled
    if geometry.scaled != geometry.frame:
        frame = cv2.resize(frame, (columns, rows), interpolation=cv2.INTER_LINEAR)
    if spec.channels == 1:
        frame = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    pixels = np.full((*geometry.canvas, spec.channels), spec.pad_value, np.uint8)
    window = pixels[geometry.top : geometry.top + rows, geometry.left : geometry.left + columns]
    window[...] = frame.reshape(window.shape)
    return pixels, geometry
