"""Opening a source in OpenCV, and reading it past damaged frames."""

import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.paths import native_path
from edge_sdk.core.redaction import is_address, masking_stderr

TIMEOUT_S = 15
BGR_SINK = "! videoconvert ! video/x-raw,format=BGR ! appsink"
_CAMERA = re.compile(r"\d{1,4}|/dev/video\d+|/dev/v4l/.+", re.ASCII)
_STREAM = re.compile(r"(rtsps?|rtmps?|https?|udp|tcp|rtp|srt)://", re.IGNORECASE)
_PIPELINE = re.compile(r"!\s*appsink\b|\s!\s")
_JPEG_SIZE_MARKERS = (0xC0, 0xC1, 0xC2)
# OpenCV fails alike on a damaged frame and at the end, so the end is a run of failures. FFmpeg fails quickly, and
# where a camera's JPEG is not as long as announced, it fails once for every 127 bytes up to the next.
_FAILURES_OF_A_DEVICE, _FAILURES_OF_FFMPEG, _FAILURES_BETWEEN_JPEGS = 30, 1000, 50_000
_LONGEST_FRAME_S = 3600


def is_live(source: str) -> bool:
    """Whether this names a camera, a stream or a pipeline. A file or folder of that name comes first."""
    if os.path.isfile(source) or os.path.isdir(source):  # noqa: PTH112, PTH113 (Path raises on a long pipeline)
        return False
    return bool(_CAMERA.fullmatch(source) or _STREAM.match(source) or _PIPELINE.search(source))


def no_such_source(source: str | Path) -> EdgeError:
    if is_address(str(source)):
        next_step = "Begin it with rtsp://, rtmp://, http://, https://, udp://, tcp://, rtp:// or srt://."
        return EdgeError(source, "this is neither a file nor an address that can be opened", next_step)
    return EdgeError(source, "there is no such file or folder", "Check the path.")


@dataclass(frozen=True)
class Reading:
    data: np.ndarray  # pixels, or a JPEG's bytes
    is_jpeg: bool
    number: int
    time_s: float  # from the first frame

    def decode(self) -> np.ndarray | None:
        if not self.is_jpeg:
            return self.data
        try:
            return cv2.imdecode(self.data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        except cv2.error:  # a damaged header may claim any size
            return None


class Capture:
    """FFmpeg scales each frame to the size of the first, so Motion JPEG, where that varies, is read undecoded."""

    def __init__(self, source: str | Path) -> None:
        self.file = None if isinstance(source, str) and is_live(source) else Path(source)
        self._frames = _open_file(self.file) if self.file else _open_live(str(source))
        fps, count = self._frames.get(cv2.CAP_PROP_FPS), self._frames.get(cv2.CAP_PROP_FRAME_COUNT)
        self.fps = fps if 0 < fps <= 1000 else 30.0  # streams may report 0, or their 90 kHz clock
        self.listed_frames = int(count) if 0 < count < 1 << 30 else None  # the most that an AVI written to a pipe has
        self.stopping = False
        is_ffmpeg = bool(self.file or _STREAM.match(str(source)))
        self._patience = _FAILURES_OF_FFMPEG if is_ffmpeg else _FAILURES_OF_A_DEVICE
        self._jpegs: cv2.VideoCapture | None = None
        self._jpeg_size: bytes | None = None
        if is_ffmpeg and _is_upright_motion_jpeg(self._frames):
            self._jpegs = _open_file(self.file) if self.file else self._frames
            self._jpegs.set(cv2.CAP_PROP_FORMAT, -1)
            self._patience = self._patience if self.file else _FAILURES_BETWEEN_JPEGS

    def readings(self) -> Iterator[Reading]:
        """A damaged frame leaves a gap in the numbers."""
        number, time_s, last_stamp, last = 0, 0.0, 0.0, -1
        while not self.stopping and number - last <= self._patience:
            if number == last + 1:
                give_up_at = time.monotonic() + TIMEOUT_S
            elif last + 1 == self.listed_frames or (not self.file and time.monotonic() > give_up_at):
                return
            if (data := self._read()) is not None:
                stamp = self._frames.get(cv2.CAP_PROP_POS_MSEC) / 1000
                if last >= 0:  # a bare stream has no times, and those of joined recordings start over
                    time_s += gap if 0 < (gap := stamp - last_stamp) < _LONGEST_FRAME_S else (number - last) / self.fps
                yield Reading(data, self._frames is self._jpegs, number, time_s)
                last, last_stamp = number, stamp
            number += 1

    def release(self) -> None:
        self._frames.release()
        if self._jpegs:
            self._jpegs.release()

    def _read(self) -> np.ndarray | None:
        if self._jpegs is None or self._jpegs is self._frames:
            return _read_from(self._frames)
        # FFmpeg decodes faster, so it keeps a file up to the first JPEG that is damaged or of another size.
        if (jpeg := _read_from(self._jpegs)) is not None:
            size = _jpeg_size(jpeg)
            self._jpeg_size = self._jpeg_size or size
            if size and size == self._jpeg_size and (frame := _read_from(self._frames)) is not None:
                return frame
        self._frames.release()
        self._frames = self._jpegs
        return jpeg


def _read_from(capture: cv2.VideoCapture) -> np.ndarray | None:
    try:
        return capture.read()[1]
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            raise
        return None  # V4L2 raises on an empty JPEG


def _is_upright_motion_jpeg(capture: cv2.VideoCapture) -> bool:
    is_jpeg = capture.get(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter.fourcc(*"MJPG")
    return is_jpeg and not capture.get(cv2.CAP_PROP_ORIENTATION_META)


def _jpeg_size(jpeg: np.ndarray) -> bytes | None:
    """The height and width, as its header has them."""
    data, position = jpeg.ravel().data, 2
    while position + 9 <= len(data) and data[position] == 0xFF:
        if data[position + 1] in _JPEG_SIZE_MARKERS:
            return bytes(data[position + 5 : position + 9])
        position += 2 + int.from_bytes(data[position + 2 : position + 4], "big")
    return None


def _open_file(path: Path) -> cv2.VideoCapture:
    if os.path.isdir(path):  # noqa: PTH112
        raise EdgeError(path, "this is a folder", "Give one video.")
    if not os.path.isfile(path):  # noqa: PTH113
        raise no_such_source(path)
    capture = cv2.VideoCapture(native_path(path), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise EdgeError(path, "the file is damaged, cut short or not a video", "Copy it again, or save it as MP4.")
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # OpenCV 4.11 leaves a phone's upright video on its side
    return capture


def _open_live(source: str) -> cv2.VideoCapture:
    if not re.fullmatch(r"[^\ud800-\udfff]*", source):  # OpenCV would crash
        raise EdgeError(source, "it holds a character that is not UTF-8", "Type it again.")
    with masking_stderr(source):
        if _CAMERA.fullmatch(source):
            capture = cv2.VideoCapture(int(source)) if source.isdigit() else cv2.VideoCapture(source, cv2.CAP_V4L2)
            next_step = "Check that the camera is connected, that no other program uses it, and that you may read it."
        elif _STREAM.match(source):
            # A stall is reported by the consumer, before the read gives up and looks like the stream's end.
            limits = [
                cv2.CAP_PROP_OPEN_TIMEOUT_MSEC,
                TIMEOUT_S * 1000,
                cv2.CAP_PROP_READ_TIMEOUT_MSEC,
                TIMEOUT_S * 2000,
            ]
            capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG, limits)
            next_step = "Check the address, the user name and the password, in which /, ? and # are %2F, %3F and %23."
        elif not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
            next_step = "Use the system's OpenCV, as jetson/setup.sh does on a Jetson."
            raise EdgeError(source, "this OpenCV was built without GStreamer", next_step)
        else:
            capture = cv2.VideoCapture(source, cv2.CAP_GSTREAMER)
            next_step = f"Try it with gst-launch-1.0, and end it with: {BGR_SINK}"
    if not capture.isOpened():
        raise EdgeError(source, "it cannot be opened", next_step)
    return capture
