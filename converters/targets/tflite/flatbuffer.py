"""The TFLite file: tensors, buffers and operators."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_sdk.converters.graph import Shape
from edge_sdk.converters.targets.tflite.versions import operator_version
from edge_sdk.core.errors import require

schema = require("ai_edge_litert.schema_py_generated", "tflite")
flatbuffers = require("flatbuffers", "tflite")

Options = tuple[str, dict[str, Any]]  # the schema's name without "Options", and its fields


@dataclass(frozen=True)
class Quantization:
    scale: Sequence[float] | np.ndarray
    zero_point: int = 0
    axis: int = 0


class ModelFile:
    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self._operators: list[Any] = []
        self._codes: list[tuple[str, int]] = []  # each with its version
        self._buffers = [schema.BufferT()]

    def tensor(self, shape: Shape, dtype: str, quantization: Quantization | None = None) -> int:
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.tensors)}"
        tensor.shape = list(shape)
        tensor.type = getattr(schema.TensorType, dtype.upper())
        if quantization:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.asarray(quantization.scale, np.float32)
            tensor.quantization.zeroPoint = np.full(len(quantization.scale), quantization.zero_point, np.int64)
            tensor.quantization.quantizedDimension = quantization.axis
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def constant(self, array: np.ndarray, quantization: Quantization | None = None) -> int:
        index = self.tensor(array.shape, array.dtype.name, quantization)
        self.tensors[index].buffer = len(self._buffers)
        self._buffers.append(schema.BufferT())
        self._buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        return index

    def integers(self, values: Any) -> int:
        return self.constant(np.array(values, np.int32))

    def operator(self, code: str, inputs: Sequence[int], output: int, options: Options | None = None) -> int:
        operands = [self.tensors[index] for index in inputs]
        kind = code, operator_version(code, operands, self.tensors[output], options[1] if options else {})
        if kind not in self._codes:
            self._codes.append(kind)
        operator = schema.OperatorT()
        operator.opcodeIndex, operator.inputs, operator.outputs = self._codes.index(kind), list(inputs), [output]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options[0]}Options")
            operator.builtinOptions = getattr(schema, f"{options[0]}OptionsT")(**options[1])
        self._operators.append(operator)
        return output

    def serialise(self, inputs: dict[str, int], outputs: dict[str, int]) -> bytes:
        for name, index in (inputs | outputs).items():
            self.tensors[index].name = name
        body = schema.SubGraphT(self.tensors, list(inputs.values()), list(outputs.values()), self._operators, "main")
        model = schema.ModelT(version=3, subgraphs=[body], description="edge-sdk", buffers=self._buffers)
        numbers = [(getattr(schema.BuiltinOperator, code), version) for code, version in self._codes]
        model.operatorCodes = [
            schema.OperatorCodeT(deprecatedBuiltinCode=min(number, 127), builtinCode=number, version=version)
            for number, version in numbers
        ]
        signature = [[schema.TensorMapT(name, index) for name, index in side.items()] for side in (inputs, outputs)]
        model.signatureDefs = [schema.SignatureDefT(*signature, signatureKey="serving_default")]
        builder = flatbuffers.Builder(2**20)
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
