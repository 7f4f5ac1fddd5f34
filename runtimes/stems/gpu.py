"""What the OpenCL and CUDA front ends share."""

import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass

import cv2
import numpy as np

from edge_sdk.core.errors import EdgeError, first_line
from edge_sdk.core.forking import claim_gpu, never_free_in_children
from edge_sdk.core.letterbox import Geometry, Input, fit
from edge_sdk.runtimes.stems.frames import FORMATS, Frame
from edge_sdk.runtimes.stems.stages import Stage


def widen(halves: np.ndarray) -> np.ndarray:
    """FP16 to float32, many times as fast as NumPy's cast on x86. OpenCV 4 and 5 share no call that does it."""
    rows = halves.reshape(len(halves), -1)
    if hasattr(cv2, "convertFp16"):
        return cv2.convertFp16(rows.view(np.int16)).reshape(halves.shape)
    return cv2.add(rows, np.zeros_like(rows), dtype=cv2.CV_32F).reshape(halves.shape)


@dataclass(frozen=True, eq=False)
class Launch:
    """One frame's work."""

    planes: list[np.ndarray]
    geometry: Geometry
    scalars: tuple[np.int32, ...]  # the kernels' last arguments
    grid: tuple[int, int]  # output columns and rows
    shape: tuple[int, int, int]

    def groups(self, group: tuple[int, int]) -> tuple[int, int]:
        """How many work-groups of this size cover the output."""
        return -(-self.grid[0] // group[0]), -(-self.grid[1] // group[1])


class GpuStem(ABC):
    """Turns a frame into float32 features, which the GPU stored as FP16. Several threads may share one.

    `upload`, `compute` and `download` each wait for their work, so that a benchmark can time them apart.
    """

    provider: str  # what really runs the kernel, for reports
    group: tuple[int, int]  # work-items across and down
    max_side: int
    pixel_error = 0.0  # levels of 255 by which the device may sample less exactly than float32 does
    driver_errors: tuple[type[Exception], ...]

    def __init__(self, spec: Input, stage: Stage) -> None:
        claim_gpu("the GPU stem")
        never_free_in_children(self)
        self.spec = spec
        self.stage = stage
        self._lock = threading.Lock()

    def __call__(self, frame: np.ndarray | Frame) -> tuple[np.ndarray, Geometry]:
        claim_gpu(self.provider)
        launch = self.plan(frame if isinstance(frame, Frame) else Frame(frame))
        try:
            with self._lock:
                self.upload(launch)
                self.compute(launch)
                return self.download(launch), launch.geometry
        except self.driver_errors as error:
            cause = f"the stem failed ({first_line(error)})"
            raise EdgeError(self.provider, cause, "Free some GPU memory, or run without the stem option.") from error

    def plan(self, frame: Frame) -> Launch:
        planes = frame.planes()
        height, width = planes[0].shape[:2]
        if max(height, width) > self.max_side:
            cause = f"it is {height}x{width}, and {self.provider} takes at most {self.max_side} pixels a side"
            raise EdgeError("frame", cause, "Scale it down, or run without the stem option.")
        geometry = fit(height, width, self.spec)
        features, rows, columns = self.stage.output_size(geometry.canvas, self.spec.channels)
        scalars = (
            *(FORMATS.index(frame.format), frame.full_range),
            *(height, width, *geometry.scaled, geometry.top, geometry.left, *geometry.canvas),
        )
        shape = (rows, columns, features) if self.stage.layout == "nhwc" else (features, rows, columns)
        return Launch(planes, geometry, tuple(map(np.int32, scalars)), (columns, rows), shape)

    @abstractmethod
    def upload(self, launch: Launch) -> None: ...

    @abstractmethod
    def compute(self, launch: Launch) -> None: ...

    @abstractmethod
    def download(self, launch: Launch) -> np.ndarray: ...
