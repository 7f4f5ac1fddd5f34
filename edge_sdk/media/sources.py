"""The frames of what a user names on the command line: pictures, folders, videos and cameras."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.paths import find_files
from edge_sdk.core.progress import say
from edge_sdk.core.redaction import redact
from edge_sdk.media.capture import is_live, no_such_source
from edge_sdk.media.containers import VIDEO_SUFFIXES, is_video
from edge_sdk.media.images import IMAGE_SUFFIXES, read_image
from edge_sdk.media.video import Video


@dataclass(frozen=True, eq=False)
class Source:
    location: Path | str = field(repr=False)  # text for a live source, which may hold a password
    saved_as: Path  # relative to the folder of results

    @cached_property
    def name(self) -> str:
        return str(self.location) if isinstance(self.location, Path) else redact(self.location)


@dataclass(frozen=True)
class SourceFrame:
    source: Source
    image: np.ndarray
    number: int | None = None  # None for a picture
    time_s: float = 0.0
    fps: float = 0.0


class FrameReader:
    """A file that cannot be read is reported and counted, and the others still run."""

    def __init__(self, arguments: Sequence[str], skip: Path | None = None) -> None:
        self._sources = [source for argument in arguments for source in _expand(argument, skip)]
        self.pending: deque[SourceFrame] = deque()  # read by `images`, and not yet taken by the caller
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
    if os.path.isfile(path):  # noqa: PTH113 (Path raises on a long address)
        return [Source(path, Path(path.name))]
    if not os.path.isdir(path):  # noqa: PTH112
        raise no_such_source(argument)
    files = find_files(path, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
    if skip and path.resolve() in skip.resolve().parents:  # an earlier run's results are not sources
        results = path / skip.resolve().relative_to(path.resolve())
        files = [file for file in files if not file.is_relative_to(results)]
    if not files:
        raise EdgeError(path, "the folder holds no pictures or videos", "Check the path.")
    return [Source(file, file.relative_to(path)) for file in files]


def _frames(source: Source) -> Iterator[SourceFrame]:
    if isinstance(source.location, Path) and not is_video(source.location):
        yield SourceFrame(source, read_image(source.location))
        return
    with Video(source.location) as video:
        for frame in video.timed_frames():
            yield SourceFrame(source, frame.image, frame.number, frame.time_s, video.fps)
