"""timm's classifiers, which carry their own preprocessing."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from edge_sdk.converters.loaders.families.base import Reading, is_from
from edge_sdk.converters.loaders.families.preprocessing import IMAGENET_HABIT, Preprocessing, declared, filter_for
from edge_sdk.converters.loaders.families.torchvision import imagenet_names
from edge_sdk.converters.loaders.pixel_evidence import Expectation


def in_module(network: Any, model: Any, nms_free: bool, place: object) -> Iterator[Reading]:
    config = configuration(model)
    if "input_size" not in config or not is_from(model, "timm"):
        return
    # A transformer that was built for another size keeps the configuration of the first.
    size = getattr(getattr(model, "patch_embed", None), "img_size", None)
    height, width = size if isinstance(size, tuple) else config["input_size"][1:]
    pixels, kind = configured_pixels(model) or IMAGENET_HABIT, filter_for(config.get("interpolation", "bicubic"))
    share, stretches = config.get("crop_pct") or 0.875, config.get("crop_mode") == "squash"
    reading = Preprocessing(None, pixels, (height, width), share, kind, stretches).of_module(network)
    names = tuple(config.get("label_names") or ())
    yield replace(reading, names=names, likely_names=imagenet_names(network), is_tentative=True)


def configuration(model: Any) -> dict[str, Any]:
    configs = map(vars(model).get, ("pretrained_cfg", "default_cfg"))
    return next((config for config in configs if isinstance(config, dict)), {})


def configured_pixels(model: Any) -> Expectation | None:
    config = configuration(model)
    is_stated = {"mean", "std"} <= config.keys()
    return declared(config["mean"], config["std"], "its timm configuration") if is_stated else None
