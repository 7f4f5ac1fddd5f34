"""Bundles on real aarch64 kernels, with FP16 and dot-product instructions, under qemu. `make test-arm` runs this."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from faster_coco_eval.core import mask as coco_mask
from torch.nn import functional as F

import edge_sdk
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.converters.destination import seal
from edge_sdk.core.results import agreement, box_iou
from edge_sdk.core.tensors import worst_error
from edge_sdk.media.images import write_image
from tests.graphs import after_conv, overflowing_model, random_pixels, randomised
from tests.user_files import detections_in

TARGETS = ("ncnn", "onnx", "tflite")
PICTURES = ("000000000139.jpg", "000000000632.jpg", "000000001268.jpg")
RUN = "import sys; from edge_sdk.commands.run import main; sys.exit(main())"


def run_on_arm(bundle, *images):
    root = Path(os.environ["EDGE_ARM_ROOT"]).resolve()
    qemu = [
        "qemu-aarch64",
        "-cpu",
        "cortex-a76",
        "-L",
        root,
        "-E",
        f"PYTHONPATH={root / 'site'}",
        root / "usr/bin/python3",
    ]
    command = [*qemu, "-c", RUN, bundle, *images, "--json", "--threads", "1", "--conf", "0.15"]
    return json.loads(subprocess.run(command, cwd=root, check=True, stdout=subprocess.PIPE).stdout)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("model", ["yolov5n-focus.pt", "yolo26n.pt"])
def test_int8_detections_agree_with_this_machine(model, target, shared, shared_bundle):
    bundle = shared_bundle(model, target, "int8")
    images = [shared / "coco/images/val" / name for name in PICTURES]
    detector = edge_sdk.load(bundle)
    matches = []
    for image, record in zip(images, run_on_arm(bundle, *images), strict=True):
        arm = detections_in(record)
        here = detector(image, conf=0.15)
        # Scores near the threshold may fall on either side of it.
        matches += [agreement(here[here.confidence > 0.3], arm), agreement(arm[arm.confidence > 0.3], here)]
    matched = np.concatenate(matches)
    print(f"{model} {target}: {matched.sum()} of {len(matched)} boxes agree")
    assert len(matched) > 30
    assert matched.mean() >= 0.95


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("model", "picture", "field"),
    [
        ("yolov8n-seg.pt", "coco/images/val/000000000139.jpg", "mask"),
        ("yolo11n-pose.pt", "coco-pose/images/val/000000018193.jpg", "keypoints"),
        ("yolo11n-obb-sparrows.pt", "sparrows/35ab137b-aviarybirdsfly_000020.jpg", "corners"),
    ],
)
def test_fp16_shapes_agree_with_this_machine(model, picture, field, target, shared, shared_bundle):
    bundle = shared_bundle(model, target, "fp16")
    here, (record,) = edge_sdk.load(bundle)(shared / picture, conf=0.5), run_on_arm(bundle, shared / picture)
    nearest = box_iou(here.xyxy[:, None], detections_in(record).xyxy).argmax(axis=1)
    arm = [record["detections"][index][field] for index in nearest]
    if field == "mask":
        assert len(here) and (np.array(list(map(coco_mask.decode, arm))) != here.mask).sum() < 0.02 * here.mask.sum()
    else:
        assert len(here) and np.abs(arm - getattr(here, field))[..., :2].mean() < 1  # pixels


@pytest.mark.parametrize("target", TARGETS)
def test_a_model_that_overflows_fp16_stays_right(target, tmp_path):
    image = tmp_path / "frame.png"
    write_image(image, random_pixels((32, 32)))
    bundle = edge_sdk.convert(overflowing_model(), target, output=tmp_path / "bundle", imgsz=32)
    expected = {"output": edge_sdk.load(bundle)(image)[0]}

    def error_on_arm():
        return worst_error(expected, {"output": np.array(run_on_arm(bundle, image)[0]["outputs"][0])})

    assert error_on_arm() < 0.01  # FP16 rounding in the layers that are not pinned
    if target == "ncnn":  # the control: without the pins, this processor does overflow
        manifest, param = open_bundle(bundle).manifest, bundle / "model.param"
        param.write_text(param.read_text().replace(" 31=3", ""))
        seal(bundle, manifest)
        assert error_on_arm() > 0.1


@pytest.mark.parametrize(
    ("gain", "block"),
    [
        (30, lambda m, x: F.gelu(-x.abs(), approximate="tanh") + 1),  # ncnn 20260526 leaves 2% of the input
        (4000, lambda m, x: F.avg_pool2d(x.abs(), 8)),
        (4000, lambda m, x: F.normalize(x)),
        (4000, lambda m, x: F.softplus(x)),
    ],
)
def test_ncnn_is_right_on_large_values_that_fit_in_fp16(gain, block, tmp_path):
    image, model = tmp_path / "frame.png", randomised(after_conv(block))
    write_image(image, random_pixels((32, 32)))
    with torch.no_grad():
        model[0].weight *= gain
    bundle = edge_sdk.convert(model, "ncnn", output=tmp_path / "bundle", imgsz=32)
    found = np.array(run_on_arm(bundle, image)[0]["outputs"][0])
    assert worst_error({"output": edge_sdk.load(bundle)(image)[0]}, {"output": found}) < 0.01
