"""Whether a model takes colour or gray images. Focus slices multiply the channels, so its weights alone cannot tell."""

from contextlib import ExitStack, suppress
from fractions import Fraction
from typing import Any

import torch
from torch import nn

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.letterbox import Input


def image_channels(network: nn.Module, spec: Input, place: object) -> int:
    needed = {}
    for count in (3, 1):
        needed[count] = _channels_needed(network, (1, count, spec.height, spec.width))
        if needed[count] == count:
            return count
    if needed[3] and needed[3] == needed[1]:
        cause = f"it takes images of {needed[3]} channels"
        raise EdgeError(place, cause, "Give a model for colour (3 channels) or gray (1 channel) images.")
    # It failed before any convolution, as a model that insists on its own size does.
    first = next((module for module in network.modules() if isinstance(module, nn.Conv2d)), None)
    return 1 if first and first.in_channels == 1 else 3


def _channels_needed(network: nn.Module, shape: tuple[int, ...]) -> Fraction | None:
    """Run an image as far as the first convolution, and scale its channels by what that one wanted over what it got."""
    needed = None

    def stop(conv: Any, inputs: tuple[torch.Tensor, ...]) -> None:
        nonlocal needed
        needed = Fraction(shape[1] * conv.in_channels, inputs[0].shape[1])
        raise RuntimeError("this is far enough")

    # Any other failure comes again later, where it is reported with its place.
    with ExitStack() as hooks, torch.no_grad(), suppress(Exception):
        for module in network.modules():
            if isinstance(module, nn.Conv2d):
                hooks.enter_context(module.register_forward_pre_hook(stop))
        network(torch.zeros(shape))
    return needed
