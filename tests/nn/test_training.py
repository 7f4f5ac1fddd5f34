"""One short Ultralytics run, made by the ablation command in a process of its own."""

import csv
import json
import math
import subprocess
import sys
from pathlib import Path

import pytest

import edge_sdk
from edge_sdk.core.results import Detections, agreement
from edge_sdk.demo.scenes import make_scene, write_dataset


@pytest.fixture(scope="module")
def ablation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ablation")
    data = write_dataset(folder / "scenes", 96, 8, size=(64, 64), object_size=(0.2, 0.4))
    options = ["--small", "--variants", "stages-3-4", "--seeds", "1", "--set", "epochs=6", "warmup_epochs=0"]
    command = [sys.executable, "-m", "benchmarks.ablation", "--data", data, "-o", folder, *options]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    return folder


def test_training_from_a_yaml_lowers_the_loss(ablation):
    with next(ablation.glob("*/results.csv")).open() as file:
        losses = [sum(float(row[key]) for key in row if key.startswith("train/")) for row in csv.DictReader(file)]
    assert len(losses) == 6
    assert all(map(math.isfinite, losses))
    assert losses[-1] < losses[0]


def test_the_ablation_records_each_run(ablation):
    results = json.loads((ablation / "results.json").read_text())
    (run,) = results["runs"]
    assert (results["settings"]["optimizer"], results["settings"]["epochs"]) == ("SGD", 6)
    assert (run["variant"], run["images"], run["ap_large"]) == ("stages-3-4", 8, None)
    assert run["parameters"] > 0 and run["ms"] > 0


def test_the_checkpoint_converts_without_code_and_detects_what_ultralytics_does(ablation, tmp_path):
    from ultralytics import YOLO

    checkpoint, frame = next(ablation.glob("*/weights/best.pt")), make_scene(500, (64, 64)).image
    detector = edge_sdk.load(edge_sdk.convert(checkpoint, "ncnn", output=tmp_path, precision="fp32"), threads=1)
    boxes = YOLO(checkpoint).predict(frame, conf=1e-4, max_det=5, verbose=False)[0].boxes.numpy()
    assert len(boxes) == 5
    assert agreement(Detections(boxes.xyxy, boxes.conf, boxes.cls), detector(frame, conf=1e-4), min_iou=0.99).all()
