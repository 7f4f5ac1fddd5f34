"""Where an ONNX file's head may be, and what the file computes there on a test pattern."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.graph.normalise import normalise
from edge_sdk.converters.graph.reference import Reference
from edge_sdk.converters.loaders.families.base import Reading
from edge_sdk.converters.loaders.families.decoding import decodes_alike
from edge_sdk.core.tensors import Tensors

_YOLO_FEATURES = 1280


@dataclass(frozen=True)
class GraphEnds:
    graph: Graph
    example: np.ndarray
    outputs: Tensors  # the file's own, for `example`
    metadata: dict[str, str]
    prototypes: str | None = None  # the output that is taken for them

    @cached_property
    def table(self) -> np.ndarray | None:
        """The output with a row or a column for each prediction."""
        return next((output for output in self.outputs.values() if output.ndim == 3), None)

    @cached_property
    def scales(self) -> dict[int, list[Node]]:
        """For each stride, the convolutions that no other follows. Empty unless they could be a detector's."""
        if self.table is None:
            return {}
        tables = self.graph.with_outputs(name for name in self.graph.outputs.values() if name != self.prototypes)
        feeds_conv: set[str] = set()
        for node in reversed(tables.nodes):
            if _is_layer(node) or node.name in feeds_conv:
                feeds_conv.update(node.inputs)
        by_stride = defaultdict(list)
        for node in _nearest_layers(tables):
            if node.name not in feeds_conv:
                by_stride[self.graph.input_shape[2] // self.graph.shape(node.name)[2]].append(node)
        return dict(sorted(by_stride.items())) if len(by_stride) > 1 else {}

    @cached_property
    def values(self) -> Tensors:
        """Of those convolutions, and the file's outputs."""
        return {**Reference(normalise(self.graph.with_outputs(self._last)))(self.example), **self.outputs}

    @cached_property
    def decoding_ops(self) -> set[str]:
        """All that follow those convolutions."""
        reached = set(self._last)
        for node in self.graph.nodes:
            if reached.intersection(node.inputs):
                reached.add(node.name)
        return {node.op for node in self.graph.nodes if node.name in reached}

    @cached_property
    def logits(self) -> str | None:
        """If the only output could be a classifier's: that tensor, or the one that its softmax reads."""
        (output, *others), ending = self.outputs.values(), self._ending
        if others or ending is None or ending.op == "Sigmoid" or not 1 < output.size == max(output.shape, default=0):
            return None
        is_probability = np.isclose(output.sum(), 1, atol=1e-3) and output.min() >= 0
        if ending.op == "Softmax" or ending.op == "LogSoftmax":
            is_whole = is_probability if ending.op == "Softmax" else np.isclose(np.exp(output).sum(), 1, atol=1e-3)
            return ending.inputs[0] if is_whole else None
        return None if is_probability else next(iter(self.outputs))

    @property
    def has_softmax(self) -> bool:
        return self.logits not in self.outputs

    @property
    def has_yolo_classifier(self) -> bool:
        """It pools 1280 channels after a SiLU. So does EfficientNet, but that pools in each of its blocks too."""
        pools = [node for node in self.graph.nodes if node.op in ("GlobalAveragePool", "ReduceMean")]
        product = self.graph.producer(pools[0].inputs[0], "Mul") if len(pools) == 1 else None
        is_silu = product and any(self.graph.producer(name, "Sigmoid") for name in product.inputs)
        return bool(is_silu and self.width(pools[0]) == _YOLO_FEATURES)

    @property
    def _ending(self) -> Node | None:
        """The last op that changes the first output's values."""
        node = self.graph.producer(next(iter(self.outputs)))
        while node and node.op in ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"):
            node = self.graph.producer(node.inputs[0])
        return node

    @property
    def _last(self) -> list[str]:
        return [node.name for nodes in self.scales.values() for node in nodes]

    def has_branches(self, count: int) -> bool:
        """Whether each scale ends in that many convolutions."""
        return set(map(len, self.scales.values())) == {count}

    def width(self, node: Node) -> int:
        return self.graph.shape(node.name)[1]

    def confirm(self, reading: Reading) -> bool:
        assert self.table is not None
        return decodes_alike(reading.pick(self.values), reading.task, self.table, list(self.outputs.values()))


def _nearest_layers(graph: Graph) -> Iterator[Node]:
    """Depth first from the outputs, which meets the branches of every scale in the same order."""
    waiting, seen = list(graph.outputs.values())[::-1], set()
    while waiting:
        node = graph.producer(waiting.pop())
        if node and node not in seen:
            seen.add(node)
            if _is_layer(node):
                yield node
            else:
                waiting += node.inputs[::-1]


def _is_layer(node: Node) -> bool:
    """The convolution after a softmax is not: it is the box decoding's weighted sum."""
    weight = node.get("weight") if node.op == "Conv" else None
    return weight is not None and not np.array_equal(weight.ravel(), np.arange(weight.size))
