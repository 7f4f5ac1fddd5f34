from pathlib import Path

import pytest

from tests.conftest import skip_unless_ci


@pytest.fixture(scope="module", params=["ncnn", "onnx", "tflite"])
def target(request):
    return request.param


@pytest.fixture
def vulkan(monkeypatch):
    """Child processes get a software driver."""
    driver = next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"), None)
    if driver is None:
        skip_unless_ci("needs Mesa's software Vulkan driver (mesa-vulkan-drivers)")
    monkeypatch.setenv("VK_ICD_FILENAMES", str(driver))
