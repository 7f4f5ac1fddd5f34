"""ONNX Runtime's CUDA and TensorRT providers. Left alone, they give way to the CPU without an error."""

import threading
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from edge_sdk.bundle.manifest import Manifest
from edge_sdk.core.errors import EdgeError, first_line
from edge_sdk.runtimes import Model
from edge_sdk.runtimes.onnx_session import open_session, ort, profile
from edge_sdk.runtimes.tensorrt_cache import engine_cache

CUDA, TENSORRT = "CUDAExecutionProvider", "TensorrtExecutionProvider"
_INSTALL = (
    "On a Jetson, run jetson/setup.sh. Elsewhere, uninstall onnxruntime, then install onnxruntime-gpu and the CUDA, "
    "cuDNN and TensorRT versions that it names."
)


class GpuSession:
    """Keeps its input and outputs in the same GPU buffers from frame to frame."""

    def __init__(self, model: Model, options: Any, device: str) -> None:
        assert model.manifest
        self._manifest = model.manifest
        self._place = f"device {device!r}"
        self._wanted = TENSORRT if device == "tensorrt" else CUDA
        self._network = model.network
        self._lock = threading.Lock()
        self._input: Any = None
        if self._wanted not in ort.get_available_providers():
            raise EdgeError(self._place, f"this build of ONNX Runtime has no {self._wanted}", _INSTALL)
        if self._wanted == CUDA:
            self.provider = self._start(model, options, [CUDA])
            return
        _check_fit_for_tensorrt(model.folder, model.manifest)
        precisions = {"trt_fp16_enable": not model.needs_fp32, "trt_int8_enable": model.manifest.precision == "int8"}
        with engine_cache(model.contents[model.network.files[0]], precisions) as cache:
            settings = {**precisions, "trt_engine_cache_enable": True, "trt_engine_cache_path": str(cache)}
            self.provider = self._start(model, options, [(TENSORRT, settings), CUDA])

    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        with self._lock:
            try:
                if self._input is None or tuple(self._input.shape()) != batch.shape:
                    self._bind(batch)
                self._input.update_inplace(batch)
                self._binding.synchronize_inputs()
                self._session.run_with_iobinding(self._binding)
                self._binding.synchronize_outputs()
                return self._binding.copy_outputs_to_cpu()
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                cause = f"{self._wanted} could not run the network ({first_line(error)})"
                raise EdgeError(self._place, cause, "Check the free memory, or use another device.") from error

    def _bind(self, batch: np.ndarray) -> None:
        self._binding = self._session.io_binding()
        self._input = ort.OrtValue.ortvalue_from_shape_and_type(batch.shape, batch.dtype.type, "cuda", 0)
        self._binding.bind_ortvalue_input(self._network.input, self._input)
        for output in self._network.outputs:
            self._binding.bind_output(output.name, "cuda", 0)  # the first run allocates it, and later runs reuse it

    def _start(self, model: Model, options: Any, providers: list[Any]) -> str:
        """Open the session, run a blank input, and name the providers that did the work."""
        _, work = profile(lambda traced: open_session(model, traced, providers, _INSTALL), options, self._adopt)
        nodes = Counter(provider for operator, provider in work if not operator.startswith("Memcpy"))
        if not nodes.pop(self._wanted, 0):
            next_step = "Convert the model with --target tensorrt, or use another device."
            file = model.folder / model.network.files[0]
            raise EdgeError(self._place, f"{self._wanted} accepted no part of {file}", next_step)
        return self._wanted + "".join(f" + {count} on {provider}" for provider, count in nodes.items())

    def _adopt(self, session: Any) -> None:
        if self._wanted not in session.get_providers():
            raise EdgeError(self._place, f"{self._wanted} did not start: it lacks a GPU or a library", _INSTALL)
        self._session = session
        self.run(_blank_input(session.get_inputs()[0], self._manifest))


def _check_fit_for_tensorrt(folder: Path, manifest: Manifest) -> None:
    next_step = "Convert the model with --target tensorrt, or use --device cuda."
    if not manifest.input.fixed:
        raise EdgeError(folder, "its input size is free, and TensorRT would build an engine for each size", next_step)
    if manifest.precision == "int8" and manifest.target != "tensorrt":
        raise EdgeError(folder, f"TensorRT cannot run int8 that was made for {manifest.target}", next_step)


def _blank_input(declared: Any, manifest: Manifest) -> np.ndarray:
    """Zeros at full size: pixels, or the features that a trunk takes."""
    pixels = declared.type == "tensor(uint8)"
    shrink = manifest.stem.stride if manifest.stem and not pixels else 1
    free_sides = iter((manifest.input.height // shrink, manifest.input.width // shrink))
    shape = [side if isinstance(side, int) else next(free_sides) for side in declared.shape[1:]]
    return np.zeros([1, *shape], np.uint8 if pixels else np.float32)
