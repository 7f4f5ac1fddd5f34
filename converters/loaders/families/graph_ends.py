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


@dataclass(frozen=True)
class GraphEnds:
    graph: Graph
    example: np.ndarray
    outputs: Tensors  # the file's own, for `example`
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
