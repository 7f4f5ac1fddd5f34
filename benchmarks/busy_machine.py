"""The default thread count beside one thread, in mean milliseconds a frame, before, under and after a load.

python -m benchmarks.busy_machine BUNDLE... [--image PHOTO]
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import edge_sdk
from edge_sdk.demo.scenes import make_scene
from edge_sdk.media.images import read_image
from edge_sdk.runtimes.contention import CALM_S, WINDOW_S

# It also ends if this program is killed.
_BUSY_LOOP = "import os\nparent = os.getppid()\nprint(flush=True)\nwhile os.getppid() == parent: sum(range(100_000))"


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", _BUSY_LOOP], stdout=subprocess.PIPE) for _ in range(count)]
    try:
        for process in processes:
            assert process.stdout
            process.stdout.readline()
        yield
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def mean_ms(detector: edge_sdk.Detector, frame: np.ndarray, seconds: float, stream: bool = False) -> float:
    start = time.perf_counter()

    def frames() -> Iterator[np.ndarray]:
        yield frame
        while time.perf_counter() - start < seconds:
            yield frame

    count = sum(1 for _ in (detector.stream(frames()) if stream else map(detector, frames())))
    return 1000 * (time.perf_counter() - start) / count


def compare(default: edge_sdk.Detector, single: edge_sdk.Detector, frame: np.ndarray, seconds: float) -> str:
    """The first cell is the default while it settles, with the frame that a new load surprises."""
    cells = [f"{mean_ms(default, frame, CALM_S + 2 * WINDOW_S):.1f}"]
    for stream in (False, True):
        ours, one = (mean_ms(detector, frame, seconds, stream) for detector in (default, single))
        cells += [f"{ours:.1f}", f"{one:.1f}", f"{ours / one:.2f}"]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundles", nargs="+", type=Path)
    parser.add_argument("--image", type=Path, help="default: a generated 640x480 scene")
    parser.add_argument("--busy", type=int, default=4, help="how many processes (default: 4)")
    parser.add_argument("--seconds", type=float, default=2, help="for each figure (default: 2)")
    arguments = parser.parse_args()
    frame = read_image(arguments.image) if arguments.image else make_scene(1, (480, 640)).image
    print("| Bundle | Busy processes | Settling | Call | One thread | Ratio | Stream | One thread | Ratio |")
    print("|---" * 9 + "|")
    for bundle in arguments.bundles:
        default, single = edge_sdk.load(bundle), edge_sdk.load(bundle, threads=1)
        for detector in (default, single):
            list(detector.stream([frame] * 12))  # opens the lanes
        for count in (0, arguments.busy, 0):
            with busy_processes(count):
                print(f"| {bundle.name} | {count} | {compare(default, single, frame, arguments.seconds)} |", flush=True)


if __name__ == "__main__":
    main()
