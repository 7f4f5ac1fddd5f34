import shutil
import sys

import pytest

from edge_sdk.runtimes.stems.cuda import CudaStem
from tests.conftest import skip_unless_ci
from tests.runtimes.stems.fake_cupy import fake_cupy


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
