"""`qnn` bundles, on Qualcomm's own compiler and emulator for the NPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from torch import nn

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.converters.plan import Plan
from edge_sdk.converters.quantization.quantizer import Quantizer
from edge_sdk.converters.quantization.statistics import collect
from edge_sdk.converters.targets.base import Job
from edge_sdk.converters.targets.onnx import QNN
from edge_sdk.core.tensors import worst_error
from edge_sdk.runtimes import Model, open_engine
from tests.conftest import skip_unless_ci
from tests.graphs import after_conv, optimised, overflowing_model, random_pixels

WITH_FP16, WITHOUT_FP16 = "57", "70"  # Qualcomm's numbers for the Snapdragon 8 Gen 3 and 7+ Gen 3
INT8_NOISE = 0.05  # the NPU rounds otherwise than the CPU; a wrong layer gives 0.3 and more
PIXELS = random_pixels((16, 24))


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A float layer between int8 ones, and a skip connection across it."""
    convs = {name: nn.Conv2d(8, 8, 3, padding=1) for name in "abc"}
    model = after_conv(lambda m, x: m.c(m.b(y := m.a(x).relu()).tanh()) + y, **convs)
    graph = QNN.prepare(optimised(model, PIXELS.shape[:2]))
    quantizer = Quantizer(graph, collect(graph, [PIXELS]), QNN.scheme, Plan(half=True), None)
    plan = quantizer.plan([node for node in graph.nodes if node.module in ("1.a", "1.c")])
    job = Job(graph, plan, tmp_path_factory.mktemp("qnn") / "model", free_size=False, keep_layout=True)
    network = QNN.lower(job)
    assert QNN.finish(job) == []
    return job.path.parent, open_engine("onnxruntime", Model.read(job.path.parent, network)).run(PIXELS)


@pytest.fixture
def run_on_npu(tmp_path):
    if not (package := os.environ.get("EDGE_QNN")):
        skip_unless_ci("needs EDGE_QNN: a folder with the onnxruntime-qnn package, as .ci/run installs")

    def run(soc, *files):
        inputs, outputs = tmp_path / "inputs.npz", tmp_path / "outputs.npz"
        np.savez(inputs, pixels=PIXELS[None])
        command = [sys.executable, Path(__file__).with_name("run_on_npu.py"), soc, inputs, outputs, *files]
        subprocess.run(command, env={**os.environ, "PYTHONPATH": package}, check=True)
        return np.load(outputs)

    return run


def test_an_npu_with_fp16_runs_the_whole_model(mixed, run_on_npu):
    folder, expected = mixed
    assert worst_error(expected, run_on_npu(WITH_FP16, folder / "model.onnx")) < INT8_NOISE


def test_an_npu_without_fp16_runs_the_parts(mixed, run_on_npu):
    folder, expected = mixed
    parts = sorted(folder.glob("part-*"))
    assert [part.stem[-3:] for part in parts] == ["cpu", "npu", "cpu", "npu", "cpu"]
    assert worst_error(expected, run_on_npu(WITHOUT_FP16, *parts)) < INT8_NOISE
    with pytest.raises(subprocess.CalledProcessError):
        run_on_npu(WITHOUT_FP16, folder / "model.onnx")


def test_weights_use_all_eight_bits_and_the_file_says_so(mixed):
    model = onnx.load(mixed[0] / "model.onnx")
    weights = [array for array in map(numpy_helper.to_array, model.graph.initializer) if array.ndim == 4]
    peaks = [np.abs(weight).max(axis=(1, 2, 3)) for weight in weights if weight.dtype == np.int8]
    assert np.array_equal(peaks, np.full((2, 8), 127))
    assert [(entry.key, entry.value) for entry in model.metadata_props] == [("edge_sdk.full_range_weights", "1")]


@pytest.mark.parametrize(("precision", "place"), [("fp16", "module 2"), ("fp32", "--precision fp32")])
def test_what_needs_fp32_is_refused(precision, place, tmp_path):
    with pytest.raises(EdgeError, match=f"^{place}: .*NPU has no FP32.*--target onnx"):
        edge_sdk.convert(overflowing_model(), "qnn", output=tmp_path / "bundle", imgsz=32, precision=precision)
