"""Annotated pictures and videos. A name that is taken gets a number, so no file is ever overwritten."""

from itertools import count
from pathlib import Path

import cv2
import numpy as np

from edge_sdk.errors import EdgeError
from edge_sdk.images import write_image
from edge_sdk.sources import Frame

_KEPT_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")


class Saver:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder or Path()
        self._video: cv2.VideoWriter | None = None
        self._video_size = (0, 0)

    def __enter__(self) -> "Saver":
        return self

    def __exit__(self, *_: object) -> None:
        self._close_video()

    def write(self, frame: Frame, picture: np.ndarray) -> None:
        name = frame.source.saved_as
        if frame.number is None:
            write_image(
                self._claim(name if name.suffix.lower() in _KEPT_SUFFIXES else name.with_suffix(".jpg")), picture
            )
            return
        size = (picture.shape[1], picture.shape[0])
        if self._video is None or frame.number == 0 or size != self._video_size:
            self._close_video()
            file = self._claim(name.with_suffix(".mp4"))
            self._video, self._video_size = (
                cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"mp4v"), frame.fps, size),
                size,
            )
            if not self._video.isOpened():
                file.unlink(missing_ok=True)
                raise EdgeError(file, "OpenCV cannot write this video", "Use an OpenCV build with FFmpeg, or --json.")
        self._video.write(picture)

    def _claim(self, name: Path) -> Path:
        file = self._folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        numbered = (file if number == 1 else file.with_stem(f"{file.stem}-{number}") for number in count(1))
        free = next(path for path in numbered if not (path.exists() or path.is_symlink()))
        free.touch(exist_ok=False)
        return free

    def _close_video(self) -> None:
        if self._video:
            self._video.release()
        self._video = None
