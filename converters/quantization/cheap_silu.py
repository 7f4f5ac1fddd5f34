"""SiLU as a scaled GELU, for an engine whose SiLU is slow. The error is about that of int8, and shares its budget.

    silu(x) ~ gelu(gain * x) / gain + offset

The slope for large values is exact whatever the gain, so gain and offset are fitted to each channel's usual values.
"""

import numpy as np

from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.passes.activations import gelu_tanh, silu
from edge_sdk.converters.plan import GeluFit
from edge_sdk.converters.quantization.statistics import Statistics

_GAINS = np.linspace(0.48, 0.62, 8, dtype=np.float32)
_LARGEST_INPUT = 64  # GELU cubes its input, in FP16 on ARM


def is_replaceable(graph: Graph, node: Node, statistics: Statistics) -> bool:
    """The gain has to fold into a convolution."""
    after_conv = node.op == "Silu" and graph.private_producer(node.inputs[0], "Conv") is not None
    return after_conv and bool(statistics[node.inputs[0]].peak.max() < _LARGEST_INPUT)


def fit_gelu(samples: np.ndarray) -> GeluFit:
    """`samples` holds a row of inputs for each channel."""
    exact = silu(samples)
    errors = np.stack([exact - gelu_tanh(gain * samples) / gain for gain in _GAINS])
    best = errors.var(axis=2).argmin(axis=0)
    return GeluFit(_GAINS[best], errors[best, np.arange(len(samples))].mean(axis=1))
