"""Marks and labels on a picture."""

import colorsys
from collections.abc import Mapping
from functools import cache

import cv2
import numpy as np

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_GOLDEN_RATIO = 0.618  # keeps the hues of neighbouring classes far apart


class Pen:
    """Draws on a copy of a BGR frame, in strokes that suit its size."""

    def __init__(self, frame: np.ndarray, names: Mapping[int, str]) -> None:
        self.picture, self._names = frame.copy(), names
        self._line = max(1, round(max(frame.shape[:2]) / 400))
        self._font_scale, self._weight = 0.25 + self._line / 8, max(1, self._line // 2)
        (_, height), self._baseline = cv2.getTextSize("Ag", _FONT, self._font_scale, self._weight)
        self.label_height = height + self._baseline

    def lines(self, class_id: int, points: np.ndarray, closed: bool = False) -> None:
        cv2.polylines(
            self.picture, [points.round().astype(np.int32)], closed, _colour(class_id), self._line, cv2.LINE_AA
        )

    def dot(self, number: int, point: np.ndarray) -> None:
        centre = point.round().astype(int).tolist()
        cv2.circle(self.picture, centre, 1 + self._line, _colour(number), cv2.FILLED, cv2.LINE_AA)

    def tint(self, class_id: int, mask: np.ndarray, left: int, top: int) -> None:
        if mask.size:
            window = self.picture[top : top + mask.shape[0], left : left + mask.shape[1]]
            tinted = cv2.transform(window, np.column_stack([np.eye(3), _colour(class_id)]) / 2)
            cv2.copyTo(tinted, mask.view(np.uint8), window)

    def label(self, class_id: int, confidence: float, left: int, bottom: int) -> None:
        """Moved, if need be, so that it shows."""
        name = self._names[class_id]
        text = f"{name if all(map(_has_glyph, name)) else f'class {class_id}'} {confidence:.2f}"
        width = cv2.getTextSize(text, _FONT, self._font_scale, self._weight)[0][0]
        x, y = max(0, min(left, self.picture.shape[1] - width)), max(bottom, self.label_height)
        cv2.rectangle(self.picture, (x, y - self.label_height), (x + width, y), _colour(class_id), cv2.FILLED)
        origin = (x, y - self._baseline)
        cv2.putText(self.picture, text, origin, _FONT, self._font_scale, (0, 0, 0), self._weight, cv2.LINE_AA)


def _colour(number: int) -> list[float]:
    return [255 * part for part in colorsys.hsv_to_rgb(number * _GOLDEN_RATIO % 1, 0.6, 1)]


@cache
def _has_glyph(letter: str) -> bool:
    """OpenCV draws a question mark for what its font lacks: in version 4, one for each byte past ASCII."""
    drawn, missing, missing_bytes = (
        cv2.putText(np.zeros((40, 120), np.uint8), text, (0, 30), _FONT, 1, (255,))
        for text in (letter, "?", "?" * len(letter.encode()))
    )
    return letter == "?" or not (np.array_equal(drawn, missing) or np.array_equal(drawn, missing_bytes))
