"""A caller's `nn.Module` as a source. It keeps its mode, precision and device."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn

from edge_sdk.converters.loaders.checkpoint.wrappers import Wrapper, for_inference, is_wrapper, unwrapped
from edge_sdk.converters.loaders.modules.hints import trained_size
from edge_sdk.converters.loaders.modules.source import Origin, from_module
from edge_sdk.converters.loaders.modules.tracing import run_within
from edge_sdk.converters.source import Choices, Source


def from_live_module(model: nn.Module, choices: Choices) -> Source:
    network, size = unwrapped(model), None
    if any(kind.__module__ == "ultralytics.engine.model" for kind in type(network).__mro__):
        size = trained_size(getattr(network, "ckpt", None) or {})  # `YOLO(...)` wraps the network
        network = network.get_submodule("model")
    private = for_inference(_private_copy(network))
    run_within(private, partial(_evaluating, network))
    return from_module(private, Origin(type(model).__name__, size), choices)


def _private_copy(network: nn.Module) -> nn.Module:
    copies: dict[int, Any] = {}
    for module in network.modules():
        if is_wrapper(module):
            copies[id(module)] = Wrapper()
            continue
        for value in vars(module).values():
            if isinstance(value, Tensor) and not value.is_leaf:  # as pruning leaves `weight`; it cannot be deep-copied
                copies[id(value)] = value.detach().clone()
            elif not _is_copyable(value):
                copies[id(value)] = value
    for module in filter(is_wrapper, network.modules()):
        kept = {key: value for key, value in vars(module).items() if key == "_modules" or key.startswith("_forward_")}
        vars(copies[id(module)]).update(copy.deepcopy(kept, copies))
    return copy.deepcopy(network, copies)


def _is_copyable(value: Any) -> bool:
    """Locks, open files and loggers' writers are not, and are shared."""
    if isinstance(value, Tensor | dict | set | tuple | str | int | float | None) or callable(value):
        return True
    try:
        copy.deepcopy(value)
    except Exception:  # whatever the object's own pickling raises
        return False
    return True


@contextmanager
def _evaluating(network: nn.Module) -> Iterator[None]:
    """A copy's closures still lead to the caller's own layers."""
    training = [module for module in network.modules() if vars(module).get("training")]
    for module in training:
        vars(module)["training"] = False
    try:
        yield
    finally:
        for module in training:
            vars(module)["training"] = True
