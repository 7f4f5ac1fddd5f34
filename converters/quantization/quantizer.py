"""From a choice of int8 convolutions to a full plan: scales, rounded weights and the ops in between."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.graph.expansions import channel_range
from edge_sdk.converters.passes.activations import silu
from edge_sdk.converters.passes.affine import per_weight
from edge_sdk.converters.passes.focus import image_tensors
from edge_sdk.converters.passes.resampling import repeat_factor
from edge_sdk.converters.plan import LOWEST_USEFUL_LOGIT, Encoding, Int8Conv, Plan, Scheme
from edge_sdk.converters.quantization.cheap_silu import fit_gelu, is_replaceable
from edge_sdk.converters.quantization.ranges import Effect, best_encoding, best_symmetric_limit
from edge_sdk.converters.quantization.statistics import Statistics
from edge_sdk.tasks.head import Head

_EFFECTS: dict[str, Effect] = {"Silu": silu, "Relu": lambda x: np.maximum(x, 0)}
_COPYING_OPS = ("Concat", "MaxPool", "Resize", "Channels", "Relu")  # their input and output share one encoding
_CHANNEL_HEADROOM = 1.15  # other images exceed the peaks of a small sample


class Quantizer:
    def __init__(
        self,
        graph: Graph,
        statistics: Statistics,
        scheme: Scheme,
        base: Plan,
        head: Head | None,
        float_outputs: bool = False,
    ) -> None:
        self._graph, self._statistics, self._scheme, self._base = graph, statistics, scheme, base
        self._scores = {graph.outputs[name] for name in head.score_outputs} if head else set()
        self._encoding = cache(self._find_encoding)
        self._gelu = cache(lambda name: fit_gelu(statistics[name].samples))
        self._convolution = cache(self._round_convolution)
        # The stem, and with it any Focus slices, stays in float: it is sensitive, and no faster in int8.
        image = image_tensors(graph)
        self._kept_float = base.pinned | image | {node.name for node in graph.nodes if image.intersection(node.inputs)}
        if scheme.end_to_end:
            # 256 steps are too few for an angle, or for keypoints beside their confidences.
            extras = [level.extra for level in head.levels if level.extra] if head else []
            self._kept_float |= _last_layers(graph, graph.outputs if float_outputs else extras)
        # A convolution of one pooled pixel costs nothing, and its error would scale a whole channel.
        self.eligible = [
            node
            for node in graph.nodes
            if node.op == "Conv"
            and node.name not in self._kept_float
            and min(graph.shape(node.name)[2:]) > 1
            and scheme.accepts(graph, node)
        ]

        silus = [node for node in graph.nodes if scheme.slow_silu and is_replaceable(graph, node, statistics)]
        self.replaceable_silus = [node for node in silus if node.name not in base.pinned]

    def plan(self, chosen: Collection[Node]) -> Plan:
        int8 = [node for node in chosen if node.op == "Conv"]
        if not self._scheme.end_to_end:
            gelus = {node.name: self._gelu(node.inputs[0]) for node in chosen if node.op == "Silu"}
            return replace(self._base, convs={node.name: self._convolution(node, None) for node in int8}, gelus=gelus)
        integer = self._integer_nodes({node.name for node in int8})
        encodings = {name: self._encoding(group) for group in self._encoding_groups(integer) for name in group}
        convs = {node.name: self._convolution(node, encodings[node.inputs[0]]) for node in int8}
        return replace(self._base, convs=convs, integer_nodes=frozenset(integer), encodings=encodings)

    def _integer_nodes(self, integer: set[str]) -> set[str]:
        """Add the ops whose inputs are all in 8 bits already, and the copies whose readers all want 8 bits."""
        graph = self._graph
        capable = [node for node in graph.nodes if self._runs_on_integers(node)]
        for node in reversed(capable):
            readers = graph.consumers(node.name)
            if node.op in _COPYING_OPS and readers and all(reader.name in integer for reader in readers):
                integer.add(node.name)
        for node in capable:
            # A gate of one value for each channel costs nothing to quantize, so only the map that it scales counts.
            if integer.issuperset(
                name for name in node.inputs if node.op != "Mul" or graph.shape(name) == graph.shape(node.name)
            ):
                integer.add(node.name)
        return integer

    def _runs_on_integers(self, node: Node) -> bool:
        graph = self._graph
        if node.op == "Mul" and graph.shape(node.name) not in map(graph.shape, node.inputs):
            return False
        if node.name in self._kept_float or any(name not in self._statistics for name in node.inputs):
            return False
        if node.op == "Add":
            return graph.shape(node.inputs[0]) == graph.shape(node.inputs[1])
        if node.op == "MaxPool":  # TFLite pads a strided one explicitly, and its GPU delegate only with a float
            return (
                node["strides"] == (1, 1) or not any(node["pads"]) or graph.producer(node.inputs[0], "Relu") is not None
            )
        if node.op == "Channels":
            return channel_range(node) is not None
        return node.op in ("Silu", "Relu", "Concat", "Mul", "GlobalAveragePool") or repeat_factor(node) > 0

    def _encoding_groups(self, integer: set[str]) -> set[frozenset[str]]:
        group_of: dict[str, frozenset[str]] = {}
        for node in self._graph.nodes:
            if node.name in integer:
                groups = [group_of.setdefault(name, frozenset([name])) for name in (*node.inputs, node.name)]
                if node.op in _COPYING_OPS:
                    merged = frozenset().union(*groups)
                    group_of.update(dict.fromkeys(merged, merged))
        return set(group_of.values())

    def _find_encoding(self, group: frozenset[str]) -> Encoding:
        # A ReLU's input shares its output's encoding, which clips for it.
        counted = [name for name in sorted(group) if len(group) == 1 or self._effect(name) is not _EFFECTS["Relu"]]
        histogram = np.sum([self._statistics[name].histogram for name in counted], axis=0)
        return best_encoding(histogram, self._effect(counted[0]) if len(group) == 1 else None)

    def _effect(self, name: str) -> Effect | None:
        if name in self._scores:
            return lambda x: np.maximum(x, LOWEST_USEFUL_LOGIT)
        readers = self._graph.consumers(name)
        return _EFFECTS.get(readers[0].op) if len(readers) == 1 and not self._graph.is_output(name) else None

    def _round_convolution(self, node: Node, encoding: Encoding | None) -> Int8Conv:
        source = self._statistics[node.inputs[0]]
        input_scale = np.asarray([encoding.scale], np.float32) if encoding else self._symmetric_scales(node.inputs[0])
        folded = per_weight(input_scale, node) if input_scale.size > 1 else np.ones(1, np.float32)
        weight = node["weight"] * folded
        paired = self._scheme.adds_pairs_in_16_bits and not (node["group"] == len(weight) > 1 and weight.shape[1] == 1)
        peak = _pair_peak(weight) if paired else np.abs(weight).max(axis=(1, 2, 3))
        # The floor keeps a dead channel's bias within int32.
        floor = (np.abs(node["bias"]) + 1e-3) / 2**29 / (input_scale if input_scale.size == 1 else 1)
        weight_scale = np.maximum(peak / 127, floor).astype(np.float32)
        rounded = np.round(weight / weight_scale[:, None, None, None])
        # Rounding shifts each channel's mean a little, in the weights and in the input. The bias takes that back.
        samples, step = source.samples, input_scale[:, None]
        drift = (np.round(samples / step) * step - samples).mean(axis=1)
        actual = rounded * weight_scale[:, None, None, None] / folded * per_weight(source.mean + drift, node)
        bias = node["bias"] - (actual - node["weight"] * per_weight(source.mean, node)).sum(axis=(1, 2, 3))
        return Int8Conv(rounded.astype(np.int8), weight_scale, bias.astype(np.float32), input_scale)

    def _symmetric_scales(self, name: str) -> np.ndarray:
        source = self._statistics[name]
        limit = best_symmetric_limit(source.histogram)
        if not self._scheme.per_channel_inputs:
            return np.asarray([limit / 127], np.float32)
        # A quiet channel gets finer steps. Going only half the way leaves its weights large enough to round well.
        limits = _CHANNEL_HEADROOM * np.maximum(np.sqrt(limit * source.peak), source.peak)
        floor = max(limit / 32, 0.01)  # 1 / scale has to fit in FP16 on ARM
        return np.asarray(np.maximum(limits, floor) / 127, np.float32)


def _last_layers(graph: Graph, outputs: Iterable[str]) -> set[str]:
    """The nodes from which a value reaches one of these outputs without passing a later convolution."""
    last = {graph.outputs[name] for name in outputs}
    for node in reversed(graph.nodes):
        if node.name in last and node.op != "Conv":
            last.update(node.inputs)
    return last


def _pair_peak(weight: np.ndarray) -> np.ndarray:
    """For each output channel, the largest sum of two weights that such a kernel adds.

    Scaled to 127, a rounded pair is at most 128, and 255 x 128 fits in 16 bits. Few pairs are both large, so this keeps
    more precision than 7-bit weights would.
    """
    peak = np.abs(weight).max(axis=(1, 2, 3))
    if weight.shape[1] % 2:  # pairs then straddle the kernel's positions
        return 2 * peak
    return np.maximum(peak, np.abs(weight[:, ::2] + weight[:, 1::2]).max(axis=(1, 2, 3)))
