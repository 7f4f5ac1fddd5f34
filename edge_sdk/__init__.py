"""Convert a PyTorch vision model for a phone, a Jetson or a Pi, and run it there without PyTorch."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.offline import switch_off_onnxruntime_telemetry

if TYPE_CHECKING:
    from edge_sdk.converters.api import convert
    from edge_sdk.core.results import Detections, Ranking
    from edge_sdk.inference.detector import Detector
    from edge_sdk.inference.loading import load

switch_off_onnxruntime_telemetry()

# In a checkout, which Python prefers to an installed copy when started there, three subpackages lie beside this one.
if (Path(__file__).parents[1] / "runtimes" / "ncnn_engine.py").is_file():
    __path__.append(str(Path(__file__).parents[1]))

__all__ = ["Detections", "Detector", "EdgeError", "Ranking", "convert", "load"]

_HOMES = {
    "convert": "converters.api",
    "load": "inference.loading",
    "Detector": "inference.detector",
    "Detections": "core.results",
    "Ranking": "core.results",
}


def __getattr__(name: str) -> Any:
    # Importing on first use keeps NumPy and OpenCV out of `--help`, and torch out of the runtime.
    if name in _HOMES:
        return getattr(import_module(f"edge_sdk.{_HOMES[name]}"), name)
    if name in ("nn", "jetson", "video"):
        return import_module(f"edge_sdk.{name}")
    raise AttributeError(f"module 'edge_sdk' has no attribute {name!r}")
