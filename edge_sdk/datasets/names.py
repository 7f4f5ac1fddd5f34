"""Class names: their order, and which of a model's classes is which of a dataset's."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.datasets.samples import Dataset

_RENAME = "Use the same names in both: correct the dataset's, or convert with --names, or edit the bundle's names.json."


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
    unnamed = _are_placeholders(names), _are_placeholders(dataset.names)
    for spelling in () if all(unnamed) else (str, _plain):  # exact first, since "a" and "A" may be two classes
        ours, theirs = list(map(spelling, names)), list(map(spelling, dataset.names))
        if ours == theirs:
            return np.arange(len(ours))
        if set(ours) <= set(theirs) or set(theirs) <= set(ours):
            return _match_by_name(ours, theirs, dataset)

    if len(names) != len(dataset.names):
        others = "without names" if unnamed[0] else "with other names"
        cause = f"it has {len(dataset.names)} classes, and the model has {len(names)} {others}"
        raise EdgeError(dataset.path, cause, _RENAME)
    if not any(unnamed) and _are_wordnet_ids(names) == _are_wordnet_ids(dataset.names):
        _check_same_order(names, dataset)
    return np.arange(len(names))


def describe_match(names: Sequence[str], dataset: Dataset, class_map: np.ndarray) -> list[str]:
    """What the names alone do not show: classes paired by number, and labelled ones that the model lacks."""
    pairs = [(name, dataset.names[number]) for name, number in zip(names, class_map, strict=True) if number >= 0]
    renamed = [f"{ours!r} as {theirs!r}" for ours, theirs in pairs if _plain(ours) != _plain(theirs)]
    lacking = [repr(dataset.names[number]) for number in sorted(dataset.labelled_classes - set(class_map))]
    remarks = {
        "Classes are matched by number, which scores": renamed,
        "The model has no class for, and scores 0 on,": lacking,
    }
    return [f"{opening} {_some(items)}." for opening, items in remarks.items() if items]


def _match_by_name(ours: list[str], theirs: list[str], dataset: Dataset) -> np.ndarray:
    numbers_of = defaultdict(list)
    for number, name in enumerate(theirs):
        numbers_of[name].append(number)
    class_map = []
    for name in ours:
        numbers = numbers_of[name]
        if len(numbers) > 1 and len(ours) != len(theirs):  # Roboflow adds an empty parent, often named as its child
            numbers = [number for number in numbers if number in dataset.labelled_classes] or numbers[:1]
        if len(numbers) > 1 or (numbers and ours.count(name) > 1):
            owner = "it has" if len(numbers) > 1 else "the model has"
            cause = f"{owner} two classes called {dataset.names[numbers[0]]!r}, so names cannot pair the classes"
            raise EdgeError(dataset.path, cause, f"Give each class a name of its own. {_RENAME}")
        class_map.append(numbers[0] if numbers else -1)
    return np.array(class_map)


def _check_same_order(names: Sequence[str], dataset: Dataset) -> None:
    """Lists that differ only in a few words, as "motorcycle" and "motorbike", are one list."""
    ours, theirs = list(map(_plain, names)), list(map(_plain, dataset.names))
    differing = [number for number, name in enumerate(ours) if name != theirs[number]]
    if moved := [number for number in differing if ours[number] in theirs]:
        unknown = next(name for name in dataset.names if _plain(name) not in ours)
        cause = (
            f"its classes match the model's neither by number ({names[moved[0]]!r} is {theirs.index(ours[moved[0]])} "
            f"here and {moved[0]} there) nor by name (the model has no {unknown!r})"
        )
        raise EdgeError(dataset.path, cause, _RENAME)
    if 2 * len(differing) > len(ours):
        here, there = (_some([repr(side[number]) for number in differing]) for side in (dataset.names, names))
        raise EdgeError(dataset.path, f"its classes are not the model's: it has {here} for {there}", _RENAME)


def _are_placeholders(names: Sequence[str]) -> bool:
    """0, 1, 2 or class1, class2, class3. Other numbers, such as speed limits, are names."""
    numbers = tuple(re.sub(r"^(class|cls|label|category)? ?0*(?=\d)", "", _plain(name)) for name in names)
    counting = numbered_names(len(names) + 1)
    return numbers in (counting[:-1], counting[1:], ("item",))  # Ultralytics' name when it merges all classes


def _are_wordnet_ids(names: Sequence[str]) -> bool:
    """ImageNet's folders, such as n01440764. Its classes are numbered in their sorted order."""
    return all(re.fullmatch(r"n\d{8}", name) for name in names)


def _some(items: Sequence[str]) -> str:
    return ", ".join(items[:3]) + (f" and {len(items) - 3} more" if len(items) > 3 else "")


def _plain(name: str) -> str:
    """Labelling tools turn "traffic light" into "Traffic_Light" or "traffic-light"."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()
