"""What a loader gives the converter: a network, and a description of its input and head."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge_sdk.converters.graph import Graph
from edge_sdk.converters.pixel_formats import PixelFormat
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.letterbox import MAX_INPUT_SIDE, Input
from edge_sdk.core.tensors import Tensors
from edge_sdk.tasks import Task
from edge_sdk.tasks.head import Head


@dataclass(frozen=True)
class Choices:
    """The options that tell a loader what the file cannot."""

    nms_free: bool = False
    pixels: PixelFormat | None = None
    activation: str | None = None
    task: str | None = None

    def refuse_activation(self, place: object) -> None:
        if self.activation:
            advice = "Leave out --activation: it is for YOLOX's weights."
            raise EdgeError(place, "the model has its own activations", advice)


@dataclass(frozen=True)
class Source:
    input: Input  # at the size that the model was trained or exported for
    pixel_format: PixelFormat
    task: Task
    names: tuple[str, ...]  # empty if the model carries none
    export: Callable[[int, int], Graph]  # for a height and width; it ends at the head's logits
    run: Callable[[np.ndarray], Tensors]  # the untouched model on a batch, with the same outputs as the graph
    resizable: bool = True  # False: `export` and `run` work at `input`'s size alone
    assumptions: tuple[str, ...] = ()  # a sentence for each point that the file left open, with the evidence
    rounds: bool = False  # it has fake quantizers, so the least change to a sum can move its outputs by whole steps
    likely_names: tuple[str, ...] = ()  # ImageNet's, for a model that has as many classes

    @property
    def head(self) -> Head | None:
        return self.task.head


def require_numbers(outputs: Tensors, find_place: Callable[[], object]) -> None:
    if not all(np.isfinite(tensor).all() for tensor in outputs.values()):
        cause = "the model itself gives NaN or infinity, as it does when training has diverged"
        raise EdgeError(find_place(), cause, "Give an earlier checkpoint.")


def require_size_within_limit(height: int, width: int, next_step: str) -> None:
    if max(height, width) > MAX_INPUT_SIDE:
        raise EdgeError(
            "the model", f"its input is {height}x{width}, and the limit is {MAX_INPUT_SIDE} a side", next_step
        )
