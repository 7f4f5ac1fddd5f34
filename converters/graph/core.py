"""Graphs and the rewriting loop."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from edge_sdk.converters.graph.expansions import FUSED
from edge_sdk.converters.graph.node import Node, Shape, unroll
from edge_sdk.converters.graph.to_onnx import infer_shapes


class Graph:
    """Immutable. It keeps only the nodes that its outputs need, in the order that they run."""

    def __init__(
        self,
        nodes: Iterable[Node],
        input_name: str,
        input_shape: Shape,
        outputs: Mapping[str, str],
        shapes: dict[str, Shape] | None = None,
    ) -> None:
        self.input = input_name
        self.input_shape = input_shape
        self.outputs = dict(outputs)  # public name -> tensor
        # A name never changes its meaning, so graphs of one input size share what is known.
        self._shapes = {input_name: input_shape} if shapes is None else shapes
        listed = list(nodes)
        needed = set(self.outputs.values())
        for node in reversed(listed):
            if node.name in needed and node.name != input_name:
                needed.update(node.inputs)
        self.nodes = [node for node in listed if node.name in needed and node.name != input_name]
        self._producers = {node.name: node for node in self.nodes}
        self._consumers = defaultdict(list)
        for node in self.nodes:
            for name in dict.fromkeys(node.inputs):
                self._consumers[name].append(node)

    def producer(self, name: str, *ops: str) -> Node | None:
        """The node that makes a tensor, if it is one of `ops` (or any op)."""
        node = self._producers.get(name)
        return node if node and (not ops or node.op in ops) else None

    def private_producer(self, name: str, *ops: str) -> Node | None:
        """As `producer`, but only if a single node reads the tensor, so that a rewrite may absorb it."""
        return self.producer(name, *ops) if len(self.consumers(name)) == 1 and not self.is_output(name) else None

    def consumers(self, name: str) -> list[Node]:
        return self._consumers.get(name, [])

    def is_output(self, name: str) -> bool:
        return name in self.outputs.values()

    def value(self, name: str) -> np.ndarray | None:
        node = self.producer(name, "Constant")
        return node["value"] if node else None

    def shape(self, name: str) -> Shape:
        if name not in self._shapes:
            self._shapes.update(infer_shapes(self.nodes, self.input, self.input_shape))
        return self._shapes[name]

    @property
    def output_shapes(self) -> dict[str, Shape]:
        return {public: self.shape(name) for public, name in self.outputs.items()}

    def macs(self, node: Node) -> int:
        """A convolution's multiply-accumulate count; 0 for other ops."""
        if node.op not in ("Conv", "ConvTranspose"):
            return 0
        return node["weight"].size * int(np.prod(self.shape(node.name if node.op == "Conv" else node.inputs[0])[2:]))

    def with_nodes(self, nodes: Iterable[Node], outputs: Mapping[str, str] | None = None) -> "Graph":
        return Graph(nodes, self.input, self.input_shape, outputs or self.outputs, self._shapes)

    def with_outputs(self, tensors: Iterable[str]) -> "Graph":
        return self.with_nodes(self.nodes, {name: name for name in tensors})

    def starting_at(self, name: str) -> "Graph":
        return Graph(self.nodes, name, self.shape(name), self.outputs, self._shapes)

    def resized(self, height: int, width: int) -> "Graph":
        return Graph(self.nodes, self.input, (*self.input_shape[:2], height, width), self.outputs)

    def replacing(self, node: Node, replacement: Node | str) -> "Graph":
        """Put an equal value in a node's place: a derived node, or a tensor that exists."""
        position = self.nodes.index(node)
        before, after = self.nodes[:position], self.nodes[position + 1 :]
        if isinstance(replacement, Node):
            return self.with_nodes([*before, *unroll(replacement, node.name), *after])

        def renamed(name: str) -> str:
            return replacement if name == node.name else name

        after = [replace(n, inputs=tuple(map(renamed, n.inputs))) if node.name in n.inputs else n for n in after]
        return self.with_nodes(before + after, {public: renamed(name) for public, name in self.outputs.items()})


# Looks at one node, and returns what should replace it, or None to leave it alone.
Rule = Callable[[Graph, Node], Node | str | None]


def rewrite(graph: Graph, rules: Sequence[Rule]) -> Graph:
    """Apply the rules until none matches."""
    while True:
        start = graph
        for rule in rules:
            for name in [node.name for node in graph.nodes]:
                node = graph.producer(name)
                if node and (replacement := rule(graph, node)) is not None:
                    graph = graph.replacing(node, replacement)
        if graph is start:
            return graph


def expand(graph: Graph, keep: Collection[str] = ()) -> Graph:
    return rewrite(graph, [lambda _, node: FUSED[node.op](node) if node.op in FUSED and node.op not in keep else None])
