"""A network whose outputs we give no meaning. The result is the list of its tensors."""

from typing import Any

import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.tensors import Outputs, worst_error
from edge_sdk.tasks.base import Distortion, Limits, Names, Shapes, Task


class Raw(Task):
    name = "raw"
    unit = "% of the outputs' power"
    points_per_error = (100.0,)

    def class_count(self, shapes: Shapes) -> None:
        return None

    def describe(self, class_count: int) -> str:
        return "raw tensors"

    def decode(self, outputs: Outputs, limits: Limits) -> list[np.ndarray]:
        return [np.ascontiguousarray(tensor) for tensor in outputs.values()]

    def distortion(self, reference: Outputs) -> Distortion:
        return Distortion(1.0, lambda outputs: np.array([worst_error(reference, outputs) ** 2]))

    def agreement(self, expected: list[np.ndarray], found: list[np.ndarray]) -> np.ndarray:
        return np.empty(0, bool)

    def draw(self, frame: np.ndarray, result: list[np.ndarray], names: Names) -> np.ndarray:
        raise EdgeError("--save", "this network returns raw tensors, which cannot be drawn", "Use --json.")

    def to_json(self, result: list[np.ndarray], names: Names) -> dict[str, Any]:
        return {"outputs": [tensor.tolist() for tensor in result]}

    def to_text(self, result: list[np.ndarray], names: Names) -> str:
        return ", ".join(f"tensor {'x'.join(map(str, tensor.shape))}" for tensor in result)
