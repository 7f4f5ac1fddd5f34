"""Where each tensor of the graph is in the file, in which axis order and which type.

A transpose only relabels a tensor. Data moves, or changes type, when a reader needs another form, and then once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge_sdk.converters.graph import Node, Shape
from edge_sdk.converters.plan import PIXEL_ENCODING, Encoding
from edge_sdk.converters.targets.base import Job
from edge_sdk.converters.targets.tflite.flatbuffer import ModelFile, Options, Quantization

Order = tuple[int, ...]  # the graph's axis for each stored axis
NHWC: Order = (0, 2, 3, 1)


@dataclass(frozen=True)
class Stored:
    index: int
    order: Order
    encoding: Encoding | None = None  # None: float32


class Tensors:
    def __init__(self, job: Job) -> None:
        self.graph, self.plan, self.file = job.graph, job.plan, ModelFile()
        shape = self.shape(job.graph.input, NHWC)
        if job.takes_pixels:
            self._input = self.file.tensor(shape, "uint8", Quantization([1.0]))
        else:
            self._input = self.file.tensor(shape, "float32")
        if job.free_size:
            self.file.tensors[self._input].shapeSignature = [1, -1, -1, shape[3]]
        self.free_size = job.free_size
        self._takes_pixels = job.takes_pixels
        self._forms = {job.graph.input: [Stored(self._input, NHWC, PIXEL_ENCODING if job.takes_pixels else None)]}

    def shape(self, name: str, order: Order) -> Shape:
        shape = self.graph.shape(name)
        shape = (1,) * (len(order) - len(shape)) + shape
        return tuple(shape[axis] for axis in order)

    def plain_order(self, name: str) -> Order:
        return tuple(range(len(self.graph.shape(name))))

    def order_for(self, node: Node) -> Order:
        """The order in which an op that accepts any should work: that of its largest input."""
        rank = len(self.graph.shape(node.name))
        stored = [name for name in node.inputs if name in self._forms and len(self.graph.shape(name)) == rank]
        largest = max(stored, key=lambda name: np.prod(self.graph.shape(name)).item(), default=None)
        return self._forms[largest][0].order if largest else tuple(range(rank))

    def encoding(self, node: Node, name: str) -> Encoding | None:
        return self.plan.encodings[name] if node.name in self.plan.integer_nodes else None

    def new(self, shape: Shape, encoding: Encoding | None = None) -> int:
        if encoding is None:
            return self.file.tensor(shape, "float32")
        return self.file.tensor(shape, "int8", Quantization([encoding.scale], encoding.zero_point - 128))

    def read(self, node: Node, order: Order, position: int = 0) -> int:
        name = node.inputs[position]
        if (value := self.graph.value(name)) is not None:
            spread = value.reshape((1,) * (len(order) - value.ndim) + value.shape).transpose(order)
            return self.file.constant(np.asarray(spread if value.size > 1 else value.reshape(1), np.float32))
        return self._form(name, order, self.encoding(node, name))

    def write(self, node: Node, code: str, inputs: Sequence[int], order: Order, options: Options | None = None) -> int:
        encoding = self.encoding(node, node.name)
        index = self.file.operator(code, inputs, self.new(self.shape(node.name, order), encoding), options)
        self._forms[node.name] = [Stored(index, order, encoding)]
        return index

    def relabel(self, node: Node) -> None:
        source = self._forms[node.inputs[0]][0]
        index = self._form(node.inputs[0], source.order, None)
        self._forms[node.name] = [Stored(index, tuple(node["perm"].index(axis) for axis in source.order))]

    def finish(self) -> bytes:
        outputs: dict[str, int] = {}
        for public, name in self.graph.outputs.items():
            order = NHWC if len(self.graph.shape(name)) == 4 else self.plain_order(name)
            index = self._form(name, order, None)
            if index in (self._input, *outputs.values()):  # a tensor has one name
                index = self.file.operator(
                    "MUL",
                    [index, self.file.constant(np.ones(1, np.float32))],
                    self.new(self.shape(name, order)),
                    ("Mul", {}),
                )
            outputs[public] = index
        return self.file.serialise({self.graph.input: self._input}, outputs)

    def _form(self, name: str, order: Order, encoding: Encoding | None) -> int:
        forms = self._forms[name]
        source = forms[0]
        is_pixels = source.index == self._input and self._takes_pixels  # uint8, which no op computes on
        ready = [form for form in forms[is_pixels:] if form.encoding == encoding]
        if not ready:
            index = self.new(self.shape(name, source.order), encoding)
            self.file.operator("QUANTIZE" if encoding else "DEQUANTIZE", [source.index], index)
            ready.append(Stored(index, source.order, encoding))
            forms += ready
        for form in ready:
            if form.order == order:
                return form.index
        forms.append(replace(ready[0], index=self._reorder(name, ready[0], order), order=order))
        return forms[-1].index

    def _reorder(self, name: str, source: Stored, order: Order) -> int:
        index, current = source.index, source.order
        if extra := len(order) - len(current):  # a lower rank, about to be broadcast
            current = (*range(extra), *(axis + extra for axis in current))
            index = self.reshape(index, self.shape(name, current), source.encoding)
        shape = self.shape(name, order)
        if current == order:
            return index
        if sum(size > 1 for size in self.graph.shape(name)) < 2 and shape.count(1) >= len(shape) - 1:
            return self.reshape(index, tuple(size if size == 1 else -1 for size in shape), source.encoding, shape)
        moves = self.file.integers([current.index(axis) for axis in order])
        return self.file.operator("TRANSPOSE", [index, moves], self.new(shape, source.encoding), ("Transpose", {}))

    def reshape(self, index: int, spec: Shape, encoding: Encoding | None, shape: Shape | None = None) -> int:
        return self.file.operator("RESHAPE", [index, self.file.integers(spec)], self.new(shape or spec, encoding))
