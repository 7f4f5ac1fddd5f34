"""Each task through the commands and the converter, and what it takes to add another."""

import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pytest
from torch import nn

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.commands import bench, inspect, run
from edge_sdk.converters import pipeline, verification
from edge_sdk.converters.probes import probe_image
from edge_sdk.datasets import load_dataset
from edge_sdk.inference.evaluation import evaluate
from edge_sdk.tasks import TASKS
from edge_sdk.tasks.raw import Raw
from tests.commands.calling import call

STORED = Path(__file__).parents[1] / "stored_bundles"


@pytest.fixture
def picture(tmp_path):
    cv2.imwrite(str(tmp_path / "picture.png"), probe_image(90, 120, 3))
    return tmp_path / "picture.png"


@pytest.mark.parametrize(
    ("name", "key", "field", "words"),
    [
        ("segment-ncnn", "detections", "mask", "masks of"),
        ("pose-tflite", "detections", "keypoints", "keypoints of"),
        ("oriented-ncnn", "detections", "corners", "oriented boxes of"),
        ("classify-onnx", "classes", "name", "a classifier of"),
    ],
)
def test_the_commands_take_each_task(name, key, field, words, picture, tmp_path, capsys):
    bundle = STORED / f"format2-{name}"
    status, out, _ = call(run, capsys, bundle, picture, "--conf", 0.05, "--json", "--save", tmp_path / "saved")
    rows = json.loads(out)[0][key]
    assert status == 0 and rows and all(field in row for row in rows)
    assert (cv2.imread(str(tmp_path / "saved/picture.png")) != cv2.imread(str(picture))).any()
    assert rows[0]["name"] in call(run, capsys, bundle, picture, "--conf", 0.05)[1]
    assert words in call(inspect, capsys, bundle)[1]
    assert call(bench, capsys, bundle, "--duration", 0.02, "--blocks", 1, "--images", picture)[0] == 0


def test_a_task_is_one_class_and_one_entry(picture, tmp_path, capsys, monkeypatch):
    class Brightness(Raw):
        name = "brightness"

        def decode(self, outputs, limits):
            return outputs["output0"].mean()

        def to_text(self, result, names):
            return f"brightness {result:.2f}"

    load_source = pipeline.load_source
    monkeypatch.setitem(TASKS, Brightness.name, Brightness)
    monkeypatch.setattr(pipeline, "load_source", lambda *options: replace(load_source(*options), task=Brightness()))
    monkeypatch.setattr(pipeline, "verify", lambda *_: (verification.Check(8, 8, 0),))  # its child has no such entry
    bundle = edge_sdk.convert(nn.AvgPool2d(2), "onnx", output=tmp_path / "bundle", imgsz="90x120")
    assert f"brightness {cv2.imread(str(picture)).mean() / 255:.2f}" in call(run, capsys, bundle, picture)[1]


def test_verification_refuses_wrong_results_that_whole_tensors_hide(shared, tmp_path, monkeypatch):
    run_in_child = verification._run_in_child

    def with_moved_keypoints(folder, manifest, probes):
        found = run_in_child(folder, manifest, probes)
        for outputs, level in product(found, manifest.head.levels if manifest.precision == "fp16" else ()):
            scores = outputs[level.classes]
            outputs[level.extra] += 0.3 * (scores > np.quantile(scores, 0.98))
        return found

    monkeypatch.setattr(verification, "_run_in_child", with_moved_keypoints)
    monkeypatch.setattr(verification, "_first_faulty_node", lambda *_: None)  # a search that finds no layer at fault
    with pytest.raises(EdgeError, match=r"other results than the source model .* keypoint mAP"):
        edge_sdk.convert(
            shared / "models/yolo11n-pose.pt",
            "onnx",
            shared / "coco-pose/images/train",
            tmp_path / "b",
            precision="fp16",
            imgsz=192,
        )


def test_int8_keeps_keypoints_within_the_budget_given_labels_of_another_kind(shared, tmp_path):
    """At 320, with half a point for the chance of 100 pictures. With every layer in int8, this model loses more."""
    model, folder = shared / "models/yolo11n-pose.pt", shared / "coco-pose"
    for split, pictures in (
        ("train", sorted((folder / "images/train").iterdir())),
        ("val", sorted((shared / "sparrows").glob("*.jpg"))[:2]),
    ):
        (tmp_path / split).mkdir()
        for file in pictures:
            (tmp_path / split / file.name).write_bytes(file.read_bytes())
            (tmp_path / split / f"{file.stem}.txt").write_text("0 0.5 0.5 0.2 0.2")
    (tmp_path / "data.yaml").write_text("train: train\nval: val\nnames: [person]")
    exact = edge_sdk.load(edge_sdk.convert(model, "onnx", None, tmp_path / "fp32", precision="fp32", imgsz=320))
    int8 = edge_sdk.load(edge_sdk.convert(model, "tflite", tmp_path / "data.yaml", tmp_path / "int8", imgsz=320))
    dataset, manifest = load_dataset(folder / "data.yaml"), int8.bundle.manifest
    loss = evaluate(exact, dataset).map - evaluate(int8, dataset).map
    assert loss <= manifest.verification.accuracy.max_drop + 0.5 and 0.15 < manifest.int8_share < 0.9
    assert any("The loss is estimated" in note for note in manifest.notes)
