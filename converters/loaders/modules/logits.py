"""Finding a classifier's logits, whether or not it goes on to a softmax."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from edge_sdk.converters.loaders.modules.tracing import tensors_in

_LAYERS = ("linear", "conv2d")
_SOFTMAXES = ("softmax", "log_softmax")


class _Step(NamedTuple):
    op: str
    operand: Any
    values: Tensor


class _VectorLog(TorchFunctionMode):
    """Each op that gives a vector, and a copy of that, since the next op may work in place."""

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[_Step] = []

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if args and _is_vector(result):
            self.steps.append(_Step(func.__name__.rstrip("_"), args[0], result.flatten().clone()))
        return result


class Logits(NamedTuple):
    tensor: Tensor
    are_plain: bool  # all that the model returns, and straight from a layer of weights or into a softmax


def find_logits(network: nn.Module, x: Tensor) -> Logits | None:
    """None unless the first output is logits, or the softmax of some."""
    with _VectorLog() as log:
        returned = tensors_in(network(x))
    if not returned or not _is_vector(returned[0]):
        return None
    values = returned[0].flatten()
    if not values.isfinite().all():  # the caller says that training has diverged
        return Logits(returned[0], False)
    alike = [step for step in log.steps if step.values.shape == values.shape]
    maker = next((step for step in alike if torch.equal(step.values, values)), _Step("", None, values))
    if maker.op in _SOFTMAXES:
        total = (values if maker.op == "softmax" else values.exp()).sum()
        return Logits(maker.operand, len(returned) == 1) if abs(total - 1) < 1e-3 else None
    last_layer = next((step.op for step in reversed(alike) if step.op in (*_LAYERS, *_SOFTMAXES)), None)
    if maker.op == "sigmoid" or last_layer in _SOFTMAXES:  # such as the mean of several softmaxes
        return None
    return Logits(returned[0], len(returned) == 1 and maker.op in _LAYERS)


def _is_vector(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point() and 1 < value.numel() == max(value.shape, default=0)
