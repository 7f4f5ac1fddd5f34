"""Reading a live source as fast as it sends, and keeping only its newest frame."""

import threading
import time
from dataclasses import replace

from edge_sdk.core.errors import EdgeError
from edge_sdk.media import capture
from edge_sdk.media.capture import Capture, Reading


class Newest:
    def __init__(self, source: Capture, name: str) -> None:
        self._source, self._name = source, name
        self._changed = threading.Condition()
        self._reading: Reading | None = None
        self._ended = False
        self._failure: Exception | None = None
        self.last_time_s = 0.0  # by the source's own clock
        self._thread = threading.Thread(target=self._read, name="edge-sdk-camera", daemon=True)
        self._thread.start()

    def __iter__(self) -> "Newest":
        return self

    def __next__(self) -> Reading:
        with self._changed:
            if not self._changed.wait_for(lambda: self._reading or self._ended, capture.TIMEOUT_S):
                cause = f"no frame came for {capture.TIMEOUT_S} s"
                raise EdgeError(self._name, cause, "Check the camera and its connection.")
            reading, self._reading = self._reading, None
        if reading is None:
            raise self._failure or StopIteration
        return reading

    def close(self) -> None:
        self._source.stopping = True
        self._end()
        if self._thread is not threading.current_thread():  # garbage may be collected in any thread
            self._thread.join(timeout=2)  # a stalled camera must not hang the program's exit

    def _read(self) -> None:
        start = time.monotonic()
        try:
            for reading in self._source.readings():
                with self._changed:
                    self.last_time_s = reading.time_s
                    # A camera's own times are often made up: FFmpeg takes any Motion JPEG for 25 frames a second.
                    self._reading = replace(reading, time_s=time.monotonic() - start)
                    self._changed.notify_all()
        except Exception as error:
            self._failure = error
        finally:
            self._end()
            self._source.release()

    def _end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()
