"""Time our default int8 bundles beside the peer's fastest export for each engine. `make benchmark` runs it.

Each side has its own process. They take turns on the same cores, a block of images at a time.
"""

import argparse
import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

import cv2
import numpy as np
import yaml

from benchmarks.accuracy import converted
from benchmarks.versus.sides import PEER_FORMATS, Side, peer_export
from benchmarks.yolo26_variants import isolate_ultralytics
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.datasets import Dataset, load_dataset
from edge_sdk.media.images import read_image

_BLOCK = 16
_COMMON_SHAPE = (480, 640)
_VIDEO_FRAMES = 60


def race(sides: Sequence[Side], images: Sequence[Path], cores: list[int]) -> list[float]:
    """Each side's mean milliseconds from a frame in memory to its results."""
    seconds = np.zeros(len(sides))
    with ExitStack() as stack:
        workers = [stack.enter_context(side.running(cores)) for side in sides]
        for worker in workers:
            worker.ask("time", images=images[:2])
        for start in range(0, len(images), _BLOCK):
            seconds += [worker.ask("time", images=images[start : start + _BLOCK]) for worker in workers]
    return (1000 * seconds / len(images)).tolist()


def stream_fps(side: Side, video: Path, cores: list[int]) -> float:
    with side.running(cores) as worker:
        worker.ask("stream", video=video.with_stem("warm-up"))
        return _VIDEO_FRAMES / worker.ask("stream", video=video)


def write_video(file: Path, images: Sequence[Path], frames: int) -> Path:
    """1080p, panning across one picture after another."""
    writer = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"mp4v"), 30, (1920, 1080))
    for number in range(frames):
        shift = number % 10 * 8
        writer.write(cv2.resize(read_image(images[number // 10]), (2000, 1080))[:, shift : shift + 1920].copy())
    writer.release()
    return file


class Comparison:
    def __init__(self, arguments: argparse.Namespace, dataset: Dataset) -> None:
        self._arguments, self._dataset = arguments, dataset
        self._work = arguments.work.absolute()
        self._images = [sample.image for sample in dataset.samples]
        self._all_cores = sorted(os.sched_getaffinity(0))
        self._core_sets = {"1 core": self._all_cores[:1], f"{len(self._all_cores)} cores": self._all_cores}
        self.ratios: dict[str, list[float]] = defaultdict(list)
        isolate_ultralytics(self._work / "ultralytics")
        self._calibration = self._work / "calibration.yaml"  # the peer calibrates on `val`, so point that at our images
        # A copy, since it refuses labels of another task beside them.
        folder = str(self._work / arguments.data.parent.name / "images")
        shutil.copytree(arguments.calib, folder, dirs_exist_ok=True)
        config = yaml.safe_load(arguments.data.read_text(encoding="utf-8"))
        self._calibration.write_text(yaml.safe_dump(config | {"train": folder, "val": folder}))

    def ours(self, model: Path, engine: str) -> Side:
        bundle = converted(model, engine, "int8", self._arguments.calib, self._work)
        return Side("ours", sys.executable, bundle, "int8", bundle)

    def peer(self, model: Path, engine: str, label: str = "float", **options: object) -> Side:
        return peer_export(self._arguments.peer_python, model.absolute(), self._work, engine, label, **options)

    def fastest_peer(self, model: Path, engine: str) -> Side:
        exports = [self.peer(model, engine)]
        if engine == "ncnn":  # it has no int8 for ncnn
            return exports[0]
        exports.append(self.peer(model, engine, "int8", quantize=8, data=self._calibration, fraction=0.25))
        return exports[int(np.argmin(race(exports, self._images[:6], self._all_cores[:1])))]

    def frames(self, model: Path, engine: str) -> None:
        """OpenVINO, which we do not target, is set against our ONNX Runtime bundle."""
        self._frames(
            engine,
            model,
            self.fastest_peer(model, engine),
            self.ours(model, "onnx" if engine == "openvino" else engine),
        )

    def unmodified(self, model: Path) -> None:
        folder = self._work / f"unmodified-{model.stem}"
        folder.mkdir(exist_ok=True)
        network = Side("unmodified", sys.executable, model, "float", folder)
        self._frames("onnx against the unmodified network", model, network, self.ours(model, "onnx"))

    def _frames(self, engine: str, model: Path, *sides: Side) -> None:
        task = open_bundle(sides[-1].path).manifest.task
        maps = [f"mAP {side.map(task, self._dataset, self._all_cores):.1f}" for side in sides]
        for label, cores in self._core_sets.items():
            peer_ms, our_ms = race(sides, self._images, cores)
            self._report(
                f"{engine}, {label}",
                model,
                f"{sides[0].label} {peer_ms:.1f} ms, {maps[0]}",
                f"{our_ms:.1f} ms, {maps[1]}",
                peer_ms / our_ms,
            )

    def equal_shape(self, model: Path, engine: str) -> None:
        images = [image for image in self._images if read_image(image).shape[:2] == _COMMON_SHAPE]
        sides = (self.peer(model, engine, imgsz=list(_COMMON_SHAPE)), self.ours(model, engine))
        for label, cores in self._core_sets.items():
            peer_ms, our_ms = race(sides, images, cores)
            self._report(
                f"{engine}, both at 480x640, {label}",
                model,
                f"float {peer_ms:.1f} ms",
                f"{our_ms:.1f} ms",
                peer_ms / our_ms,
            )

    def video(self, model: Path, engine: str) -> None:
        write_video(self._work / "warm-up.mp4", self._images, 4)
        video = write_video(self._work / "video.mp4", self._images, _VIDEO_FRAMES)
        peer = self.fastest_peer(model, engine)
        peer_fps, our_fps = (stream_fps(side, video, self._all_cores) for side in (peer, self.ours(model, engine)))
        self._report(
            f"{engine}, 1080p video",
            model,
            f"{peer.label} {peer_fps:.1f} fps",
            f"{our_fps:.1f} fps",
            our_fps / peer_fps,
        )

    def _report(self, case: str, model: Path, peer: str, ours: str, ratio: float) -> None:
        self.ratios[case].append(ratio)
        print(f"| {case} | {model.stem} | {peer} | {ours} | {ratio:.2f}x |", flush=True)


def main() -> None:
    parts = ("frames", "equal_shape", "video")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--unmodified", nargs="*", type=Path, default=[], help="models that the peer cannot load")
    parser.add_argument("--peer-python", required=True, help="an interpreter that has requirements.txt installed")
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--calib", required=True, type=Path)
    parser.add_argument("--engines", nargs="+", choices=PEER_FORMATS, default=list(PEER_FORMATS))
    parser.add_argument("--parts", nargs="*", choices=parts, default=parts)
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks"), help="delete it to convert again")
    arguments = parser.parse_args()
    comparison = Comparison(arguments, load_dataset(arguments.data))

    print("| Case | Model | Peer | Edge SDK | Speed-up |\n|---|---|---|---|---|")
    for part in arguments.parts:
        for engine in arguments.engines:
            for model in arguments.models if part == "frames" or engine != "openvino" else ():
                getattr(comparison, part)(model, engine)
    for model in arguments.unmodified:
        comparison.unmodified(model)
    for case, ratios in comparison.ratios.items():
        print(f"| {case} | geometric mean | | | {geometric_mean(ratios):.2f}x |")


if __name__ == "__main__":
    main()
