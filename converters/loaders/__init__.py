"""From a file or a live module to a `Source`."""

import os
from pathlib import Path
from typing import Any

from edge_sdk.converters.pixel_formats import parse_pixels
from edge_sdk.converters.source import Choices, Source
from edge_sdk.core.errors import EdgeError, require

MAX_MODEL_BYTES = 2 * 1024**3  # also the most that one ONNX file can hold


def load_source(
    model: Any,
    code: Path | None = None,
    nms_free: bool = False,
    pixels: str | None = None,
    activation: str | None = None,
    task: str | None = None,
) -> Source:
    choices = Choices(nms_free, parse_pixels(pixels) if pixels else None, activation, task)
    is_file = isinstance(model, str | os.PathLike)
    place = model if is_file else type(model).__name__
    if not is_file or Path(model).suffix.lower() == ".onnx":
        choices.refuse_activation(place)
    source = _from_file(Path(model), code, choices) if is_file else _from_object(model, choices)
    if nms_free and (source.head is None or source.head.nms):
        raise EdgeError(place, "the model has no one-to-one head", "Leave out --nms-free.")
    return source


def _from_object(model: Any, choices: Choices) -> Source:
    if not isinstance(model, require("torch", "convert").nn.Module):
        raise EdgeError("model", f"{type(model).__name__} is not a model", "Give a file's path or an nn.Module.")
    from edge_sdk.converters.loaders.live_module import from_live_module

    return from_live_module(model, choices)


def _from_file(file: Path, code: Path | None, choices: Choices) -> Source:
    if not file.is_file():
        raise EdgeError(file, "there is no such file", "Give a .pt, .pth or .onnx file.")
    if file.stat().st_size > MAX_MODEL_BYTES:
        raise EdgeError(file, "the file is larger than the limit of 2 GiB", "Save the model without its optimizer.")
    with file.open("rb") as stream:
        if stream.read(24).startswith(b"version https://git-lfs"):
            raise EdgeError(file, "this is a Git LFS pointer, not the model", "Run `git lfs pull`.")
    if file.suffix.lower() == ".onnx":
        from edge_sdk.converters.loaders.onnx_file import from_onnx_file

        return from_onnx_file(file, choices)
    require("torch", "convert")
    from edge_sdk.converters.loaders.checkpoint_file import from_checkpoint

    return from_checkpoint(file, code, choices)
