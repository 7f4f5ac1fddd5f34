"""The stem on an NVIDIA GPU, through CuPy, which compiles the kernel with NVRTC and caches it."""

from pathlib import Path

import numpy as np

from edge_sdk.core.errors import EdgeError, first_line, require
from edge_sdk.core.letterbox import Input
from edge_sdk.runtimes.stems.gpu import GpuStem, Launch, widen
from edge_sdk.runtimes.stems.stages import Stage, build_options

SOURCE = Path(__file__).with_name("focus.cu")


class CudaStem(GpuStem):
    group = (32, 8)  # a warp wide
    max_side = 16384  # keeps a frame's byte offsets within an int
    driver_errors = (RuntimeError, MemoryError)  # the bases of CuPy's runtime, driver and allocation errors

    def __init__(self, spec: Input, stage: Stage) -> None:
        super().__init__(spec, stage)
        self._cupy = cupy = require("cupy", "cuda")
        try:
            name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
        except RuntimeError as error:
            cause = f"there is no usable NVIDIA GPU ({first_line(error)})"
            raise EdgeError("stem 'cuda'", cause, "Install NVIDIA's driver, or run without the stem option.") from error
        self.provider = f"CUDA GPU ({name})"
        options = build_options(spec, stage, self.group)
        try:
            self._kernel = cupy.RawKernel(SOURCE.read_text(encoding="utf-8"), stage.kernel, options)
            self._kernel.compile()
            # A stream of its own does not wait for a network that runs on the same GPU.
            self._stream = cupy.cuda.Stream(non_blocking=True)
            with self._stream:
                self._parameters = cupy.asarray(stage.parameters())
        except Exception as error:  # CuPy's compiler and library-loading errors share no narrower base
            cause = f"the stem's kernel cannot be built ({first_line(error)})"
            raise EdgeError(self.provider, cause, "Install the CuPy package for your CUDA version.") from error

    def upload(self, launch: Launch) -> None:
        with self._stream:
            self._planes = [self._cupy.asarray(plane, order="C") for plane in launch.planes]
        self._stream.synchronize()

    def compute(self, launch: Launch) -> None:
        with self._stream:
            self._output = self._cupy.empty(launch.shape, np.float16)
            memory = (self._planes[0], self._planes[-1], self._parameters, self._output)
            self._kernel(launch.groups(self.group), self.group, (*memory, *launch.scalars))
        self._stream.synchronize()

    def download(self, launch: Launch) -> np.ndarray:
        return widen(self._output.get(stream=self._stream))
