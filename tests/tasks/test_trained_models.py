"""Trained models of each task, against what Ultralytics' own code gives."""

import json

import cv2
import numpy as np
import pytest
from faster_coco_eval.core import mask as coco_mask

import edge_sdk
from edge_sdk.core.results import box_iou
from edge_sdk.datasets import load_dataset
from edge_sdk.inference import sparse
from edge_sdk.inference.evaluation import evaluate

SEGMENT, POSE, ORIENTED = "yolov8n-seg.pt", "yolo11n-pose.pt", "yolo11n-obb-sparrows.pt"
ENGINES = ["ncnn", "onnx", "tflite"]


def beside_the_reference(detector, folder, count=8):
    """Each reference object that is clear of the threshold, our results for its picture, and its index in them."""
    for name, rows in list(json.loads((folder / "reference.json").read_text())["detections"].items())[:count]:
        found = detector(folder / "images/val" / name)
        for row in (row for row in rows if row["score"] > 0.27):
            index = int((box_iou(found.xyxy, np.array(row["xyxy"])) * (found.class_id == row["class"])).argmax())
            assert np.allclose(found.xyxy[index], row["xyxy"], atol=1)
            yield row, found, index


@pytest.mark.parametrize("target", ENGINES)
def test_masks(target, shared_bundle, shared):
    overlaps = []
    for row, found, index in beside_the_reference(edge_sdk.load(shared_bundle(SEGMENT, target)), shared / "coco-seg"):
        expected = coco_mask.decode(row["mask"]).astype(bool)
        overlaps.append((expected & found.mask[index]).sum() / (expected | found.mask[index]).sum())
    assert len(overlaps) > 25 and min(overlaps) > 0.97 and np.mean(overlaps) > 0.995


@pytest.mark.parametrize("target", ENGINES)
def test_keypoints(target, shared_bundle, shared):
    objects = beside_the_reference(edge_sdk.load(shared_bundle(POSE, target)), shared / "coco-pose")
    errors = [np.abs(found.keypoints[index] - row["keypoints"]).max() for row, found, index in objects]
    assert len(errors) >= 8 and max(errors) < 0.02  # the reference has two decimals


@pytest.mark.parametrize(
    ("model", "labels", "key"),
    [(SEGMENT, "coco-seg/instances.json", "segm"), (POSE, "coco-pose/person_keypoints.json", "keypoints")],
)
def test_fp32_scores_as_the_reference(model, labels, key, shared_bundle, shared):
    folder = (shared / labels).parent
    scores = evaluate(edge_sdk.load(shared_bundle(model, "onnx")), load_dataset(shared / labels, folder / "images/val"))
    assert scores.map == pytest.approx(json.loads((folder / "reference.json").read_text())["map"][key], abs=0.3)


@pytest.fixture(scope="module")
def turned_photos(shared):
    from ultralytics import YOLO

    model, photos = YOLO(shared / "models" / ORIENTED), []
    for file, degrees in zip(sorted((shared / "sparrows").glob("*.jpg")), (0, 20, -35, 50, 90, 160), strict=False):
        photo = cv2.imread(str(file))[:-7, :-3]  # sides that do not scale to whole pixels
        height, width = photo.shape[:2]
        photo = cv2.warpAffine(photo, cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1), (width, height))
        photos.append((photo, model.predict(photo, conf=0.1, verbose=False)[0].obb))
    return photos


@pytest.mark.parametrize("target", ENGINES)
def test_corners_on_turned_photos(target, shared_bundle, turned_photos):
    detector, tilts = edge_sdk.load(shared_bundle(ORIENTED, target)), []
    for photo, expected in turned_photos:
        found = detector(photo, conf=0.1)
        assert found.class_id.tolist() == expected.cls.tolist()
        assert np.abs(found.corners - expected.xyxyxyxy.numpy()).max(initial=0) < 1
        tilts += np.abs(np.sin(2 * expected.xywhr[:, 4].numpy())).tolist()
    assert len(tilts) > 20 and max(tilts) > 0.5


@pytest.mark.parametrize("target", ENGINES)
@pytest.mark.parametrize(
    ("model", "folder", "field"),
    [
        (SEGMENT, "coco-seg/images/val", "mask"),
        (POSE, "coco-pose/images/val", "keypoints"),
        (ORIENTED, "sparrows", "corners"),
    ],
)
def test_branches_run_on_windows_and_give_the_whole_networks_results(
    model, folder, field, target, shared_bundle, shared, monkeypatch
):
    detector, covered, windows = edge_sdk.load(shared_bundle(model, target)), [], sparse.windows

    def watched(wanted, margin):
        found = windows(wanted, margin)
        covered.append(sum(columns * rows for _, _, columns, rows in found) / wanted.size)
        return found

    monkeypatch.setattr(sparse, "windows", watched)
    assert len(detector(np.zeros((480, 640, 3), np.uint8))) == sum(covered) == 0
    for file in sorted((shared / folder).glob("*.jpg"))[:3]:
        pixels, geometry = detector.preprocess(file)
        whole, windowed = detector.postprocess(detector.engine.run(pixels), geometry), detector(file)
        assert len(whole) and (~np.isclose(getattr(windowed, field), getattr(whole, field), atol=0.01)).sum() <= 2
    staged = detector.bundle.manifest.staged
    assert 0 < np.mean(covered) < 0.5 and all(name.startswith(("classes", "features")) for name in staged.scores.shapes)
