"""LiteRT (TFLite) with its XNNPACK delegate."""

import threading
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from edge_sdk.decoding import Tensors
from edge_sdk.errors import EdgeError, first_line, require
from edge_sdk.manifest import Network
from edge_sdk.runtimes import in_source_layout

# Older boards have only the discontinued `tflite-runtime`.
_PACKAGE = "tflite_runtime" if find_spec("tflite_runtime") and not find_spec("ai_edge_litert") else "ai_edge_litert"
litert = require(f"{_PACKAGE}.interpreter", "tflite")


class LiteRtEngine:
    DEVICES = ("cpu",)

    def __init__(self, folder: Path, network: Network, threads: int, device: str) -> None:
        self.threads = threads
        self.provider = "LiteRT XNNPACK"
        self._network = network
        self._lock = threading.Lock()
        file = folder / network.files[0]
        try:
            self._interpreter = litert.Interpreter(model_content=file.read_bytes(), num_threads=threads)
        except ValueError as error:
            cause = f"LiteRT cannot load it ({first_line(error)})"
            raise EdgeError(file, cause, "Upgrade ai-edge-litert, or convert the model again.") from error
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._outputs = {detail["name"]: detail["index"] for detail in self._interpreter.get_output_details()}
        self._shape: tuple[int, ...] = ()

    def run(self, array: np.ndarray) -> Tensors:
        batch = np.ascontiguousarray(array)[None]
        with self._lock:
            if batch.shape != self._shape:
                self._interpreter.resize_tensor_input(self._input, batch.shape)
                self._interpreter.allocate_tensors()
                self._shape = batch.shape
            self._interpreter.set_tensor(self._input, batch)
            self._interpreter.invoke()
            return {
                name: in_source_layout(self._interpreter.get_tensor(index), self._network)
                for name, index in self._outputs.items()
            }
