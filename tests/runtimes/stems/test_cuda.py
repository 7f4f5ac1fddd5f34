"""What can be known without a GPU. `python -m benchmarks.focus_kernels --cuda` checks the rest."""

import ctypes
import sys
from importlib import metadata

import pytest

from benchmarks.focus_kernels import random_frame
from edge_sdk import EdgeError
from edge_sdk.runtimes.stems import cuda
from edge_sdk.runtimes.stems.stages import build_options
from tests.conftest import skip_unless_ci
from tests.runtimes.stems.cases import CORNER, SLICES, SPEC, STEM, VARIANTS, assert_matches
from tests.runtimes.stems.fake_cupy import fake_cupy


@pytest.fixture(scope="module")
def nvrtc():
    """NVRTC 12, since 13 has dropped the older Jetsons."""
    try:
        folder = metadata.distribution("nvidia-cuda-nvrtc-cu12").locate_file("nvidia/cuda_nvrtc/lib")
    except metadata.PackageNotFoundError:
        skip_unless_ci("needs nvidia-cuda-nvrtc-cu12")
    return ctypes.CDLL(str(folder / "libnvrtc.so.12"))


def compile_cubin(nvrtc, options):
    program, size = ctypes.c_void_p(), ctypes.c_size_t()

    def fetch(kind):
        getattr(nvrtc, f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
        content = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{kind}")(program, content)
        return content.raw

    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), cuda.SOURCE.read_bytes(), b"focus.cu", 0, None, None) == 0
    status = nvrtc.nvrtcCompileProgram(
        program, len(options), (ctypes.c_char_p * len(options))(*map(str.encode, options))
    )
    assert status == 0, fetch("ProgramLog").decode()
    cubin = fetch("CUBIN")
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return cubin


@pytest.mark.parametrize("architecture", ["sm_53", "sm_72", "sm_87"])
def test_compiles_for_each_jetson(nvrtc, architecture):
    for spec, stage in [(SPEC, STEM), *VARIANTS.values()]:
        options = [f"-arch={architecture}", "--std=c++11", *build_options(spec, stage, cuda.CudaStem.group)]
        cubin = compile_cubin(nvrtc, options)
        assert cubin.startswith(b"\x7fELF")
        assert f".text.{stage.kernel}\0".encode() in cubin


@pytest.mark.usefixtures("cuda_on_cpu")
def test_shared_memory_has_no_race_and_one_would_be_noticed(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", fake_cupy(tmp_path, "thread"))
    assert_matches(cuda.CudaStem(CORNER, STEM), random_frame(37, 53))

    broken = tmp_path / "broken.cu"
    broken.write_text(cuda.SOURCE.read_text().replace("__syncthreads();", ""))
    monkeypatch.setattr(cuda, "SOURCE", broken)
    with pytest.raises(AssertionError, match="data race"):
        cuda.CudaStem(CORNER, STEM)(random_frame(37, 53))


def test_no_cupy_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(EdgeError, match=r"\[cuda\]"):
        cuda.CudaStem(SPEC, SLICES)


def test_no_gpu_is_said_plainly(tmp_path, monkeypatch):
    def no_driver(index):
        raise RuntimeError("cudaErrorInsufficientDriver: CUDA driver version is insufficient for CUDA runtime version")

    cupy = fake_cupy(tmp_path)
    cupy.cuda.runtime.getDeviceProperties = no_driver
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    with pytest.raises(EdgeError, match="no usable NVIDIA GPU"):
        cuda.CudaStem(SPEC, SLICES)
