"""Slicing and reordering channels costs a copy. These rules move it into convolution weights."""

from itertools import pairwise

import numpy as np

from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.graph.expansions import channel_range, pointwise

ACTIVATIONS = ("Silu", "Relu", "LeakyRelu", "HardSwish", "HardSigmoid", "Mish", "Gelu", "Sigmoid", "Tanh", "Clip")
_MIN_RUN = 8
_FEW_GROUPS = 4


def select_channels(graph: Graph, node: Node) -> Node | None:
    """Give every way of picking channels of a feature map one op."""
    if node.op not in ("Slice", "Gather") or len(shape := graph.shape(node.inputs[0])) != 4:
        return None
    if node.op == "Slice" and node["axes"] == (1,):
        picked = np.arange(shape[1])[node["starts"][0] : node["ends"][0] : node["steps"][0]]
    elif node.op == "Gather" and node["axis"] == 1 and (indices := graph.value(node.inputs[1])) is not None:
        picked = np.arange(shape[1])[indices]
    else:
        return None
    return node.derive("Channels", node.inputs[0], indices=tuple(picked.tolist())) if picked.ndim == 1 else None


def merge_selections(graph: Graph, node: Node) -> Node | str | None:
    """Drop a selection of everything, and turn a selection of a selection into one."""
    if node.op != "Channels":
        return None
    if channel_range(node) == (0, graph.shape(node.inputs[0])[1]):
        return node.inputs[0]
    inner = graph.producer(node.inputs[0], "Channels")
    return inner.edited(indices=tuple(inner["indices"][index] for index in node["indices"])) if inner else None


def join_selections(graph: Graph, node: Node) -> Node | str | None:
    """Neighbours in a concatenation that pick from one tensor become one pick, if it is contiguous or Focus."""
    if node.op != "Concat" or node["axis"] != 1:
        return None
    if len(node.inputs) == 1:
        return node.inputs[0]
    for position, names in enumerate(pairwise(node.inputs)):
        left, right = (graph.producer(name, "Channels") for name in names)
        if left and right and left.inputs == right.inputs:
            joined = left.edited(indices=left["indices"] + right["indices"])
            if channel_range(joined) or graph.producer(left.inputs[0], "SpaceToDepth"):
                return node.edited(*node.inputs[:position], joined, *node.inputs[position + 2 :])
    return None


def separate_runs(graph: Graph, node: Node) -> Node | None:
    """A pick of a few long runs, such as the values of each attention head, is a concatenation of slices."""
    if node.op != "Channels" or graph.producer(node.inputs[0], "SpaceToDepth"):
        return None
    indices = np.array(node["indices"])
    runs = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)
    wanted = {other["indices"] for other in graph.consumers(node.inputs[0]) if other.op == "Channels"}
    if len(runs) == 1 or not all(len(run) >= _MIN_RUN and tuple(run.tolist()) in wanted for run in runs):
        return None
    return node.derive("Concat", *(node.edited(indices=tuple(run.tolist())) for run in runs), axis=1)


def fold_selection_into_reader(graph: Graph, node: Node) -> Node | None:
    """A convolution of reordered channels is one with reordered weights. Picking fewer would add work, Focus aside."""
    pick = graph.producer(node.inputs[0], "Channels") if node.op == "Conv" else None
    if pick is None:
        return None
    available = graph.shape(pick.inputs[0])[1]
    is_focus = graph.producer(pick.inputs[0], "SpaceToDepth") and available <= 16
    if not is_focus and (node["group"] != 1 or len(pick["indices"]) < available):
        return None
    dense = dense_weight(node["weight"], node["group"])
    weight = np.zeros((len(dense), available, *dense.shape[2:]), np.float32)
    np.add.at(weight.swapaxes(0, 1), np.array(pick["indices"]), dense.swapaxes(0, 1))
    return node.edited(pick.inputs[0], weight=weight, group=1)


def split_convolution(graph: Graph, node: Node) -> Node | None:
    """When only disjoint picks read a convolution (through its activation), each gets a convolution of its own."""
    if node.op != "Channels" or graph.is_output(source := node.inputs[0]):
        return None
    activation = graph.producer(source, *ACTIVATIONS)
    conv = graph.private_producer(activation.inputs[0], "Conv") if activation else graph.producer(source, "Conv")
    readers = graph.consumers(source)
    if conv is None or conv["group"] != 1 or any(reader.op != "Channels" for reader in readers):
        return None
    if sum(len(reader["indices"]) for reader in readers) > len(conv["weight"]):
        return None
    rows = list(node["indices"])
    part = conv.edited(weight=conv["weight"][rows], bias=conv["bias"][rows])
    return activation.edited(part) if activation else part


def selection_as_convolution(graph: Graph, node: Node) -> Node | None:
    """For engines with no gather: a scattered pick is a 1x1 convolution of zeros and ones."""
    if node.op != "Channels" or channel_range(node):
        return None
    ones = np.eye(graph.shape(node.inputs[0])[1])[list(node["indices"])]
    return pointwise(node, node.inputs[0], ones).edited(selection=True)


def delay_selection(graph: Graph, node: Node) -> Node | None:
    """Move a reordering of channels past ops that do not care, towards the convolution that can absorb it."""
    if node.op == "Concat" and node["axis"] == 1 and _reorders_image(graph, node):
        sources, indices, offset = [], [], 0
        for name in node.inputs:
            pick = graph.producer(name, "Channels")
            sources.append(pick.inputs[0] if pick else name)
            indices += [offset + index for index in (pick["indices"] if pick else range(graph.shape(name)[1]))]
            offset += graph.shape(sources[-1])[1]
        return node.derive("Channels", node.edited(*sources), indices=tuple(indices))
    pick = graph.producer(node.inputs[0], "Channels") if node.op in ("Affine", "MaxPool", "SpaceToDepth") else None
    if not pick or sorted(pick["indices"]) != list(range(count := graph.shape(pick.inputs[0])[1])):
        return None
    if node.op == "Affine":
        inverse = np.argsort(pick["indices"])
        return pick.edited(node.edited(pick.inputs[0], scale=node["scale"][inverse], shift=node["shift"][inverse]))
    blocks = range(node.get("blocksize", 1) ** 2)
    indices = [block * count + index for block in blocks for index in pick["indices"]]
    return pick.edited(node.edited(pick.inputs[0]), indices=tuple(indices))


def _reorders_image(graph: Graph, concat: Node) -> bool:
    picks = [pick for name in concat.inputs if (pick := graph.producer(name, "Channels"))]
    whole = [len(pick["indices"]) == graph.shape(pick.inputs[0])[1] for pick in picks]
    return bool(picks) and all(whole) and all(graph.producer(pick.inputs[0], "SpaceToDepth") for pick in picks)


def merge_groups(graph: Graph, node: Node) -> Node | None:
    """A few groups as one dense convolution: more arithmetic, but in the kernels that an engine has tuned."""
    if node.op != "Conv" or not 1 < node["group"] <= _FEW_GROUPS or node["weight"].shape[1] == 1:
        return None
    return node.edited(weight=dense_weight(node["weight"], node["group"]), group=1)


def dense_weight(weight: np.ndarray, groups: int) -> np.ndarray:
    """A grouped convolution's weights as an ordinary one's."""
    outputs, inputs = len(weight) // groups, weight.shape[1]
    dense = np.zeros((len(weight), inputs * groups, *weight.shape[2:]), np.float32)
    for group in range(groups):
        rows = slice(group * outputs, (group + 1) * outputs)
        dense[rows, group * inputs : (group + 1) * inputs] = weight[rows]
    return dense
