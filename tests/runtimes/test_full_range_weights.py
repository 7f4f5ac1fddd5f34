"""Int8 weights that use their whole range, on an x86 that adds pairs of products in 16 bits."""

import platform
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

from tests.conftest import skip_unless_ci

MODEL = """
<ir_version: 8, opset_import: ["" : 13]>
sums (uint8[1, 16, 4, 4] pixels) => (float[1, 16, 4, 4] total)
<float one = {1}, float step = {4096}, uint8 zero = {0}, int8 weight_zero = {0}> {
    x = DequantizeLinear(pixels, one, zero)
    w = DequantizeLinear(weight, one, weight_zero)
    y = Conv(x, w)
    stored = QuantizeLinear(y, step, zero)
    total = DequantizeLinear(stored, step, zero)
}
"""
PROGRAM = """
import pathlib, sys, numpy
from edge_sdk.bundle.manifest import Network, Output
from edge_sdk.runtimes import Model, open_engine
for name in sys.argv[2:]:
    network = Network(files=(name,), input="pixels", outputs=(Output("total", (1, 16, 4, 4)),), layout="nchw")
    engine = open_engine("onnxruntime", Model.read(pathlib.Path(sys.argv[1]), network), threads=1)
    print(engine.run(numpy.full((16, 4, 4), 255, "u1"))["total"].mean())
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 saturates")
def test_a_marked_model_does_not_saturate_without_vnni(tmp_path):
    if not shutil.which("qemu-x86_64"):
        skip_unless_ci("needs qemu-user, to stand in for an older processor")
    model = onnx.parser.parse_model(MODEL)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full((16, 16, 1, 1), 127, np.int8), "weight"))
    onnx.save(model, tmp_path / "plain.onnx")
    onnx.helper.set_model_props(model, {"edge_sdk.full_range_weights": "1"})
    onnx.save(model, tmp_path / "marked.onnx")
    command = ["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", PROGRAM, tmp_path, "plain.onnx", "marked.onnx"]
    plain, marked = map(float, subprocess.check_output(command).split())
    assert marked == pytest.approx(16 * 127 * 255, abs=4096 / 2)
    assert plain == pytest.approx(8 * 32767, abs=4096 / 2)  # other models keep the fast kernels
