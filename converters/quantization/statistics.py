"""What a graph's tensors hold on real images."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from edge_sdk.converters.graph import Graph
from edge_sdk.converters.graph.reference import Reference, as_batch
from edge_sdk.converters.plan import FP16_MAX

# The top bits of a float32 make a histogram with 16 bins to the octave, which needs no range in advance.
_DROPPED_BITS = 19
_BINS = 1 << (32 - _DROPPED_BITS)
BIN_CENTRES = ((np.arange(_BINS, dtype=np.uint32) << _DROPPED_BITS) | (1 << (_DROPPED_BITS - 1))).view(np.float32)
_BINS_PER_OCTAVE = 1 << (23 - _DROPPED_BITS)
_VALUES_PER_IMAGE = 100_000
_VALUES_HELD = 200_000_000
_PICKS_PER_IMAGE = 12
_FP16_HEADROOM = 4  # for other images, and for partial sums, which ARM also keeps in FP16
# From this stride on, layers respond to objects more than to edges and colours, and generated pictures reach only about
# 0.7 of the peaks that real objects do.
_OBJECT_STRIDE, _OBJECT_HEADROOM_BITS = 8, 0.5


@dataclass
class TensorStatistics:
    histogram: np.ndarray = field(default_factory=lambda: np.zeros(_BINS))
    channels: int = 1  # more only where a convolution or a SiLU reads the tensor
    peak: np.ndarray = field(default_factory=lambda: np.zeros(1, np.float32))
    mean: np.ndarray = field(default_factory=lambda: np.zeros(1))
    images: int = 0
    picks: list[np.ndarray] = field(default_factory=list)  # a few values of each channel, from each image

    @property
    def samples(self) -> np.ndarray:
        return np.concatenate(self.picks, axis=1)

    def widened(self, bits: float) -> "TensorStatistics":
        """As if the values were 2 ** `bits` times as large."""
        shift = round(bits * _BINS_PER_OCTAVE)
        histogram = np.zeros((2, _BINS // 2))  # by sign
        histogram[:, shift:] = self.histogram.reshape(2, -1)[:, : _BINS // 2 - shift]
        return replace(self, histogram=histogram.ravel(), peak=self.peak * 2**bits)

    def add(self, tensor: np.ndarray) -> None:
        planes = tensor.reshape(self.channels, -1)
        highest, lowest = planes.max(axis=1), planes.min(axis=1)
        self.peak = np.maximum(self.peak, np.maximum(highest, -lowest))
        self.images += 1
        self.picks.append(planes[:, np.random.default_rng(self.images).integers(0, planes.shape[1], _PICKS_PER_IMAGE)])
        self.mean = self.mean + (planes.mean(axis=1) - self.mean) / self.images
        step = (tensor.size // _VALUES_PER_IMAGE) | 1
        self.histogram += step * _count(tensor.ravel()[::step])
        extremes = np.asarray([highest.max(), lowest.min()], np.float32)  # sampling must not miss them
        self.histogram += _count(extremes)


Statistics = dict[str, TensorStatistics]


def collect(graph: Graph, images: Iterable[np.ndarray]) -> Statistics:
    """`images` are letterboxed pixels."""
    names = [node.name for node in graph.nodes if node.op != "Constant"]
    # Holding every tensor of a large model at once would take gigabytes, so it runs once for each share of them.
    share = np.cumsum([math.prod(graph.shape(name)) for name in names]) // _VALUES_HELD
    shares = [list(compress(names, share == number)) for number in np.unique(share)]
    references = [Reference(graph.with_outputs(tensors), optimise=False) for tensors in shares]
    statistics = {name: TensorStatistics() for name in (graph.input, *names)}
    for node in graph.nodes:
        if node.op in ("Conv", "Silu") and node.inputs[0] in statistics and len(graph.shape(node.name)) == 4:
            statistics[node.inputs[0]].channels = graph.shape(node.inputs[0])[1]
    for pixels in images:
        batch = as_batch(pixels)
        statistics[graph.input].add(batch)
        for reference in references:
            for name, tensor in reference(batch).items():
                statistics[name].add(tensor.astype(np.float32, copy=False))
    return statistics


def with_headroom(graph: Graph, statistics: Statistics, doubt: float) -> Statistics:
    """Room for the objects that the pictures did not show. `doubt` runs from 0, for none, to 1."""

    def widened(tensor: TensorStatistics) -> TensorStatistics:
        # A quiet channel may stand for one of those objects, so its range moves toward the loudest one's.
        peak = tensor.peak ** (1 - doubt / 2) * tensor.peak.max() ** (doubt / 2)
        return replace(tensor, peak=peak).widened(doubt * _OBJECT_HEADROOM_BITS)

    def sees_objects(name: str) -> bool:
        shape = graph.shape(name)
        return len(shape) != 4 or shape[2] <= math.ceil(graph.input_shape[2] / _OBJECT_STRIDE)

    return {name: widened(tensor) if doubt and sees_objects(name) else tensor for name, tensor in statistics.items()}


def overflowing_nodes(graph: Graph, statistics: Statistics) -> frozenset[str]:
    """The nodes that write or read values, or hold constants, too large for FP16."""
    limit = FP16_MAX / _FP16_HEADROOM
    large = {name for name, tensor in statistics.items() if not tensor.peak.max() < limit}
    for node in graph.nodes:
        if any(isinstance(value, np.ndarray) and np.abs(value).max() > limit for value in node.attrs.values()):
            large.add(node.name)
    return frozenset(node.name for node in graph.nodes if node.name in large or large.intersection(node.inputs))


def _count(values: np.ndarray) -> np.ndarray:
    return np.bincount(values.view(np.uint32) >> _DROPPED_BITS, minlength=_BINS)
