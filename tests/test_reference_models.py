"""Trained detectors on COCO images, against what their own code gives."""

import json

import numpy as np
import pytest

import edge_sdk
from edge_sdk.bundle import open_bundle
from edge_sdk.datasets import load_dataset
from edge_sdk.detections import Detections, agreement
from edge_sdk.evaluation import evaluate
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
    assert len(open_bundle(bundle).manifest.notes) == has_attention_for_a_gpu_to_refuse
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


@pytest.mark.parametrize(("model", "target"), [("yolov5n-focus.pt", "ncnn"), ("yolox_nano.pth", "onnx")])
def test_int8_from_unlabelled_images_keeps_its_accuracy(model, target, shared_bundle, reference, coco):
    detector = edge_sdk.load(shared_bundle(model, target, "int8"))
    assert evaluate(detector, coco).map > reference[REFERENCE_OF[model]]["map"] - 1.5
    assert detector.bundle.manifest.int8_share > (0.7 if target == "ncnn" else 0.4)


@pytest.mark.parametrize("target", ["ncnn", "onnx", "tflite"])
def test_box_branches_on_windows_give_the_whole_networks_detections(target, shared_bundle, coco):
    detector = edge_sdk.load(shared_bundle("yolov8n.pt", target))
    assert detector.bundle.manifest.staged
    for sample in coco.samples[:12]:
        pixels, geometry = detector.preprocess(sample.image)
        whole, staged = detector.postprocess(detector.engine.run(pixels), geometry), detector(sample.image)
        assert np.array_equal(staged.class_id, whole.class_id)
        assert np.allclose(staged.xyxy, whole.xyxy, atol=0.01)
