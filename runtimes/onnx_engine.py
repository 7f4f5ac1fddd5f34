"""ONNX Runtime."""

from collections.abc import Callable, Sequence

import numpy as np

from edge_sdk.core.tensors import Tensors
from edge_sdk.runtimes import Model, in_source_layout
from edge_sdk.runtimes.onnx_session import open_session, ort

FULL_RANGE_WEIGHTS = "edge_sdk.full_range_weights"  # a key of the model's metadata
EXACT_INT8_KERNELS = "session.x64quantprecision"  # the session option that such a model needs


class OnnxEngine:
    DEVICES = ("cpu", "cuda", "tensorrt")

    def __init__(self, model: Model, threads: int, device: str) -> None:
        self.threads = threads
        self._network = network = model.network
        self._names = [output.name for output in network.outputs]
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        self._run: Callable[[np.ndarray], Sequence[np.ndarray]]
        if device == "cpu":
            self.provider = "CPUExecutionProvider"
            if FULL_RANGE_WEIGHTS.encode() in model.contents[network.files[0]]:
                # An x86 without VNNI adds pairs of products in 16 bits, where such weights saturate.
                # On it alone, this picks slower kernels that do not.
                options.add_session_config_entry(EXACT_INT8_KERNELS, "1")
            if model.manifest and model.manifest.staged and model.manifest.staged.prototypes:
                # Two sessions with threads take turns on each frame, and one's idle threads would starve the other's.
                options.add_session_config_entry("session.force_spinning_stop", "1")
            session = open_session(model, options, [self.provider], "Upgrade onnxruntime, or convert the model again.")
            self._run = lambda batch: session.run(self._names, {network.input: batch})
        else:
            from edge_sdk.runtimes.onnx_gpu import GpuSession

            gpu = GpuSession(model, options, device)
            self.provider, self._run = gpu.provider, gpu.run

    def run(self, array: np.ndarray) -> Tensors:
        arrays = self._run(np.ascontiguousarray(array)[None])
        return {name: in_source_layout(array, self._network) for name, array in zip(self._names, arrays, strict=True)}
