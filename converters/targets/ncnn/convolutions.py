"""Convolutions as ncnn layers."""

from typing import Any

import numpy as np

from edge_sdk.converters.graph import Node
from edge_sdk.converters.targets.ncnn.writer import FEATURE_MASK, NO_WINOGRAD, Writer, floats, tagged

_INT8_SCALES, _GROUPS, _ACTIVATION, _ACTIVATION_PARAMS = 8, 7, 9, 10


def convolution(writer: Writer, node: Node) -> None:
    activation = fused_activation(writer, node)
    params = _geometry(node) | (_activation_params(activation) if activation else {})
    blob = activation.name if activation else node.name
    kind = "Convolution" if node["group"] == 1 else "ConvolutionDepthWise"
    fits = [
        writer.plan.gelus[reader.name]
        for reader in writer.graph.consumers(node.name)
        if reader.name in writer.plan.gelus
    ]
    gain = fits[0].gain if fits else np.ones(1, np.float32)
    int8 = writer.plan.convs.get(node.name)
    if int8 is None:
        if node.inputs[0] in writer.image_tensors:
            params[FEATURE_MASK] = NO_WINOGRAD  # in ARM's FP16 it loses the small differences between 0-255 pixels
        weights = tagged(writer.plan.stored_weight(node, node["weight"] * gain[:, None, None, None])) + floats(
            node["bias"] * gain
        )
        writer.add(node, kind, params, weights, blob=blob)
        return
    # A convolution quantizes its input with a single scale. A Quantize layer before it does the same work with one
    # for each channel, and does it once for all readers.
    quantized = f"{node.inputs[0]}_int8"
    if not writer.has(quantized):
        writer.add(node, "Quantize", {0: int8.input_scale.size}, floats(1 / int8.input_scale), blob=quantized)
    weights = tagged(int8.weight) + floats(int8.bias * gain, 1 / (int8.weight_scale * gain), 1)
    writer.add(node, kind, params | {_INT8_SCALES: 2}, weights, [quantized], blob)


def deconvolution(writer: Writer, node: Node) -> None:
    groups, (inputs, outputs, *kernel) = node["group"], node["weight"].shape
    weight = node["weight"].reshape(groups, inputs // groups, outputs, *kernel).swapaxes(1, 2)
    params = _geometry(node) | {19: node["output_padding"][0], 18: node["output_padding"][1]}
    kind = "Deconvolution" if groups == 1 else "DeconvolutionDepthWise"
    writer.add(
        node, kind, params, tagged(writer.plan.stored_weight(node, np.ascontiguousarray(weight))) + floats(node["bias"])
    )


def fused_activation(writer: Writer, conv: Node) -> Node | None:
    """The activation after a convolution, if ncnn can apply it in the same layer. It cannot for SiLU."""
    readers = writer.graph.consumers(conv.name)
    private = writer.graph.private_producer(conv.name)
    return readers[0] if private and _activation_params(readers[0]) else None


def _activation_params(node: Node) -> dict[int, Any]:
    if node.op == "Relu":
        return {_ACTIVATION: 1}
    if node.op == "LeakyRelu":
        return {_ACTIVATION: 2, _ACTIVATION_PARAMS: [float(node.get("alpha", 0.01))]}
    if node.op == "HardSwish":
        return {_ACTIVATION: 6, _ACTIVATION_PARAMS: [1 / 6, 0.5]}
    return {}


def _geometry(node: Node) -> dict[int, Any]:
    top, left, bottom, right = node["pads"]
    params = {0: len(node["bias"]), 5: 1, 6: node["weight"].size, 4: left, 14: top, 15: right, 16: bottom}
    for key, (rows, columns) in ((1, node["weight"].shape[2:]), (2, node["dilations"]), (3, node["strides"])):
        params |= {key: columns, key + 10: rows}
    return params | ({_GROUPS: node["group"]} if node["group"] > 1 else {})
