"""What a PyTorch model's BatchNorm statistics tell of its training."""

import copy
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edge_sdk.converters.loaders.pixel_evidence import FirstLayer, training_inputs
from edge_sdk.converters.pixel_formats import PIXEL_FORMATS
from edge_sdk.converters.probes import probe_image
from edge_sdk.converters.request import YOLOX_ACTIVATIONS
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.letterbox import Input
from edge_sdk.nn import Conv

_SIDE = 192
_CLEAR_LEAD = 1.1  # relu and lrelu, the closest pair, differ by 1.2 or more


class _FarEnoughError(Exception):
    pass


def first_layer(network: nn.Module, spec: Input, is_detector: bool) -> FirstLayer | None:
    """None where the model fails before its first convolution, as one that insists on its own size does."""
    for side in (_SIDE, spec.height):
        with suppress(Exception):  # it comes again later, where it is reported with its place
            norm, _ = _until_second_layer(network, np.zeros((1, spec.channels, side, side), np.float32))
            trained = norm if norm is not None and is_trained(norm) else None
            statistics = trained and (trained.running_mean.numpy(), trained.running_var.numpy())
            # A folded BatchNorm may have been put back as an identity with a bias.
            is_folded = is_detector and not trained and (norm is None or _holds_only_a_bias(norm))
            shape = (side, side, spec.channels)
            return FirstLayer(lambda batch: _until_second_layer(network, batch)[1], shape, statistics, is_folded)
    return None


def _until_second_layer(network: nn.Module, batch: np.ndarray) -> tuple[Any, np.ndarray]:
    """The BatchNorm that reads the first convolution, if one does, and that convolution's result."""
    results: list[Tensor] = []
    norms = []

    def before(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if results:
            if isinstance(module, nn.BatchNorm2d) and torch.equal(inputs[0], results[0]):
                norms.append(module)
            raise _FarEnoughError

    with ExitStack() as hooks, torch.no_grad(), suppress(_FarEnoughError):
        for module in network.modules():
            if isinstance(module, nn.Conv2d | nn.BatchNorm2d | nn.Linear | nn.MultiheadAttention):
                hooks.enter_context(module.register_forward_pre_hook(before))
            if isinstance(module, nn.Conv2d):
                hooks.enter_context(module.register_forward_hook(lambda _, __, result: results.append(result.clone())))
        network(torch.tensor(batch))
    return next(iter(norms), None), results[0].numpy()


def is_trained(norm: Any) -> bool:
    """Whether its statistics have left their initial values behind. Averaged and converted weights count no steps."""
    if norm.running_var is None:
        return False
    steps = int(getattr(norm, "num_batches_tracked", None) or 0)
    remainder = (1 - (norm.momentum or 1)) ** steps if steps else 1
    return bool(norm.running_var.min() < 0.99 * remainder or norm.running_var.median() > 30 * remainder)


def _holds_only_a_bias(norm: Any) -> bool:
    return bool(norm.affine and norm.bias.any() and norm.running_mean is not None and not norm.running_mean.any())


def set_activation(network: nn.Module, name: str) -> None:
    for module in network.modules():
        if isinstance(module, Conv):
            layer, *arguments = YOLOX_ACTIVATIONS[name]
            module.act = getattr(nn, layer)(*arguments)


def settle_activation(network: Any, place: object) -> tuple[str, str]:
    """YOLOX's weights do not name their activation, but each BatchNorm saw the mean of the one before it."""
    if training_inputs(first_layer(network, Input(_SIDE, _SIDE, False, 32), True)) is None:
        return "silu", "The activation is silu, YOLOX's default; its weights do not tell. --activation sets another."
    misfits = {name: _misfit(network, name) for name in YOLOX_ACTIVATIONS}
    best, second = sorted(misfits, key=misfits.__getitem__)[:2]
    scores = ", ".join(f"{name} {misfit:.3f}" for name, misfit in misfits.items())
    if misfits[best] * _CLEAR_LEAD > misfits[second]:
        cause = f"the file does not name its activation, and none fits its BatchNorm statistics clearly best ({scores})"
        raise EdgeError(place, cause, "Give the `act` of its experiment with --activation.")
    return best, f"The activation is {best}: its BatchNorm statistics miss by {scores}."


def _misfit(network: nn.Module, activation: str) -> float:
    """How far the layers' means are from the saved ones. In training mode, no layer passes its error on."""
    trial = copy.deepcopy(network).train()
    set_activation(trial, activation)
    errors = []

    def compare(norm: Any, inputs: tuple[Tensor, ...]) -> None:
        errors.append(
            ((inputs[0].mean((0, 2, 3)) - norm.running_mean) / (norm.running_var + norm.eps).sqrt()).abs().mean()
        )

    for module in trial.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.register_forward_pre_hook(compare)
    batch = np.concatenate([PIXEL_FORMATS["bgr255"].apply(probe_image(128, 128, 3, seed)) for seed in range(2)])
    with torch.no_grad():
        trial(torch.tensor(batch))
    return float(torch.stack(errors[1:]).median())
