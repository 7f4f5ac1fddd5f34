"""What a loader gives the converter: a network, and a description of its input and head."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge_sdk.converters.graph import Graph
from edge_sdk.converters.graph.to_onnx import as_batch
from edge_sdk.decoding import Tensors
from edge_sdk.errors import EdgeError
from edge_sdk.manifest import MAX_INPUT_SIDE, Head, Input


@dataclass(frozen=True)
class PixelFormat:
    """What the source model expects: (pixel - mean) / deviation, in its own channel order."""

    rgb: bool
    mean: tuple[float, ...] = (0,)
    deviation: tuple[float, ...] = (1,)

    def order(self, channels: int) -> tuple[int, ...]:
        return (2, 1, 0) if self.rgb and channels == 3 else tuple(range(channels))

    def affine(self, channels: int) -> tuple[np.ndarray, np.ndarray]:
        scale = 1 / np.resize(np.asarray(self.deviation, np.float32), channels)
        return scale, -np.resize(np.asarray(self.mean, np.float32), channels) * scale

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        channels = pixels.shape[2]
        scale, shift = self.affine(channels)
        return as_batch(pixels[..., self.order(channels)] * scale + shift)


PIXEL_FORMATS = {
    "rgb01": PixelFormat(rgb=True, deviation=(255,)),
    "bgr255": PixelFormat(rgb=False),
    "imagenet": PixelFormat(rgb=True, mean=(123.675, 116.28, 103.53), deviation=(58.395, 57.12, 57.375)),
}


@dataclass(frozen=True)
class Source:
    input: Input  # at the size that the model was trained or exported for
    pixel_format: PixelFormat
    head: Head | None
    names: tuple[str, ...]  # empty if the model carries none
    export: Callable[[int, int], Graph]  # for a height and width; it ends at the head's logits
    run: Callable[[np.ndarray], Tensors]  # the untouched model on a batch, with the same outputs as the graph
    resizable: bool = True  # False: `export` and `run` work at `input`'s size alone
    assumptions: tuple[str, ...] = ()  # a sentence for each point that the file left open, with the evidence


def require_numbers(outputs: Tensors, find_place: Callable[[], object]) -> None:
    if not all(np.isfinite(tensor).all() for tensor in outputs.values()):
        cause = "the model itself gives NaN or infinity, as it does when training has diverged"
        raise EdgeError(find_place(), cause, "Give an earlier checkpoint.")


def require_size_within_limit(height: int, width: int, next_step: str) -> None:
    if max(height, width) > MAX_INPUT_SIDE:
        raise EdgeError(
            "the model", f"its input is {height}x{width}, and the limit is {MAX_INPUT_SIDE} a side", next_step
        )
