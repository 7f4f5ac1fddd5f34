"""A picture of what Focus does to an image: its four slices, and the image rebuilt from them."""

from pathlib import Path

import cv2
import numpy as np

from edge_sdk.core.errors import EdgeError, refuse_address
from edge_sdk.media.images import WRITTEN_SUFFIXES, as_bgr, write_image

_STARTS = ((0, 0), (1, 0), (0, 1), (1, 1))  # (row, column), in YOLOv5's and YOLOX's order
_CAPTION_HEIGHT = 24
_GAP = 8
_MIN_PANEL_WIDTH = 150  # room for a caption
_PAPER = 255


def focus_picture(image: np.ndarray) -> np.ndarray:
    """The slices, each where its pixels sit in a 2x2 cell, and beside them the rebuilt image. Nothing is resized."""
    image = as_bgr(image)
    image = np.pad(image, ((0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)), mode="edge")
    rebuilt = np.zeros_like(image)
    panels = {}
    for index, (row, column) in enumerate(_STARTS):
        part = image[row::2, column::2]
        rebuilt[row::2, column::2] = part
        panels[row, column] = _panel(part, f"slice {index}: ({row}, {column})")
    grid = np.vstack([np.hstack([panels[row, 0], panels[row, 1]]) for row in range(2)])
    whole = _panel(rebuilt, "rebuilt")
    whole = np.pad(whole, ((0, len(grid) - len(whole)), (0, 0), (0, 0)), constant_values=_PAPER)
    return np.hstack([grid, whole])


def save_focus_picture(image: np.ndarray, path: Path) -> None:
    refuse_address(path)
    picture = focus_picture(image)
    if path.suffix.lower() not in WRITTEN_SUFFIXES | {".ppm"}:
        raise EdgeError(path, "the name does not end in a picture format", "End it with .png, which keeps every pixel.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_image(path, picture)
    except OSError as error:
        raise EdgeError(path, f"the picture cannot be written ({error.strerror})", "Choose another path.") from error


def _panel(pixels: np.ndarray, caption: str) -> np.ndarray:
    right = _GAP + max(0, _MIN_PANEL_WIDTH - pixels.shape[1])
    panel = np.pad(pixels, ((_CAPTION_HEIGHT, _GAP), (_GAP, right), (0, 0)), constant_values=_PAPER)
    cv2.putText(panel, caption, (_GAP, _CAPTION_HEIGHT - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    return panel
