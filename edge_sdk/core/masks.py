"""Instance masks, kept as the network gives them until one is read."""

from dataclasses import dataclass, replace

import cv2
import numpy as np


@dataclass(frozen=True, eq=False)
class Masks:
    """A mask is where its weighted sum of the prototypes, scaled up to the picture, is positive inside its window."""

    coefficients: np.ndarray  # (n, channels)
    prototypes: np.ndarray  # (channels, rows, columns); right only under the windows
    windows: np.ndarray  # (n, 4) whole pixels: left, top, and one past right and bottom
    size: tuple[int, int]  # the picture's height and width
    origin: np.ndarray  # x and y of the picture's corner, in prototype cells
    step: np.ndarray  # prototype cells for each pixel, across and down

    def __getitem__(self, selection: np.ndarray | slice | int) -> "Masks":
        coefficients, windows = np.atleast_2d(self.coefficients[selection], self.windows[selection])
        return replace(self, coefficients=coefficients, windows=windows)

    def inside(self, index: int) -> np.ndarray:
        """One mask, as large as its window."""
        left, top, right, bottom = self.windows[index].tolist()
        if right <= left or bottom <= top:
            return np.zeros((max(bottom - top, 0), max(right - left, 0)), bool)
        cells = self.cells(self.windows[index])
        x, y = self.origin + self.step * (left + 0.5, top + 0.5) - 0.5 - cells[:2]
        logits = cv2.warpAffine(
            weighted_sum(self.coefficients[index], self.prototypes, cells),
            np.array([[self.step[0], 0, x], [0, self.step[1], y]]),
            (right - left, bottom - top),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return logits > 0

    def whole(self) -> np.ndarray:
        masks = np.zeros((len(self.windows), *self.size), bool)
        for index, (left, top, right, bottom) in enumerate(self.windows.tolist()):
            masks[index, top:bottom, left:right] = self.inside(index)
        return masks

    def cells(self, windows: np.ndarray) -> np.ndarray:
        """The rectangles of prototype cells that these windows interpolate between. None is empty."""
        last = np.array(self.prototypes.shape[:0:-1]) - 1
        first_centre, last_centre = (self.origin + self.step * at for at in (windows[..., :2], windows[..., 2:]))
        start = np.clip(np.floor(first_centre + self.step / 2 - 0.5), 0, last)
        end = np.clip(np.ceil(last_centre - self.step / 2 - 0.5), start, last) + 1
        return np.concatenate([start, end], axis=-1).astype(np.int64)


def pixel_windows(xyxy: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A pixel belongs to a box if its top left corner does, as in the trainers' own code."""
    return np.clip(np.ceil(xyxy), 0, size[::-1] * 2).astype(np.int64)


def weighted_sum(coefficients: np.ndarray, prototypes: np.ndarray, cells: np.ndarray) -> np.ndarray:
    left, top, right, bottom = cells.tolist()
    return coefficients @ prototypes[:, top:bottom, left:right].transpose(1, 0, 2)  # row by row, so without a copy
