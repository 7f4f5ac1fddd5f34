"""An `nn.Module` that we may change, as a source."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from edge_sdk.converters.graph import Graph
from edge_sdk.converters.loaders.checkpoint.parts import CHANGED_CLASS, check_parts
from edge_sdk.converters.loaders.checkpoint.unknown import is_unknown, refusing_unknowns
from edge_sdk.converters.loaders.checkpoint.user_code import UserCode
from edge_sdk.converters.loaders.families.base import ASK_FOR_TENSORS, Reading, Tap
from edge_sdk.converters.loaders.families.preprocessing import LOGITS, not_a_classifier
from edge_sdk.converters.loaders.modules import tracing
from edge_sdk.converters.loaders.modules.batch_norms import first_layer
from edge_sdk.converters.loaders.modules.head_check import compare_head
from edge_sdk.converters.loaders.modules.hints import trained_size
from edge_sdk.converters.loaders.modules.logits import find_logits
from edge_sdk.converters.loaders.modules.readings import read_module
from edge_sdk.converters.loaders.modules.training_aids import settle_training_aids
from edge_sdk.converters.loaders.pixel_evidence import settle_pixels
from edge_sdk.converters.source import Choices, Source, require_numbers
from edge_sdk.core.errors import EdgeError, first_line
from edge_sdk.core.letterbox import Input
from edge_sdk.core.tensors import Tensors
from edge_sdk.datasets.names import names_in_order
from edge_sdk.tasks.classify import Classify
from edge_sdk.tasks.raw import Raw


@dataclass(frozen=True)
class Origin:
    """Where a network came from, and what was kept beside it."""

    place: object
    size: int | None = None
    names: Any = None
    is_rebuilt: bool = False  # from a file, so its classes may not be those that it was trained with
    code: UserCode | None = None


class _ModelFailsError(EdgeError):
    pass


class _ReachedError(Exception):
    """Every tap has fired, so the model's own decoding need not run."""


class _Tapped(nn.Module):
    """Returns the tapped tensors, or with no taps all that the model returns."""

    def __init__(self, network: nn.Module, taps: dict[str, Tap]) -> None:
        super().__init__()
        self.edge_sdk_root = network
        self._taps = taps

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        modules = {tap.source for tap in self._taps.values()}
        results: dict[nn.Module, Tensor] = {}

        def record(module: nn.Module, _: Any, result: Tensor) -> None:
            results[module] = result
            if len(results) == len(modules):
                raise _ReachedError

        hooks = [module.register_forward_hook(record) for module in modules]
        try:
            returned = tracing.tensors_in(self.edge_sdk_root(x))
            return () if modules else tuple(returned)
        except _ReachedError:
            return tuple(
                results[tap.source].index_select(1, torch.tensor(tap.channels)) if tap.channels else results[tap.source]
                for tap in self._taps.values()
            )
        finally:
            for hook in hooks:
                hook.remove()


class _UpToLogits(nn.Module):
    def __init__(self, network: nn.Module, place: object) -> None:
        super().__init__()
        self.edge_sdk_root = network
        self._place = place

    def forward(self, x: Tensor) -> tuple[Tensor]:
        logits = find_logits(self.edge_sdk_root, x)
        if logits is None:
            raise not_a_classifier(self._place)
        return (logits.tensor,)


class _Model:
    """A network with one reading of its head."""

    def __init__(self, network: nn.Module, reading: Reading, origin: Origin) -> None:
        self.network, self.reading, self._origin = network, reading, origin
        classifies = isinstance(reading.task, Classify)
        self._tapped = _UpToLogits(network, origin.place) if classifies else _Tapped(network, reading.taps)
        self._names = [LOGITS] if classifies else list(reading.taps)
        self._tapped.training = False

    def run(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        tensors, taps = self._guarding(self._tapped, batch), self.reading.taps
        if taps and not tensors:
            return {}  # the model does not run this head
        if not tensors:
            advice = "Return a tensor, or a list or dict of them."
            raise EdgeError(self._origin.place, "the model returns no tensor", advice)
        names = self._names or [f"output{index}" for index in range(len(tensors))]
        return {name: tensor.numpy() for name, tensor in zip(names, tensors, strict=True)}

    def _guarding(self, forward: Any, batch: np.ndarray) -> Any:
        try:
            with torch.no_grad(), refusing_unknowns():
                return forward(torch.tensor(batch))
        except EdgeError:
            raise
        except Exception as error:
            place = f"{self._origin.place}: {tracing.failing_module(self.network, error)}"
            if isinstance(error, AttributeError | NameError) and self._origin.is_rebuilt:
                raise EdgeError(
                    place, f"it does not fit the class of that name ({first_line(error)})", CHANGED_CLASS
                ) from error
            cause = f"it fails on an input of {'x'.join(map(str, batch.shape))} ({first_line(error)})"
            raise _ModelFailsError(place, cause, "Give the size that the model takes with --imgsz.") from error

    def check(self, height: int, width: int) -> tuple[Tensors, str | None]:
        """The outputs on a test pattern, and for a detector what `compare_head` finds."""
        origin, task = self._origin, self.reading.task
        example = np.random.default_rng(0).random((1, self.reading.input.channels, height, width), np.float32)
        outputs = self.run(example)
        require_numbers(outputs, lambda: f"{origin.place}{_first_broken_weight(self.network)}")
        if origin.is_rebuilt:
            check_parts(self.network, partial(self._guarding, self.network, example), origin.place, origin.code)
        compare = partial(compare_head, self.network, task, outputs) if task.head and outputs else None
        return outputs, self._guarding(compare, example) if compare else None

    def export(self, height: int, width: int) -> Graph:
        outputs, verdict = self.check(height, width)
        if self.reading.task.head and verdict is None:
            raise _odd_head(self._origin.place)
        with refusing_unknowns():
            return tracing.export(self._tapped, (1, self.reading.input.channels, height, width), list(outputs))


def from_module(network: nn.Module, origin: Origin, choices: Choices) -> Source:
    running = origin.code.running if origin.code else nullcontext
    if origin.is_rebuilt:
        tracing.run_within(network, running)
    with refusing_unknowns(), running():
        roundings = settle_training_aids(network)
        models = [_Model(network, reading, origin) for reading in read_module(network, choices, origin.place)]
        model = models[0]
        spec, head = _at_size(model.reading.input, origin.size or trained_size(vars(network))), model.reading.task.head
        model = _own_head(models, spec, origin.place) if head else model
        pixels, assumptions = choices.pixels, list(model.reading.assumptions)
        if pixels is None:
            pixels, reason = settle_pixels(
                first_layer(network, spec, head is not None), model.reading.pixels, origin.place
            )
            assumptions.insert(0, reason)
        own_names = None if isinstance(model.reading.task, Raw) else getattr(network, "names", None)
        stored = next((names for names in (own_names, origin.names) if not is_unknown(names) and names), ())
        names = names_in_order(stored, origin.place) or model.reading.names
    if roundings:
        observing = " although their observers were on" * any(rounding.was_observing for rounding in roundings)
        noise = "so it is verified only to within its own rounding noise"
        assumptions.append(f"Its fake quantizers keep their saved scales{observing}. They round, {noise}.")
    source = Source(spec, pixels, model.reading.task, names, model.export, model.run, assumptions=tuple(assumptions))
    return replace(source, rounds=bool(roundings), likely_names=model.reading.likely_names)


def _at_size(spec: Input, size: int | None) -> Input:
    side = size and size + -size % spec.stride
    return msgspec.structs.replace(spec, height=side, width=side) if side else spec


def _own_head(models: list[_Model], spec: Input, place: object) -> _Model:
    """The reading of the head that gives what the model's own forward does."""
    for side in (4 * spec.stride, spec.height):  # some models take only the size that they were trained at
        with suppress(_ModelFailsError):
            for model in models:
                if verdict := model.check(side, side)[1]:
                    model.reading = model.reading.undecoded() if verdict == "raw" else model.reading
                    return model
            raise _odd_head(place)
    return models[0]  # it is checked at the size that it is exported at


def _odd_head(place: object) -> EdgeError:
    return EdgeError(
        place,
        "its head does not decode its outputs as the stock head of its family does",
        ASK_FOR_TENSORS,
    )


def _first_broken_weight(network: nn.Module) -> str:
    tensors = (*network.named_parameters(), *network.named_buffers())
    return next((f": {name}" for name, tensor in tensors if tensor.isnan().any()), "")
