import shutil

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from PIL import Image
from torch import nn

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.bundle.reading import Bundle, open_bundle
from edge_sdk.bundle.summary import summarise
from edge_sdk.converters.graph import Node
from edge_sdk.converters.loaders import load_source
from edge_sdk.converters.passes.activations import gelu_tanh, silu
from edge_sdk.converters.quantization import images, planner
from edge_sdk.converters.quantization.budget import choose_layers
from edge_sdk.converters.quantization.cheap_silu import fit_gelu
from edge_sdk.converters.quantization.ranges import best_encoding
from edge_sdk.converters.quantization.statistics import TensorStatistics
from edge_sdk.core.tensors import worst_error
from edge_sdk.datasets import load_dataset
from edge_sdk.demo import WEIGHTS
from edge_sdk.demo.scenes import make_scene
from edge_sdk.inference.evaluation import evaluate
from tests.checkpoints import save_yolov5
from tests.graphs import Net, randomised


@pytest.mark.parametrize("seed", range(8))
def test_the_budget_keeps_exactly_the_harmful_layers_in_float(seed):
    random = np.random.default_rng(seed)
    convs = [Node("Conv", (), str(number)) for number in range(int(random.integers(5, 200)))]
    harmful = {convs[number] for number in random.choice(len(convs), 3, replace=False)}

    def loss(chosen):
        return sum(2.0 if conv in harmful else 0.001 for conv in chosen)

    chosen = choose_layers(convs, lambda conv: 1, loss, loss, budget=1.0)
    assert set(chosen) == set(convs) - harmful


def test_a_range_ignores_what_the_activation_after_it_flattens():
    tensor = TensorStatistics()
    tensor.add(np.random.default_rng(0).uniform(-60, 10, 50_000).astype(np.float32))
    plain, before_silu = best_encoding(tensor.histogram), best_encoding(tensor.histogram, silu)
    assert plain.scale == pytest.approx(70 / 255, rel=0.1)
    assert before_silu.scale < plain.scale / 3
    assert before_silu.scale * (255 - before_silu.zero_point) > 9


def test_a_fitted_gelu_stays_close_to_silu_even_far_outside_its_samples():
    random = np.random.default_rng(0)
    samples = np.float32(random.normal(random.uniform(-2, 2, (16, 1)), random.uniform(0.3, 3, (16, 1)), (16, 500)))
    fit = fit_gelu(samples)

    def error(x):
        return gelu_tanh(fit.gain[:, None] * x) / fit.gain[:, None] + fit.offset[:, None] - silu(x)

    assert np.sqrt(np.mean(error(samples) ** 2)) < 0.02
    assert np.abs(error(np.float32([[-60, 60]]))).max() < 0.05


def test_the_sample_is_bounded_seeded_and_skips_junk(scenes, tmp_path, capsys):
    picture = next((scenes.parent / "images/train").iterdir())
    for number in range(200):
        (tmp_path / f"day{number % 3}").mkdir(exist_ok=True)
        shutil.copy(picture, tmp_path / f"day{number % 3}/{number}.PNG")
    for junk in (".DS_Store", "._0.png", "labels.txt", *(f"broken{number}.jpg" for number in range(20))):
        (tmp_path / junk).write_text("junk")
    sample = images.sample_images(tmp_path)
    assert sample == images.sample_images(tmp_path)
    assert (len(sample.calibration), len(sample.held_out)) == (images.CALIBRATION_IMAGES, images.HELD_OUT_IMAGES)
    assert {file.suffix for file in sample.calibration + sample.held_out} == {".PNG"}
    assert not set(sample.calibration) & set(sample.held_out)
    assert "broken" in capsys.readouterr().err


def test_a_folder_without_pictures_is_refused(tmp_path):
    with pytest.raises(EdgeError, match="0 readable images"):
        images.sample_images(tmp_path)


def test_labelled_images_are_never_calibrated_on(scenes, tmp_path):
    folder = scenes.parent / "images/train"
    (tmp_path / "data.yaml").write_text(f"train: {folder}\nval: {folder}\nnames: [a, b, c, d]")
    sample = images.sample_images(tmp_path / "data.yaml")
    assert sample.calibration and not set(sample.calibration) & {each.image for each in sample.labelled.samples}


def test_with_labels_the_loss_is_the_measured_one(scenes, demo_bundle, tmp_path):
    detector = edge_sdk.load(edge_sdk.convert(WEIGHTS, "onnx", scenes, tmp_path / "out", max_drop=0.5))
    accuracy, dataset = detector.bundle.manifest.verification.accuracy, load_dataset(scenes)
    real = evaluate(edge_sdk.load(demo_bundle("onnx", "fp32")), dataset).map - evaluate(detector, dataset).map
    assert accuracy.measured and accuracy.drop == pytest.approx(real, abs=0.01) and real <= 0.5
    assert f"where float scores {accuracy.float_map:.1f}" in summarise(detector.bundle) and accuracy.float_map > 85


def test_labels_on_which_the_float_model_scores_nothing_do_not_judge(scenes, tmp_path):
    folder = shutil.copytree(scenes.parent, tmp_path / "data")
    for file in (folder / "labels/val").iterdir():
        file.write_text("0 0.01 0.01 0.01 0.01\n")
    bundle = open_bundle(edge_sdk.convert(WEIGHTS, "ncnn", folder / "data.yaml", tmp_path / "out", imgsz=128))
    accuracy = bundle.manifest.verification.accuracy
    assert not accuracy.measured and accuracy.drop > 0 and accuracy.float_map == 0
    assert "In float the model scores 0.0 mAP" in summarise(bundle)


def test_without_labels_the_loss_is_called_an_estimate(demo_bundle):
    verification = open_bundle(demo_bundle("ncnn", "int8")).manifest.verification
    assert not verification.accuracy.measured
    assert 0 < verification.accuracy.drop <= 1 and verification.agreement > 0.95


def test_a_layer_that_int8_would_ruin_stays_in_float(scenes, tmp_path):
    """Layer 2 writes one huge channel beside small ones, and layer 3 reads only the small ones."""
    model = randomised(nn.Sequential(nn.Conv2d(3, 8, 3), *(nn.Conv2d(8, 8, 1) for _ in range(5))))
    with torch.no_grad():
        model[2].weight[0] *= 3000
        model[3].weight[:, 0] = 0
    bundle = edge_sdk.convert(model, "tflite", scenes.parent / "images/train", tmp_path / "out", imgsz=32)
    assert [layer.module for layer in open_bundle(bundle).manifest.layers if layer.precision == "int8"] == [
        "1",
        "4",
    ]


@pytest.mark.parametrize("target", ["ncnn", "onnx", "tflite"])
@pytest.mark.parametrize("joined", [True, False], ids=["two layers joined", "one layer"])
def test_scores_do_not_share_a_scale_with_the_pixel_boxes_beside_them(joined, target, scenes, tmp_path):
    """As a detector with a head of its own returns them: one tensor, with values up to 640 and values up to 1."""
    two = Net(lambda m, x: torch.cat([m.boxes(x), m.scores(x)], 1), boxes=nn.Conv2d(8, 4, 1), scores=nn.Conv2d(8, 2, 1))
    model = randomised(nn.Sequential(nn.Conv2d(3, 8, 3), nn.Conv2d(8, 8, 1), two if joined else nn.Conv2d(8, 6, 1)))
    next(model[2].parameters()).data[:4] *= 640
    detector = edge_sdk.load(edge_sdk.convert(model, target, scenes.parent / "images/train", tmp_path, imgsz=32))
    pixels, _ = detector.preprocess(make_scene(1000).image)
    source = load_source(model)
    expected, found = source.run(source.pixel_format.apply(pixels)), detector.engine.run(pixels)
    assert detector.bundle.manifest.precision == "int8"
    assert worst_error({"scores": expected["output0"][:, 4:]}, {"scores": found["output0"][:, 4:]}) < 0.2


@pytest.mark.parametrize("target", ["ncnn", "onnx", "tflite"])
def test_calibration_sees_the_very_pixels_that_inference_does(target, tmp_path, monkeypatch):
    """Here for a one-channel model, from colour, gray and RGBA files."""
    files = [tmp_path / f"{mode}.png" for mode in ("RGB", "L", "RGBA")]
    for file in files:
        Image.fromarray(make_scene(0, (90, 200)).image).convert(file.stem).save(file)
    seen, collect = [], planner.collect

    def spy(graph, pixels):
        seen[:] = pixels
        return collect(graph, seen)

    monkeypatch.setattr(planner, "collect", spy)
    checkpoint = save_yolov5(tmp_path / "best.pt", channels=1)
    detector = edge_sdk.load(edge_sdk.convert(checkpoint, target, tmp_path, tmp_path / "out"))
    at_inference = [detector.preprocess(file)[0] for file in files]
    assert detector.bundle.manifest.precision == "int8" and seen[0].shape == (64, 128, 1)
    assert all(any(np.array_equal(pixels, other) for other in at_inference) for pixels in seen[:2])
    assert {(pixels.dtype.name, pixels.shape[2]) for pixels in seen[2:]} == {("uint8", 1)}  # the generated ones


@pytest.mark.parametrize(("int8_ms", "warned"), [(404, True), (250, False)])
def test_the_summary_says_when_int8_is_no_faster(int8_ms, warned, demo_bundle):
    bundle = open_bundle(demo_bundle("ncnn", "int8"))
    timed = replace(bundle.manifest.verification, latency_ms=int8_ms, float_latency_ms=395)
    text = summarise(Bundle(bundle.path, replace(bundle.manifest, verification=timed)))
    assert ("int8 saves only space" in text) == warned and f"{395 / int8_ms:.2f}x float" in text and "Loss" in text


def test_a_budget_of_zero_says_that_nothing_is_int8(scenes, tmp_path):
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.Conv2d(8, 8, 1))
    bundle = edge_sdk.convert(model, "onnx", scenes.parent / "images/train", tmp_path / "out", imgsz=32, max_drop=0)
    manifest = open_bundle(bundle).manifest
    assert manifest.precision == "fp16" and "No layer could go to int8" in manifest.notes[0]
