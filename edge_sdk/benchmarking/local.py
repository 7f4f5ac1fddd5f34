"""Benchmarking on this machine: a worker process runs each block, while this one reads the sensors."""

import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from edge_sdk.benchmarking.frames import load_frames
from edge_sdk.benchmarking.plan import Plan, alternate, cool_down
from edge_sdk.benchmarking.recording import Recording
from edge_sdk.benchmarking.sampler import sampling
from edge_sdk.benchmarking.worker import Update
from edge_sdk.bundle.reading import Bundle
from edge_sdk.core.errors import EdgeError, describe_exit
from edge_sdk.core.progress import say
from edge_sdk.jetson import Board
from edge_sdk.jetson.sysfs import read_text
from edge_sdk.runtimes import usable_cores

# Not `-m`, which would import from the user's current folder.
_WORKER = "import sys; sys.path[:] = filter(None, sys.path); from edge_sdk.benchmarking.worker import main; main()"
_CHECKPOINT_S = 60


def benchmark(bundles: Sequence[Bundle], plan: Plan, keep: Callable[[Recording], None], board: Board) -> None:
    """Hand each block's recording to `keep`, however the block ends. A long block is also handed over as it grows."""
    load_frames(plan.images)  # refuse bad images before any waiting
    device = board.name or _processor()
    details = {
        **board.details(),
        "system": f"{platform.system()} {platform.machine()}",
        "cores": str(usable_cores()),
        "Python": platform.python_version(),
    }
    start_c = board.thermal.hottest_c()
    schedule = alternate(bundles, plan.blocks)
    if plan.device == "tensorrt":
        say("The first load of a bundle builds its TensorRT engine, which can take minutes")
    for number, bundle in enumerate(schedule, 1):
        recording = Recording(bundle=str(bundle.path), device=device, details=details)
        if too_warm := cool_down(board.thermal.hottest_c, start_c, plan.cooldown_s):
            recording.notes.append(too_warm)
        say(f"Block {number} of {len(schedule)}: {bundle.path}, {plan.block_s:g} s")
        try:
            with sampling(board, recording.sensors):
                _idle(recording, plan)
                _record(recording, plan, keep)
                _idle(recording, plan)
        finally:
            keep(recording)


def _idle(recording: Recording, plan: Plan) -> None:
    if recording.sensors.scope:
        start = time.perf_counter()
        time.sleep(plan.idle_s)
        recording.idle.append((start, time.perf_counter()))


def _record(recording: Recording, plan: Plan, keep: Callable[[Recording], None]) -> None:
    checkpoint_due = time.monotonic() + _CHECKPOINT_S
    with closing(_run_worker(recording.bundle, plan)) as updates:
        for update in updates:
            if update.error:
                raise EdgeError(*update.error)
            for name, value in update.facts.items():
                setattr(recording, name, value)
            recording.frames.extend(update.frames)
            if time.monotonic() > checkpoint_due:  # a board that overheats may cut its own power
                say(f"{len(recording.frames.start_s)} frames so far")
                keep(recording)
                checkpoint_due += _CHECKPOINT_S


def _run_worker(bundle: str, plan: Plan) -> Generator[Update, None, None]:
    command = [sys.executable, "-c", _WORKER, bundle, msgspec.json.encode(plan).decode()]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log) as worker,
    ):
        try:
            for line in worker.stdout or ():
                if line.endswith(b"\n"):  # a crash can cut the last one
                    yield msgspec.json.decode(line, type=Update)
            worker.wait()
        finally:
            worker.kill()
            worker.wait()
        if worker.returncode:
            log.seek(0)
            ending = describe_exit(worker.returncode, log.read().decode(errors="replace"))
            cause = f"the process that ran it ended ({ending})"
            raise EdgeError(bundle, cause, "Check the free memory, and that edge-run can run this bundle.")


def _processor() -> str:
    name = re.search(r"model name\s*: (.+)", read_text(Path("/proc/cpuinfo")) or "")
    return name[1] if name else platform.processor() or platform.machine()
