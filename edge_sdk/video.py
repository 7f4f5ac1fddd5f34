"""Frames from a video file, a camera, a network stream or a GStreamer pipeline."""

import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from edge_sdk.errors import EdgeError
from edge_sdk.paths import native_path

_CAMERA = re.compile(r"\d{1,4}|/dev/video\d+|/dev/v4l/.+", re.ASCII)
_STREAM = re.compile(r"(rtsps?|rtmps?|https?|udp|tcp|rtp|srt)://", re.IGNORECASE)
_URL = re.compile(r"[A-Za-z][\w+.-]*://")
_PIPELINE = re.compile(r"!\s*appsink\b|\s!\s")
_BGR_SINK = "! videoconvert ! video/x-raw,format=BGR ! appsink"
_DEFAULT_FPS = 30.0
_TIMEOUT_S = 15


def is_live(source: str) -> bool:
    """Whether this names a camera, a stream or a pipeline. A file or folder of that name comes first."""
    if os.path.isfile(source) or os.path.isdir(source):  # noqa: PTH112, PTH113 (Path raises on a long pipeline)
        return False
    return bool(_CAMERA.fullmatch(source) or _STREAM.match(source) or _PIPELINE.search(source))


def without_credentials(source: str) -> str:
    """A live source's name, fit to show. Cameras also take passwords in the path and query, so only the host stays."""
    if scheme := _URL.match(source):
        rest = source[scheme.end() :]
        # With an @ after the first / or ?, there is no telling a password from a host.
        host = re.match(r"(?:[^/?#]*@)?([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?([/?#][^@]*)?\Z", rest)
        return f"{scheme[0]}{host[1]}{host[2] or ''}" if host else f"{scheme[0]}..."
    if _PIPELINE.search(source):
        element = re.match(r"\s*([\w-]*)", source)
        return f"{element[1] if element else ''} ! ..."
    return source


class Video:
    """Iterates over BGR frames: every frame of a file, or the newest of a live source, so that it never lags."""

    def __init__(self, source: str | Path) -> None:
        self.live = isinstance(source, str) and is_live(source)
        self.name = without_credentials(str(source))
        self._capture = _open_live(str(source), self.name) if self.live else _open_file(Path(source), self.name)
        fps = self._capture.get(cv2.CAP_PROP_FPS)
        self.fps = fps if 0 < fps <= 1000 else _DEFAULT_FPS  # streams may report 0, or their 90 kHz clock
        count = self._capture.get(cv2.CAP_PROP_FRAME_COUNT)
        if count > 0 and self.name.lower().startswith(("http:", "https:")):
            self.live = False  # a file on a web server: it arrives faster than it plays
        self.frame_count = int(count) if count > 0 and not self.live else None

        self._changed = threading.Condition()
        self._newest: np.ndarray | None = None
        self._ended = False
        self._closed = False
        self._reader = threading.Thread(target=self._keep_newest, name="edge-sdk-camera", daemon=True)
        if self.live:
            self._reader.start()

    def __enter__(self) -> "Video":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[np.ndarray]:
        take = self._take_newest if self.live else self._take_next
        frame = take()
        if frame is None and not self._closed:
            raise EdgeError(self.name, "it gives no frames", "Check that another program can play it.")
        while frame is not None:
            if frame.shape[2:] not in ((3,), (4,)):  # a pipeline's NV12 would pass for a tall gray picture
                raise EdgeError(self.name, "its frames are not BGR", f"End the pipeline with: {_BGR_SINK}")
            yield np.ascontiguousarray(frame[..., :3])
            frame = take()
        if self.live and _CAMERA.fullmatch(self.name) and not self._closed:
            raise EdgeError(self.name, "the camera stopped sending frames", "Check its connection.")

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            if not self.live:
                self._capture.release()
        if self.live:
            self._reader.join(timeout=2)  # a stalled camera must not hang the program's exit

    def _take_next(self) -> np.ndarray | None:
        with self._changed:  # `Detector.stream` reads in a thread, and releasing during a read would crash
            return None if self._closed else self._capture.read()[1]

    def _take_newest(self) -> np.ndarray | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._newest is not None or self._ended or self._closed, _TIMEOUT_S):
                raise EdgeError(self.name, f"no frame came for {_TIMEOUT_S} s", "Check the camera and its connection.")
            frame, self._newest = self._newest, None
            return None if self._closed else frame

    def _keep_newest(self) -> None:
        try:
            while not self._closed and (frame := self._capture.read()[1]) is not None:
                with self._changed:
                    self._newest = frame
                    self._changed.notify_all()
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()
            self._capture.release()


def _open_file(path: Path, name: str) -> cv2.VideoCapture:
    if not os.path.isfile(path):  # noqa: PTH113
        raise EdgeError(name, "there is no such file", "Check the path.")
    capture = cv2.VideoCapture(native_path(path), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise EdgeError(name, "the file is damaged or not a video", "Save it again as MP4.")
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # OpenCV 4.11 leaves a phone's upright video on its side
    return capture


def _open_live(source: str, name: str) -> cv2.VideoCapture:
    if _CAMERA.fullmatch(source):
        capture = cv2.VideoCapture(int(source)) if source.isdigit() else cv2.VideoCapture(source, cv2.CAP_V4L2)
        next_step = "Check that the camera is connected, that no other program uses it, and that you may read it."
    elif _STREAM.match(source):
        # A stall is reported by the consumer, before the read gives up and looks like the stream's end.
        limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _TIMEOUT_S * 1000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, _TIMEOUT_S * 2000]
        capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG, limits)
        next_step = "Check the address, the user name and the password."
    elif not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        next_step = "Use the system's OpenCV, as jetson/setup.sh does on a Jetson."
        raise EdgeError(name, "this OpenCV was built without GStreamer", next_step)
    else:
        capture = cv2.VideoCapture(source, cv2.CAP_GSTREAMER)
        next_step = f"Try it with gst-launch-1.0, and end it with: {_BGR_SINK}"
    if not capture.isOpened():
        raise EdgeError(name, "it cannot be opened", next_step)
    return capture
