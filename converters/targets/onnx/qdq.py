"""A plan as ONNX nodes: QuantizeLinear and DequantizeLinear around the int8 ops, and FP16 weights behind a Cast."""

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto

from edge_sdk.converters.graph import Node
from edge_sdk.converters.plan import PIXEL_ENCODING, SIGMOID_ENCODING, Encoding, Int8Conv, Plan

_TO_FIRST = (0, 3, 1, 2)


class QdqWriter:
    def __init__(self, plan: Plan) -> None:
        self.nodes: list[Node] = []
        self.integer_part: set[str] = set()  # the int8 ops, with the nodes that only mark their operands as such
        self._plan = plan
        self._floats: dict[str, str] = {}  # tensor -> where its float form is
        self._bytes: dict[str, tuple[str, dict[str, Any]]] = {}  # tensor -> its 8-bit form, and how that is encoded

    def add_input(self, name: str, is_pixels: bool, cast: bool, channels_last: bool) -> None:
        if is_pixels and not cast:
            # The transpose sits between a pair that cancels, so that it moves bytes, or vanishes.
            self._bytes[name] = (name, _operands(PIXEL_ENCODING))
            planar = self._emit("Transpose", self._dequantized(name), perm=_TO_FIRST)
            self._bytes[name] = self._quantize(planar, _operands(PIXEL_ENCODING))
            return
        source = self._emit("Cast", name, to=TensorProto.FLOAT) if is_pixels else name
        self._floats[name] = self._emit("Transpose", source, perm=_TO_FIRST) if channels_last else source

    def add(self, node: Node) -> None:
        plan, start = self._plan, len(self.nodes)
        integer = node.name in plan.integer_nodes
        inputs = (
            [self._dequantized(name) if integer else self._float(name) for name in node.inputs]
            if node.name not in plan.convs
            else []
        )
        attrs = dict(node.attrs)
        if node.name in plan.convs:
            del attrs["weight"], attrs["bias"]
            inputs = self._int8_operands(node, plan.convs[node.name], integer)
        elif (
            node.op in ("Conv", "ConvTranspose")
            and (weight := plan.stored_weight(node, node["weight"])).dtype == np.float16
        ):
            del attrs["weight"]
            inputs.append(self._emit("Cast", self._emit("Constant", value=weight), to=TensorProto.FLOAT))
        elif node.op == "Silu" and integer:
            gate, encoding = self._quantize(self._emit("Sigmoid", inputs[0]), _operands(SIGMOID_ENCODING))
            inputs = [self._dequantized(node.inputs[0]), self._emit("DequantizeLinear", gate, **encoding)]
            node = replace(node, op="Mul")
        self.nodes.append(replace(node, inputs=tuple(inputs), attrs=attrs))
        if integer:
            self._bytes[node.name] = self._quantize(node.name, _operands(plan.encodings[node.name]))
            floats = set(self._floats.values())
            self.integer_part.update(added.name for added in self.nodes[start:] if floats.isdisjoint(added.inputs))
        else:
            self._floats[node.name] = node.name

    def add_output(self, public: str, name: str, order: tuple[int, ...]) -> None:
        op, attrs = ("Identity", {}) if list(order) == sorted(order) else ("Transpose", {"perm": order})
        self.nodes.append(Node(op, (self._float(name),), public, attrs))

    def _int8_operands(self, node: Node, conv: Int8Conv, end_to_end: bool) -> list[str]:
        def constant(values: np.ndarray, scale: np.ndarray) -> str:
            stored = self._emit("Constant", value=values)
            return self._emit(
                "DequantizeLinear", stored, scale=scale, zero_point=np.zeros(len(scale), values.dtype), axis=0
            )

        (source,) = node.inputs
        if end_to_end:
            bias = constant(conv.integer_bias, conv.weight_scale * conv.input_scale)
        else:
            bias = self._emit("Constant", value=conv.bias)
            if source not in self._bytes:
                self._bytes[source] = self._quantize(
                    self._floats[source], {"scale": conv.input_scale[0], "zero_point": np.int8(0)}
                )
        return [self._dequantized(source), constant(conv.weight, conv.weight_scale), bias]

    def _float(self, name: str) -> str:
        return self._floats.get(name) or self._dequantized(name)

    def _dequantized(self, name: str) -> str:
        """Each reader gets its own DequantizeLinear, so that the engine can fuse it."""
        if name not in self._bytes:
            self._bytes[name] = self._quantize(self._floats[name], _operands(self._plan.encodings[name]))
        stored, encoding = self._bytes[name]
        return self._emit("DequantizeLinear", stored, **encoding)

    def _quantize(self, source: str, encoding: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        return self._emit("QuantizeLinear", source, **encoding), encoding

    def _emit(self, op: str, *inputs: str, **attrs: Any) -> str:
        self.nodes.append(Node(op, inputs, f"q{len(self.nodes)}", attrs))
        return self.nodes[-1].name


def _operands(encoding: Encoding) -> dict[str, Any]:
    return {"scale": np.float32(encoding.scale), "zero_point": np.uint8(encoding.zero_point)}
