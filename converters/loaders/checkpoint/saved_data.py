"""NumPy values and other plain data in a checkpoint, rebuilt from their records without the code that they name."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np


def _dtype(arguments: tuple[Any, ...], state: Any) -> np.dtype:
    if not re.fullmatch(r"[biufcSUO]\d{1,6}", arguments[0]):
        raise ValueError(f"arrays of type {arguments[0]} are not read")
    return np.dtype(arguments[0]).newbyteorder(state[1])


def _scalar(arguments: tuple[Any, ...], _: Any) -> Any:
    return np.frombuffer(arguments[1], arguments[0])[0]


def _array(_: tuple[Any, ...], state: Any) -> np.ndarray:
    _, shape, dtype, is_fortran, data = state
    if dtype.hasobject:
        return np.fromiter(data, object).reshape(shape)
    return np.frombuffer(data, dtype).reshape(shape, order="F" if is_fortran else "C").copy()


def _partial(_: tuple[Any, ...], state: Any) -> Any:
    function, arguments, keywords, attributes = state
    built = partial(function, *arguments, **keywords or {})
    vars(built).update(attributes or {})
    return built


# Each takes a record's arguments and state.
DATA_BUILDERS: dict[str, Callable[[tuple[Any, ...], Any], Any]] = {
    "numpy.dtype": _dtype,
    **{f"numpy.{core}.multiarray.scalar": _scalar for core in ("core", "_core")},
    **{f"numpy.{core}.multiarray._reconstruct": _array for core in ("core", "_core")},
    "functools.partial": _partial,
    "builtins.bytes": lambda *_: b"",  # only the empty string is saved this way
}
