"""What the benchmarks of blocks share: untrained models worth converting, and timing that resolves one percent."""

import argparse
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

import edge_sdk
from edge_sdk.core.progress import track
from edge_sdk.demo.scenes import make_scene, write_dataset

Key = TypeVar("Key")
Network = TypeVar("Network", bound=nn.Module)

TARGETS = ("ncnn", "tflite", "onnx")
_WARM_UP_ROUNDS = 3


def settled(network: Network, scale: float = 1 / 255) -> Network:
    """Fit an untrained network's BatchNorm layers to some scenes, whose pixels it takes times `scale`.

    Otherwise the signal fades layer by layer, and verification would compare little but the last biases.
    """
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = None
            norm.reset_running_stats()
            nn.init.constant_(norm.weight, 0.5)  # at 1, rounding errors grow from layer to layer
    pixels = np.stack([make_scene(seed, (128, 128)).image for seed in range(8)])
    with torch.no_grad():
        network.train()(torch.from_numpy(pixels).permute(0, 3, 1, 2).float() * scale)
    return network.eval()


def add_timing_options(parser: argparse.ArgumentParser, output: str, rounds: int) -> None:
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--imgsz", type=int, default=640)
    parser.add_argument("--rounds", type=int, default=rounds, help=f"timed runs of each (default: {rounds})")
    parser.add_argument("--reuse", action="store_true", help="time the bundles of an earlier run, here or copied here")
    parser.add_argument("-o", "--output", type=Path, default=Path(output), help=f"folder (default: {output})")


def bundle_for(network: nn.Module, name: str, target: str, precision: Any, arguments: argparse.Namespace) -> Path:
    """At int8 the accuracy budget is lifted, so that it cannot favour one side."""
    folder = arguments.output / f"{name.replace(' ', '-')}-{target}-{precision}-{arguments.imgsz}"
    if arguments.reuse and folder.exists():
        return folder
    calib = write_dataset(arguments.output / "scenes", 8, 0).parent / "images/train" if precision == "int8" else None
    return edge_sdk.convert(network, target, calib, folder, precision=precision, max_drop=100, imgsz=arguments.imgsz)


def time_networks(bundles: Mapping[Key, Path], rounds: int) -> dict[Key, np.ndarray]:
    """Milliseconds in the engine for each round. A round runs every bundle once, in a new order.

    With one thread there is no idle pool to disturb a neighbour, so the bundles can share a process.
    """
    detectors = {key: edge_sdk.load(bundle, threads=1) for key, bundle in bundles.items()}
    frame = make_scene(0, (640, 640)).image
    inputs = {key: detector.preprocess(frame)[0] for key, detector in detectors.items()}
    keys, random = list(bundles), np.random.default_rng(0)
    times = np.empty((len(keys), _WARM_UP_ROUNDS + rounds))
    for turn in track(range(times.shape[1]), "Timing"):
        for index in random.permutation(len(keys)):
            engine, pixels = detectors[keys[index]].engine, inputs[keys[index]]
            start = time.perf_counter()
            engine.run(pixels)
            times[index, turn] = 1000 * (time.perf_counter() - start)
    return dict(zip(keys, times[:, _WARM_UP_ROUNDS:], strict=True))
