"""The ways to read a PyTorch model."""

from contextlib import suppress
from dataclasses import replace

import torch
from torch import nn

from edge_sdk.converters.loaders.checkpoint.unknown import is_unknown
from edge_sdk.converters.loaders.families import FAMILIES, refuse_other_tasks, timm
from edge_sdk.converters.loaders.families.base import ASK_FOR_TENSORS, Reading, raw
from edge_sdk.converters.loaders.families.preprocessing import UNKNOWN_CLASSIFIER, stored_pixels
from edge_sdk.converters.loaders.modules.image_channels import image_channels
from edge_sdk.converters.loaders.modules.logits import find_logits
from edge_sdk.converters.source import Choices
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.letterbox import Input


def read_module(network: nn.Module, choices: Choices, place: object) -> list[Reading]:
    """The likeliest first."""
    refuse_other_tasks((kind.__name__ for module in network.modules() for kind in type(module).__mro__), place)
    readings = [] if choices.task == "raw" else _by_family(network, choices, place)
    if choices.task == "classify":
        readings = [replace(readings[0], is_tentative=False) if readings else UNKNOWN_CLASSIFIER.of_module(network)]
    readings = _with_channels(readings or [_as_raw(network)], network, place)
    if readings[0].is_tentative and not _gives_classes(network, readings[0].input):
        return _with_channels([_as_raw(network)], network, place)
    return readings


def _with_channels(readings: list[Reading], network: nn.Module, place: object) -> list[Reading]:
    channels = image_channels(network, readings[0].input, place)
    return [each.with_input(channels=channels) for each in readings]


def _by_family(network: nn.Module, choices: Choices, place: object) -> list[Reading]:
    """A classifier inside another model says nothing of its outputs, but does know how to prepare its pictures."""
    modules = [module for module in network.modules() if not is_unknown(module)]
    found = [
        (module, reading)
        for module in reversed(modules)
        for family in FAMILIES
        for reading in family.in_module(network, module, choices.nms_free, place)
    ]
    if choices.task == "classify":
        return [reading for _, reading in sorted(found, key=lambda row: row[0] is not network) if not reading.task.head]
    readings = [reading for module, reading in found if reading.task.head or module is network]
    if not readings and type(network).__name__ == "DetectionModel" and len(modules) == len(list(network.modules())):
        raise EdgeError(place, "its detection head is of an unknown kind", ASK_FOR_TENSORS)
    return readings


def _gives_classes(network: nn.Module, spec: Input) -> bool:
    """And not features. Some architectures pool or average their logits, and those state how many there are."""
    if not type(network).forward.__module__.startswith(("timm.", "torchvision.")):  # a subclass with its own purpose
        return False
    stated = vars(network).get("num_classes")
    example = torch.rand(1, spec.channels, spec.height, spec.width, generator=torch.Generator().manual_seed(0))
    with suppress(Exception), torch.no_grad():  # it comes again later, where it is reported with its place
        logits = find_logits(network, example)
        return logits is not None and stated != 0 and (logits.are_plain or logits.tensor.numel() == stated)
    return bool(stated)


def _as_raw(network: nn.Module) -> Reading:
    reading = raw(*timm.configuration(network).get("input_size", ())[1:])
    return replace(reading, pixels=stored_pixels(network) or timm.configured_pixels(network) or reading.pixels)
