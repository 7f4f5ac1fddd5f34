"""Finding a YOLO head in an ONNX file: by structure first, then checked against the file's own output."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx

from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.graph.normalise import normalise
from edge_sdk.converters.graph.reference import Reference, open_session
from edge_sdk.converters.loaders.heads import anchor_channels, decode_all, decodes_alike, holds_the_logits, make_level
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.tensors import Tensors
from edge_sdk.tasks.head import Head

Runner = Callable[[np.ndarray], Tensors]


@dataclass(frozen=True)
class Cut:
    head: Head
    taps: dict[str, tuple[str, tuple[int, ...] | None]]  # output -> a tensor of the file, and which of its channels
    is_decoded: bool = True  # False: the file stops at the logits

    def apply(self, graph: Graph) -> Graph:
        picks = [
            Node("Channels", (tensor,), name, {"indices": picked})
            for name, (tensor, picked) in self.taps.items()
            if picked
        ]
        outputs = {name: name if picked else tensor for name, (tensor, picked) in self.taps.items()}
        return graph.with_nodes([*graph.nodes, *picks], outputs)

    def runner(self, model: onnx.ModelProto, input_name: str) -> Runner:
        """The file as it is, with the tapped tensors as further outputs."""
        tensors = list({tensor for tensor, _ in self.taps.values()})
        exposed = onnx.ModelProto()
        exposed.CopyFrom(model)
        present = {output.name for output in model.graph.output}
        exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in tensors if name not in present)
        session = open_session(exposed)

        def run(batch: np.ndarray) -> Tensors:
            values = dict(zip(tensors, session.run(tensors, {input_name: batch}), strict=True))
            return {name: values[tensor][:, picked or slice(None)] for name, (tensor, picked) in self.taps.items()}

        return run


def find_head(graph: Graph, example: np.ndarray, outputs: Tensors, place: object) -> Cut | None:
    """`outputs` are the file's own for `example`. None for a network that is not a detector of a known family."""
    by_stride = _last_convolutions(graph)
    if len(by_stride) < 2:
        return None
    tables = [output for output in outputs.values() if output.ndim == 3]
    if not tables:
        return None
    guess = {1: _yolov5, 2: _ultralytics, 3: _yolox}.get(max(map(len, by_stride.values())))
    cut = guess(graph, by_stride, example, tables[0]) if guess else None
    if cut is None and any(node.op == "Sigmoid" for node in _after(graph, by_stride)):
        raise EdgeError(
            place,
            "it looks like a detector, but its output is not that of a stock YOLOv5, YOLOX or YOLOv8-style box head",
            "Give the PyTorch checkpoint, or export it again without NMS. Only boxes are supported so far.",
        )
    return cut


def _last_convolutions(graph: Graph) -> dict[int, list[Node]]:
    """For each stride, the convolutions that no other follows, in the order that the output lists them."""
    feeds_conv: set[str] = set()
    last = []
    for node in reversed(graph.nodes):
        # The convolution after a softmax is the box decoding's weighted sum.
        is_conv = node.op == "Conv" and "weight" in node.attrs and not _is_bin_sum(node)
        if is_conv and node.name not in feeds_conv:
            last.append(node)
        if is_conv or node.name in feeds_conv:
            feeds_conv.update(node.inputs)
    by_stride = defaultdict(list)
    for node in reversed(last):
        by_stride[graph.input_shape[2] // graph.shape(node.name)[2]].append(node)
    return dict(sorted(by_stride.items()))


def _is_bin_sum(node: Node) -> bool:
    return np.array_equal(node["weight"].ravel(), np.arange(node["weight"].size))


def _after(graph: Graph, by_stride: dict[int, list[Node]]) -> list[Node]:
    reached = {node.name for nodes in by_stride.values() for node in nodes}
    for node in graph.nodes:
        if reached.intersection(node.inputs):
            reached.add(node.name)
    return [node for node in graph.nodes if node.name in reached]


def _logits(graph: Graph, cut: Cut, example: np.ndarray) -> Tensors:
    return Reference(normalise(cut.apply(graph)))(example)


def _ultralytics(graph: Graph, by_stride: dict[int, list[Node]], example: np.ndarray, table: np.ndarray) -> Cut | None:
    ops = {node.op for node in graph.nodes}
    head = Head("distances", tuple(map(make_level, by_stride)), nms="TopK" not in ops or "NonMaxSuppression" in ops)
    for box, classes in ((0, -1), (-1, 0)):
        if any(graph.shape(nodes[box].name)[1] % 4 for nodes in by_stride.values()):
            continue
        taps: dict[str, tuple[str, tuple[int, ...] | None]] = {}
        for level, nodes in zip(head.levels, by_stride.values(), strict=True):
            taps |= {level.box: (nodes[box].name, None), level.classes: (nodes[classes].name, None)}
        if decodes_alike(_logits(graph, Cut(head, taps), example), head, table):
            return Cut(head, taps)
    return None


def _yolov5(graph: Graph, by_stride: dict[int, list[Node]], example: np.ndarray, table: np.ndarray) -> Cut | None:
    class_count = table.shape[2] - 5
    cells = [int(np.prod(graph.shape(node.name)[2:])) for (node,) in by_stride.values()]
    anchor_count = table.shape[1] // sum(cells)
    if class_count < 1 or any(
        graph.shape(node.name)[1] != anchor_count * table.shape[2] for (node,) in by_stride.values()
    ):
        return None

    def cut_with(anchors: np.ndarray) -> Cut:
        levels = tuple(
            make_level(stride, True, sizes.tolist()) for stride, sizes in zip(by_stride, anchors, strict=True)
        )
        pairs = zip(levels, by_stride.values(), strict=True)
        taps = {
            name: (node.name, picked)
            for level, (node,) in pairs
            for name, picked in anchor_channels(level, class_count).items()
        }
        return Cut(Head("anchors", levels), dict(taps))

    # Decoded with anchors of 1, our sizes differ from the file's by exactly its anchors.
    unit = cut_with(np.ones((len(cells), anchor_count, 2)))
    logits = _logits(graph, unit, example)
    corners, _ = decode_all(logits, unit.head)
    ratios = table[0, : len(corners), 2:4] / np.maximum(corners[:, 2:] - corners[:, :2], 1e-9)
    per_level = np.split(ratios, np.cumsum(cells)[:-1] * anchor_count)
    cut = cut_with(np.array([np.median(part.reshape(anchor_count, -1, 2), axis=1) for part in per_level], np.float64))
    return cut if decodes_alike(logits, cut.head, table) else None


def _yolox(graph: Graph, by_stride: dict[int, list[Node]], example: np.ndarray, table: np.ndarray) -> Cut | None:
    head = Head("yolox", tuple(make_level(stride, objectness=True) for stride in by_stride))
    taps: dict[str, tuple[str, tuple[int, ...] | None]] = {}
    for level, nodes in zip(head.levels, by_stride.values(), strict=True):
        # Boxes and objectness share their features.
        shared = [node for node in nodes if sum(other.inputs == node.inputs for other in nodes) == 2]
        widths = {graph.shape(node.name)[1]: node.name for node in shared}
        if len(nodes) != 3 or widths.keys() != {1, 4}:
            return None
        (classes,) = (node.name for node in nodes if node not in shared)
        taps |= {level.box: (widths[4], None), str(level.objectness): (widths[1], None), level.classes: (classes, None)}
    logits = _logits(graph, Cut(head, taps), example)
    offsets = np.concatenate([logits[level.box][0].reshape(4, -1).T for level in head.levels])
    if holds_the_logits(logits, head, [table]) and np.allclose(table[0, :, :4], offsets, atol=1e-3):
        return Cut(head, taps, is_decoded=False)
    return Cut(head, taps) if decodes_alike(logits, head, table) else None
