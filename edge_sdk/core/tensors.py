"""A network's outputs, and how far two sets of them differ."""

from collections.abc import Callable, Mapping

import numpy as np

Tensors = Mapping[str, np.ndarray]
Run = Callable[[np.ndarray], Tensors]

FP32_TOLERANCE = 1e-3  # of `worst_error`: summing in another order gives about 1e-5, and a wrong layer 1e-2 and more


class Outputs(dict[str, np.ndarray]):
    """Tensors, of which a branch's may be blank until `fill` asks for a part."""

    filling_s = 0.0  # the time that engines have taken in `fill`

    def fill(self, name: str, wanted: np.ndarray) -> None:
        """Make an output, and the others of its branch, right where `wanted` (its rows by its columns) is set."""


def worst_error(expected: Tensors, found: Tensors) -> float:
    """Over all outputs, the largest root mean square of the difference relative to that of the expected values."""
    errors = []
    for name, values in expected.items():
        if found[name].shape != values.shape or not np.isfinite(found[name]).all():
            return float("inf")
        exact = values.astype(np.float64)
        errors.append(np.sqrt(np.mean((found[name] - exact) ** 2) / np.maximum(np.mean(exact**2), 1e-12)))
    return float(max(errors))
