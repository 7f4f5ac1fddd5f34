"""The `segmentation` and `keypoints` of a COCO annotation."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.run_lengths import decompress
from edge_sdk.datasets.shapes import Keypoints, Polygons, Runs, Shape, without_closing_point

_Pixels = Annotated[float, Meta(ge=-1e6, le=1e6)]
_MASK_ADVICE = "Give each annotation a `segmentation`: polygons as [[x1, y1, x2, y2, ...]] in pixels, or run lengths."
_KEYPOINT_ADVICE = "Write x and y in pixels, and a visibility from 0 to 2, for each of its category's `keypoints`."


class _Code(Struct):
    size: tuple[int, int]
    counts: str | list[int]


@dataclass(frozen=True)
class AnnotationShape(Shape):
    """Two are equal if they label the same thing. The fields stay JSON text, a fifth of their size as Python lists."""

    place: str = field(compare=False)
    segmentation_json: bytes
    keypoints_json: bytes
    size: tuple[float, float]  # the picture's listed height and width
    keypoint_count: int | None  # its category's
    area: float | None = None

    def outline(self) -> Polygons | Runs:
        kinds = _Code | list[list[_Pixels] | _Pixels]
        found = self._decode("segmentation", self.segmentation_json, kinds, _MASK_ADVICE)
        if isinstance(found, _Code):
            return self._runs(found)
        parts = found if all(isinstance(part, list) for part in found) else [found]  # one polygon may stand alone
        if not any(parts):
            raise EdgeError(self.place, "it has only a box, and the model needs an outline", _MASK_ADVICE)
        if any(len(part) % 2 or list in map(type, part) for part in parts):
            raise EdgeError(self.place, "a polygon is not pairs of x and y", _MASK_ADVICE)
        if all(len(part) <= 4 for part in parts):
            raise EdgeError(self.place, "no polygon has three points or more", _MASK_ADVICE)
        polygons = [np.reshape(part, (-1, 2)) for part in parts if part]
        self._refuse_fractions(np.vstack(polygons), _MASK_ADVICE)
        return [polygon / self.size[::-1] for polygon in polygons]

    def corners(self) -> np.ndarray:
        outline = self.outline()
        if isinstance(outline, Runs) or [len(without_closing_point(polygon)) for polygon in outline] != [4]:
            advice = "Write each oriented box as [[x1, y1, x2, y2, x3, y3, x4, y4]]."
            raise EdgeError(self.place, "its `segmentation` is not four corners", advice)
        return outline[0][:4]

    def keypoints(self) -> Keypoints:
        values = self._decode("keypoints", self.keypoints_json, list[_Pixels], _KEYPOINT_ADVICE)
        count = self.keypoint_count or len(values) // 3
        if values and len(values) != 3 * count:
            cause = f"`keypoints` has {len(values)} values, and {count} keypoints make {3 * count}"
            raise EdgeError(self.place, cause, _KEYPOINT_ADVICE)
        points = np.reshape(values or np.zeros(3 * count), (count, 3))
        labelled = points[:, 2] > 0
        self._refuse_fractions(points[labelled, :2], _KEYPOINT_ADVICE)
        return Keypoints(points[:, :2] / self.size[::-1], labelled)

    def _decode(self, key: str, text: bytes, kinds: Any, advice: str) -> Any:
        try:
            return msgspec.json.decode(text, type=kinds | None, strict=False) or []
        except msgspec.ValidationError as error:
            raise EdgeError(self.place, f"`{key}` cannot be read ({error})", advice) from error

    def _runs(self, code: _Code) -> Runs:
        advice = "Encode the mask again, at the picture's height and width."
        if code.size != self.size:
            cause = "its mask is {1}x{0}, and its picture {3:g}x{2:g}".format(*code.size, *self.size)
            raise EdgeError(self.place, cause, advice)
        try:
            lengths = decompress(code.counts) if isinstance(code.counts, str) else code.counts
        except ValueError as error:
            raise EdgeError(self.place, str(error), advice) from error
        if sum(lengths) != code.size[0] * code.size[1] or min(lengths) < 0:
            raise EdgeError(self.place, "the run lengths of its mask do not add up to its `size`", advice)
        return Runs(np.array(lengths), code.size)

    def _refuse_fractions(self, points: np.ndarray, advice: str) -> None:
        if len(points) > 1 and ((points > 0) & (points < 1)).all():
            raise EdgeError(self.place, "its points seem to be fractions of the picture", advice)
