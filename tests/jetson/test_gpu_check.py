"""ONNX Runtime really runs the check's model. Only its list of providers is faked."""

import onnxruntime as ort
import pytest

from edge_sdk.jetson import gpu_check

pytestmark = pytest.mark.skipif("CUDAExecutionProvider" in ort.get_available_providers(), reason="needs the CPU build")


def test_a_provider_that_works_passes():
    assert gpu_check.fault("CPUExecutionProvider") is None


def test_a_provider_that_is_listed_but_cannot_run_fails(tmp_path, monkeypatch, capsys):
    listing = "import onnxruntime; onnxruntime.get_available_providers = lambda: ['CUDAExecutionProvider']"
    (tmp_path / "sitecustomize.py").write_text(listing)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    assert gpu_check.main() == 1
    cuda, tensorrt = capsys.readouterr().out.splitlines()
    assert "cuda: DOES NOT WORK" in cuda and "code for this GPU" in cuda
    assert "tensorrt: DOES NOT WORK" in tensorrt and "built without it" in tensorrt
