"""Boxes and labels on a picture."""

import colorsys
from collections.abc import Mapping
from functools import cache

import cv2
import numpy as np

from edge_sdk.core.results import Detections

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_GOLDEN_RATIO = 0.618  # keeps the hues of neighbouring classes far apart


def annotate(frame: np.ndarray, found: Detections, names: Mapping[int, str]) -> np.ndarray:
    """A copy of a BGR frame with the detections drawn on it, the most confident on top."""
    picture = frame.copy()
    line = max(1, round(max(frame.shape[:2]) / 400))
    font_scale, weight = 0.25 + line / 8, max(1, line // 2)
    for index in reversed(range(len(found))):
        left, top, right, bottom = found.xyxy[index].round().astype(int).tolist()
        class_id = int(found.class_id[index])
        colour = [255 * part for part in colorsys.hsv_to_rgb(class_id * _GOLDEN_RATIO % 1, 0.6, 1)]
        name = names[class_id] if all(map(_has_glyph, names[class_id])) else f"class {class_id}"
        label = f"{name} {found.confidence[index]:.2f}"
        (width, height), baseline = cv2.getTextSize(label, _FONT, font_scale, weight)
        x, y = max(0, min(left, frame.shape[1] - width)), max(top, height + baseline)
        cv2.rectangle(picture, (left, top), (right, bottom), colour, line)
        cv2.rectangle(picture, (x, y - height - baseline), (x + width, y), colour, cv2.FILLED)
        cv2.putText(picture, label, (x, y - baseline), _FONT, font_scale, (0, 0, 0), weight, cv2.LINE_AA)
    return picture


@cache
def _has_glyph(letter: str) -> bool:
    """OpenCV draws a question mark for what its font lacks: in version 4, one for each byte past ASCII."""
    drawn, missing, missing_bytes = (
        cv2.putText(np.zeros((40, 120), np.uint8), text, (0, 30), _FONT, 1, (255,))
        for text in (letter, "?", "?" * len(letter.encode()))
    )
    return letter == "?" or not (np.array_equal(drawn, missing) or np.array_equal(drawn, missing_bytes))
