"""How a classifier's pictures are prepared: as the model declares, else as is usual in its family."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from edge_sdk.converters.loaders.families.base import Reading, Tap
from edge_sdk.converters.loaders.pixel_evidence import Expectation
from edge_sdk.converters.pixel_formats import PIXEL_FORMATS, normalised
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.letterbox import Input
from edge_sdk.tasks.classify import Classify

LOGITS = "logits"
Filter = Literal["linear", "smooth_linear", "smooth_cubic"]
_FILTER_WORDS = {"linear": "linearly", "smooth_linear": "bilinearly with antialiasing", "smooth_cubic": "bicubically"}


@dataclass(frozen=True)
class Preprocessing:
    origin: str | None  # completes "as ..."; None if the model declares it
    pixels: Expectation
    size: tuple[int, int] = (224, 224)
    crop_share: float = 1.0
    filter: Filter = "smooth_linear"
    stretches: bool = False

    def reading(self, network: Any = None, logits: str | None = None) -> Reading:
        """Of a PyTorch model, whose stored transforms come first, or of that tensor in an ONNX file."""
        own = self if network is None else _stored_geometry(network, self)
        share = min(max(own.crop_share, 0.1), 1.0)
        spec = Input(*own.size, fixed=True, stride=1, placement="crop", crop_share=share, filter=own.filter)
        part = f"The middle {share:.1%} of a picture's short side" if share < 1 else "The whole middle of a picture"
        assumptions = [f"{part} is kept, and scaled {_FILTER_WORDS[own.filter]}, as {own.origin}."] * bool(own.origin)
        pixels = (network is not None and stored_pixels(network)) or self.pixels
        return Reading(spec, Classify(), {LOGITS: Tap(logits)} if logits else {}, pixels, "", tuple(assumptions))


def usual_pixels(name: str, reason: str = "as in its family") -> Expectation:
    return Expectation(PIXEL_FORMATS[name], reason)


IMAGENET_HABIT = Expectation(PIXEL_FORMATS["imagenet"], "as is usual for classifiers", is_habit=True)
UNKNOWN_CLASSIFIER = Preprocessing("is usual for classifiers", IMAGENET_HABIT)


def not_a_classifier(place: object) -> EdgeError:
    cause = "it does not give one logit, or one share of a softmax, for each of two or more classes"
    return EdgeError(place, cause, "Convert it with --task raw to get its tensors.")


def declared(mean: Any, deviation: Any, where: str) -> Expectation:
    pixel_format = normalised(np.ravel(mean).tolist(), np.ravel(deviation).tolist())
    return Expectation(pixel_format, f"from {where}", is_declared=True)


def filter_for(interpolation: Any) -> Filter:
    """From timm's name or torchvision's enum. Both scale with Pillow, which antialiases."""
    name = getattr(interpolation, "value", interpolation)
    return "smooth_cubic" if name in ("bicubic", "lanczos") else "smooth_linear"


def stored_pixels(network: Any) -> Expectation | None:
    """The normalisation that a classifier carries for its caller to apply."""
    step = _stored_steps(network).get("Normalize")
    return step and declared(step.mean, step.std, "its stored transforms")


def _stored_steps(network: Any) -> dict[str, Any]:
    transforms = vars(network).get("transforms")
    steps = vars(transforms).get("transforms") if type(transforms).__name__ == "Compose" else None
    return {type(step).__name__: step for step in steps} if isinstance(steps, list) else {}


def _stored_geometry(network: Any, usual: Preprocessing) -> Preprocessing:
    steps = _stored_steps(network)
    resize, crop = steps.get("Resize"), steps.get("CenterCrop")
    if crop and {"h", "w"} <= vars(crop).keys():  # YOLOv5's own, which early Ultralytics releases kept
        return Preprocessing(None, usual.pixels, (crop.h, crop.w), filter="linear")
    if not resize:
        return usual
    scaled = np.ravel(resize.size).tolist()
    height, width = np.resize(crop.size if crop else scaled, 2).tolist()
    share, kind = min(height, width) / min(scaled), filter_for(resize.interpolation)
    return replace(usual, origin=None, size=(height, width), crop_share=share, filter=kind, stretches=len(scaled) == 2)
