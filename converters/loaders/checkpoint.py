"""A `.pt` or `.pth` file as a source."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from edge_sdk.converters.loaders.revive import revive
from edge_sdk.converters.loaders.torch_module import from_module
from edge_sdk.converters.loaders.unpickle import Record, read_checkpoint
from edge_sdk.converters.loaders.yolox_network import YoloX
from edge_sdk.converters.source import Source
from edge_sdk.datasets.names import names_in_order
from edge_sdk.errors import EdgeError

_MODEL_KEYS = ("ema", "model", "state_dict", "model_state_dict")  # trainers evaluate and ship the averaged weights
_YOLOX_STEM = "backbone.backbone.stem.conv.conv.weight"


def from_checkpoint(file: Path, code: Path | None, nms_free: bool) -> Source:
    content = read_checkpoint(file)
    extras = content if isinstance(content, dict) else {}
    stored = next((extras[key] for key in _MODEL_KEYS if extras.get(key)), content)
    if isinstance(stored, Record) and stored.is_module:
        network = revive(_unwrapped(stored), file, code)
    elif isinstance(stored, dict) and any(isinstance(value, Tensor) for value in stored.values()):
        network = _from_weights({str(key).removeprefix("module."): value for key, value in stored.items()}, file)
    else:
        raise EdgeError(file, "the checkpoint holds no model", "Give the file that training wrote, such as best.pt.")
    source = from_module(network, file, nms_free, _trained_size(extras))
    return replace(source, names=source.names or names_in_order(extras.get("names", ()), file))


def _unwrapped(record: Record) -> Record:
    """Training on several GPUs wraps the model."""
    return record.state["_modules"].get("module", record) if record.path.startswith("torch.nn.parallel.") else record


def _trained_size(extras: dict[str, Any]) -> int | None:
    for options in (extras.get("train_args"), extras.get("opt"), extras):
        size = options.get("imgsz") if isinstance(options, dict) else None
        sides: Any = size if isinstance(size, list | tuple) else [size]
        if sides and all(isinstance(side, int) and side > 0 for side in sides):
            return max(sides)  # as the trainers do
    return None


def _from_weights(weights: dict[str, Tensor], file: Path) -> nn.Module:
    if _YOLOX_STEM not in weights or "head.cls_preds.0.weight" not in weights:
        raise EdgeError(
            file,
            "this is a bare state dict: it holds weights but not the architecture",
            "Build the model in Python, load the weights, and pass it to edge_sdk.convert.",
        )
    classes, head_width = weights["head.cls_preds.0.weight"].shape[:2]
    blocks = {match[1] for key in weights if (match := re.match(r"backbone\.backbone\.dark2\.1\.m\.(\d+)", key))}
    depthwise = any(".dconv." in key for key in weights)
    network = YoloX(classes, len(weights[_YOLOX_STEM]), len(blocks), depthwise, head_width)

    def shapes(state: dict[str, Tensor]) -> set[tuple[str, Any]]:
        return {(key, getattr(value, "shape", None)) for key, value in state.items() if "num_batches" not in key}

    if odd := sorted({key for key, _ in shapes(weights) ^ shapes(network.state_dict())}):
        raise EdgeError(
            file,
            f"the weights do not fit a stock YOLOX: {len(odd)} are extra, missing or resized, such as {odd[0]}",
            "Build the model with your own YOLOX code, and pass it to edge_sdk.convert.",
        )
    network.load_state_dict(weights, strict=False)
    return network.eval()
