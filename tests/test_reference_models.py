"""Trained detectors on COCO images, against what their own code gives."""

import json
from dataclasses import replace

import numpy as np
import pytest

import edge_sdk
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.core.results import Detections, agreement
from edge_sdk.datasets import load_dataset
from edge_sdk.inference import sparse
from edge_sdk.inference.evaluation import evaluate
from tests.tflite_plan import undelegated_ops

REFERENCE_OF = {
    "yolov5n.pt": "yolov5n",
    "yolov5n-focus.pt": "yolov5n-focus",
    "yolox_nano.onnx": "yolox_nano-rect",
    "yolox_nano.pth": "yolox_nano-rect",
    "yolov8n.pt": "yolov8n",
    "yolo26n.pt": "yolo26n",
}


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "coco/reference.json").read_text())


@pytest.fixture(scope="module")
def coco(shared):
    return load_dataset(shared / "coco/data.yaml")


def assert_boxes_agree(detector, expected_by_image, coco):
    matches = []
    for sample in coco.samples[:16]:
        rows = np.reshape(expected_by_image[sample.image.name], (-1, 6))
        expected, found = Detections(rows[:, :4], rows[:, 4], rows[:, 5]), detector(sample.image)
        matches += [agreement(expected, found, 0.95), agreement(found, expected, 0.95)]
    assert len(matched := np.concatenate(matches)) > 100 and matched.mean() > 0.97


@pytest.mark.parametrize("model", REFERENCE_OF)
def test_fp32_on_ncnn_scores_as_the_reference(model, shared_bundle, reference, coco):
    detector, expected = edge_sdk.load(shared_bundle(model, "ncnn")), reference[REFERENCE_OF[model]]
    assert evaluate(detector, coco).map == pytest.approx(expected["map"], abs=0.3)
    assert_boxes_agree(detector, expected["detections"], coco)


@pytest.mark.parametrize("target", ["onnx", "tflite"])
@pytest.mark.parametrize("model", ["yolov5n-focus.pt", "yolox_nano.pth", "yolov8n.pt", "yolo26n.pt"])
def test_fp32_on_other_engines_gives_the_reference_boxes(model, target, shared_bundle, reference, coco):
    bundle = shared_bundle(model, target)
    assert_boxes_agree(edge_sdk.load(bundle), reference[REFERENCE_OF[model]]["detections"], coco)
    has_attention_for_a_gpu_to_refuse = (model, target) == ("yolo26n.pt", "tflite")
    assert any("to the CPU" in note for note in open_bundle(bundle).manifest.notes) == has_attention_for_a_gpu_to_refuse
    assert target != "tflite" or undelegated_ops(bundle) == ["DELEGATE"]


@pytest.mark.parametrize(
    ("model", "options", "key"),
    [("yolo26n.pt", {"nms_free": True}, "yolo26n-nms-free"), ("yolox_nano.onnx", {"imgsz": "416x416"}, "yolox_nano")],
)
def test_other_heads_and_padding_score_as_the_reference(model, options, key, shared, reference, coco, tmp_path):
    detector = edge_sdk.load(
        edge_sdk.convert(shared / "models" / model, "onnx", output=tmp_path, precision="fp32", **options)
    )
    assert evaluate(detector, coco).map == pytest.approx(reference[key]["map"], abs=0.3)
    assert_boxes_agree(detector, reference[key]["detections"], coco)


@pytest.mark.parametrize(
    ("model", "target", "least_share"),
    [
        ("yolov5n-focus.pt", "ncnn", 0.85),
        ("yolox_nano.pth", "onnx", 0.5),
        ("yolov8n.pt", "tflite", 0.85),
        ("yolo26n.pt", "ncnn", 0.85),
    ],
)
def test_int8_from_unlabelled_images_stays_within_the_budget(model, target, least_share, shared, coco, tmp_path):
    """At 320, which leaves time for enough images: on one set of 128, chance alone moves mAP by 0.7."""
    file, calib = shared / "models" / model, shared / "coco/images/train"
    exact = edge_sdk.load(edge_sdk.convert(file, "onnx", None, tmp_path / "fp32", precision="fp32", imgsz=320))
    int8 = edge_sdk.load(edge_sdk.convert(file, target, calib, tmp_path / "int8", imgsz=320))
    dataset = replace(coco, samples=[*coco.samples, *load_dataset(shared / "coco-seg/data.yaml").samples])
    loss, manifest = evaluate(exact, dataset).map - evaluate(int8, dataset).map, int8.bundle.manifest
    accuracy = manifest.verification.accuracy
    assert loss <= accuracy.max_drop == 1.0 and accuracy.range[0] <= loss <= accuracy.range[1]
    assert manifest.int8_share > least_share and accuracy.generated_images == 0


@pytest.mark.parametrize("target", ["ncnn", "onnx", "tflite"])
def test_box_branches_on_windows_give_the_whole_networks_detections(target, shared_bundle, coco, monkeypatch):
    detector = edge_sdk.load(shared_bundle("yolov8n.pt", target))
    covered, windows = [], sparse.windows

    def watched(wanted, margin):
        found = windows(wanted, margin)
        covered.extend(columns * rows / wanted.size for _, _, columns, rows in found)
        return found

    monkeypatch.setattr(sparse, "windows", watched)
    boxes = 0
    for sample in coco.samples[:12]:
        pixels, geometry = detector.preprocess(sample.image)
        whole, windowed = detector.postprocess(detector.engine.run(pixels), geometry), detector(sample.image)
        assert np.array_equal(windowed.class_id, whole.class_id)
        assert np.allclose(windowed.xyxy, whole.xyxy, atol=0.01)
        boxes += len(whole)
    assert boxes > 40 and sum(share < 0.5 for share in covered) > 20
