"""Fake quantization and parametrizations, in forms that can be traced and that compute the same."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from edge_sdk.converters.loaders.checkpoint.unknown import is_unknown

_QUANTIZATION = "torch.ao.quantization."


class _Constant(nn.Module):
    def __init__(self, value: Tensor) -> None:
        super().__init__()
        self.value = nn.Buffer(value.detach())

    def forward(self) -> Tensor:
        return self.value


class Rounding(nn.Module):
    """A fake quantizer at its saved scale. Run, it is PyTorch's own; traced, it is arithmetic that every target has."""

    def __init__(self, quantizer: Any, of_weights: bool) -> None:
        super().__init__()
        self.was_observing = bool(quantizer.observer_enabled[0])
        quantizer.disable_observer()
        self.quantizer, self.of_weights = quantizer, of_weights
        observer = quantizer.activation_post_process
        self.steps = (
            (observer.quant_min - quantizer.zero_point).float(),
            (observer.quant_max - quantizer.zero_point).float(),
        )

    def forward(self, x: Tensor) -> Tensor:
        if not torch.jit.is_tracing():
            return self.quantizer(x)
        scale, (lowest, highest) = self.quantizer.scale.detach(), self.steps
        if scale.numel() == 1 and not self.of_weights:
            step = scale.item()
            # ncnn and TFLite have no rounding op.
            return (x.clamp(lowest.item() * step, highest.item() * step) * (1 / step) + 0.5).floor() * step
        shape = [-1 if axis == self.quantizer.ch_axis else 1 for axis in range(x.ndim)]
        scale, lowest, highest = (values.view(shape) for values in (scale, lowest, highest))
        return torch.minimum(torch.maximum((x * (1 / scale)).round(), lowest), highest) * scale


def settle_training_aids(network: nn.Module) -> list[Rounding]:
    """Change the network in place, and give the fake quantizers that it now has."""
    for module in [module for module in network.modules() if not is_unknown(module)]:
        if _is_quantizer(module):
            continue
        if parametrize.is_parametrized(module):
            lists: Any = module.parametrizations
            for name in list(lists):  # removing them would change a class that the caller's model shares
                lists[name] = _Constant(getattr(module, name))
        for name, child in module._modules.items():
            if _is_quantizer(child):
                is_on = bool(getattr(child, "fake_quant_enabled", [False])[0])  # an observer alone changes nothing
                module._modules[name] = Rounding(child, "weight" in name) if is_on else nn.Identity()
    return [module for module in network.modules() if type(module) is Rounding]


def _is_quantizer(module: object) -> bool:
    """A fake quantizer, or an observer."""
    return type(module).__module__.startswith(_QUANTIZATION) and hasattr(module, "calculate_qparams")
