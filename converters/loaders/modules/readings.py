"""The ways to read a PyTorch model."""

from dataclasses import replace

import msgspec
from torch import nn

from edge_sdk.converters.loaders.checkpoint.unknown import is_unknown
from edge_sdk.converters.loaders.families import FAMILIES, refuse_other_tasks
from edge_sdk.converters.loaders.families.base import Reading
from edge_sdk.converters.loaders.modules.hints import declared_pixels
from edge_sdk.converters.loaders.modules.image_channels import image_channels
from edge_sdk.converters.source import Choices
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.letterbox import Input


def read_module(network: nn.Module, choices: Choices, place: object) -> list[Reading]:
    """The likeliest first."""
    refuse_other_tasks((kind.__name__ for module in network.modules() for kind in type(module).__mro__), place)
    readings = _by_family(network, choices.nms_free, place) or [_as_raw(network)]
    channels = image_channels(network, readings[0].input, place)
    return [replace(each, input=msgspec.structs.replace(each.input, channels=channels)) for each in readings]


def _by_family(network: nn.Module, nms_free: bool, place: object) -> list[Reading]:
    modules = [module for module in network.modules() if not is_unknown(module)]
    readings = [
        reading
        for module in reversed(modules)
        for family in FAMILIES
        for reading in family.in_module(network, module, nms_free, place)
    ]
    if not readings and type(network).__name__ == "DetectionModel" and len(modules) == len(list(network.modules())):
        raise EdgeError(place, "its detection head is of an unknown kind", "Export it to ONNX, and convert that file.")
    return readings


def _as_raw(network: nn.Module) -> Reading:
    config = vars(network).get("pretrained_cfg")  # timm's models know their size
    height, width = config["input_size"][1:] if isinstance(config, dict) and "input_size" in config else (640, 640)
    reading = Reading(Input(height, width, fixed=True, stride=1))
    return replace(reading, pixels=declared_pixels(network) or reading.pixels)
