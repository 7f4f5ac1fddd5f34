"""Train YOLO26 with and without EVA over several seeds, and score each run as deployed.

    python -m benchmarks.ablation --data data.yaml --device 0    # the write-up's settings
    python -m benchmarks.ablation --small                        # generated scenes, half an hour on one core

Finished runs are kept, so the same command carries on after an interruption.
"""

import argparse
import hashlib
import json
import statistics
import sys
from collections.abc import Sequence
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import yaml

import edge_sdk
from benchmarks.block_timing import TARGETS, time_networks
from benchmarks.yolo26_variants import VARIANTS, describe, isolate_ultralytics, train
from edge_sdk.commands.common import print_table, run_command
from edge_sdk.datasets import load_dataset
from edge_sdk.demo.scenes import write_dataset
from edge_sdk.inference.evaluation import evaluate

# Ultralytics' EMA has the write-up's decay of 0.9999 already. `nbs` equal to the batch turns off gradient accumulation.
WRITE_UP = {
    "imgsz": 640, "batch": 16, "nbs": 16, "epochs": 300, "patience": 0, "warmup_epochs": 3,
    "optimizer": "SGD", "momentum": 0.937, "weight_decay": 5e-4, "lr0": 0.01, "lrf": 0.01, "cos_lr": True,
}  # fmt: skip
# A run this short has no time to overfit, so geometric augmentation would only slow it.
SMALL = {"imgsz": 64, "epochs": 17, "mosaic": 0.0, "scale": 0.0, "translate": 0.0, "val": False, "cache": True}
_SMALL_WIDTH = 0.125
_COLUMNS = {
    "map50": "mAP50", "map": "mAP50-95", "precision": "precision", "recall": "recall",
    "ap_small": "AP small", "ap_medium": "AP medium", "ap_large": "AP large",
}  # fmt: skip


def ablate(arguments: argparse.Namespace) -> None:
    folder, data = arguments.output, arguments.data
    isolate_ultralytics(folder / "settings")
    if arguments.small and data is None:
        data = write_dataset(folder / "scenes", 640, 256, size=(64, 64), object_size=(0.16, 0.4), max_objects=8)
    if data is None:
        raise edge_sdk.EdgeError("--data", "no dataset is given", "Name a data.yaml, or use --small.")
    dataset = load_dataset(data)
    settings = WRITE_UP | (SMALL if arguments.small else {}) | {"device": arguments.device}
    settings |= {"amp": arguments.device != "cpu"} | dict(arguments.set)
    runs = {}
    for seed, variant in product(range(arguments.seeds), arguments.variants):
        model = describe(variant, arguments.scale, _SMALL_WIDTH if arguments.small else None)
        checkpoint = _trained(model, data, folder / f"{variant}-seed{seed}", settings | {"seed": seed})
        bundle = checkpoint.with_name(arguments.target)
        if not bundle.exists():
            edge_sdk.convert(checkpoint, arguments.target, output=bundle, precision="fp32")
        scores = asdict(evaluate(edge_sdk.load(bundle), dataset))
        runs[bundle] = {"variant": variant, "seed": seed, "parameters": _parameters(checkpoint), **scores}
    for bundle, times in time_networks({bundle: bundle for bundle in runs}, rounds=100).items():
        runs[bundle]["ms"] = float(np.median(times))
    (folder / "results.json").write_text(json.dumps({"settings": settings, "runs": list(runs.values())}, indent=2))
    rows = [_row([run for run in runs.values() if run["variant"] == variant]) for variant in arguments.variants]
    title = f"Mean ± standard deviation of {arguments.seeds} seeds; {arguments.target} at fp32, one thread"
    print_table(["variant", *_COLUMNS.values(), "parameters", "ms"], rows, title)


def _trained(model: dict[str, Any], data: Path, folder: Path, settings: dict[str, Any]) -> Path:
    """Each recipe has its own folder, so that other settings neither reuse nor overwrite a run."""
    recipe = json.dumps([model, str(data.resolve()), data.read_text(), settings], sort_keys=True)
    folder = folder.with_name(f"{folder.name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}")
    finished = folder / "finished.pt"
    if not finished.exists():
        train(model, data, folder, **settings).rename(finished)
    return finished


def _parameters(checkpoint: Path) -> int:
    from ultralytics import YOLO

    return sum(parameter.numel() for parameter in YOLO(checkpoint).parameters())


def _row(runs: list[dict[str, Any]]) -> list[str]:
    def summary(key: str, digits: int = 1) -> str:
        values = [run[key] for run in runs]
        if None in values:  # the dataset has no object of this size
            return "-"
        spread = f" ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else ""
        return f"{statistics.mean(values):.{digits}f}{spread}"

    return [runs[0]["variant"], *map(summary, _COLUMNS), f"{runs[0]['parameters']:,}", summary("ms", 2)]


def setting(text: str) -> tuple[str, Any]:
    key, value = text.split("=", 1)
    return key, yaml.safe_load(value)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.ablation", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="a YOLO data.yaml")
    parser.add_argument("--small", action="store_true", help="half of nano's width, 64 px, 17 epochs")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--seeds", type=int, choices=range(1, 100), metavar="COUNT", default=3)
    parser.add_argument("--scale", choices=list("nsmlx"), default="n")
    parser.add_argument("--device", default="cpu", help="to train on: cpu (default), or a GPU's number")
    parser.add_argument("--set", nargs="+", type=setting, default=[], metavar="KEY=VALUE", help="Ultralytics settings")
    parser.add_argument("--target", choices=TARGETS, default="onnx", help="to score and time on (default: onnx)")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/ablation"))
    return run_command(parser, ablate, argv)


if __name__ == "__main__":
    sys.exit(main())
