"""Opening a model in ONNX Runtime, on any device."""

from collections.abc import Sequence
from typing import Any

from edge_sdk.core.errors import EdgeError, first_line, require
from edge_sdk.runtimes import Model

ort = require("onnxruntime", "onnx")


def open_session(model: Model, options: Any, providers: Sequence[Any], next_step: str) -> Any:
    name = model.network.files[0]
    try:
        # With fallback on, a provider that fails is replaced by the CPU.
        return ort.InferenceSession(model.contents[name], options, providers=providers, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        cause = f"ONNX Runtime {ort.__version__} cannot load it ({first_line(error)})"
        raise EdgeError(model.folder / name, cause, next_step) from error
