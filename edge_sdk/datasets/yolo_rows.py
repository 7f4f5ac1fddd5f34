"""The rows of a YOLO label file: a class, and then a box, a polygon, or a box and keypoints."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.datasets.shapes import Keypoints, Polygons, Shape, without_closing_point

_BOX_MARGIN = 0.05  # for rounding
_POINT_MARGIN = 1.0  # a turned box's corner, or a hidden joint, may lie well outside the picture
_POLYGON = "`class x1 y1 x2 y2 ...`"


class KeypointLayout(NamedTuple):
    """`kpt_shape` and `kpt_oks_sigmas` of a data.yaml."""

    points: int
    values: int
    sigmas: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Row(Shape):
    place: str
    values: np.ndarray  # those after the class
    layout: KeypointLayout | None

    def outline(self) -> Polygons:
        return [self._polygon("a mask", f"Give labels that outline each object, as {_POLYGON}.")]

    def corners(self) -> np.ndarray:
        advice = "Give labels with four corners, as `class x1 y1 x2 y2 x3 y3 x4 y4`."
        corners = without_closing_point(self._polygon("an oriented box", advice))
        if len(corners) != 4:
            raise EdgeError(self.place, f"this polygon has {len(corners)} points, and an oriented box has 4", advice)
        return corners

    def keypoints(self) -> Keypoints:
        if not self.layout or len(self.values) == 4:
            advice = "Give labels with keypoints after each box, and their `kpt_shape` in the data.yaml."
            lack = "this label has no keypoints" if self.layout else "the data.yaml has no `kpt_shape`"
            raise EdgeError(self.place, f"{lack}, so the model's keypoints cannot be scored", advice)
        points = self.values[4:].reshape(self.layout.points, -1)
        xy = points[:, :2]
        labelled = points[:, 2] > 0 if self.layout.values == 3 else (xy.min(axis=1) >= 0) & (xy.max(axis=1) > 0)
        if not (np.isfinite(points).all() and _are_fractions(xy[labelled], _POINT_MARGIN)):
            raise EdgeError(self.place, "a keypoint lies outside 0 to 1", "Write fractions of the image's size.")
        if ((points[:, 2:] < 0) | (points[:, 2:] > 2)).any():
            advice = "Write each keypoint as `x y visibility`, or correct `kpt_shape`."
            raise EdgeError(self.place, "a keypoint's visibility is not from 0 to 2", advice)
        return Keypoints(xy, labelled, self.layout.sigmas)

    def _polygon(self, wanted: str, advice: str) -> np.ndarray:
        if self.layout or len(self.values) == 4:
            raise EdgeError(self.place, f"this label is a box, against which {wanted} cannot be scored", advice)
        return self.values.reshape(-1, 2)


def parse_labels(
    text: str, class_count: int, place: object, layout: KeypointLayout | None = None
) -> tuple[np.ndarray, list[Row]]:
    """A table of each label's class and box corners, and the labels themselves."""
    labels: dict[tuple[float, ...], tuple[tuple[float, ...], Row]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        try:
            label, *values = map(float, line.split())
            if not (label.is_integer() and 0 <= label < class_count):
                raise ValueError(f"class {label:g} is not one of the {class_count} in `names`")
            row = Row(f"{place}:{number}", np.array(values), layout)
            labels.setdefault((label, *values), ((label, *_box(row)), row))  # trainers drop repeated rows too
        except ValueError as error:
            advice = (
                f"Write `class x y width height` or {_POLYGON}, with fractions of the image's size. "
                "Keypoints follow a box, and need their `kpt_shape` in the data.yaml."
            )
            raise EdgeError(f"{place}:{number}", str(error), advice) from error
    table = np.array([box for box, _ in labels.values()], np.float64).reshape(-1, 5)
    return table, [row for _, row in labels.values()]


def _box(row: Row) -> tuple[float, ...]:
    values, layout = row.values, row.layout
    if layout:
        if len(values) not in (4, expected := 4 + layout.points * layout.values):
            shape = f"`kpt_shape` [{layout.points}, {layout.values}]"
            raise ValueError(f"{len(values)} values follow the class, where a box and {shape} make {expected}")
        values = values[:4]
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"{len(values)} coordinates are neither a box nor a polygon")
    has_corners = len(without_closing_point(values.reshape(-1, 2))) == 4
    if not _are_fractions(values, _POINT_MARGIN if has_corners else _BOX_MARGIN):
        raise ValueError("a coordinate lies outside 0 to 1")
    if len(values) > 4:
        points = values.reshape(-1, 2).clip(0, 1)
        return *points.min(axis=0), *points.max(axis=0)
    x, y, width, height = values
    if min(width, height) < 0:
        raise ValueError("the box has a negative size")
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def _are_fractions(values: np.ndarray, margin: float) -> bool:
    return bool(((-margin <= values) & (values <= 1 + margin)).all())
