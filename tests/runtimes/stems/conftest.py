import shutil
import sys

import pytest

from edge_sdk import EdgeError
from edge_sdk.runtimes.stems.cuda import CudaStem
from tests.conftest import skip_unless_ci
from tests.runtimes.stems.fake_cupy import fake_cupy


@pytest.fixture(scope="session")
def cache_home(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def opencl(cache_home, monkeypatch):
    """The OpenCL module, with a device to run on and a cache that is not the user's."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_home))
    try:
        from edge_sdk.runtimes.stems import opencl

        opencl.find_device()
    except EdgeError:
        skip_unless_ci("needs pyopencl and an OpenCL driver such as pocl-opencl-icd")
    return opencl


@pytest.fixture
def cuda_on_cpu(tmp_path, monkeypatch):
    if not shutil.which("g++"):
        skip_unless_ci("needs g++")
    monkeypatch.setitem(sys.modules, "cupy", fake_cupy(tmp_path))
    return CudaStem


@pytest.fixture(params=["opencl", "cuda_on_cpu"])
def make_stem(request):
    backend = request.getfixturevalue(request.param)
    if request.param == "cuda_on_cpu":
        return backend
    return lambda spec, stage: backend.OpenClStem(spec, stage, groups=((16, 8),))
