"""A `.pt` or `.pth` file as a source."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from edge_sdk.converters.loaders.checkpoint.revive import plain_data, revive
from edge_sdk.converters.loaders.checkpoint.unpickle import Record, read_checkpoint
from edge_sdk.converters.loaders.checkpoint.user_code import UserCode
from edge_sdk.converters.loaders.checkpoint.yolox_network import YoloX
from edge_sdk.converters.loaders.modules.batch_norms import set_activation, settle_activation
from edge_sdk.converters.loaders.modules.hints import trained_size
from edge_sdk.converters.loaders.modules.source import Origin, from_module
from edge_sdk.converters.source import Choices, Source
from edge_sdk.core.errors import EdgeError

_MODEL_KEYS = ("ema", "model", "net", "state_dict", "model_state_dict")  # trainers ship the averaged weights
_EXTRAS = ("train_args", "opt", "args", "imgsz", "names")
_YOLOX_STEM = "backbone.backbone.stem.conv.conv.weight"


def from_checkpoint(file: Path, code: Path | None, choices: Choices) -> Source:
    content = read_checkpoint(file)
    entries = content if isinstance(content, dict) else {}
    extras = {key: plain_data(entries[key], file) for key in _EXTRAS if key in entries}
    origin = Origin(file, trained_size(extras), extras.get("names"), is_rebuilt=True)
    stored = _stored_model(entries, file) or content
    if _is_module(stored):
        choices.refuse_activation(file)
        user_code = UserCode(code) if code else None
        return from_module(revive(stored, file, user_code), replace(origin, code=user_code), choices)
    if isinstance(stored, Record) and stored.is_call:
        cause = f"its model is made by {stored.path}, and a checkpoint may not run code"
        raise EdgeError(file, cause, "Load it in Python, and pass it to edge_sdk.convert.")
    if not (isinstance(stored, dict) and any(isinstance(value, Tensor) for value in stored.values())):
        raise EdgeError(file, "the checkpoint holds no model", "Give the file that training wrote, such as best.pt.")
    weights = {re.sub(r"^(module\.|_orig_mod\.)+", "", str(key)): value for key, value in stored.items()}
    network = _from_weights(weights, file)
    activation, *reasons = (choices.activation,) if choices.activation else settle_activation(network, file)
    set_activation(network, activation)
    source = from_module(network, origin, choices)
    return replace(source, assumptions=(*source.assumptions, *reasons))


def _is_module(value: Any) -> bool:
    """torch.compile's wrapper is saved as a call with the model as its argument."""
    return isinstance(value, Record) and (value.is_module or any(map(_is_module, value.arguments[:1])))


def _stored_model(entries: dict[Any, Any], file: Path) -> Any:
    """A whole model under a usual key, else the only one that there is, else weights."""
    modules = {key: value for key, value in entries.items() if _is_module(value) and "loss" not in value.path.lower()}
    usual = [key for key in _MODEL_KEYS if key in modules]
    if not usual and len(modules) > 1:
        cause = f"it holds several models: {', '.join(map(str, modules))}"
        raise EdgeError(file, cause, 'Save the one to convert by itself, or under "model".')
    if modules:
        return modules[usual[0] if usual else next(iter(modules))]
    return next((entries[key] for key in _MODEL_KEYS if entries.get(key)), None)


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
