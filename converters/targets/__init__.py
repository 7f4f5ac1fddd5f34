"""A new target is one module that defines a `Target`, and one row here."""

from importlib import import_module
from typing import TYPE_CHECKING

from edge_sdk.core.errors import EdgeError

if TYPE_CHECKING:
    from edge_sdk.converters.targets.base import Target

# The module's name, and the name of the target in it.
TARGETS = {
    "ncnn": ("ncnn", "NCNN"),
    "tflite": ("tflite", "TFLITE"),
    "onnx": ("onnx", "ONNX"),
    "qnn": ("onnx", "QNN"),
    "tensorrt": ("onnx", "TENSORRT"),
}


def get_target(name: str) -> "Target":
    if name not in TARGETS:
        raise EdgeError(f"target {name!r}", "there is no such target", f"Choose one of {', '.join(TARGETS)}.")
    module, attribute = TARGETS[name]
    return getattr(import_module(f"{__name__}.{module}"), attribute)
