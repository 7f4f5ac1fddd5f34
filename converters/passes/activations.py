"""Recognising activations by their values, since exporters and authors spell each one in many ways."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from edge_sdk.converters.graph import Graph, Node

_erf = np.vectorize(math.erf)
_POINTS = np.concatenate([np.linspace(-12, 12, 97), [-700, -90, 90, 700]])


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(x / 2)


_SCALAR_OPS: dict[str, Callable[..., np.ndarray]] = {
    "Add": lambda _, a, b: a + b,
    "Sub": lambda _, a, b: a - b,
    "Mul": lambda _, a, b: a * b,
    "Div": lambda _, a, b: a / b,
    "Pow": lambda _, a, b: a**b,
    "Sigmoid": lambda _, x: _sigmoid(x),
    "Tanh": lambda _, x: np.tanh(x),
    "Erf": lambda _, x: _erf(x),
    "Relu": lambda _, x: np.maximum(x, 0),
    "Softplus": lambda _, x: np.logaddexp(0, x),
    "Clip": lambda node, x: np.clip(x, node.get("min", -np.inf), node.get("max", np.inf)),
    "HardSigmoid": lambda node, x: np.clip(node.get("alpha", 0.2) * x + node.get("beta", 0.5), 0, 1),
}


def silu(x: np.ndarray) -> np.ndarray:
    return x * _sigmoid(x)


def gelu_tanh(x: np.ndarray) -> np.ndarray:
    return x / 2 * (1 + np.tanh(0.7978845608 * x * (1 + 0.044715 * x * x)))


_KNOWN: list[tuple[str, dict[str, Any], np.ndarray]] = [
    ("Silu", {}, silu(_POINTS)),
    ("HardSwish", {}, _POINTS * np.clip(_POINTS / 6 + 0.5, 0, 1)),
    ("HardSigmoid", {"alpha": 1 / 6, "beta": 0.5}, np.clip(_POINTS / 6 + 0.5, 0, 1)),
    ("Mish", {}, _POINTS * np.tanh(np.logaddexp(0, _POINTS))),
    ("Gelu", {}, _POINTS / 2 * (1 + _erf(_POINTS / math.sqrt(2)))),
    ("Gelu", {"approximate": "tanh"}, gelu_tanh(_POINTS)),
]


def fuse_activation(graph: Graph, node: Node) -> Node | None:
    """Replace elementwise ops on one tensor that add up to a known activation. `x * sigmoid(y)` is left alone."""
    if node.op not in ("Mul", "Div"):
        return None
    for source in _ancestors(graph, node):
        with np.errstate(all="ignore"):
            values = _evaluate(graph, node.name, source)
        for op, attrs, expected in _KNOWN if values is not None else ():
            if np.allclose(np.asarray(values), expected, rtol=1e-6, atol=1e-6):
                return node.derive(op, source, **attrs)
    return None


def _ancestors(graph: Graph, node: Node, depth: int = 8) -> list[str]:
    found = [name for name in node.inputs if graph.value(name) is None]
    for name in found[:]:
        if depth and (parent := graph.producer(name, *_SCALAR_OPS)):
            found += _ancestors(graph, parent, depth - 1)
    return list(dict.fromkeys(found))


def _evaluate(graph: Graph, name: str, source: str) -> np.ndarray | None:
    """A tensor's values as `source` runs over the test points; None if anything else feeds it."""
    if name == source:
        return _POINTS
    if (constant := graph.value(name)) is not None:
        return constant.reshape(()).astype(np.float64) if constant.size == 1 else None
    node = graph.producer(name, *_SCALAR_OPS)
    if node is None:
        return None
    operands = []
    for operand in node.inputs:
        if (values := _evaluate(graph, operand, source)) is None:
            return None
        operands.append(values)
    return _SCALAR_OPS[node.op](node, *operands)
