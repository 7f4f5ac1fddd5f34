"""ONNX Runtime."""

from pathlib import Path

import numpy as np

from edge_sdk.decoding import Tensors
from edge_sdk.errors import EdgeError, first_line, require
from edge_sdk.manifest import Network
from edge_sdk.runtimes import in_source_layout

ort = require("onnxruntime", "onnx")


class OnnxEngine:
    DEVICES = ("cpu",)

    def __init__(self, folder: Path, network: Network, threads: int, device: str) -> None:
        self.threads = threads
        self.provider = "CPUExecutionProvider"
        self._network = network
        self._names = [output.name for output in network.outputs]
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        file = folder / network.files[0]
        try:
            self._session = ort.InferenceSession(file, options, providers=[self.provider])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            cause = f"ONNX Runtime {ort.__version__} cannot load it ({first_line(error)})"
            raise EdgeError(file, cause, "Upgrade onnxruntime, or convert the model again.") from error

    def run(self, array: np.ndarray) -> Tensors:
        arrays = self._session.run(self._names, {self._network.input: np.ascontiguousarray(array)[None]})
        return {name: in_source_layout(array, self._network) for name, array in zip(self._names, arrays, strict=True)}
