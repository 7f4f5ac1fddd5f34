"""Class names: their order, and which of a model's classes is which of a dataset's."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_sdk.datasets.samples import Dataset
from edge_sdk.errors import EdgeError


def names_in_order(names: Any, place: object) -> tuple[str, ...]:
    """Names given as a list, or as a map from class number to name."""
    if isinstance(names, dict):
        by_number = {str(number).strip(): name for number, name in names.items()}
        names = [by_number.get(str(number)) for number in range(len(names))]
    if not isinstance(names, list | tuple) or not all(isinstance(name, str | int) for name in names):
        raise EdgeError(place, "the class names are not a list, or a map numbered from 0", "Correct `names`.")
    return tuple(map(str, names))


def numbered_names(count: int) -> tuple[str, ...]:
    """For classes that nobody named."""
    return tuple(map(str, range(count)))


def match_classes(names: Sequence[str], dataset: Dataset) -> np.ndarray:
    """For each class of the model, the dataset's number for it, or -1."""
    if not dataset.has_labels:
        advice = "YOLO labels belong in a `labels` folder beside `images`, one .txt for each picture."
        raise EdgeError(dataset.path, "no image has a label", advice)
    for spelling in (str, _plain):  # exact first, since "a" and "A" may be two classes
        ours, theirs = list(map(spelling, names)), list(map(spelling, dataset.names))
        number_of = {name: number for number, name in enumerate(theirs)}
        if ours == theirs:
            return np.arange(len(ours))
        if set(ours) <= set(theirs) or set(theirs) <= set(ours):
            return np.array([number_of.get(name, -1) for name in ours])

    advice = "Give the classes the same names in both, in the dataset or with edge-convert's --names."
    if len(ours) != len(theirs):
        cause = f"it has {len(theirs)} classes, and the model has {len(ours)} with other names"
        raise EdgeError(dataset.path, cause, advice)
    moved = [number for number, name in enumerate(ours) if name in number_of and theirs[number] != name]
    if moved and numbered_names(len(ours)) not in (tuple(names), dataset.names):
        cause = (
            f"its classes match the model's neither by number ({names[moved[0]]!r} is {number_of[ours[moved[0]]]} here "
            f"and {moved[0]} there) nor by name (the model has no {_first_unknown(dataset.names, ours)!r})"
        )
        raise EdgeError(dataset.path, cause, advice)
    return np.arange(len(ours))


def _first_unknown(names: Sequence[str], known: Sequence[str]) -> str:
    return next(name for name in names if _plain(name) not in known)


def _plain(name: str) -> str:
    """Labelling tools turn "traffic light" into "Traffic_Light" or "traffic-light"."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()
