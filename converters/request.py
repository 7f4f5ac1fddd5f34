"""The options of one conversion, once they are checked."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_sdk.bundle.manifest import Precision

# As YOLOX and its forks name them: PyTorch's layer, and its arguments.
YOLOX_ACTIVATIONS: dict[str, tuple[Any, ...]] = {
    "silu": ("SiLU",),
    "relu": ("ReLU",),
    "lrelu": ("LeakyReLU", 0.1),
    "hswish": ("Hardswish",),
    "mish": ("Mish",),
}


@dataclass(frozen=True)
class Request:
    model: Any
    source_name: str
    target: str
    calib: Path | None
    output: Path
    output_was_chosen: bool
    precision: Precision
    max_drop: float
    imgsz: int | str | tuple[int, int] | None
    nms_free: bool
    focus: str | None
    code: Path | None
    names: tuple[str, ...] | None
    pixels: str | None
    activation: str | None
    task: str | None
