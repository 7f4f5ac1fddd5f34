"""Check the Focus kernels against the reference, then time the fused one against its peers.

    python -m benchmarks.focus_kernels          # OpenCL, against the direct version and the CPU path
    python -m benchmarks.focus_kernels --cuda   # CUDA, against PyTorch on the same GPU

The exit status is 1 if a result is wrong, or if a GPU misses its target.
"""

import argparse
import itertools
import sys
import time
from collections.abc import Callable, Sequence

import numpy as np

from benchmarks.focus_peers import CpuPath, DirectOpenCl, PyTorchPath
from edge_sdk.commands.common import print_table, run_command
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.letterbox import Input
from edge_sdk.runtimes.stems import Convolution, Frame, GpuStem, Slices
from edge_sdk.runtimes.stems.frames import FORMATS, PixelFormat
from edge_sdk.runtimes.stems.gpu import Launch
from edge_sdk.runtimes.stems.reference import error_ratio

SPEC = Input(640, 640, fixed=False, stride=32)
CHECKED_SIZES = ((1, 1), (2, 3), (37, 53), (641, 479), (2160, 3840))
TIMED_SIZES = ((480, 640), (1080, 1920), (2160, 3840))
ONE_LEVEL = 1.0  # the pixel error of a peer whose resize rounds to bytes or halves
RUNS_IN_BLOCK = 10
TARGETS = {"opencl": 2.5, "cuda": 2.0}  # kernel speed-up over the first peer, on a GPU


def random_frame(height: int, width: int, pixel_format: PixelFormat = "bgr", full_range: bool = False) -> Frame:
    """Noise, in which any misplaced read shows."""
    generator = np.random.default_rng([height, width])
    if pixel_format in ("bgr", "rgba"):
        return Frame(generator.integers(0, 256, (height, width, len(pixel_format)), np.uint8), pixel_format)
    chroma = generator.integers(0, 256, ((height + 1) // 2, (width + 1) // 2, 2), np.uint8)
    return Frame(generator.integers(0, 256, (height, width), np.uint8), pixel_format, chroma, full_range)


def random_weights(features: int = 16, channels: int = 3, size: int = 6) -> tuple[np.ndarray, np.ndarray]:
    """Scaled so that sums fall on both sides of each activation's bends."""
    generator = np.random.default_rng(0)
    weight = generator.normal(0, 0.02 / size, (features, channels, size, size))
    return weight.astype(np.float32), generator.normal(0, 1, features).astype(np.float32)


def worst_error(stem: GpuStem) -> float:
    frames = (random_frame(*size, pixel_format) for size, pixel_format in itertools.product(CHECKED_SIZES, FORMATS))
    ratios = [error_ratio(stem(frame)[0], frame, stem.spec, stem.stage, stem.pixel_error) for frame in frames]
    return float(np.max(ratios))


def time_steps(sides: dict[str, GpuStem], launch: Launch, blocks: int) -> dict[str, np.ndarray]:
    """Median milliseconds of upload, kernel and download. Sides take turns, and the first block only warms up."""
    runs: dict[str, list[np.ndarray]] = {name: [] for name in sides}
    for _, (name, side), _ in itertools.product(range(blocks + 1), sides.items(), range(RUNS_IN_BLOCK)):
        marks = [time.perf_counter()]
        for step in (side.upload, side.compute, side.download):
            step(launch)
            marks.append(time.perf_counter())
        runs[name].append(np.diff(marks))
    return {name: 1000 * np.median(seconds[RUNS_IN_BLOCK:], axis=0) for name, seconds in runs.items()}


def compare(fused: GpuStem, peers: Callable[[Launch], dict[str, GpuStem]], blocks: int) -> float:
    """Print the times, and return the least speed-up of the kernel over the first peer."""
    rows, speedups = [], []
    for height, width in TIMED_SIZES:
        frame = random_frame(height, width)
        launch = fused.plan(frame)
        sides = {"fused": fused, **peers(launch)}
        times = time_steps(sides, launch, blocks)
        for name, steps in times.items():
            if not error_ratio(sides[name].download(launch), frame, fused.spec, fused.stage, ONE_LEVEL) <= 1:
                raise EdgeError(name, "its features do not match the reference", "Report this with the device's name.")
            cells = (f"{value:.2f}" for value in (*steps, steps.sum(), steps[1] / times["fused"][1]))
            rows.append((f"{width}x{height}", name, *cells))
        speedups.append(list(times.values())[1][1] / times["fused"][1])
    header = ("BGR frame", "Version", "Upload", "Kernel", "Download", "Total", "Kernel / fused")
    print_table(header, rows, f"Median ms of {blocks * RUNS_IN_BLOCK} runs")
    return min(speedups)


def run(arguments: argparse.Namespace) -> int:
    stage = Convolution(*random_weights())
    if arguments.cuda:
        from edge_sdk.runtimes.stems.cuda import CudaStem as Stem
    else:
        from edge_sdk.runtimes.stems.opencl import OpenClStem as Stem

    def peers(launch: Launch) -> dict[str, GpuStem]:
        if arguments.cuda:
            return {"PyTorch": PyTorchPath(SPEC, stage, "cuda")}
        return {"direct": DirectOpenCl(SPEC, stage, launch), "CPU path": CpuPath(SPEC, stage)}

    fused = Stem(SPEC, stage)
    on_gpu = not fused.provider.startswith("OpenCL CPU")
    print(f"{fused.provider}, work-group {fused.group[0]}x{fused.group[1]}")
    for stem in (Stem(SPEC, Slices()), fused, Stem(SPEC, Convolution(*random_weights(24), layout="nhwc"))):
        error = worst_error(stem)
        print(f"{stem.stage.kernel}, {stem.stage.layout}: the worst error is {error:.3f} of what rounding explains")
        if not error <= 1:
            return 1
    speedup, target = compare(fused, peers, arguments.blocks), TARGETS["cuda" if arguments.cuda else "opencl"]
    verdict = ("met" if speedup >= target else "missed") if on_gpu else "not judged, as this device is a CPU"
    print(f"The least kernel speed-up is {speedup:.2f}x. The GPU target of {target}x is {verdict}.")
    return int(verdict == "missed")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "focus_kernels", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--cuda", action="store_true", help="needs an NVIDIA GPU, CuPy and PyTorch built for CUDA")
    parser.add_argument("--blocks", type=int, default=10, help=f"turns of {RUNS_IN_BLOCK} runs for each side")
    return run_command(parser, run, argv)


if __name__ == "__main__":
    sys.exit(main())
