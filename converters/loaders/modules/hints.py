"""What a model and its checkpoint say about the pictures that it was trained on."""

from typing import Any

import numpy as np
from torch import nn

from edge_sdk.converters.loaders.checkpoint.unknown import is_unknown
from edge_sdk.converters.loaders.pixel_evidence import Expectation
from edge_sdk.converters.pixel_formats import normalised


def trained_size(entries: dict[str, Any]) -> int | None:
    """From a checkpoint's entries or a model's attributes, where trainers keep their options."""
    for options in (entries.get("train_args"), entries.get("opt"), entries.get("args"), entries):
        if is_unknown(options):
            continue
        size = options.get("imgsz") if isinstance(options, dict) else getattr(options, "imgsz", None)
        sides: Any = size if isinstance(size, list | tuple) else [size]
        if sides and all(isinstance(side, int) and side > 0 for side in sides):
            return max(sides)  # as the trainers do
    return None


def declared_pixels(network: nn.Module) -> Expectation | None:
    """The normalisation that a classifier carries for its caller to apply."""
    transforms = vars(network).get("transforms")
    steps = vars(transforms).get("transforms") if type(transforms).__name__ == "Compose" else None
    for step in steps if isinstance(steps, list) else ():
        if type(step).__name__ == "Normalize":
            return _declared(step.mean, step.std, "its stored transforms")
    config = vars(network).get("pretrained_cfg") or vars(network).get("default_cfg")
    if isinstance(config, dict) and {"mean", "std"} <= config.keys():
        return _declared(config["mean"], config["std"], "its timm configuration")
    return None


def _declared(mean: Any, deviation: Any, where: str) -> Expectation:
    return Expectation(
        normalised(np.ravel(mean).tolist(), np.ravel(deviation).tolist()), f"from {where}", is_declared=True
    )
