"""A bundle, ready to run: frame in, results out."""

import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np

from edge_sdk.bundle.reading import Bundle
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.letterbox import Geometry
from edge_sdk.core.tensors import Outputs
from edge_sdk.inference.lanes import Lanes
from edge_sdk.inference.prefetch import prefetch
from edge_sdk.inference.sparse import SparseEngine
from edge_sdk.media.images import ImageLike, as_bgr
from edge_sdk.media.loans import Loan
from edge_sdk.media.video import Video
from edge_sdk.tasks import Limits

_FRAMES_BEFORE_LANES = 4  # a shorter stream would not repay loading more engines

# Turns a BGR frame into what the engine takes.
FrontEnd = Callable[[np.ndarray], tuple[np.ndarray, Geometry]]


class Detector:
    """Returns what its task makes of a frame: `Detections`, a `Ranking`, or a list of raw tensors.

    Several threads may share one.
    """

    def __init__(self, bundle: Bundle, engine: SparseEngine, front_end: FrontEnd, lanes: Lanes | None = None) -> None:
        self.bundle = bundle
        self.task = bundle.manifest.task
        self.engine = engine
        self.names = dict(enumerate(bundle.manifest.names))
        self.front_end = front_end
        self._lanes = lanes if lanes and lanes.count > 1 else None

    def __call__(self, image: ImageLike, conf: float = 0.25, iou: float = 0.7, max_det: int = 300) -> Any:
        array, geometry = self.preprocess(image)
        return self.postprocess(self.infer(array, conf), geometry, conf, iou, max_det)

    def stream(
        self,
        frames: Iterable[ImageLike],
        conf: float = 0.25,
        iou: float = 0.7,
        max_det: int = 300,
        low_latency: bool = False,
    ) -> Generator[Any, None, None]:
        """Results in the order of `frames`, which a thread reads and prepares while the network runs.

        On a CPU, several frames run at once. `low_latency`, or a live `Video`, keeps all cores on one frame.
        """
        if _is_one_image(frames):
            next_step = "Give a list or a generator of images, or an edge_sdk.video.Video."
            raise EdgeError("stream", "it takes frames, not one path or image", next_step)
        lanes = None if low_latency or getattr(frames, "live", False) else self._lanes
        loan = Loan(direct=isinstance(frames, Video))
        if isinstance(frames, Video):
            frames.lend(loan)
        return loan.answer(self._stream(loan.ask(frames), lanes, conf, iou, max_det))

    def _stream(
        self, frames: Iterable[ImageLike], lanes: Lanes | None, conf: float, iou: float, max_det: int
    ) -> Generator[Any, None, None]:
        prepared = map(self.preprocess, frames)

        def finish(engine: SparseEngine, array: np.ndarray, geometry: Geometry) -> Any:
            return self.postprocess(engine.run(array, conf), geometry, conf, iou, max_det)

        def finish_in_lane(lanes: Lanes, array: np.ndarray, geometry: Geometry) -> Any:
            with lanes.borrow() as engine:
                return finish(engine, array, geometry)

        with closing(prefetch(islice(prepared, _FRAMES_BEFORE_LANES if lanes else None))) as first:
            yield from (finish(self.engine, *each) for each in first)
        if lanes:
            with ThreadPoolExecutor(lanes.count, "edge-sdk-lane") as pool:
                started = (pool.submit(finish_in_lane, lanes, *each) for each in prepared)
                with closing(prefetch(started, lanes.count)) as futures:
                    yield from (future.result() for future in futures)

    def preprocess(self, image: ImageLike) -> tuple[np.ndarray, Geometry]:
        return self.front_end(as_bgr(image))

    def infer(self, array: np.ndarray, conf: float = 0.25) -> Outputs:
        """The network's outputs. Branches may be left to `postprocess`, which knows the cells that it needs."""
        return self.engine.run(array, conf)

    def postprocess(
        self, outputs: Outputs, geometry: Geometry, conf: float = 0.25, iou: float = 0.7, max_det: int = 300
    ) -> Any:
        if not (0 <= conf <= 1 and 0 <= iou <= 1 and max_det >= 1):
            raise EdgeError(
                f"conf={conf}, iou={iou}, max_det={max_det}",
                "a value is out of range",
                "Give conf and iou from 0 to 1, and a max_det of 1 or more.",
            )
        limits = Limits(conf, iou, max_det, geometry.scale)
        return self.task.to_frame(self.task.decode(outputs, limits), geometry)


def _is_one_image(frames: object) -> bool:
    """Its rows would pass for gray frames."""
    if isinstance(frames, np.ndarray):
        return frames.ndim == 3 and frames.shape[2] in (1, 3, 4)
    return isinstance(frames, str | os.PathLike)
