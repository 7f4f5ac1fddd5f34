"""Turning a checkpoint's inert records into modules, from classes that are trusted or that the user supplied."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from torch import nn
from torch.nn import functional

from edge_sdk.converters.loaders.families import refuse_other_tasks
from edge_sdk.converters.loaders.parts import check_parts
from edge_sdk.converters.loaders.unpickle import Record
from edge_sdk.converters.loaders.user_code import load_classes
from edge_sdk.converters.loaders.yolov5_blocks import find_block
from edge_sdk.errors import EdgeError, require

# Layers from these libraries only compute. Their constructors are never called.
_LAYER_LIBRARIES = (
    "torch.nn.modules.",
    "edge_sdk.nn.",
    "ultralytics.nn.modules.",
    "ultralytics.nn.tasks.",
    "torchvision.models.",
    "torchvision.ops.",
    "timm.layers.",
    "timm.models.",
)
_FUNCTION_LIBRARIES = ("torch.nn.functional", "torch._C._nn")
_TRAINING_ONLY = ("criterion",)


def revive(root: Record, file: Path, code: Path | None) -> nn.Module:
    records = list(_records(root, set()))
    module_paths = {record.path for record in records if record.is_module}
    refuse_other_tasks(module_paths, file)
    wanted = {record.path for record in records if not record.path.startswith(("torch.", "builtins."))}
    supplied = load_classes(code, wanted) if code else {}
    classes = {path: supplied.get(path) or _stock_class(path) for path in module_paths}
    if missing := sorted(path for path, found in classes.items() if found is None):
        raise EdgeError(
            file,
            f"the model uses classes that are not defined here: {', '.join(missing)}",
            "Give the Python file or folder that defines them with --code.",
        )
    network = _Builder({**supplied, **classes}).build(root).float().eval()
    check_parts(network, file, set(supplied.values()))
    return network


def _records(value: Any, seen: set[int]) -> Iterator[Record]:
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, Record):
        yield value
        yield from _records(value.state, seen)
    elif isinstance(value, dict | list | tuple):
        items = [item for key, item in value.items() if key not in _TRAINING_ONLY] if isinstance(value, dict) else value
        for item in items:
            yield from _records(item, seen)


def _stock_class(path: str) -> type | None:
    if not path.startswith(_LAYER_LIBRARIES):
        return find_block(path)
    module, _, name = path.rpartition(".")
    if module.startswith("ultralytics"):
        require("ultralytics", "all")
    try:
        found = getattr(import_module(module), name, None) if "__" not in module else None
    except ImportError:
        return None
    is_layer = isinstance(found, type) and issubclass(found, nn.Module)
    return found if is_layer and f"{found.__module__}.".startswith(_LAYER_LIBRARIES) else None


class _Builder:
    def __init__(self, classes: dict[str, Any]) -> None:
        self._classes = classes
        self._built: dict[int, Any] = {}

    def build(self, value: Any) -> Any:
        if isinstance(value, dict):
            return type(value)((key, self.build(item)) for key, item in value.items() if key not in _TRAINING_ONLY)
        if type(value) in (list, tuple):
            return type(value)(map(self.build, value))
        if isinstance(value, type) and issubclass(value, Record):
            return _layer_function(value.path)
        if not isinstance(value, Record):
            return value
        if id(value) not in self._built:
            self._build_object(value)
        return self._built[id(value)]

    def _build_object(self, record: Record) -> None:
        kind = self._classes.get(record.path)
        if kind is None or not isinstance(record.state, dict):
            self._built[id(record)] = self._forward_variant(record) or record
            return
        built = self._built[id(record)] = object.__new__(kind)
        # Hooks would be code that the file chose, and so would attributes that hide a method.
        state = {
            key: self.build(item)
            for key, item in record.state.items()
            if key == "forward" or not ("hook" in str(key) or callable(getattr(nn.Module, str(key), None)))
        }
        if not isinstance(built, nn.Module):
            vars(built).update(state)
            return
        if not getattr(state.get("forward"), "__name__", "").startswith("forward"):
            state.pop("forward", None)
        nn.Module.__init__(built)
        if type(built).__module__ == nn.ReLU.__module__:
            state.setdefault("inplace", False)  # activations saved by old PyTorch lack it
        built.__setstate__(state)

    def _forward_variant(self, record: Record) -> Any:
        """A fused block is saved with `forward` pointing at another of its own methods."""
        if record.path != "builtins.getattr" or len(record.arguments) != 2:
            return None
        owner, name = record.arguments
        return getattr(self._built.get(id(owner)), name, None) if str(name).startswith("forward") else None


def _layer_function(path: str) -> Any:
    """Blocks may keep a function such as `F.relu` as an attribute."""
    module, _, name = path.rpartition(".")
    function = getattr(functional, name, None)
    trusted = module in _FUNCTION_LIBRARIES and getattr(function, "__module__", "") in _FUNCTION_LIBRARIES
    return function if trusted and not name.startswith("_") else None
