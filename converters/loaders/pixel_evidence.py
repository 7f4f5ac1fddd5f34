"""Which pixel values a model was trained on. No file says so, but its first layer remembers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge_sdk.converters.pixel_formats import PIXEL_FORMATS, PixelFormat, normalised
from edge_sdk.converters.probes import probe_image
from edge_sdk.core.errors import EdgeError

_CANDIDATES = (*PIXEL_FORMATS.values(), normalised([0.5], [0.5]))
_FIT = 0.1  # trained statistics miss by 0.02 deviations or less, and arbitrary ones by 0.3
# With BatchNorm folded in, published detectors' first layers spread by 2 to 3. A wrong scale is 58 or 255 times off.
_FOLDED_SPREAD = (0.03, 30)


@dataclass(frozen=True)
class FirstLayer:
    respond: Callable[[np.ndarray], np.ndarray]  # to a batch, before any BatchNorm or activation
    shape: tuple[int, int, int]  # height, width and channels of a picture that it takes
    statistics: tuple[np.ndarray, np.ndarray] | None = None  # a trained BatchNorm's mean and variance
    is_folded: bool = False  # it is a detector's, and has absorbed its BatchNorm

    def spread(self, pixel_format: PixelFormat) -> np.ndarray:
        return _by_channel(self.respond(pixel_format.apply(probe_image(*self.shape)))).std(axis=1)

    def is_scaled_for(self, pixel_format: PixelFormat) -> bool:
        return bool(_FOLDED_SPREAD[0] < np.median(self.spread(pixel_format)) < _FOLDED_SPREAD[1])


@dataclass(frozen=True)
class Expectation:
    """The format that holds unless the weights say otherwise."""

    pixel_format: PixelFormat
    reason: str
    is_declared: bool = False  # by the model itself, so that another is never chosen in its place
    is_habit: bool = False  # of most who train such models, while the rest use plain 0-1 pixels


@dataclass(frozen=True)
class _Inputs:
    """The mean of each channel, and the standard deviation, of what a model was given in training."""

    means: np.ndarray
    deviation: float

    def pictures(self, pixel_format: PixelFormat) -> tuple[float, float]:
        """The brightness and contrast, from 0 to 1, of pictures that would give these in that format."""
        scale, shift = pixel_format.affine(len(self.means))
        return float(np.mean((self.means - shift) / scale)) / 255, self.deviation / float(scale.mean()) / 255

    def are_possible(self, pixel_format: PixelFormat) -> bool:
        brightness, contrast = self.pictures(pixel_format)
        return 0.01 < brightness < 0.99 and 0.004 < contrast < 1.1 * np.sqrt(brightness * (1 - brightness))

    def are_ordinary(self, pixel_format: PixelFormat) -> bool:
        return self.are_possible(pixel_format) and 0.04 < self.pictures(pixel_format)[1] < 0.42


def settle_pixels(layer: FirstLayer | None, expected: Expectation, place: object) -> tuple[PixelFormat, str]:
    """The format, and a sentence on why."""
    usual = expected.pixel_format
    if layer and (inputs := training_inputs(layer)):
        record = f"its first BatchNorm was trained on values of {inputs.means.mean():.2f} +/- {inputs.deviation:.2f}"
        # Many fine-tune a model on plain 0-1 pixels, whatever it declares.
        plain = PIXEL_FORMATS["rgb01"]
        is_rivalled = str(usual) != str(plain) and inputs.are_ordinary(plain)
        if is_rivalled and expected.is_declared and inputs.are_possible(usual):
            raise _ask(place, f"it declares {usual}, but {record}", [plain, usual])
        if is_rivalled and expected.is_habit:
            return plain, f"Pixels are {plain}, not {usual}: {record}. --pixels sets another."
        if inputs.are_possible(usual):
            return usual, f"Pixels are {usual}, {expected.reason}; {record}, which fits."
        fitting = [candidate for candidate in _CANDIDATES if inputs.are_ordinary(candidate)]
        if len(fitting) == 1 and layer.shape[2] == 3 and not expected.is_declared:
            return fitting[0], f"Pixels are {fitting[0]}, not {usual}: {record}. --pixels sets another."
        raise _ask(place, f"{record}, which {usual} does not give", fitting)
    if layer and layer.is_folded:
        if not layer.is_scaled_for(usual):
            fitting = list(filter(layer.is_scaled_for, _CANDIDATES))
            raise _ask(place, f"its first layer's weights are not scaled for {usual}", fitting)
        return usual, f"Pixels are {usual}, {expected.reason}; the scale of its first layer fits."
    return usual, f"Pixels are {usual}, {expected.reason}; its weights do not tell. --pixels sets another."


def _ask(place: object, evidence: str, fitting: list[PixelFormat]) -> EdgeError:
    options = f": {' or '.join(map(str, fitting))} would fit" if fitting else ", such as Normalize's MEAN/STD"
    return EdgeError(place, f"its pixel format is in doubt: {evidence}", f"Give training's with --pixels{options}.")


def training_inputs(layer: FirstLayer | None) -> _Inputs | None:
    """The layer is linear, so its running mean is its answer to the mean picture. None if no picture explains it."""
    if layer is None or layer.statistics is None:
        return None
    (height, width, channels), (mean, variance) = layer.shape, layer.statistics
    flat = [
        np.tile(colour.reshape(1, -1, 1, 1), (1, 1, height, width))
        for colour in np.eye(channels + 1, channels, -1, np.float32)
    ]
    black, *primaries = (_by_channel(layer.respond(batch)).mean(axis=1) for batch in flat)
    alive = variance > 1e-4 * np.median(variance)
    deviation = np.sqrt(variance[alive])
    gains = (np.stack(primaries, axis=1) - black[:, None])[alive] / deviation[:, None]
    target = (mean - black)[alive] / deviation
    if len(target) < 2 * channels or not (np.isfinite(gains).all() and np.isfinite(target).all()):
        return None
    means = np.linalg.lstsq(gains, target, rcond=1e-3)[0]
    if np.sqrt(np.mean((gains @ means - target) ** 2)) > _FIT:
        return None
    # Two estimates that both err upwards: from the filters that measure brightness, and against a known picture.
    by_brightness = 1 / max(np.quantile(np.abs(gains.sum(axis=1)), 0.9), 1e-12)
    ratios = deviation / np.maximum(layer.spread(PIXEL_FORMATS["rgb01"])[alive], 1e-12)
    by_picture = np.median(ratios) * probe_image(*layer.shape).std() / 255
    return _Inputs(means, float(min(by_brightness, by_picture)))


def _by_channel(response: np.ndarray) -> np.ndarray:
    return response.reshape(response.shape[1], -1)
