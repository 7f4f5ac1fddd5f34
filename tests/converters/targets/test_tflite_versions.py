"""The expected versions are those of TensorFlow Lite's `op_version.cc`."""

import pytest
from ai_edge_litert import schema_py_generated as schema
from torch import nn

from edge_sdk.converters.plan import Plan
from edge_sdk.converters.targets.base import Job
from edge_sdk.converters.targets.tflite import TFLITE
from tests.blocks import FIXED, FREE, layer
from tests.graphs import after_conv, optimised

NAMES = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}


def versions(file):
    codes = schema.ModelT.InitFromPackedBuf(file.read_bytes(), 0).operatorCodes
    return {(NAMES[code.builtinCode], code.version) for code in codes}


def test_int8_and_fp16_operators(demo_bundle):
    found = versions(demo_bundle("tflite", "int8") / "model.tflite")
    second = {(name, 2) for name in ("ADD", "MUL", "LOGISTIC", "CONCATENATION", "PAD", "MAX_POOL_2D", "DEQUANTIZE")}
    assert found >= {("CONV_2D", 1), ("CONV_2D", 3), ("DEQUANTIZE", 3), ("QUANTIZE", 1), *second}


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        (FREE["grouped"], ("CONV_2D", 6)),
        (FREE["depthwise x2"], ("DEPTHWISE_CONV_2D", 1)),
        (layer(nn.Conv2d(8, 8, 3, dilation=2, groups=8)), ("DEPTHWISE_CONV_2D", 2)),
        (FIXED["bilinear"], ("RESIZE_BILINEAR", 3)),
        (FIXED["bilinear aligned"], ("RESIZE_BILINEAR", 1)),
        (after_conv(lambda m, x: x.view(1, 2, 4, 12, 20)[..., 1:5].exp()), ("SLICE", 5)),
    ],
)
def test_float_operators(block, expected, tmp_path):
    TFLITE.lower(Job(TFLITE.prepare(optimised(block)), Plan(), tmp_path / "model", free_size=False))
    assert expected in versions(tmp_path / "model.tflite")
