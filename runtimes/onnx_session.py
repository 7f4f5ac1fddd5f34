"""Opening a model in ONNX Runtime, on any device, and seeing what it runs."""

import json
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from edge_sdk.core.errors import EdgeError, first_line, require
from edge_sdk.runtimes import Model

ort = require("onnxruntime", "onnx")
Node = tuple[str, str]  # an operator, and the provider that ran it


def open_session(model: Model, options: Any, providers: Sequence[Any], next_step: str) -> Any:
    name = model.network.files[0]
    try:
        # With fallback on, a provider that fails is replaced by the CPU.
        return ort.InferenceSession(model.contents[name], options, providers=providers, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        cause = f"ONNX Runtime {ort.__version__} cannot load it ({first_line(error)})"
        raise EdgeError(model.folder / name, cause, next_step) from error


def profile(open_with: Callable[[Any], Any], options: Any, use: Callable[[Any], Any]) -> tuple[Any, list[Node]]:
    """Open a session and `use` it. Gives that result, and the nodes that ran, which only a profile tells."""
    with tempfile.TemporaryDirectory(prefix="edge-sdk-") as scratch:
        options.enable_profiling, options.profile_file_prefix = True, str(Path(scratch, "profile"))
        session = open_with(options)
        try:
            result = use(session)
        finally:
            file = Path(session.end_profiling())
        events = [event.get("args", {}) for event in json.loads(file.read_text(encoding="utf-8"))]
    return result, [(event["op_name"], event["provider"]) for event in events if "provider" in event]
