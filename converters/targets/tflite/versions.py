"""The version that an operator declares, by which a runtime that is too old for it refuses the file.

The rules are TensorFlow Lite's (`op_version.cc`), for the operators and types that we write.
"""

from collections.abc import Sequence
from typing import Any

from edge_sdk.core.errors import require

_TYPES = require("ai_edge_litert.schema_py_generated", "tflite").TensorType

_IN_INT8 = {
    **dict.fromkeys(("ADD", "MUL", "LOGISTIC", "RELU", "MEAN", "MAX_POOL_2D", "DEQUANTIZE", "DEPTH_TO_SPACE"), 2),
    **dict.fromkeys(("CONCATENATION", "PAD", "SLICE", "STRIDED_SLICE", "TRANSPOSE"), 2),
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D"), 3),
}
_OVER_FOUR_AXES = {"SLICE": 5, "STRIDED_SLICE": 4, "TRANSPOSE": 4, "PAD": 4, "PADV2": 4}
_BROADCAST_OVER_FOUR_AXES = {"DIV": 2, "SUB": 3, "MAXIMUM": 3, "MINIMUM": 3}


def operator_version(code: str, inputs: Sequence[Any], output: Any, options: dict[str, Any]) -> int:
    """`inputs` and `output` are the schema's tensors."""
    first, rank = inputs[0], max(len(tensor.shape) for tensor in inputs)
    is_int8 = first.type == _TYPES.INT8
    if code == "CONV_2D" and first.shape[3] != inputs[1].shape[3]:  # grouped
        return 6
    if code == "TRANSPOSE" and rank > 5:
        return 6
    if rank > 4 and code in _OVER_FOUR_AXES:
        return _OVER_FOUR_AXES[code]
    if rank > 4 and code in _BROADCAST_OVER_FOUR_AXES and first.shape != inputs[1].shape:
        return _BROADCAST_OVER_FOUR_AXES[code]
    if first.type == _TYPES.FLOAT16 or options.get("halfPixelCenters"):
        return 3
    if code == "MUL" and is_int8 and _scale(first) * _scale(inputs[1]) >= _scale(output):
        return 3
    if is_int8:
        return _IN_INT8.get(code, 1)
    return 2 if code == "DEPTHWISE_CONV_2D" and options["dilationHFactor"] * options["dilationWFactor"] > 1 else 1


def _scale(tensor: Any) -> float:
    return tensor.quantization.scale[0]
