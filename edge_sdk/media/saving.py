"""Annotated pictures and videos. A name that is taken gets a number, so no file is ever overwritten."""

from itertools import count
from pathlib import Path

import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.paths import native_path
from edge_sdk.core.progress import say
from edge_sdk.media.images import WRITTEN_SUFFIXES, fits_format, write_image
from edge_sdk.media.recording import LONGEST_SIDE, Recording
from edge_sdk.media.sources import Source, SourceFrame


class Saver:
    """A video whose frames are too large is reported and counted, and the other sources are still saved."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder or Path()
        self._video: Recording | None = None
        self._source: Source | None = None
        self.saved_any = False
        self.unsaved: set[Source] = set()

    def write(self, frame: SourceFrame, picture: np.ndarray) -> None:
        name, size = frame.source.saved_as, (picture.shape[1], picture.shape[0])
        if self._video and (frame.source is not self._source or size != self._video.size):
            self.close()
        self._source = frame.source
        if frame.number is None:
            name = name if name.suffix.lower() in WRITTEN_SUFFIXES else name.with_suffix(".jpg")
            self._write_picture(name if fits_format(name, picture) else name.with_suffix(".png"), picture)
        elif max(size) <= LONGEST_SIDE:
            if self._video is None:
                native_path(self._folder / name)  # refuse before the name is claimed
                self._video = Recording(self._claim(name.with_suffix(".mp4")), frame.fps, size)
            self._video.write(picture, frame.time_s)
        elif frame.source not in self.unsaved:
            self.unsaved.add(frame.source)
            cause = f"its frames are {size[0]}x{size[1]}, and a saved video has at most {LONGEST_SIDE} pixels a side"
            say(f"Not saving {EdgeError(frame.source.name, cause, 'Scale it down.')}")

    def close(self) -> None:
        """End the video that is being written."""
        video, self._video = self._video, None
        if video:
            video.close()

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
        self.saved_any = True
        return free
