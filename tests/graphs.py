"""Small PyTorch models as graphs, with a check that a rewrite or an engine keeps their values."""

from collections import Counter

import numpy as np
import torch
from torch import nn

from edge_sdk.converters.graph.reference import Reference, as_batch
from edge_sdk.converters.loaders import load_source
from edge_sdk.converters.passes import optimise
from edge_sdk.core.tensors import worst_error

ROUNDING = 1e-4  # float32 sums in another order stay near 1e-6; any real fault is far above this


class Net(nn.Module):
    """`Net(lambda m, x: m.conv(x), conv=...)`"""

    def __init__(self, forward, **parts):
        super().__init__()
        self.function = forward
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


def randomised(model, seed=0):
    """Fresh layers have identity norms and tiny biases, which would hide mistakes."""
    generator = torch.Generator().manual_seed(seed)
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            spread = tensor[0].numel() ** -0.5 * 2 if tensor.ndim > 1 else 0.5
            centre = 1.0 if tensor.ndim < 2 and name.endswith(("weight", "running_var")) else 0.0
            tensor.copy_(centre + spread * (2 * torch.rand(tensor.shape, generator=generator) - 1))
    return model.eval()


def after_conv(forward, channels=8, **parts):
    """A block that reads a feature map rather than the image."""
    return nn.Sequential(nn.Conv2d(3, channels, 3, padding=1), Net(forward, **parts))


def random_pixels(size, channels=3, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (*size, channels), np.uint8)


def optimised(model, size=(12, 20), also_at=(), **source_changes):
    """The model's graph after every pass, checked against the model at each size."""
    source = load_source(randomised(model))
    pixel_format = source_changes.get("pixel_format", source.pixel_format)
    graph = optimise(source.export(*size), pixel_format)
    for shape in (size, *also_at):
        pixels = random_pixels(shape, source.input.channels)
        assert worst_error(source.run(pixel_format.apply(pixels)), Reference(graph)(as_batch(pixels))) < ROUNDING
    return graph


def ops(graph):
    return Counter(node.op for node in graph.nodes if node.op != "Constant")


def assert_same_values(before, after):
    batch = as_batch(random_pixels(before.input_shape[2:], before.input_shape[1]))
    assert worst_error(Reference(before)(batch), Reference(after)(batch)) < ROUNDING


def overflowing_model():
    """Its middle layer reaches millions, and the next one scales them back."""
    layers = [nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Conv2d(16, 16, 1), nn.SiLU(), nn.Conv2d(16, 16, 1), nn.ReLU()]
    model = randomised(nn.Sequential(*layers, nn.Conv2d(16, 8, 1)))
    with torch.no_grad():
        model[0].weight *= 100
        model[2].weight *= 1e4
        model[4].weight /= 1e6
    return model
