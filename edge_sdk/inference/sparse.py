"""Running the box branches only around cells whose class score passes. The detections are the same."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from edge_sdk.bundle.manifest import BoxBranch, Network, Staged
from edge_sdk.core.tensors import Tensors
from edge_sdk.runtimes import Engine
from edge_sdk.tasks.decoding import passing_slots
from edge_sdk.tasks.head import Head

LOWEST_SPARSE_CONF = 0.05  # below it, most cells pass
_CELLS_PER_CALL = 40  # what one more call of an engine costs


class StagedEngine:
    def __init__(
        self,
        open_network: Callable[[Network, int | None], Engine],
        threads: int | None,
        whole: Network,
        staged: Staged,
        head: Head,
    ) -> None:
        self._scores = open_network(staged.scores, threads)
        self.provider, self.threads = self._scores.provider, self._scores.threads
        self._whole = cache(lambda: open_network(whole, threads))  # a cached property's lock could reach a child held
        # Windows are too small to share out, and idle thread pools would spin.
        self._branches = [
            (level, branch, open_network(branch.network, 1))
            for level, branch in zip(head.levels, staged.boxes, strict=True)
        ]

    def run(self, array: np.ndarray, conf: float = 0.0) -> Tensors:
        """Boxes are filled in wherever a score can exceed `conf`."""
        if not LOWEST_SPARSE_CONF <= conf <= 1:
            return self._whole().run(array)
        outputs = dict(self._scores.run(array))
        for level, branch, engine in self._branches:
            cells = passing_slots(outputs, level, conf).cell
            outputs[level.box] = _boxes_around(cells, outputs.pop(branch.features)[0], branch, engine)
        return outputs


def windows(cells: np.ndarray, height: int, width: int, margin: int) -> list[list[int]]:
    """Rectangles (left, top, width, height) that hold each cell and its margin, or the whole map if cheaper."""
    if not cells.size:
        return []
    mask = np.zeros((height, width), np.uint8)
    mask.ravel()[cells] = 1
    grown = cv2.dilate(mask, np.ones((2 * margin + 1,) * 2, np.uint8))
    found = cv2.connectedComponentsWithStats(grown, connectivity=4)[2][1:, :4]
    cost = (found[:, 2] * found[:, 3] + _CELLS_PER_CALL).sum()
    return found.tolist() if cost < height * width else [[0, 0, width, height]]


def _boxes_around(cells: np.ndarray, features: np.ndarray, branch: BoxBranch, engine: Engine) -> np.ndarray:
    (output,), (_, height, width), margin = branch.network.outputs, features.shape, branch.margin
    boxes = np.zeros((1, height, width, output.shape[1]), np.float32).transpose(0, 3, 1, 2)
    for left, top, columns, rows in windows(cells, height, width, margin):
        window = np.s_[..., top : top + rows, left : left + columns]
        crop = features[window]
        result = engine.run(crop.transpose(1, 2, 0) if branch.network.layout == "nhwc" else crop)[output.name]
        # Within the margin of a cut, padding stood in for real features. At the map's own edge, padding is right.
        exact = np.s_[..., _inside(top, rows, height, margin), _inside(left, columns, width, margin)]
        boxes[window][exact] = result[exact]
    return boxes


def _inside(start: int, length: int, total: int, margin: int) -> slice:
    return slice(margin if start else 0, length - margin if start + length < total else length)
