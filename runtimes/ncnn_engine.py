"""ncnn, on the CPU or on Vulkan."""

import ctypes
import io
import os
import threading
from collections import Counter
from typing import Any

import numpy as np

from edge_sdk.core.errors import EdgeError, require
from edge_sdk.core.forking import with_working_openmp
from edge_sdk.core.tensors import Tensors
from edge_sdk.runtimes import Model


def _import_ncnn() -> Any:
    """Shorten the time that ncnn's OpenMP threads spin after each layer to a tenth, which is set on loading.

    With the default they starve each other when anything else needs a core, and frames take many times as long.
    """
    if {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys():
        return require("ncnn", "ncnn")
    os.environ["GOMP_SPINCOUNT"] = "30000"
    try:
        return require("ncnn", "ncnn")
    finally:
        del os.environ["GOMP_SPINCOUNT"]


ncnn = _import_ncnn()
_address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Weights(ncnn.DataReader):  # type: ignore[name-defined]
    """ncnn's own `load_model_mem` reports no failure, and would read past the end."""

    def __init__(self, content: bytes) -> None:
        super().__init__()
        self._stream = io.BytesIO(content)

    def read(self, buffer: object, size: int) -> int:
        return self._stream.readinto((ctypes.c_char * size).from_address(_address_in(buffer, None)))


class NcnnEngine:
    DEVICES = ("cpu", "vulkan")

    def __init__(self, model: Model, threads: int, device: str) -> None:
        self.threads = threads
        self.provider = "ncnn CPU"
        self._folder = model.folder
        self._network = model.network
        self._lock = threading.Lock()
        self._pools = (ncnn.PoolAllocator(), ncnn.PoolAllocator())
        self._largest_input = 0
        self._net = ncnn.Net()
        self._net.opt.num_threads = threads
        self._net.opt.use_vulkan_compute = device == "vulkan"
        param, weights = (model.contents[name] for name in model.network.files)
        if device == "vulkan":
            self.provider = f"ncnn Vulkan ({_vulkan_device_name()})"
            # On Vulkan, ncnn does not convert tensors for a layer that is pinned to FP32, so then all of them must be.
            if model.needs_fp32:
                options = self._net.opt
                options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = False
        self._check(self._net.load_param_mem(param), "read the layers")
        self._check(with_working_openmp(lambda: self._net.load_model(_Weights(weights))), "read the weights")
        if device == "vulkan":
            self.provider += self._layers_left_on_cpu()
        for pool in self._pools:
            pool.set_size_compare_ratio(0)

    def run(self, array: np.ndarray) -> Tensors:
        array = np.ascontiguousarray(array)  # a Mat ignores strides
        with self._lock:
            if array.size > self._largest_input:  # the pooled blocks are too small now, and would only pile up
                self._largest_input = array.size
                for pool in self._pools:
                    pool.clear()
            return with_working_openmp(lambda: self._extract(array)) if self.threads > 1 else self._extract(array)

    def _layers_left_on_cpu(self) -> str:
        """Without a word, ncnn gives the CPU each layer that it has no shader for, or even the whole network."""
        on_gpu = Counter(layer.support_vulkan for layer in self._net.layers() if layer.type not in ("Input", "Split"))
        if not (self._net.opt.use_vulkan_compute and on_gpu[True]):
            raise EdgeError(
                "device 'vulkan'",
                f"ncnn {ncnn.__version__} would run this bundle on the CPU instead",
                "For int8, upgrade ncnn or convert with --precision fp16. Otherwise update the driver, or use the CPU.",
            )
        return f" + {on_gpu[False]} on ncnn CPU" if on_gpu[False] else ""

    def _extract(self, array: np.ndarray) -> Tensors:
        """No Mat outlives this call, so none outlives its pool."""
        outputs = {}
        with self._net.create_extractor() as extractor:
            extractor.set_blob_allocator(self._pools[0])
            extractor.set_workspace_allocator(self._pools[1])
            self._check(extractor.input(self._network.input, _to_mat(array)), "take the input")
            for output in self._network.outputs:
                status, mat = extractor.extract(output.name)
                self._check(status, f"compute {output.name}")
                tensor = np.array(mat)
                outputs[output.name] = tensor[None] if tensor.ndim < len(output.shape) else tensor
        return outputs

    def _check(self, status: int, action: str) -> None:
        if status != 0:
            raise EdgeError(
                self._folder,
                f"ncnn {ncnn.__version__} could not {action} (status {status})",
                "Install the ncnn version that edge-inspect shows for this bundle, or convert the model again.",
            )


def _to_mat(array: np.ndarray) -> object:
    if array.dtype != np.uint8:
        return ncnn.Mat(array).clone()  # the plain Mat would only borrow the array's memory
    height, width, channels = array.shape
    kind = ncnn.Mat.PixelType.PIXEL_BGR if channels == 3 else ncnn.Mat.PixelType.PIXEL_GRAY
    return ncnn.Mat.from_pixels(array, kind, width, height)


def _vulkan_device_name() -> str:
    # With no device, ncnn would quietly use the CPU.
    if not hasattr(ncnn, "get_gpu_count") or ncnn.get_gpu_count() == 0:
        raise EdgeError(
            "device 'vulkan'", "ncnn finds no Vulkan device", "Install your GPU's Vulkan driver, or use the CPU."
        )
    return ncnn.get_gpu_info(ncnn.get_default_gpu_index()).device_name()
