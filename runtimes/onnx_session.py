"""Opening a model in ONNX Runtime, on any device."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edge_sdk.core.errors import EdgeError, first_line, require

ort = require("onnxruntime", "onnx")


def open_session(file: Path, options: Any, providers: Sequence[Any], next_step: str) -> Any:
    try:
        # With fallback on, a provider that fails is replaced by the CPU.
        return ort.InferenceSession(file, options, providers=providers, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        cause = f"ONNX Runtime {ort.__version__} cannot load it ({first_line(error)})"
        raise EdgeError(file, cause, next_step) from error
