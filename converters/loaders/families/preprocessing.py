"""How a classifier's pictures are prepared: as the model declares, else as is usual in its family."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from edge_sdk.converters.loaders.families.base import ASK_FOR_TENSORS, PLAIN_PIXELS, Reading, Tap
from edge_sdk.converters.loaders.pixel_evidence import Expectation
from edge_sdk.converters.pixel_formats import PIXEL_FORMATS, normalised
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.letterbox import Input
from edge_sdk.tasks.classify import Classify

Filter = Literal["linear", "smooth_linear", "smooth_cubic"]

LOGITS = "logits"
IMAGENET_HABIT = Expectation(PIXEL_FORMATS["imagenet"], "as is usual for classifiers", is_habit=True)
_FILTER_WORDS = {"linear": "without antialiasing", "smooth_linear": "bilinearly", "smooth_cubic": "bicubically"}
_FOLLOWED_STEPS = {"Resize", "CenterCrop", "ToTensor", "ToImage", "ToDtype", "Normalize"}


@dataclass(frozen=True)
class Preprocessing:
    origin: str | None  # completes "as ..."; None if the model declares it
    pixels: Expectation
    size: tuple[int, int] = (224, 224)
    crop_share: float = 1.0
    filter: Filter = "smooth_linear"
    stretches: bool = False

    def of_module(self, network: Any) -> Reading:
        """Its stored transforms come first."""
        steps = _stored_steps(network)
        reading = (_stored_geometry(steps, self.pixels) or self).of_tensor(None)
        skipped = ["The bundle scales, crops and normalises. Apply its other stored transforms to pictures yourself."]
        assumptions = (*reading.assumptions, *skipped * (not steps.keys() <= _FOLLOWED_STEPS))
        return replace(reading, pixels=stored_pixels(network) or self.pixels, assumptions=assumptions)

    def of_tensor(self, logits: str | None) -> Reading:
        share = min(max(self.crop_share, 0.1), 1.0)
        placement: Literal["crop", "stretch"] = "stretch" if self.stretches else "crop"
        spec = Input(*self.size, fixed=True, stride=1, placement=placement, crop_share=share, filter=self.filter)
        crop = f"Pictures are cropped to their middle ({share:.1%} of the short side)"
        assumptions = (f"{crop} and scaled {_FILTER_WORDS[self.filter]}, as {self.origin}.",) if self.origin else ()
        return Reading(spec, Classify(), {LOGITS: Tap(logits)} if logits else {}, self.pixels, assumptions=assumptions)


UNKNOWN_CLASSIFIER = Preprocessing("is usual for classifiers", IMAGENET_HABIT)


def not_a_classifier(place: object) -> EdgeError:
    cause = "it does not give one logit, or one share of a softmax, for each of two or more classes"
    return EdgeError(place, cause, ASK_FOR_TENSORS)


def declared(mean: Any, deviation: Any, where: str) -> Expectation:
    pixel_format = normalised(np.ravel(mean).tolist(), np.ravel(deviation).tolist())
    return Expectation(pixel_format, f"from {where}", is_declared=True)


def filter_for(interpolation: Any) -> Filter:
    """From timm's name or torchvision's enum. Both scale with Pillow, which antialiases."""
    name = getattr(interpolation, "value", interpolation)
    return "smooth_cubic" if name in ("bicubic", "lanczos") else "smooth_linear"


def stored_pixels(network: Any) -> Expectation | None:
    """The normalisation that a classifier carries for its caller to apply."""
    steps = _stored_steps(network)
    if step := steps.get("Normalize"):
        return declared(step.mean, step.std, "its stored transforms")
    return PLAIN_PIXELS if list(steps)[-1:] == ["ToTensor"] else None


def _stored_steps(network: Any) -> dict[str, Any]:
    transforms = vars(network).get("transforms")
    steps = vars(transforms).get("transforms") if type(transforms).__name__ == "Compose" else None
    return {type(step).__name__: step for step in steps} if isinstance(steps, list) else {}


def _stored_geometry(steps: dict[str, Any], pixels: Expectation) -> Preprocessing | None:
    resize, crop = steps.get("Resize"), steps.get("CenterCrop")
    if crop and {"h", "w"} <= vars(crop).keys():  # YOLOv5's own, which early Ultralytics releases kept
        return Preprocessing(None, pixels, (crop.h, crop.w), filter="linear")
    if not resize:
        return None
    scaled = np.ravel(resize.size).tolist()
    height, width = np.resize(crop.size if crop else scaled, 2).tolist()
    share = min(height, width) / min(scaled)
    return Preprocessing(None, pixels, (height, width), share, filter_for(resize.interpolation), len(scaled) == 2)
