"""Upsampling and striding, rewritten as ops that are cheaper or that every engine has."""

import numpy as np

from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.graph.expansions import conv
from edge_sdk.converters.graph.normalise import OPEN_END
from edge_sdk.converters.passes.channels import dense_weight


def interpolation(node: Node) -> tuple[str | None, bool]:
    """A resize's mode and `align_corners`, as PyTorch means them. The mode is None for any other sampling."""
    mode, grid = node.get("mode", "nearest"), node.get("coordinate_transformation_mode", "half_pixel")
    if mode == "nearest":
        return mode if (grid, node.get("nearest_mode")) == ("asymmetric", "floor") else None, False
    return mode if grid in ("half_pixel", "pytorch_half_pixel", "align_corners") else None, grid == "align_corners"


def repeat_factor(node: Node) -> int:
    """How often a nearest-neighbour resize repeats each pixel along both axes; 0 for any other node."""
    if node.op != "Resize" or interpolation(node)[0] != "nearest" or "scales" not in node.attrs:
        return 0
    factor = int(node["scales"][-1])
    return factor if node["scales"] == (1, 1, factor, factor) else 0


def standard_depth_to_space(graph: Graph, node: Node) -> Node | None:
    """`pixel_shuffle` orders channels otherwise than TFLite can. The reordering usually folds into a convolution."""
    if node.op != "DepthToSpace" or node.get("mode") != "CRD":
        return None
    order = np.arange(graph.shape(node.inputs[0])[1]).reshape(-1, node["blocksize"] ** 2).T.ravel()
    return node.edited(node.derive("Channels", node.inputs[0], indices=tuple(order.tolist())), mode="DCR")


def convolve_before_upsampling(graph: Graph, node: Node) -> Node | None:
    """conv1x1(concat(upsample(a), b)) = upsample(conv(a)) + conv(b), so `a`'s share is done on fewer pixels."""
    joined = graph.producer(node.inputs[0], "Concat") if is_pointwise(node) else None
    if (
        not joined
        or joined["axis"] != 1
        or len(joined.inputs) != 2
        or not all(map(is_pointwise, graph.consumers(joined.name)))
    ):
        return None
    weights = np.split(node["weight"], [graph.shape(joined.inputs[0])[1]], axis=1)
    for side, name in enumerate(joined.inputs):
        upsample = graph.private_producer(name, "Resize")
        if upsample and repeat_factor(upsample):
            coarse = conv(node, upsample.inputs[0], weights[side])
            return node.derive(
                "Add", upsample.edited(coarse), node.edited(joined.inputs[not side], weight=weights[not side])
            )
    return None


def stepped_slice_as_convolution(graph: Graph, node: Node) -> Node | None:
    """Neither ncnn nor XNNPACK slices with a step, but both stride a depthwise convolution."""
    if node.op != "Slice" or max(node["steps"]) == 1 or min(node["steps"]) < 1:
        return None
    shape, steps = graph.shape(node.inputs[0]), dict(zip(node["axes"], node["steps"], strict=True))
    if len(shape) != 4 or not steps.keys() <= {2, 3}:
        return None
    window = node.edited(steps=(1,) * len(steps))
    return conv(node, window, np.ones((shape[1], 1, 1, 1)), group=shape[1], strides=(steps.get(2, 1), steps.get(3, 1)))


def transposed_as_subpixel(graph: Graph, node: Node) -> Node | None:
    """A transposed convolution is a plain one for each output phase, then depth-to-space, with no size to state."""
    if node.op != "ConvTranspose" or len(set(node["strides"])) != 1 or node["dilations"] != (1, 1):
        return None
    step = node["strides"][0]
    weight = dense_weight(node["weight"], node["group"]).transpose(1, 0, 2, 3)
    pads, surplus, taps = [0] * 4, [0, 0], []
    for axis in range(2):
        size, start = weight.shape[2 + axis], node["pads"][axis]
        growth = graph.shape(node.name)[2 + axis] - step * graph.shape(node.inputs[0])[2 + axis]
        # Output row step * i + phase takes tap phase + start - step * offset from input row i + offset.
        low, high = min(-((size - 1 - start) // step), 0), max((step - 1 + start) // step, 0)
        tap = np.arange(step)[:, None] + start - step * np.arange(low, high + 1)
        taps.append(np.where((tap >= 0) & (tap < size), tap, size))
        extra_rows = max(-(-growth // step), -high)
        pads[axis], pads[2 + axis], surplus[axis] = -low, high + extra_rows, step * extra_rows - growth
    padded = np.pad(weight, ((0, 0), (0, 0), (0, 1), (0, 1)))  # the tap past the end is zero
    phases = padded[:, :, taps[0][:, None, :, None], taps[1][None, :, None, :]].transpose(2, 3, 0, 1, 4, 5)
    plain = conv(
        node, node.inputs[0], phases.reshape(-1, *phases.shape[3:]), np.tile(node["bias"], step**2), pads=tuple(pads)
    )
    result = node.derive("DepthToSpace", plain, blocksize=step, mode="DCR") if step > 1 else plain
    if not any(surplus):
        return result
    ends = tuple(-rows or OPEN_END for rows in surplus)
    return node.derive("Slice", result, starts=(0, 0), ends=ends, axes=(2, 3), steps=(1, 1))


def is_pointwise(node: Node) -> bool:
    plain = node.op == "Conv" and node["group"] == 1 and node["strides"] == (1, 1) and not any(node["pads"])
    return plain and node["weight"].shape[2:] == (1, 1)
