"""Writing one video: each frame at its own time, and playable even if the disk fills."""

import os
import time
from array import array
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, cast

import cv2
import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.paths import native_path
from edge_sdk.media.mp4_index import count_frames, read_index, rescue, with_times

LONGEST_SIDE = 8191  # MPEG-4's limit
_CHECK_INTERVAL_S = 0.2
_PROBE_BYTES = 1 << 17  # more than a block of any file system, whose slack could take a smaller probe


class Recording:
    def __init__(self, file: Path, fps: float, size: tuple[int, int]) -> None:
        self.size = size
        self._file, self._fps = file, fps
        self._times_s = array("d")
        self._checked = time.monotonic()
        self._failure: OSError | None = None
        self._probe = file.open("r+b", buffering=0)
        self._spare_index = self._make_spare_index()
        self._writer = self._open()

    def write(self, picture: np.ndarray, time_s: float) -> None:
        self._times_s.append(time_s)
        failed = cast(object, self._writer.write(picture)) is False  # OpenCV 4 returns nothing
        if failed or time.monotonic() - self._checked > _CHECK_INTERVAL_S:
            self._checked, self._failure = time.monotonic(), self._try_to_grow()
            if failed or self._failure:
                raise self._error("a frame could not be written")  # `close` goes on to tell what was kept

    def close(self) -> None:
        self._writer.release()
        with self._probe:
            kept = self._set_times()
            if kept and not self._failure:
                return
            self._failure = self._failure or self._try_to_grow()
        if not kept:
            with self._file.open("r+b") as file:
                kept = rescue(file, self._spare_index, self._times_s)
        if not kept:
            self._discard()
        raise self._error(f"no more could be written, so the video ends after {kept} frames")

    def _set_times(self) -> int:
        """Counts the frames that play: none if the index is missing."""
        try:
            with self._file.open("r+b") as file:
                if not (self._times_s and (index := read_index(file))):
                    return 0
                file.write(with_times(index, [*self._times_s, self._end_s()]))
                file.truncate()
                return count_frames(index)
        except OSError as error:
            self._failure = error
            return 0

    def _open(self) -> cv2.VideoWriter:
        # Any rate gives the same picture, since times are set afterwards. MPEG-4 cannot hold all fractions.
        rate = max(1, round(self._fps))
        return cv2.VideoWriter(native_path(self._file), cv2.VideoWriter.fourcc(*"mp4v"), rate, self.size)

    def _make_spare_index(self) -> bytes:
        """From a trial of two frames: a key frame and another, so that it has every table."""
        writer = self._open()
        for _ in range(2):
            writer.write(np.zeros((*self.size[::-1], 3), np.uint8))
        writer.release()
        with suppress(FileNotFoundError), self._file.open("rb") as file:  # OpenCV deletes what it fails to begin
            if index := read_index(file):
                return index
        with self._probe:
            self._failure = self._try_to_grow()
        self._discard()

    def _discard(self) -> NoReturn:
        self._file.unlink(missing_ok=True)
        raise self._error("the video could not be written")

    def _end_s(self) -> float:
        """The last frame lasts as long as the average one."""
        first, last, count = self._times_s[0], self._times_s[-1], len(self._times_s)
        return last + ((last - first) / (count - 1) if count > 1 else 1 / self._fps)

    def _try_to_grow(self) -> OSError | None:
        """OpenCV does not tell why a write fails, and before version 5 not even that it did."""
        size = self._probe.seek(0, os.SEEK_END)
        try:
            try:
                while missing := size + _PROBE_BYTES - self._probe.tell():
                    self._probe.write(bytes(missing))
            finally:
                self._probe.truncate(size)
        except OSError as error:
            return error
        return None

    def _error(self, what: str) -> EdgeError:
        if self._failure:
            return EdgeError(self._file, f"{what} ({self._failure.strerror})", "Check the free space.")
        return EdgeError(self._file, what, "Check the free space, and that OpenCV has FFmpeg.")
