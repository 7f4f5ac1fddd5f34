"""The frames of what a user names on the command line: pictures, folders, videos and cameras."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_sdk.errors import EdgeError
from edge_sdk.images import IMAGE_SUFFIXES, read_image
from edge_sdk.paths import find_files
from edge_sdk.progress import say
from edge_sdk.video import Video, is_live, without_credentials

VIDEO_SUFFIXES = frozenset({
    ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".asf", ".flv", ".3gp", ".ogv",
    ".ts", ".mts", ".m2ts", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg",
})  # fmt: skip
# A header's count of frames can be an estimate, or include those that an editor trimmed off.
_SHARE_OF_LISTED_FRAMES = 0.9


@dataclass(frozen=True, eq=False)
class Source:
    location: Path | str  # text for a live source
    saved_as: Path  # relative to the folder of results

    @property
    def name(self) -> str:
        return str(self.location) if isinstance(self.location, Path) else without_credentials(self.location)


@dataclass(frozen=True)
class Frame:
    source: Source
    image: np.ndarray
    number: int | None = None  # None for a picture
    fps: float = 0.0


class FrameReader:
    """A file that cannot be read is reported and counted, and the others still run."""

    def __init__(self, arguments: Sequence[str], skip: Path | None = None) -> None:
        self._sources = [source for argument in arguments for source in _expand(argument, skip)]
        self.pending: deque[Frame] = deque()  # read by `images`, and not yet taken by the caller
        self.failures = 0
        self.live = any(isinstance(source.location, str) for source in self._sources)

    def images(self) -> Iterator[np.ndarray]:
        for source in self._sources:
            try:
                for frame in _frames(source):
                    self.pending.append(frame)
                    yield frame.image
            except EdgeError as error:
                if len(self._sources) == 1:
                    raise
                say(f"Skipping {error}")
                self.failures += 1


def _expand(argument: str, skip: Path | None) -> list[Source]:
    if is_live(argument):
        return [Source(argument, Path("camera"))]
    path = Path(argument)
    if path.is_file():
        return [Source(path, Path(path.name))]
    if not path.is_dir():
        raise EdgeError(path, "there is no such file or folder", "Check the path.")
    files = find_files(path, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
    if skip and path.resolve() in skip.resolve().parents:  # an earlier run's results are not sources
        results = path / skip.resolve().relative_to(path.resolve())
        files = [file for file in files if not file.is_relative_to(results)]
    if not files:
        raise EdgeError(path, "the folder holds no pictures or videos", "Check the path.")
    return [Source(file, file.relative_to(path)) for file in files]


def _frames(source: Source) -> Iterator[Frame]:
    if isinstance(source.location, Path) and source.location.suffix.lower() not in VIDEO_SUFFIXES:
        yield Frame(source, read_image(source.location))
        return
    with Video(source.location) as video:
        count = 0
        for count, image in enumerate(video, 1):
            yield Frame(source, image, count - 1, video.fps)
        if video.frame_count and count < _SHARE_OF_LISTED_FRAMES * video.frame_count:
            say(f"{source.name} ended after {count} of the {video.frame_count} frames it lists. It may be cut short.")
