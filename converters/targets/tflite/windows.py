"""Convolution and pooling, whose padding TFLite states only as SAME or VALID."""

from typing import Any

import numpy as np

from edge_sdk.converters.graph import Node, Shape
from edge_sdk.converters.targets.base import unsupported
from edge_sdk.converters.targets.tflite.flatbuffer import Quantization, schema
from edge_sdk.converters.targets.tflite.tensors import NHWC, Tensors


def convolution(tensors: Tensors, node: Node) -> None:
    depthwise = node["group"] > 1 and node["weight"].shape[1] == 1
    axes = (1, 2, 3, 0) if depthwise else (0, 2, 3, 1)
    file = tensors.file
    if int8 := tensors.plan.convs.get(node.name):
        weight = file.constant(int8.weight.transpose(axes), Quantization(int8.weight_scale, axis=axes.index(0)))
        bias = file.constant(int8.integer_bias, Quantization(int8.weight_scale * int8.input_scale))
    else:
        stored = tensors.plan.stored_weight(node, node["weight"]).transpose(axes)
        weight, bias = file.constant(stored), file.constant(node["bias"])
        if stored.dtype == np.float16:
            weight = file.operator("DEQUANTIZE", [weight], tensors.new(stored.shape))
    span = tuple((size - 1) * gap + 1 for size, gap in zip(node["weight"].shape[2:], node["dilations"], strict=True))
    source, options = _padded(tensors, node, span, node["pads"])
    options |= {"dilationHFactor": node["dilations"][0], "dilationWFactor": node["dilations"][1]}
    if depthwise:
        options["depthMultiplier"] = len(node["weight"]) // node["group"]
    code, kind = ("DEPTHWISE_CONV_2D", "DepthwiseConv2D") if depthwise else ("CONV_2D", "Conv2D")
    tensors.write(node, code, [source, weight, bias], NHWC, (kind, options))


def pool(tensors: Tensors, node: Node) -> None:
    if "dilations" in node.attrs or len(kernel := node["kernel_shape"]) != 2:
        raise unsupported(node, "TFLite", "of that form")
    pads = list(node["pads"])
    if node.get("ceil_mode"):
        before, after = (tensors.graph.shape(name)[2:] for name in (node.inputs[0], node.name))
        pads[2:] = (max((after[i] - 1) * node["strides"][i] + kernel[i] - before[i] - pads[i], 0) for i in (0, 1))
    source, options = _padded(tensors, node, kernel, tuple(pads))
    options |= {"filterHeight": kernel[0], "filterWidth": kernel[1]}
    tensors.write(
        node, "MAX_POOL_2D" if node.op == "MaxPool" else "AVERAGE_POOL_2D", [source], NHWC, ("Pool2D", options)
    )


def _padded(tensors: Tensors, node: Node, span: Shape, pads: Shape) -> tuple[int, dict[str, Any]]:
    source = tensors.read(node, NHWC)
    batch, height, width, channels = tensors.shape(node.inputs[0], NHWC)
    strides = node["strides"]
    options = {"strideH": strides[0], "strideW": strides[1], "padding": schema.Padding.VALID}
    if not any(pads):
        return source, options
    # With a stride, SAME depends on the size. It is taken only for sizes that the stride divides, as free ones are.
    totals = [max(size - step, 0) for size, step in zip(span, strides, strict=True)]
    same = (*(total // 2 for total in totals), *(total - total // 2 for total in totals))
    if pads == same and height % strides[0] == width % strides[1] == 0:
        return source, options | {"padding": schema.Padding.SAME}
    if node.op == "AveragePool":
        raise unsupported(node, "TFLite", "that leaves uneven padding out of its count")

    top, left, bottom, right = pads
    encoding = tensors.encoding(node, node.inputs[0])
    inputs = [source, tensors.file.integers([[0, 0], [top, bottom], [left, right], [0, 0]])]
    if node.op == "MaxPool" and not tensors.graph.producer(node.inputs[0], "Relu"):  # zero might win the maximum
        inputs.append(tensors.file.constant(np.asarray([-60000], np.float32)))
    padded = tensors.new((batch, height + top + bottom, width + left + right, channels), encoding)
    return tensors.file.operator("PAD" if len(inputs) == 2 else "PADV2", inputs, padded), options
