"""Stands in for CuPy and a GPU: the real CUDA source runs on CPU threads, under a sanitizer."""

import subprocess
from contextlib import nullcontext
from pathlib import Path
from tempfile import mkdtemp
from types import SimpleNamespace

import numpy as np


class DeviceArray:
    def __init__(self, array):
        self.array = array

    def get(self, stream):
        return self.array.copy()


class Stream(nullcontext):
    def __init__(self, non_blocking):
        super().__init__()

    def synchronize(self):
        """Launches have ended by the time they return."""


def fake_cupy(folder, sanitizers="address,undefined"):
    class RawKernel:
        def __init__(self, code, name, options):
            self.program = Path(mkdtemp(dir=folder), name)
            self.source = self.program.with_suffix(".cu")
            self.source.write_text(code)
            self.options = (*options, f"-DKERNEL={name}", f'-DSOURCE="{self.source}"')

        def compile(self):
            flags = ["-std=c++20", "-pthread", f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all"]
            harness = Path(__file__).with_name("cuda_on_cpu.cpp")
            subprocess.run(["g++", *flags, *self.options, harness, "-o", self.program], check=True)

        def __call__(self, grid, block, args):
            assert {f"-DGROUP_X={block[0]}", f"-DGROUP_Y={block[1]}"} <= set(self.options)
            arrays = [argument.array for argument in args[:4]]
            # Like CuPy, pass memory as it lies and scalars at their own width.
            parts = [np.array(grid, np.int32)]
            for array in arrays:
                parts += [np.int32(array.nbytes), array.ravel("K")]
            message = b"".join(part.tobytes() for part in (*parts, *args[4:]))
            result = subprocess.run([self.program], input=message, capture_output=True)
            assert result.returncode == 0, result.stderr.decode()
            arrays[3].flat = np.frombuffer(result.stdout, np.float16)

    runtime = SimpleNamespace(getDeviceProperties=lambda index: {"name": b"CPU threads"})
    return SimpleNamespace(
        RawKernel=RawKernel,
        cuda=SimpleNamespace(Stream=Stream, runtime=runtime),
        asarray=lambda array, order="K": DeviceArray(np.array(array, order=order)),
        empty=lambda shape, dtype: DeviceArray(np.full(shape, np.nan, dtype)),
    )
