"""The precision plan that a target lowers, and the rules that a target sets for it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from edge_sdk.bundle.manifest import Precision
from edge_sdk.converters.graph import Graph, Node

FP16_MAX = 65504.0
LOWEST_USEFUL_LOGIT = -8.0  # a score of 0.0003, below any threshold in use


@dataclass(frozen=True)
class Scheme:
    """How an engine computes in int8."""

    # True: activations are unsigned with a zero point, and stay in 8 bits between convolutions.
    # False: each convolution quantizes its own input, symmetrically, and returns floats.
    end_to_end: bool
    # As x86 kernels without VNNI do with uint8 x int8 products, depthwise ones aside. The sum must not saturate.
    adds_pairs_in_16_bits: bool = False
    per_channel_inputs: bool = False
    slow_silu: bool = False  # see `cheap_silu`
    accepts: Callable[[Graph, Node], bool] = lambda graph, conv: True  # whether int8 pays for this convolution


@dataclass(frozen=True)
class Encoding:
    """real = scale * (stored - zero_point), with `stored` in 0..255."""

    scale: float
    zero_point: int


SIGMOID_ENCODING = Encoding(1 / 256, 0)
PIXEL_ENCODING = Encoding(1.0, 0)


@dataclass(frozen=True)
class Int8Conv:
    weight: np.ndarray  # int8
    weight_scale: np.ndarray  # for each output channel
    bias: np.ndarray  # float32, corrected for the weights' rounding
    input_scale: np.ndarray  # one value, or one for each input channel; then `weight` has them folded in

    @property
    def integer_bias(self) -> np.ndarray:
        return np.round(self.bias / (self.weight_scale * self.input_scale)).astype(np.int32)


@dataclass(frozen=True)
class GeluFit:
    gain: np.ndarray
    offset: np.ndarray


@dataclass(frozen=True)
class Plan:
    half: bool = False  # float weights are stored in FP16, and engines may compute in it
    pinned: frozenset[str] = frozenset()  # nodes that would overflow FP16
    convs: Mapping[str, Int8Conv] = field(default_factory=dict)
    gelus: Mapping[str, GeluFit] = field(default_factory=dict)  # the SiLUs that run as GELU
    integer_nodes: frozenset[str] = frozenset()  # end to end: the nodes that read and write 8 bits
    encodings: Mapping[str, Encoding] = field(default_factory=dict)  # end to end: for each tensor that those touch

    def precision(self, node: Node) -> Precision:
        if node.name in self.convs or node.name in self.integer_nodes:
            return "int8"
        return "fp16" if self.half and node.name not in self.pinned else "fp32"

    def stored_weight(self, node: Node, weight: np.ndarray) -> np.ndarray:
        half = self.precision(node) == "fp16" and np.abs(weight).max() < FP16_MAX
        return weight.astype(np.float16 if half else np.float32)
