"""Annotated pictures and videos. A name that is taken gets a number, so no file is ever overwritten."""

from itertools import count
from pathlib import Path

import cv2
import numpy as np

from edge_sdk.errors import EdgeError
from edge_sdk.images import WRITTEN_SUFFIXES, write_image
from edge_sdk.paths import native_path
from edge_sdk.sources import Frame


class _VideoFile:
    def __init__(self, file: Path, fps: float, size: tuple[int, int]) -> None:
        self.size = size
        self._file, self._frames = file, 0
        self._writer = cv2.VideoWriter(native_path(file), cv2.VideoWriter.fourcc(*"mp4v"), fps, size)
        if not self._writer.isOpened():
            self._fail()

    def write(self, picture: np.ndarray) -> None:
        self._writer.write(picture)
        self._frames += 1

    def close(self) -> None:
        self._writer.release()
        # OpenCV does not report a failed write, so the file is read back.
        if cv2.VideoCapture(native_path(self._file), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FRAME_COUNT) < self._frames:
            self._fail()

    def _fail(self) -> None:
        self._file.unlink(missing_ok=True)
        raise EdgeError(
            self._file, "the video could not be written", "Check the free space, and that OpenCV has FFmpeg."
        )


class Saver:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder or Path()
        self._video: _VideoFile | None = None

    def __enter__(self) -> "Saver":
        return self

    def __exit__(self, *_: object) -> None:
        self._close_video()

    def write(self, frame: Frame, picture: np.ndarray) -> None:
        name = frame.source.saved_as
        if frame.number is None:
            self._write_picture(name if name.suffix.lower() in WRITTEN_SUFFIXES else name.with_suffix(".jpg"), picture)
            return
        size = (picture.shape[1], picture.shape[0])
        if self._video is None or frame.number == 0 or size != self._video.size:
            self._close_video()
            native_path(self._folder / name)  # refuse before the name is claimed
            self._video = _VideoFile(self._claim(name.with_suffix(".mp4")), frame.fps, size)
        self._video.write(picture)

    def _write_picture(self, name: Path, picture: np.ndarray) -> None:
        file = self._claim(name)
        try:
            write_image(file, picture)
        except BaseException:
            file.unlink()
            raise

    def _claim(self, name: Path) -> Path:
        file = self._folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        numbered = (file if number == 1 else file.with_stem(f"{file.stem}-{number}") for number in count(1))
        free = next(path for path in numbered if not (path.exists() or path.is_symlink()))
        free.touch(exist_ok=False)
        return free

    def _close_video(self) -> None:
        video, self._video = self._video, None
        if video:
            video.close()
