"""Checking a PyTorch detector's head against what the model itself returns.

A customised head may do more to its logits than the stock one. Then cutting there would give wrong boxes.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn

from edge_sdk.converters.loaders.families.decoding import decodes_alike, holds_the_logits
from edge_sdk.converters.loaders.modules.tracing import tensors_in
from edge_sdk.core.tensors import Tensors
from edge_sdk.tasks import Task


def compare_head(network: nn.Module, task: Task, logits: Tensors, example: torch.Tensor) -> str | None:
    """Whether the model gives our boxes ("decoded"), stops at our logits ("raw"), or gives something else (None)."""
    assert task.head
    with torch.no_grad(), _decoding(network, "" if task.head.nms else "one2one_"):
        returned = network(example)
    if not (tensors := tensors_in(returned)):
        return None
    main, arrays = _main_output(returned).numpy(), [tensor.numpy() for tensor in tensors]
    if main.ndim in (2, 3) and decodes_alike(logits, task, main if main.ndim == 3 else main[None], arrays):
        return "decoded"
    return "raw" if holds_the_logits(logits, task, arrays) else None


def _main_output(returned: Any) -> torch.Tensor:
    """The first, but of YOLOv9's list of decoded heads the last: the others only help training."""
    first = returned[0] if isinstance(returned, tuple) else returned
    tensors = tensors_in(first) or tensors_in(returned)
    is_list_of_heads = isinstance(first, list) and all(tensor.shape == tensors[0].shape for tensor in tensors)
    return tensors[-1 if is_list_of_heads else 0]


@contextmanager
def _decoding(network: nn.Module, prefix: str) -> Iterator[None]:
    """Have YOLOX decode. Which of two heads Ultralytics decodes depends on its release, so make them the same."""
    with ExitStack() as undo:

        def change(module: nn.Module, name: str, value: Any) -> None:
            undo.callback(setattr, module, name, getattr(module, name))
            setattr(module, name, value)

        for module in list(network.modules()):
            if vars(module).get("decode_in_inference") is False:
                change(module, "decode_in_inference", True)
            parts = dict(module._modules)
            for name in parts:
                if parts[name] and parts.get(f"one2one_{name}"):
                    change(module, name, parts[prefix + name])
                    change(module, f"one2one_{name}", parts[prefix + name])
        yield
