"""`edge_sdk.load(bundle, stem=...)` with real bundles and engines."""

import json
import threading
from dataclasses import replace

import cv2
import msgspec
import numpy as np
import pytest

import edge_sdk
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.commands import run
from edge_sdk.datasets import load_dataset
from edge_sdk.inference.evaluation import evaluate
from edge_sdk.media.images import read_image
from edge_sdk.runtimes.stems import Frame, open_stem


@pytest.fixture(scope="module")
def pictures(scenes):
    return [sample.image for sample in load_dataset(scenes).samples[:4]]


def assert_same_objects(found, expected, pixels=1.0):
    """Each confident box is found again. One near the threshold may come or go."""
    confident = expected[expected.confidence > 0.5]
    assert len(confident.xyxy)
    for box, class_id in zip(confident.xyxy, confident.class_id, strict=True):
        assert np.abs(found.xyxy[found.class_id == class_id] - box).max(axis=1).min() < pixels


@pytest.mark.usefixtures("opencl")
@pytest.mark.parametrize("precision", ["fp16", "int8"])
@pytest.mark.parametrize("target", ["ncnn", "tflite", "onnx"])
def test_every_engine_finds_the_same_objects(demo_bundle, pictures, target, precision):
    bundle = demo_bundle(target, precision)
    plain, gpu = edge_sdk.load(bundle, threads=1), edge_sdk.load(bundle, threads=1, stem="opencl")
    frames = [read_image(picture) for picture in pictures]
    frames.append(cv2.copyMakeBorder(frames[0], 0, 0, 0, 101, cv2.BORDER_CONSTANT))
    for frame, found in zip(frames, gpu.stream(frames), strict=True):
        assert_same_objects(found, plain(frame), 1 if precision == "fp16" else 4)


@pytest.mark.usefixtures("cuda_on_cpu")
def test_cuda_feeds_the_network(demo_bundle, pictures):
    bundle = demo_bundle("onnx")
    assert_same_objects(
        edge_sdk.load(bundle, threads=1, stem="cuda")(pictures[0]), edge_sdk.load(bundle, threads=1)(pictures[0])
    )


@pytest.mark.usefixtures("opencl")
def test_a_camera_frame_through_the_front_end(demo_bundle, pictures):
    detector = edge_sdk.load(demo_bundle("ncnn"), threads=1, stem="opencl")
    bgr = read_image(pictures[0])
    luma, red, blue = cv2.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2YCrCb))
    chroma = cv2.resize(np.dstack([red, blue]), [(side + 1) // 2 for side in luma.shape[::-1]])
    features, geometry = detector.front_end(Frame(luma, "nv21", chroma, full_range=True))
    assert_same_objects(detector.postprocess(detector.engine.run(features), geometry), detector(bgr), pixels=4)


@pytest.mark.usefixtures("opencl")
def test_the_next_stem_runs_while_the_network_does(demo_bundle, pictures, monkeypatch):
    detector = edge_sdk.load(demo_bundle("onnx"), threads=1, stem="opencl")
    compute, run_network = detector.front_end.compute, detector.engine.run
    meeting = threading.Barrier(2, timeout=60)
    stems, networks = [], []

    def stem(job):
        if stems:
            meeting.wait()
        stems.append(compute(job))

    def network(features, conf):
        if not networks:
            meeting.wait()
        networks.append(run_network(features, conf))
        return networks[-1]

    monkeypatch.setattr(detector.front_end, "compute", stem)
    monkeypatch.setattr(detector.engine, "run", network)
    assert len(list(detector.stream(pictures[:2]))) == 2  # without overlap, the two would never meet


@pytest.mark.usefixtures("opencl")
def test_edge_run_takes_the_option(demo_bundle, pictures, capsys):
    bundle = demo_bundle("onnx")
    assert run.main([str(bundle), str(pictures[0]), "--stem", "opencl", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)


@pytest.mark.usefixtures("opencl")
@pytest.mark.parametrize("model", ["yolov5n-focus.pt", "yolox_nano.pth"])
def test_map_stays_within_three_tenths(shared, shared_bundle, model):
    bundle, dataset = shared_bundle(model, "onnx"), load_dataset(shared / "coco" / "data.yaml")
    plain, gpu = (evaluate(edge_sdk.load(bundle, threads=1, stem=stem), dataset).map for stem in (None, "opencl"))
    assert plain > 30
    assert abs(gpu - plain) <= 0.3


@pytest.mark.parametrize("kind", ["opencl", "cuda"])
def test_no_focus_stem_is_said_plainly(demo_bundle, kind):
    bundle = open_bundle(demo_bundle("onnx"))
    with pytest.raises(edge_sdk.EdgeError, match="no Focus stem"):
        open_stem(kind, replace(bundle, manifest=msgspec.structs.replace(bundle.manifest, stem=None)), {})


def test_an_unknown_stem_names_the_choices(demo_bundle):
    with pytest.raises(edge_sdk.EdgeError, match="opencl or cuda"):
        edge_sdk.load(demo_bundle("onnx"), stem="metal")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"bias": np.zeros(4)}, "cannot be read"),
        ({"weight": np.zeros((4, 1, 6, 6)), "bias": np.zeros(4)}, "do not fit"),
        ({"weight": np.full((4, 3, 6, 6), 3.0), "bias": np.zeros(4)}, "could overflow FP16"),
    ],
)
def test_weights_that_a_kernel_would_overrun_are_refused(demo_bundle, tmp_path, arrays, cause):
    bundle = open_bundle(demo_bundle("onnx"))
    np.savez(file := tmp_path / bundle.manifest.stem.weights, **arrays)
    with pytest.raises(edge_sdk.EdgeError, match=cause):
        open_stem("opencl", bundle, {file.name: file.read_bytes()})
