"""What a task's way of scoring tells the commands and the converter."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.datasets import Dataset, Sample

Scored = Iterable[tuple[Sample, Any, tuple[int, ...]]]  # each picture's labels, its result, and its height and width
Table = tuple[Sequence[str], Sequence[Sequence[str]]]  # headings and rows


class Figures(Protocol):
    """A dataclass of percentages, whose fields are the keys of `edge-eval --json`."""

    @property
    def images(self) -> int: ...

    @property
    def map(self) -> float:
        """The headline figure."""

    @property
    def budgeted(self) -> tuple[float, ...]:
        """The headline figure, and any other that int8 must not lower by more than the budget."""

    def tables(self) -> list[Table]: ...


class Metric:
    """This one is for outputs that no label can judge."""

    name = "output power"  # of the headline figure, in which the int8 budget is counted too

    @property
    def note(self) -> str:
        """On how to read the tables."""
        return ""

    def match(self, dataset: Dataset, names: Sequence[str]) -> np.ndarray:
        raise self._refusal(dataset)

    def score(self, dataset: Dataset, results: Scored, class_map: np.ndarray) -> Figures:
        raise self._refusal(dataset)

    def digest(self, dataset: Dataset) -> str:
        """Of the labels that the figure depends on."""
        return dataset.digest()

    def _refusal(self, dataset: Dataset) -> EdgeError:
        return EdgeError(dataset.path, "a network that returns raw tensors has no score", "Give another bundle.")


def cells(values: Iterable[float | None]) -> list[str]:
    return ["-" if value is None else f"{value:.1f}" for value in values]


def class_table(heading: str, by_class: Mapping[str, float]) -> Table:
    return ("Class", heading), list(zip(by_class, cells(by_class.values()), strict=True))
