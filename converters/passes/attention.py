"""Self-attention over a feature map, rewritten so that it holds at every size.

Models flatten the map, attend, and reshape back, which needs height and width as numbers. Here only keys and values are
flattened. Queries keep their rows and columns, and so does the result. Windowed attention is left alone.
"""

import numpy as np

from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.passes.affine import affine
from edge_sdk.converters.passes.movement import Trace, positions, trace, whole_planes

_TO_LAST, _TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


def unflatten_attention(graph: Graph, node: Node) -> Node | None:
    if node.op not in ("Reshape", "Transpose") or len(shape := graph.shape(node.name)) != 4:
        return None
    result = trace(graph, node.name)
    mixing = graph.producer(result.origin, "MatMul")
    if mixing is None or not (found := _softmax_and_values(graph, mixing)):
        return None
    if len(graph.shape(mixing.inputs[1])) == 2:  # as rewritten, which on a map of one row would match again for ever
        return None
    softmax, values, transposed = found
    logits = trace(graph, softmax.inputs[0], through_scale=True)
    scoring = graph.producer(logits.origin, "MatMul")
    if scoring is None or not _is_plain(graph, logits) or not _is_plain(graph, result, transposed=not transposed):
        return None
    queries, keys = (trace(graph, name, through_scale=True) for name in scoring.inputs)
    operands = [
        _heads(graph, queries, shape, True),
        _heads(graph, keys, shape, False),
        _heads(graph, values, shape, not transposed),
    ]
    if not all(operands) or len(set(map(len, operands))) != 1:
        return None

    scale = logits.scale * queries.scale * keys.scale
    heads = []
    for picks in zip(*operands, strict=True):
        query, key, value = (
            softmax.derive("Channels", source.origin, indices=picked)
            for source, picked in zip((queries, keys, values), picks, strict=True)
        )
        query = softmax.derive("Transpose", affine(softmax, query, len(picks[0]), scale), perm=_TO_LAST)
        key = softmax.derive("Reshape", key, shape=(len(picks[1]), -1))
        value = softmax.derive("Reshape", softmax.derive("Transpose", value, perm=_TO_LAST), shape=(-1, len(picks[2])))
        weights = softmax.derive("Softmax", softmax.derive("MatMul", query, key), axis=3)
        heads.append(softmax.derive("Transpose", softmax.derive("MatMul", weights, value), perm=_TO_FIRST))
    return softmax.derive("Concat", *heads, axis=1)


def _softmax_and_values(graph: Graph, mixing: Node) -> tuple[Node, Trace, bool] | None:
    """Match `weights @ values`, or with True the transposed form `values @ weights.T`."""
    for transposed in (False, True):
        weights = trace(graph, mixing.inputs[transposed])
        softmax = graph.producer(weights.origin, "Softmax")
        if softmax and softmax["axis"] == len(graph.shape(softmax.name)) - 1 and _is_plain(graph, weights, transposed):
            return softmax, trace(graph, mixing.inputs[not transposed]), transposed
    return None


def _is_plain(graph: Graph, traced: Trace, transposed: bool = False) -> bool:
    """Whether the elements keep their order, or just swap the last two axes."""
    expected = positions(graph.shape(traced.origin))
    return np.array_equal(traced.index.ravel(), (expected.swapaxes(-1, -2) if transposed else expected).ravel())


def _heads(graph: Graph, operand: Trace, shape: tuple[int, ...], pixels_first: bool) -> list[tuple[int, ...]]:
    """For each head, its channels of a feature map of `shape`'s size. Empty if the operand is anything else."""
    origin = graph.shape(operand.origin)
    if len(origin) != 4 or origin[2:] != shape[2:]:
        return []
    index = operand.index.swapaxes(-1, -2) if pixels_first else operand.index
    depth = index.shape[-2]
    picked = whole_planes(index.reshape(-1, index.shape[-1]), positions(origin).reshape(origin[1], -1)) or ()
    return [picked[start : start + depth] for start in range(0, len(picked), depth)]
