"""A live `nn.Module` as a source."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from edge_sdk.converters.graph import Graph
from edge_sdk.converters.loaders import tracing
from edge_sdk.converters.loaders.families import Family, Tap, describe
from edge_sdk.converters.loaders.heads import decodes_alike
from edge_sdk.converters.source import Source, require_numbers
from edge_sdk.datasets.names import names_in_order
from edge_sdk.errors import EdgeError, first_line


class _ReachedError(Exception):
    """Every tap has fired, so the model's own decoding need not run."""


class _Tapped(nn.Module):
    """Returns the tapped tensors, or with no taps all that the model returns."""

    def __init__(self, network: nn.Module, taps: dict[str, Tap]) -> None:
        super().__init__()
        self.edge_sdk_root = network
        self._taps = taps

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        modules = {tap.module for tap in self._taps.values()}
        results: dict[nn.Module, Tensor] = {}

        def record(module: nn.Module, _: Any, result: Tensor) -> None:
            results[module] = result
            if len(results) == len(modules):
                raise _ReachedError

        hooks = [module.register_forward_hook(record) for module in modules]
        try:
            return tuple(tracing.tensors_in(self.edge_sdk_root(x)))
        except _ReachedError:
            return tuple(
                results[tap.module].index_select(1, torch.tensor(tap.channels)) if tap.channels else results[tap.module]
                for tap in self._taps.values()
            )
        finally:
            for hook in hooks:
                hook.remove()


def private_copy(network: nn.Module) -> nn.Module:
    """The caller's model keeps its mode, precision and device."""
    if isinstance(network, nn.DataParallel | nn.parallel.DistributedDataParallel):
        network = network.module
    if any(kind.__module__ == "ultralytics.engine.model" for kind in type(network).__mro__):
        network = network.get_submodule("model")  # `YOLO(...)` wraps the network
    return copy.deepcopy(network).cpu().float().eval()


def from_module(network: nn.Module, place: object, nms_free: bool, trained_size: int | None = None) -> Source:
    family = describe(network, place, nms_free)
    spec = family.input
    if trained_size:
        side = trained_size + -trained_size % spec.stride
        spec = msgspec.structs.replace(spec, height=side, width=side)
    tapped = _Tapped(network, family.taps).eval()
    run = partial(_run, tapped, family, place)

    def export(height: int, width: int) -> Graph:
        shape = (1, spec.channels, height, width)
        example = np.random.default_rng(0).random(shape, np.float32)
        outputs = run(example)
        require_numbers(outputs, lambda: f"{place}{_first_broken_weight(network)}")
        if family.head:
            _check_decoding(network, family, example, outputs, place)
        return tracing.export(tapped, shape, list(outputs))

    names = names_in_order(getattr(network, "names", None) or (), place) if family.head else ()
    return Source(spec, family.pixel_format, family.head, names, export, run)


def _run(tapped: _Tapped, family: Family, place: object, batch: np.ndarray) -> dict[str, np.ndarray]:
    try:
        with torch.no_grad():
            tensors = tapped(torch.tensor(batch))
    except Exception as error:
        raise EdgeError(
            f"{place}: {tracing.failing_module(tapped.edge_sdk_root, error)}",
            f"it fails on an input of {'x'.join(map(str, batch.shape))} ({first_line(error)})",
            "Give the size that the model takes with --imgsz.",
        ) from error
    if not tensors:
        raise EdgeError(place, "the model returns no tensor", "Return a tensor, or a list or dict of them.")
    names = list(family.taps) or [f"output{index}" for index in range(len(tensors))]
    return {name: tensor.numpy() for name, tensor in zip(names, tensors, strict=True)}


def _first_broken_weight(network: nn.Module) -> str:
    return next((f": {name}" for name, tensor in network.state_dict().items() if tensor.isnan().any()), "")


def _check_decoding(network: Any, family: Family, example: np.ndarray, outputs: Any, place: object) -> None:
    """A customised head may do more to its logits than the stock one. Then cutting there would give wrong boxes."""
    assert family.head
    with torch.no_grad(), _both_heads_as(network, "" if family.head.nms else "one2one_"):
        decoded = tracing.tensors_in(network(torch.tensor(example)))[0].numpy()
    decodes_itself = decoded.ndim == 3 and getattr(getattr(network, "head", None), "decode_in_inference", True)
    if decodes_itself and not decodes_alike(outputs, family.head, decoded):
        raise EdgeError(
            place,
            "its head does not decode boxes and scores as the stock head of its family does",
            "Wrap it in a plain nn.Module, export that to ONNX and convert the file to get raw tensors.",
        )


@contextmanager
def _both_heads_as(network: nn.Module, prefix: str) -> Iterator[None]:
    """Which of its two heads a model decodes depends on the Ultralytics release, so make them the same for a while."""
    branches = ("cv2", "cv3", "one2one_cv2", "one2one_cv3")
    heads = [module for module in network.modules() if all(getattr(module, name, None) for name in branches)]
    saved = [(head, name, getattr(head, name)) for head in heads for name in branches]
    try:
        for head, name, _ in saved:
            setattr(head, name, getattr(head, prefix + name.removeprefix("one2one_")))
        yield
    finally:
        for head, name, branch in saved:
            setattr(head, name, branch)
