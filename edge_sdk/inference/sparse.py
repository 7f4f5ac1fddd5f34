"""Running a head's branches only around the cells that a task asks for. The results are the same."""

import time
from collections.abc import Callable, Mapping
from functools import cache

import cv2
import numpy as np

from edge_sdk.bundle.manifest import Branch, Network, Staged
from edge_sdk.core.tensors import Outputs, Tensors
from edge_sdk.runtimes import Engine

LOWEST_SPARSE_CONF = 0.05  # below it, most cells pass
_CELLS_PER_CALL = 40  # what one more call of an engine costs


class SparseEngine:
    """A bundle's network: in parts if it has them and few cells will be asked for, else whole."""

    def __init__(
        self,
        open_network: Callable[[Network, int | None], Engine],
        threads: int | None,
        whole: Network,
        staged: Staged | None,
    ) -> None:
        self._names = list(whole.shapes)
        self._whole = cache(lambda: open_network(whole, threads))  # a cached property's lock could reach a child held
        self._scores = open_network(staged.scores, threads) if staged else None
        first = self._scores or self._whole()
        self.provider, self.threads = first.provider, first.threads
        self._branches: dict[str, _OpenBranch] = {}
        if staged is None:
            return
        for branch in staged.branches:
            # Windows around cells are too small to share out, and idle thread pools would spin.
            engine = open_network(branch.network, threads if branch is staged.prototypes else 1)
            self._branches |= dict.fromkeys(branch.network.shapes, _OpenBranch(branch, engine, staged.scores))

    def run(self, array: np.ndarray, conf: float = 0.0) -> Outputs:
        """`conf` is the lowest score that will be decoded."""
        if self._scores and conf >= LOWEST_SPARSE_CONF:
            return _SparseOutputs(self._scores.run(array), self._branches)
        tensors = self._whole().run(array)
        return Outputs({name: tensors[name] for name in self._names})


class _OpenBranch:
    def __init__(self, branch: Branch, engine: Engine, scores: Network) -> None:
        self._branch, self._engine = branch, engine
        self._scale = branch.network.outputs[0].shape[2] // scores.shapes[branch.features][2]

    def blank(self, outputs: Tensors) -> Tensors:
        """Laid out as the engine's own, so that windows are copied in quickly."""
        height, width = (side * self._scale for side in outputs[self._branch.features].shape[2:])
        network = self._branch.network
        if network.layout == "nchw":
            return {name: np.zeros((*shape[:2], height, width), np.float32) for name, shape in network.shapes.items()}
        return {
            name: np.zeros((1, height, width, shape[1]), np.float32).transpose(0, 3, 1, 2)
            for name, shape in network.shapes.items()
        }

    def fill(self, outputs: Tensors, wanted: np.ndarray) -> None:
        features, margin, scale = outputs[self._branch.features][0], self._branch.margin, self._scale
        _, height, width = features.shape
        if scale > 1:
            wanted = cv2.resize(wanted * np.uint8(255), (width, height), interpolation=cv2.INTER_AREA) > 0
        for left, top, columns, rows in windows(wanted, margin):
            crop = features[:, top : top + rows, left : left + columns]
            results = self._engine.run(crop.transpose(1, 2, 0) if self._branch.network.layout == "nhwc" else crop)
            # Within the margin of a cut, padding stood in for real features. At the map's own edge, padding is right.
            down, across = _inside(top, rows, height, margin, scale), _inside(left, columns, width, margin, scale)
            for name, result in results.items():
                outputs[name][..., top * scale :, left * scale :][..., down, across] = result[..., down, across]


class _SparseOutputs(Outputs):
    def __init__(self, tensors: Tensors, branches: Mapping[str, _OpenBranch]) -> None:
        super().__init__(tensors)
        self._branches = branches
        for branch in set(branches.values()):
            self.update(branch.blank(self))

    def fill(self, name: str, wanted: np.ndarray) -> None:
        if name in self._branches:
            start = time.perf_counter()
            self._branches[name].fill(self, wanted)
            self.filling_s += time.perf_counter() - start


def windows(wanted: np.ndarray, margin: int) -> list[list[int]]:
    """Rectangles (left, top, width, height) that hold each wanted cell and its margin, or the whole map if cheaper."""
    if not wanted.any():
        return []
    height, width = wanted.shape
    grown = cv2.dilate(wanted.view(np.uint8), np.ones((2 * margin + 1,) * 2, np.uint8))
    found = cv2.connectedComponentsWithStats(grown, connectivity=4)[2][1:, :4]
    cost = (found[:, 2] * found[:, 3] + _CELLS_PER_CALL).sum()
    return found.tolist() if cost < height * width else [[0, 0, width, height]]


def _inside(start: int, length: int, total: int, margin: int, scale: int) -> slice:
    return slice(scale * margin if start else 0, scale * (length - margin if start + length < total else length))
