"""What every kernel must compute, in plain float64 NumPy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge_sdk.core.letterbox import Input, fit
from edge_sdk.runtimes.stems.frames import Frame
from edge_sdk.runtimes.stems.stages import Convolution, Slices, Stage

_LUMA = np.array([0.114, 0.587, 0.299])  # BT.601's shares of blue, green and red
_FP16_ROUNDING = 2.0**-11
_FLOAT_ROUNDING = 2.0**-24


def reference(frame: Frame, spec: Input, stage: Stage) -> np.ndarray:
    canvas = letterboxed(frame, spec)
    features = _slice(canvas, stage) if isinstance(stage, Slices) else _convolve(canvas, stage)
    return features if stage.layout == "nhwc" else features.transpose(2, 0, 1)


def error_ratio(features: np.ndarray, frame: Frame, spec: Input, stage: Stage, pixel_error: float = 0.0) -> float:
    """The worst error as a share of what rounding explains: 1 or less is a match.

    That is the FP16 rounding of the result, and what an error in each pixel adds to it. Pixels err because their
    coordinates are float32, and by `pixel_error` levels more on a device with a coarser sampler.
    """
    expected = reference(frame, spec, stage)
    if features.shape != expected.shape:
        return np.inf
    pixel_error += 255 * _FLOAT_ROUNDING * (16 + 2 * sum(frame.planes()[0].shape[:2]))
    gain = stage.gain if isinstance(stage, Slices) else np.abs(stage.weight).sum(axis=(1, 2, 3)).max()
    return float(np.max(np.abs(features - expected) / (_FP16_ROUNDING * np.abs(expected) + gain * pixel_error)))


def letterboxed(frame: Frame, spec: Input) -> np.ndarray:
    """As `edge_sdk.core.letterbox.letterbox`, without rounding to bytes."""
    planes = frame.planes()
    geometry = fit(planes[0].shape[0], planes[0].shape[1], spec)
    rows, columns = (
        (np.arange(scaled) + 0.5) * side / scaled for side, scaled in zip(geometry.frame, geometry.scaled, strict=True)
    )
    pixels = _sample(np.atleast_3d(planes[0]), rows, columns)
    if frame.format == "rgba":
        pixels = pixels[..., 2::-1]
    elif frame.format != "bgr":
        pairs = _sample(planes[1].reshape(len(planes[1]), -1, 2), rows / 2, columns / 2)
        pixels = _yuv_to_bgr(pixels, pairs if frame.format == "nv12" else pairs[..., ::-1], frame.full_range)
    if spec.channels == 1:
        pixels = pixels @ _LUMA[:, None]
    canvas = np.full((*geometry.canvas, spec.channels), float(spec.pad_value))
    canvas[geometry.top : geometry.top + len(rows), geometry.left : geometry.left + len(columns)] = pixels
    return canvas


def _sample(plane: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    for positions in (rows, columns):
        at = np.clip(positions - 0.5, 0, len(plane) - 1)
        share = (at % 1)[:, None, None]
        plane = (plane[np.floor(at).astype(int)] * (1 - share) + plane[np.ceil(at).astype(int)] * share).swapaxes(0, 1)
    return plane


def _yuv_to_bgr(luma: np.ndarray, uv: np.ndarray, full_range: bool) -> np.ndarray:
    uv = uv - 128
    if not full_range:
        luma, uv = (luma - 16) * 255 / 219, uv * 255 / 224
    blue, red = np.moveaxis(luma + 2 * (1 - _LUMA[::2]) * uv, 2, 0)
    green = (luma[..., 0] - _LUMA[0] * blue - _LUMA[2] * red) / _LUMA[1]
    return np.dstack([blue, green, red]).clip(0, 255)


def _slice(canvas: np.ndarray, stage: Slices) -> np.ndarray:
    pixels = stage.gain * (canvas[..., ::-1] if stage.rgb else canvas)
    return np.dstack([pixels[:-1:2, :-1:2], pixels[1::2, :-1:2], pixels[:-1:2, 1::2], pixels[1::2, 1::2]])


def _convolve(canvas: np.ndarray, stage: Convolution) -> np.ndarray:
    padded = np.pad(canvas, [(stage.padding,) * 2] * 2 + [(0, 0)])
    windows = sliding_window_view(padded, stage.weight.shape[2:], axis=(0, 1))
    sums = np.tensordot(windows[:: stage.stride, :: stage.stride], stage.weight, ([2, 3, 4], [1, 2, 3])) + stage.bias
    gate = {
        "none": 1,
        "silu": (1 + np.tanh(sums / 2)) / 2,
        "relu": sums > 0,
        "leaky_relu": np.where(sums > 0, 1, stage.negative_slope),
        "hardswish": np.clip(sums / 6 + 0.5, 0, 1),
    }
    return sums * gate[stage.activation]
