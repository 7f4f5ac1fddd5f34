"""torchvision's classifiers."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any

from edge_sdk.converters.loaders.families.base import Reading
from edge_sdk.converters.loaders.families.preprocessing import IMAGENET_HABIT, Preprocessing, filter_for

_IMAGENET_CLASSES = 1000


def in_module(network: Any, model: Any, nms_free: bool, place: object) -> Iterator[Reading]:
    if not (published := _published_weights(model)):
        return
    # One class serves several sizes. Only the number of weights, with ImageNet's last layer, tells which this is.
    last = _last_weights(model)
    size = sum(tensor.numel() for tensor in model.parameters()) + (_IMAGENET_CLASSES - len(last)) * last[0].numel()
    preset = min(published, key=lambda weights: abs(weights.meta["num_params"] - size)).transforms()
    side, share = vars(model).get("image_size", preset.crop_size[0]), preset.crop_size[0] / preset.resize_size[0]
    origin, kind = "torchvision's preset for this architecture does", filter_for(preset.interpolation)
    reading = Preprocessing(origin, IMAGENET_HABIT, (side, side), share, kind).of_module(network)
    yield replace(reading, likely_names=imagenet_names(network), is_tentative=True)


def imagenet_names(network: Any) -> tuple[str, ...]:
    """For a model with as many classes."""
    if len(_last_weights(network)) != _IMAGENET_CLASSES:
        return ()
    from torchvision.models import ResNet18_Weights

    return tuple(ResNet18_Weights.DEFAULT.meta["categories"])


def _published_weights(model: Any) -> list[Any]:
    """The first for each size of the architecture. None for a block, or for a model of another task."""
    for kind in type(model).__mro__:
        if kind.__module__.rpartition(".")[0] == "torchvision.models":
            home = vars(import_module(kind.__module__))
            public = home.get("__all__", ())
            return [next(iter(home[name])) for name in public if name.endswith("_Weights") and kind.__name__ in public]
    return []


def _last_weights(model: Any) -> Any:
    return [[], *(tensor for tensor in model.parameters() if tensor.ndim > 1)][-1]
