"""ncnn's `.param` and `.bin` files."""

import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from edge_sdk.converters.graph import Graph, Node, Shape
from edge_sdk.converters.passes.focus import image_tensors
from edge_sdk.converters.plan import Plan

_MAGIC = 7767517
_WEIGHT_TAGS = {"float32": 0, "float16": 0x01306B47, "int8": 0x000D4B38}
_ARRAY_KEYS = -23300
FEATURE_MASK = 31  # the parameter whose bits turn ncnn's options off for one layer
NO_FP16_ARITHMETIC, _NO_FP16_STORAGE, NO_WINOGRAD = 1 << 0, 1 << 1, 1 << 6
NO_FP16 = NO_FP16_ARITHMETIC | _NO_FP16_STORAGE


@dataclass
class Layer:
    kind: str
    inputs: list[str]
    outputs: list[str]
    params: dict[int, Any] = field(default_factory=dict)
    weights: bytes = b""

    @property
    def writes_fp32(self) -> bool:
        return self.kind in ("Input", "Dropout") or self.params.get(FEATURE_MASK, 0) & NO_FP16 == NO_FP16


class Writer:
    def __init__(self, graph: Graph, plan: Plan, takes_pixels: bool) -> None:
        self.graph = graph
        self.plan = plan
        self.image_tensors = image_tensors(graph) if takes_pixels else set()
        self._layers = [Layer("Input", [], [graph.input])]
        self._maker = {graph.input: self._layers[0]}

    def has(self, blob: str) -> bool:
        return blob in self._maker

    def add(
        self,
        node: Node,
        kind: str,
        params: Mapping[int, Any] | None = None,
        weights: bytes = b"",
        inputs: Sequence[str] | None = None,
        blob: str | None = None,
    ) -> str:
        """Append a layer for `node`. By default it reads the node's inputs and writes the node's tensor."""
        blob = blob or node.name
        layer = Layer(kind, list(node.inputs if inputs is None else inputs), [blob], dict(params or {}), weights)
        if self.plan.precision(node) == "fp32":
            layer.params[FEATURE_MASK] = layer.params.get(FEATURE_MASK, 0) | NO_FP16
            layer.inputs = list(map(self._widened, layer.inputs))
        return self._append(layer)

    def _append(self, layer: Layer) -> str:
        self._layers.append(layer)
        self._maker[layer.outputs[0]] = layer
        return layer.outputs[0]

    def _widened(self, blob: str) -> str:
        """A masked layer would read an FP16 blob as FP32. ncnn does widen the input of Dropout, which has no FP16."""
        wide = f"{blob}_fp32"
        if self._maker[blob].writes_fp32:
            return blob
        return wide if self.has(wide) else self._append(Layer("Dropout", [blob], [wide]))

    def save(self, param_file: Path, bin_file: Path) -> None:
        layers = self._with_splits()
        lines = [str(_MAGIC), f"{len(layers)} {sum(len(layer.outputs) for layer in layers)}"]
        for layer in layers:
            counts = (str(len(layer.inputs)), str(len(layer.outputs)))
            params = (_param(key, value) for key, value in layer.params.items())
            name = f"{layer.kind.lower()}_{layer.outputs[0]}"
            lines.append(" ".join([layer.kind, name, *counts, *layer.inputs, *layer.outputs, *params]))
        param_file.write_text("\n".join([*lines, ""]), encoding="utf-8", newline="\n")
        bin_file.write_bytes(b"".join(layer.weights for layer in layers))

    def _with_splits(self) -> list[Layer]:
        """Each blob may be read once, so a Split layer hands out one for each reader and for each public name."""
        readers = defaultdict(list)
        for layer in self._layers:
            for position, blob in enumerate(layer.inputs):
                readers[blob].append((layer, position))
        layers = []
        for layer in self._layers:
            (blob,) = layer.outputs
            public = [name for name, tensor in self.graph.outputs.items() if tensor == blob]
            layers.append(layer)
            if len(public) == 1 and not readers[blob] and layer.kind != "Input":
                layer.outputs = public
            elif public or len(readers[blob]) > 1:
                copies = [f"{blob}_{number}" for number in range(len(readers[blob]))]
                for (reader, position), copy in zip(readers[blob], copies, strict=True):
                    reader.inputs[position] = copy
                # Unmasked, the Split would itself cast a pinned tensor to FP16.
                layers.append(
                    Layer("Split", [blob], copies + public, {FEATURE_MASK: NO_FP16} if layer.writes_fp32 else {})
                )
        return layers


def mat_shape(shape: Shape) -> Shape:
    """ncnn has no batch axis. Negative axes mean the same with and without it."""
    return shape[1:] if len(shape) >= 4 and shape[0] == 1 else shape


def size_params(shape: Shape) -> dict[int, int]:
    keys = (2, 11, 1, 0) if len(shape) == 4 else (2, 1, 0)[-len(shape) :]
    return dict(zip(keys, shape, strict=True))


def tagged(weight: np.ndarray) -> bytes:
    data = weight.tobytes()
    return struct.pack("<I", _WEIGHT_TAGS[weight.dtype.name]) + data + bytes(-len(data) % 4)


def floats(*arrays: Any) -> bytes:
    return b"".join(np.asarray(array, np.float32).tobytes() for array in arrays)


def _param(key: int, value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"{_ARRAY_KEYS - key}={','.join(map(_number, [len(value), *value]))}"
    return f"{key}={_number(value)}"


def _number(value: Any) -> str:
    # ncnn takes a number for a float by its point or exponent, and reads at most 15 characters.
    return f"{value:.7e}" if isinstance(value, float | np.floating) else str(int(value))
