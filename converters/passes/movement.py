"""Chains of reshapes and transposes pin a graph to one size. Many only reorder channels or pixel blocks.

Running a chain on the numbers 0, 1, 2... shows what it does, however it was written.
"""

from dataclasses import dataclass

import numpy as np

from edge_sdk.converters.graph import Graph, Node

_MOVES = ("Reshape", "Transpose", "Slice")


@dataclass(frozen=True)
class Trace:
    """A tensor as elements of `origin`, at the flat positions `index`, times `scale`."""

    origin: str
    index: np.ndarray
    scale: float = 1.0


def trace(graph: Graph, name: str, through_scale: bool = False) -> Trace:
    node = graph.producer(name)
    if node and node.op in _MOVES:
        before = trace(graph, node.inputs[0], through_scale)
        return Trace(before.origin, _move(node, before.index), before.scale)
    if node and through_scale and node.op in ("Mul", "Div"):
        for source, operand in (node.inputs, node.inputs[::-1])[: 2 if node.op == "Mul" else 1]:
            factor = graph.value(operand)
            if factor is not None and factor.size == 1 and graph.shape(source) == graph.shape(name):
                before = trace(graph, source, through_scale)
                return Trace(
                    before.origin, before.index, before.scale * factor.item() ** (1 if node.op == "Mul" else -1)
                )
    return Trace(name, positions(graph.shape(name)))


def positions(shape: tuple[int, ...]) -> np.ndarray:
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


def whole_planes(index: np.ndarray, planes: np.ndarray) -> tuple[int, ...] | None:
    """Which row of `planes` each row of `index` is, if all of them are one."""
    if index.shape[-1] != planes.shape[-1]:
        return None
    row_of = {first: row for row, first in enumerate(planes[:, 0].tolist())}
    rows = [row_of.get(first, 0) for first in index[:, 0].tolist()]
    return tuple(rows) if np.array_equal(planes[rows], index) else None


def recognise_movement(graph: Graph, node: Node) -> Node | None:
    """Channel shuffle, `pixel_unshuffle` and their kin. A chain that mixes pixels in another way is left alone."""
    if node.op != "Reshape" or len(shape := graph.shape(node.name)) != 4 or shape[0] != 1:
        return None
    moved = trace(graph, node.name)
    origin = graph.shape(moved.origin)
    if len(origin) != 4 or origin[0] != 1:
        return None
    _, channels, height, width = origin
    block = max(height // shape[2], 1)
    if (height, width) != (block * shape[2], block * shape[3]):
        return None
    planes = positions((channels, shape[2], block, shape[3], block)).transpose(2, 4, 0, 1, 3)
    indices = whole_planes(moved.index.reshape(shape[1], -1), planes.reshape(channels * block**2, -1))
    if indices is None:
        return None
    source = moved.origin if block == 1 else node.derive("SpaceToDepth", moved.origin, blocksize=block)
    return node.derive("Channels", source, indices=indices)


def _move(node: Node, index: np.ndarray) -> np.ndarray:
    if node.op == "Reshape":
        return index.reshape(node["shape"])
    if node.op == "Transpose":
        return index.transpose(node["perm"])
    window = [slice(None)] * index.ndim
    for axis, *bounds in zip(node["axes"], node["starts"], node["ends"], node["steps"], strict=True):
        window[axis] = slice(*bounds)
    return index[tuple(window)]
