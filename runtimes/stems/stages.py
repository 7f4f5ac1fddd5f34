"""What each of the two kernels computes, and the build options and numbers that tell it so."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import ClassVar, get_args
from zipfile import BadZipFile

import numpy as np

from edge_sdk.bundle.manifest import Activation, Layout, Stem
from edge_sdk.core.errors import EdgeError, first_line
from edge_sdk.core.letterbox import Input

LANES = 16  # output channels that a work-item accumulates at once


@dataclass(frozen=True)
class Slices:
    """The four Focus slices of the letterboxed pixels, in YOLOv5's and YOLOX's order, times `gain`."""

    kernel: ClassVar[str] = "focus_slices"

    gain: float = 1.0
    rgb: bool = False
    layout: Layout = "nchw"

    def output_size(self, canvas: tuple[int, int], channels: int) -> tuple[int, int, int]:
        return 4 * channels, canvas[0] // 2, canvas[1] // 2

    def defines(self) -> dict[str, int]:
        return {"RGB": self.rgb}

    def parameters(self) -> np.ndarray:
        return np.array([self.gain], np.float32)


@dataclass(frozen=True, eq=False)
class Convolution:
    """The slices and the convolution after them as one strided convolution of the pixels, then the activation."""

    kernel: ClassVar[str] = "focus_stem"

    weight: np.ndarray  # (out, in, size, size)
    bias: np.ndarray
    stride: int = 2
    padding: int = 2
    activation: Activation = "silu"
    negative_slope: float = 0.0
    layout: Layout = "nchw"

    def output_size(self, canvas: tuple[int, int], channels: int) -> tuple[int, int, int]:
        rows, columns = ((side + 2 * self.padding - self.weight.shape[2]) // self.stride + 1 for side in canvas)
        return len(self.weight), rows, columns

    def defines(self) -> dict[str, int]:
        return {
            "FEATURES": len(self.weight),
            "SIZE": self.weight.shape[2],
            "STRIDE": self.stride,
            "PADDING": self.padding,
            "ACTIVATION": get_args(Activation).index(self.activation),
        }

    def parameters(self) -> np.ndarray:
        """Rows of `LANES` floats: the slope, then for each block of outputs its bias and its (y, in, x) weights."""
        taps = self.weight.transpose(0, 2, 1, 3).reshape(len(self.weight), -1)
        table = np.pad(np.column_stack([self.bias, taps]), ((0, -len(taps) % LANES), (0, 0)))
        blocks = table.reshape(-1, LANES, table.shape[1]).transpose(0, 2, 1)
        return np.concatenate([np.full(LANES, self.negative_slope), blocks.ravel()]).astype(np.float32)


Stage = Slices | Convolution


def build_options(spec: Input, stage: Stage, group: tuple[int, int]) -> tuple[str, ...]:
    defines = {
        "CHANNELS": spec.channels,
        "PAD_VALUE": spec.pad_value,
        "CHANNELS_LAST": stage.layout == "nhwc",
        "GROUP_X": group[0],
        "GROUP_Y": group[1],
        **stage.defines(),
    }
    return tuple(f"-D{name}={int(value)}" for name, value in defines.items())


def can_overflow(weight: np.ndarray, bias: np.ndarray) -> bool:
    """On any picture at all. The kernels store FP16 whatever the bundle's precision."""
    return bool((255 * np.abs(weight).sum(axis=(1, 2, 3)) + np.abs(bias)).max() >= np.finfo(np.float16).max)


def read_convolution(file: Path, content: bytes, stem: Stem, spec: Input) -> Convolution:
    next_step = "Make the bundle again with edge-convert."
    try:
        with np.load(BytesIO(content)) as arrays:
            weight, bias = arrays["weight"], arrays["bias"]
    except (KeyError, TypeError, ValueError, EOFError, BadZipFile) as error:
        raise EdgeError(file, f"the stem's weights cannot be read ({first_line(error)})", next_step) from error
    if weight.ndim != 4 or weight.shape[1:3] != (spec.channels, weight.shape[3]) or bias.shape != weight.shape[:1]:
        cause = f"weights {weight.shape} and bias {bias.shape} do not fit {spec.channels}-channel pixels"
        raise EdgeError(file, cause, next_step)
    if can_overflow(weight, bias):
        raise EdgeError(
            file, "the stem could overflow FP16, in which a GPU stores it", "Run it without the stem option."
        )
    return Convolution(weight, bias, stem.stride, stem.padding, stem.activation, stem.negative_slope, stem.trunk.layout)
