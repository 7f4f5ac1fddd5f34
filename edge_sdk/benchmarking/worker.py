"""The process that runs one block. It reports as it goes, so that an interrupted block is not lost."""

import ctypes
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator
from itertools import count, cycle
from pathlib import Path

import msgspec
from msgspec import Struct, field

from edge_sdk.benchmarking.frames import load_frames
from edge_sdk.benchmarking.plan import Plan
from edge_sdk.benchmarking.recording import Frames
from edge_sdk.core.errors import EdgeError
from edge_sdk.inference.loading import load

_REPORT_INTERVAL_S = 0.25
_PR_SET_PDEATHSIG = 1


class Update(Struct):
    """One line of the worker's output."""

    facts: dict[str, object] = field(default_factory=dict)  # fields of the `Recording`
    frames: Frames = field(default_factory=Frames)  # those since the last update
    error: tuple[str, str, str] | None = None


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    if sys.platform == "linux":  # even a parent that is killed outright leaves no process behind
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as pipe:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # engines print

        def send(update: Update) -> None:
            pipe.write(msgspec.json.encode(update) + b"\n")
            pipe.flush()

        try:
            send(Update())  # fails if the parent has gone already
            run_block(sys.argv[1], msgspec.json.decode(sys.argv[2], type=Plan), send)
        except EdgeError as error:
            send(Update(error=(error.place, error.cause, error.next_step)))


def run_block(bundle: str, plan: Plan, send: Callable[[Update], None]) -> None:
    images = cycle(load_frames(plan.images))
    first_image = next(images)
    began = time.perf_counter()
    detector = load(bundle, plan.threads, plan.device, plan.stem)
    loaded = time.perf_counter()
    detector(first_image)
    stem_provider = getattr(detector.front_end, "provider", None)
    facts = {
        "load_ms": 1000 * (loaded - began),
        "first_frame_ms": 1000 * (time.perf_counter() - loaded),
        "provider": detector.engine.provider + (f", stem on {stem_provider}" if stem_provider else ""),
        "threads": detector.engine.threads,
    }
    send(Update(facts))
    for _ in _pace(plan.warmup_s, plan.warmup_frames, plan.fps):
        detector(next(images))

    frames, report_due = Frames(), 0.0
    for _ in _pace(plan.block_s, 1, plan.fps):
        image = next(images)
        start = time.perf_counter()
        array, geometry = detector.preprocess(image)
        prepared = time.perf_counter()
        outputs = detector.infer(array)  # returns arrays on the host, so a GPU has finished
        inferred = time.perf_counter()
        detector.postprocess(outputs, geometry)
        end = time.perf_counter()
        frames.start_s.append(start)
        frames.preprocess_ms.append(1000 * (prepared - start))
        frames.inference_ms.append(1000 * (inferred - prepared + outputs.filling_s))
        frames.postprocess_ms.append(1000 * (end - inferred - outputs.filling_s))
        if end >= report_due:
            send(Update({"peak_memory_mb": _peak_memory_mb()}, frames))
            frames, report_due = Frames(), end + _REPORT_INTERVAL_S
    send(Update({"peak_memory_mb": _peak_memory_mb(), "complete": True}, frames))


def _pace(seconds: float, min_frames: int, fps: float | None) -> Iterator[None]:
    """Yield whenever a frame is due. At a fixed rate, wait out the last frame's period too."""
    start = time.perf_counter()
    for frame in count():
        if fps:
            time.sleep(max(0, start + frame / fps - time.perf_counter()))
        if frame >= min_frames and time.perf_counter() - start >= seconds:
            return
        yield


def _peak_memory_mb() -> float | None:
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    if sys.platform != "linux":
        return None
    # On Linux, `getrusage` would include the peak of the process that started this one.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(peak[1]) * 1024 / 1e6 if peak else None
