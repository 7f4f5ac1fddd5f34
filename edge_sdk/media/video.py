"""Frames from a video file, a camera, a network stream or a GStreamer pipeline."""

import re
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.forking import never_free_in_children, this_process
from edge_sdk.core.redaction import redact
from edge_sdk.media.capture import BGR_SINK, TIMEOUT_S, Capture
from edge_sdk.media.containers import ends_blank, has_hole, is_cut_short
from edge_sdk.media.loans import Loan, current_loan
from edge_sdk.media.newest import Newest

_FINITE_PIPELINE = re.compile(r"(filesrc|num-buffers|file://).*!", re.DOTALL)
# Over a network, only the listed length tells of a cut, and it may be an estimate.
_SHARE_OF_LISTED_LENGTH = 0.9


@dataclass(frozen=True)
class TimedFrame:
    image: np.ndarray
    number: int  # its place in a file, or among the frames taken from a live source
    time_s: float


class Video:
    """Iterates over BGR frames: every frame of a file, or the newest of a live source, so that it never lags.

    Each loop or stream goes on where the last stopped. A source that ends too soon, or a file that had damaged frames,
    raises an error after its last frame.
    """

    def __init__(self, source: str | Path) -> None:
        self.name = redact(str(source))
        self._capture = capture = Capture(source)
        never_free_in_children(capture)
        self._file = capture.file and capture.file.absolute()
        # A file on a web server arrives faster than it plays.
        self.live = not (capture.file or (capture.listed_frames and self.name.lower().startswith(("http:", "https:"))))
        self.fps = capture.fps
        self.frame_count = None if self.live else capture.listed_frames
        self._is_finite = bool(capture.listed_frames or not self.live or _FINITE_PIPELINE.search(str(source)))

        self._newest = Newest(capture, self.name) if self.live else None
        self._readings = self._newest or capture.readings()
        self._lock = threading.RLock()
        self._loan: Loan | None = None
        self._returned: deque[TimedFrame] = deque()
        self._given = self._seen = 0
        self._last_time_s = 0.0
        self._process = this_process()
        # This also runs when the video is dropped or the program ends, so it must not refer to `self`.
        self._release = weakref.finalize(self, _release, capture, self._newest, self._lock, self._process)

    def __enter__(self) -> "Video":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[np.ndarray]:
        return (frame.image for frame in self.timed_frames())

    def timed_frames(self) -> Iterator[TimedFrame]:
        self.lend(current_loan())  # now, so that zip(stream(video), video) fails before its first pair
        return iter(self._take, None)

    def lend(self, loan: Loan | None) -> None:
        """Make this stream, or none, the reader, and take back what the last one had read ahead."""
        with self._own_lock():
            if loan:
                loan.check()
            earlier, self._loan = self._loan, loan
            if earlier in (None, loan) or not (unused := earlier.recall(self.name)) or self.live:
                return
            if not earlier.direct:
                raise EdgeError(
                    self.name,
                    f"a stream read {len(unused)} frames ahead through another iterator, and they would be missed",
                    "Give `stream` the Video itself, or read each stream to its end before the video is read again.",
                )
            self._returned.extendleft(reversed(unused))

    def close(self) -> None:
        self._release()

    def _own_lock(self) -> "threading.RLock":
        if self._process != this_process():
            raise EdgeError(self.name, "it was opened before this process was forked", "Open it in this process.")
        return self._lock

    def _take(self) -> TimedFrame | None:
        with self._own_lock():  # `Detector.stream` reads in a thread, and releasing during a read would crash
            self.lend(loan := current_loan())
            if self._capture.stopping:
                return None
            frame = self._returned.popleft() if self._returned else self._decode_next()
            if frame and loan:
                loan.record(frame)
            return frame

    def _decode_next(self) -> TimedFrame | None:
        give_up_at = time.monotonic() + TIMEOUT_S
        for reading in self._readings:
            self._seen = reading.number + 1
            if (image := reading.decode()) is None:
                if self.live and time.monotonic() > give_up_at:
                    raise EdgeError(self.name, f"every frame for {TIMEOUT_S} s was damaged", "Check the camera.")
                continue
            if image.shape[2:] not in ((3,), (4,)):  # a pipeline's NV12 would pass for a tall gray picture
                raise EdgeError(self.name, "its frames are not BGR", f"End the pipeline with: {BGR_SINK}")
            number = self._given if self.live else reading.number
            self._given, self._last_time_s = self._given + 1, reading.time_s
            return TimedFrame(np.ascontiguousarray(image[..., :3]), number, reading.time_s)
        if not self._capture.stopping:
            self._check_end()
        return None

    def _check_end(self) -> None:
        if not self._given:
            raise EdgeError(self.name, "it gives no frames", "Check that another program can play it.")
        if not self._is_finite:
            raise EdgeError(self.name, "the camera stopped sending frames", "Check it and its connection.")
        listed = self._capture.listed_frames or 0
        if self._is_cut_short(listed):
            of_listed = f" of the {listed}" if listed > self._given else ""
            cause = f"the video is cut short: it ended after {self._given}{of_listed} frames"
            raise EdgeError(self.name, cause, "Copy or download it again.")
        advice = "Copy it again, if there is a better copy."
        if not self.live and (damaged := self._seen - self._given):
            raise EdgeError(self.name, f"{damaged} of its {self._seen} frames could not be decoded", advice)
        if self._file and self._seen < listed and self._file.is_file() and has_hole(self._file):
            raise EdgeError(self.name, f"a part is damaged, so it gave {self._given} of its {listed} frames", advice)

    def _is_cut_short(self, listed: int) -> bool:
        if self._file:
            return self._file.is_file() and (
                is_cut_short(self._file) or (self._seen < listed and ends_blank(self._file))
            )
        last_time_s = self._newest.last_time_s if self._newest else self._last_time_s
        return max(self._seen, last_time_s * self.fps + 1) < _SHARE_OF_LISTED_LENGTH * listed


def _release(capture: Capture, newest: Newest | None, lock: "threading.RLock", process: object) -> None:
    capture.stopping = True
    if process != this_process():
        return
    if newest:
        newest.close()
    else:
        with lock:
            capture.release()
