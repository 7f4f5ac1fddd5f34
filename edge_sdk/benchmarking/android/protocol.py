"""What passes between the host and the app: a job file one way, and a record of JSON lines the other.

The app's side is PhoneJob.java and Event.java. Times are seconds on the phone's monotonic clock.
"""

import json
from typing import TypeVar

import msgspec
from msgspec import Struct

from edge_sdk.core.errors import EdgeError


class RawImage(Struct):
    file: str  # BGR bytes with no header
    height: int
    width: int


class Thresholds(Struct):
    conf: float
    iou: float
    max_det: int


class PhoneJob(Struct, kw_only=True):
    """Paths are relative to the job file."""

    bundle: str
    images: list[RawImage]
    device: str
    threads: int | None
    duration_s: float
    fps: float | None
    idle_s: float
    warmup_s: float
    warmup_frames: int
    check: Thresholds  # the app records its results for the first image, at these thresholds,
    check_values: int  # and about this many values of each output


class Event(Struct, tag_field="event", tag=str.lower, kw_only=True):
    time_s: float


class Sample(Event):
    """The battery's figures as the phone gives them, whatever their unit and sign."""

    plugged: bool
    thermal_status: int
    clocks_mhz: dict[str, float]
    current: int | None = None
    voltage: int | None = None
    charge: int | None = None
    battery_c: float | None = None


class FrameTimes(Event, tag="frame"):
    preprocess_ms: float
    inference_ms: float
    postprocess_ms: float


class Cluster(Struct):
    name: str
    cores: int
    max_mhz: float


class Loaded(Event):
    provider: str
    threads: int
    load_ms: float
    first_frame_ms: float
    clusters: list[Cluster]


class Idle(Event):
    start_s: float


class Box(Struct):
    xyxy: tuple[float, float, float, float]
    confidence: float
    class_id: int


class Check(Event):
    detections: list[Box]
    outputs: dict[str, list[float]]


class Finished(Event):
    peak_memory_mb: float


class Failed(Event):
    place: str
    cause: str
    next_step: str


Kind = TypeVar("Kind", bound=Event)


class Record:
    """The events of one run, read piece by piece while the app writes them."""

    def __init__(self) -> None:
        self.bytes_read = 0
        self._events: dict[type[Event], list] = {}

    def feed(self, text: str) -> None:
        """Take what follows `bytes_read`. A line that is not whole yet is left for the next time."""
        for line in text.split("\n")[:-1]:
            try:
                # Unlike msgspec's parser, this one takes the NaN that a broken engine may give.
                event = msgspec.convert(
                    json.loads(line), Sample | FrameTimes | Loaded | Idle | Check | Finished | Failed
                )
            except (ValueError, msgspec.ValidationError) as error:
                cause = f"its record cannot be read ({error})"
                raise EdgeError("the app", cause, "Build it again with `make apk`, from this release.") from error
            self._events.setdefault(type(event), []).append(event)
            self.bytes_read += len(line.encode()) + 1

    def all(self, kind: type[Kind]) -> list[Kind]:
        return self._events.get(kind, [])

    def first(self, kind: type[Kind]) -> Kind | None:
        return next(iter(self.all(kind)), None)
