"""LiteRT (TFLite) with its XNNPACK delegate."""

import threading
from importlib.util import find_spec
from typing import Any

import numpy as np

from edge_sdk.core.errors import EdgeError, first_line, require
from edge_sdk.core.tensors import Tensors
from edge_sdk.runtimes import Model, in_source_layout

# Older boards have only the discontinued `tflite-runtime`.
_PACKAGE = "tflite_runtime" if find_spec("tflite_runtime") and not find_spec("ai_edge_litert") else "ai_edge_litert"
litert = require(f"{_PACKAGE}.interpreter", "tflite")

# A change of shape costs about a tenth of a frame, so each of the latest few keeps an interpreter.
_KEPT_SHAPES = 6


class LiteRtEngine:
    DEVICES = ("cpu",)

    def __init__(self, model: Model, threads: int, device: str) -> None:
        self.threads = threads
        self.provider = "LiteRT XNNPACK"
        self._network = model.network
        self._lock = threading.Lock()
        self._file = model.folder / model.network.files[0]
        self._content = model.contents[self._file.name]
        first = self._new_interpreter()
        self._input = first.get_input_details()[0]["index"]
        self._outputs = {detail["name"]: detail["index"] for detail in first.get_output_details()}
        self._by_shape: dict[tuple[int, ...], Any] = {(): first}  # the least recently used first

    def run(self, array: np.ndarray) -> Tensors:
        batch = np.ascontiguousarray(array)[None]
        with self._lock:
            interpreter = self._by_shape.pop(batch.shape, None) or self._resized(batch.shape)
            self._by_shape[batch.shape] = interpreter
            interpreter.set_tensor(self._input, batch)
            interpreter.invoke()
            return {
                name: in_source_layout(interpreter.get_tensor(index), self._network)
                for name, index in self._outputs.items()
            }

    def _resized(self, shape: tuple[int, ...]) -> Any:
        reuse = () in self._by_shape or len(self._by_shape) == _KEPT_SHAPES
        interpreter = self._by_shape.pop(next(iter(self._by_shape))) if reuse else self._new_interpreter()
        interpreter.resize_tensor_input(self._input, shape)
        interpreter.allocate_tensors()
        return interpreter

    def _new_interpreter(self) -> Any:
        try:
            return litert.Interpreter(model_content=self._content, num_threads=self.threads)
        except ValueError as error:
            cause = f"LiteRT cannot load it ({first_line(error)})"
            raise EdgeError(self._file, cause, "Upgrade ai-edge-litert, or convert the model again.") from error
