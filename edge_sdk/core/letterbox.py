"""The one preprocessing step, shared by calibration, verification, evaluation and inference."""

from dataclasses import dataclass
from typing import Annotated, Literal

import cv2
import numpy as np
from msgspec import Meta, Struct

MAX_INPUT_SIDE = 4096
Side = Annotated[int, Meta(ge=1, le=MAX_INPUT_SIDE)]
_FILTER_REACH = 2.5  # output pixels to each side, for the widest filter
_LARGE_FRAME_PIXELS = 2_000_000
_LEAST_SMOOTHED_SHRINK = 3  # with this much left for the filter to do, halving first hardly shows


class Input(Struct, frozen=True):
    """How a frame is scaled, and padded or cropped. Networks take 0-255 pixels, BGR or gray."""

    height: Side
    width: Side
    fixed: bool  # pad to exactly height x width, not to the next multiple of `stride`
    stride: Side
    channels: Literal[1, 3] = 3
    placement: Literal["center", "corner", "crop", "stretch"] = "center"
    pad_value: Annotated[int, Meta(ge=0, le=255)] = 114
    crop_share: Annotated[float, Meta(ge=0.1, le=1)] = 1.0  # kept of the short side, or of each if stretched
    filter: Literal["linear", "smooth_linear", "smooth_cubic"] = "linear"  # of a crop; a smooth one is antialiased

    @property
    def is_padded(self) -> bool:
        return self.placement in ("center", "corner")


@dataclass(frozen=True)
class Geometry:
    """Where a frame lies on the network's input. Sizes are (height, width)."""

    frame: tuple[int, int]
    scaled: tuple[int, int]
    canvas: tuple[int, int]
    top: int
    left: int
    scale: float

    @property
    def offset(self) -> np.ndarray:
        return np.array([self.left, self.top], np.float32)

    @property
    def gain(self) -> np.ndarray:
        """Across and down. Rounding the scaled sides makes them differ a little."""
        return np.divide(self.scaled[::-1], self.frame[::-1], dtype=np.float32)

    def points_to_frame(self, xy: np.ndarray) -> np.ndarray:
        return (xy - self.offset) / self.gain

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
    """Fit a BGR frame into a new (height, width, channels) uint8 array."""
    if not spec.is_padded:
        return _crop(frame, spec)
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


def _crop(frame: np.ndarray, spec: Input) -> tuple[np.ndarray, Geometry]:
    """The middle of the frame. Classifiers notice another filter or half a pixel, so this is their trainers' way."""
    (height, width), canvas = frame.shape[:2], (spec.height, spec.width)
    scales = np.floor(np.divide(canvas, spec.crop_share) + 1e-6) / (height, width)
    if spec.placement == "crop":
        scales[:] = scales.max()
    scaled = int(height * scales[0] + 1e-6), int(width * scales[1] + 1e-6)
    top, left = (round((whole - side) / 2) for whole, side in zip(scaled, canvas, strict=True))
    if spec.channels == 1:
        frame = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    if spec.filter == "linear":
        rows, columns = (max(1, round(side)) for side in canvas / scales)
        pixels = cv2.resize(frame[(height - rows) // 2 :, (width - columns) // 2 :][:rows, :columns], canvas[::-1])
    else:
        edges = np.array([[left, top], [left + spec.width, top + spec.height]]) * (width, height) / scaled[::-1]
        pixels = _scale_smoothly(frame, edges, spec)
    return pixels.reshape(*canvas, spec.channels), Geometry((height, width), scaled, canvas, -top, -left, scales.max())


def _scale_smoothly(frame: np.ndarray, edges: np.ndarray, spec: Input) -> np.ndarray:
    """The part between two corners. Pillow is slow, so it gets only what it needs of a large frame."""
    from PIL import Image  # only here, so that detectors start without it

    shrink = (edges[1] - edges[0]) / (spec.width, spec.height)
    reach = _FILTER_REACH * np.maximum(shrink, 1)
    start, end = np.maximum(edges[0] - reach, 0).astype(int), np.ceil(edges[1] + reach).astype(int)
    frame, edges = frame[start[1] : end[1], start[0] : end[0]], edges - start
    while frame.shape[0] * frame.shape[1] > _LARGE_FRAME_PIXELS and shrink.min() >= 2 * _LEAST_SMOOTHED_SHRINK:
        frame = cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        edges, shrink = np.minimum(edges / 2, frame.shape[1::-1]), shrink / 2
    kind = Image.Resampling.BICUBIC if spec.filter == "smooth_cubic" else Image.Resampling.BILINEAR
    return np.array(Image.fromarray(frame).resize((spec.width, spec.height), kind, tuple(edges.ravel())))
