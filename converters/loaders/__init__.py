"""From a file or a live module to a `Source`."""

import os
from pathlib import Path
from typing import Any

from edge_sdk.converters.source import Source
from edge_sdk.errors import EdgeError, require

MAX_MODEL_BYTES = 2 * 1024**3  # also the most that one ONNX file can hold


def load_source(model: Any, code: Path | None = None, nms_free: bool = False) -> Source:
    is_file = isinstance(model, str | os.PathLike)
    source = _from_file(Path(model), code, nms_free) if is_file else _from_object(model, nms_free)
    if nms_free and (source.head is None or source.head.nms):
        place = model if is_file else type(model).__name__
        raise EdgeError(place, "the model has no one-to-one head", "Leave out --nms-free.")
    return source


def _from_object(model: Any, nms_free: bool) -> Source:
    if not isinstance(model, require("torch", "convert").nn.Module):
        raise EdgeError("model", f"{type(model).__name__} is not a model", "Give a file's path or an nn.Module.")
    from edge_sdk.converters.loaders.torch_module import from_module, private_copy

    return from_module(private_copy(model), type(model).__name__, nms_free)


def _from_file(file: Path, code: Path | None, nms_free: bool) -> Source:
    if not file.is_file():
        raise EdgeError(file, "there is no such file", "Give a .pt, .pth or .onnx file.")
    if file.stat().st_size > MAX_MODEL_BYTES:
        raise EdgeError(file, "the file is larger than the limit of 2 GiB", "Save the model without its optimizer.")
    with file.open("rb") as stream:
        if stream.read(24).startswith(b"version https://git-lfs"):
            raise EdgeError(file, "this is a Git LFS pointer, not the model", "Run `git lfs pull`.")
    if file.suffix.lower() == ".onnx":
        from edge_sdk.converters.loaders.onnx_file import from_onnx_file

        return from_onnx_file(file)
    require("torch", "convert")
    from edge_sdk.converters.loaders.checkpoint import from_checkpoint

    return from_checkpoint(file, code, nms_free)
