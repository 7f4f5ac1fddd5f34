"""The classes and functions that a checkpoint may name with no `--code`. All of them only compute."""

import argparse
import collections
import enum
import re
import types
from functools import reduce
from importlib import import_module
from typing import Any

import torch
from torch import nn

from edge_sdk.converters.loaders.checkpoint.wrappers import WRAPPERS, Wrapper
from edge_sdk.converters.loaders.checkpoint.yolov5_blocks import find_block
from edge_sdk.core.offline import require_ultralytics

# Their modules are rebuilt from saved parts. No constructor is ever called.
_LAYER_LIBRARIES = (
    *("torch.nn.modules.", "torch.ao.nn.qat.", "torch.ao.nn.intrinsic.", "torch.ao.quantization."),
    "torch.ao.nn.quantized.modules.functional_modules.",
    *("edge_sdk.nn.", "ultralytics.nn.modules.", "ultralytics.nn.tasks."),
    *("torchvision.models.", "torchvision.ops.", "torchvision.transforms.", "timm.layers.", "timm.models."),
)
_HELPER_CLASSES = re.compile(
    r"torch\.nn\.utils\.(prune|weight_norm|spectral_norm)\.[A-Z]\w+"
    r"|torchvision\.transforms\.transforms\.(Compose|ToTensor)"
)
_FUNCTIONS = re.compile(
    r"torch\.(nn\.functional|_C\._nn|functional|_C\._?(VariableFunctionsClass|TensorBase))\.(?!from_file)[a-z]\w*"
    r"|torch\._C\._special\.special_\w+|torch\.ao\.quantization\.quantize\._observer_forward(_pre)?_hook"
    r"|timm\.layers\.activations\.[a-z]\w*|_operator\.(i?(add|sub|mul|truediv|pow)|neg|matmul)"
)
_PLAIN_TYPES: dict[str, type] = {
    **{f"builtins.{kind.__name__}": kind for kind in (bool, int, float, str, list, tuple, dict)},
    **{
        f"collections.{kind.__name__}": kind
        for kind in (collections.defaultdict, collections.deque, collections.Counter)
    },
    **{"builtins.long": int, "builtins.unicode": str, "builtins.xrange": range, "builtins.range": range},
    **{"types.SimpleNamespace": types.SimpleNamespace, "argparse.Namespace": argparse.Namespace},
    **{"torch.Tensor": torch.Tensor, "torch.nn.parameter.Parameter": nn.Parameter},
}


def find_trusted(module: str, qualified: str) -> Any:
    path = f"{module}.{qualified}"
    if path in _PLAIN_TYPES:
        return _PLAIN_TYPES[path]
    if path in WRAPPERS:
        return Wrapper
    if _FUNCTIONS.fullmatch(path):
        found = _look_up(module, qualified)
        home = getattr(found, "__module__", None) or "torch"  # a module also holds what it imported
        is_own = home in (module, "torch", "torch._C._nn", "torch.nn.functional")
        return found if callable(found) and is_own else None
    if _HELPER_CLASSES.fullmatch(path):
        found = _look_up(module, qualified)
        return found if isinstance(found, type) and found.__module__ == module else None
    if not path.startswith(_LAYER_LIBRARIES):
        return find_block(path)
    if module.startswith("ultralytics"):
        require_ultralytics()
    found = find_layer(module, qualified)
    return found if found is not None and f"{found.__module__}.".startswith(_LAYER_LIBRARIES) else None


def find_layer(module: str, qualified: str) -> Any:
    """A library's module class, or one of its enums or their members."""
    found = _look_up(module, qualified)
    is_layer = isinstance(found, type) and issubclass(found, nn.Module | enum.Enum)
    return found if is_layer or isinstance(found, enum.Enum) else None


def is_plain_type(kind: Any) -> bool:
    return any(kind is plain for plain in _PLAIN_TYPES.values()) and not issubclass(kind, torch.Tensor)


def _look_up(module: str, qualified: str) -> Any:
    if "__" in module + qualified:
        return None
    try:
        return reduce(getattr, qualified.split("."), import_module(module))
    except (ImportError, AttributeError):
        return None
