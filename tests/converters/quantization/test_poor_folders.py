"""The budget holds, and the printed range is true, whatever folder calibrates."""

import numpy as np
import pytest
import torch
from torch import nn

import edge_sdk
from benchmarks.poor_folders import write_poor_folder
from edge_sdk import EdgeError
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.bundle.summary import summarise
from edge_sdk.converters.quantization.evidence import assess_objects, assess_pictures
from edge_sdk.converters.quantization.images import sample_images
from edge_sdk.converters.quantization.statistics import BIN_CENTRES, TensorStatistics
from edge_sdk.converters.quantization.variety import synthetic_picture, varied_picture
from edge_sdk.datasets import load_dataset
from edge_sdk.demo import WEIGHTS
from edge_sdk.demo.scenes import write_dataset
from edge_sdk.inference.evaluation import evaluate
from edge_sdk.media.images import find_images, read_image, write_image


@pytest.fixture(scope="module")
def good(scenes):
    return scenes.parent / "images/train"


@pytest.fixture(scope="module")
def true_loss(demo_bundle, tmp_path_factory):
    dataset = load_dataset(write_dataset(tmp_path_factory.mktemp("unseen"), train=0, val=200, seed=5000))
    exact = evaluate(edge_sdk.load(demo_bundle("onnx", "fp32")), dataset).map
    assert exact > 85
    return lambda bundle: exact - evaluate(edge_sdk.load(bundle), dataset).map


def assert_within_budget_and_range(bundle, loss):
    opened = open_bundle(bundle)
    low, high = opened.manifest.verification.accuracy.range
    assert loss <= 1.0 and low <= loss <= high < 2
    assert f"{low:.1f} to {high:.1f} mAP" in summarise(opened)
    assert opened.manifest.int8_share > 0.4


@pytest.mark.parametrize("target", ["ncnn", "onnx", "tflite"])
def test_a_model_with_tight_boxes_stays_within_the_budget_without_labels(target, demo_bundle, true_loss):
    bundle = demo_bundle(target, "int8")
    assert_within_budget_and_range(bundle, true_loss(bundle))
    assert open_bundle(bundle).manifest.verification.accuracy.generated_images == 0


@pytest.mark.parametrize(("fault", "target"), [("dark", "ncnn"), ("no objects", "onnx"), ("one scene", "tflite")])
def test_a_poor_folder_stays_within_the_budget(fault, target, good, true_loss, tmp_path):
    bundle = edge_sdk.convert(WEIGHTS, target, write_poor_folder(fault, good, tmp_path / "poor"), tmp_path / "out")
    assert_within_budget_and_range(bundle, true_loss(bundle))
    assert "generated ones were added" in summarise(open_bundle(bundle))


def test_a_lens_cap_is_refused_before_the_model_is_opened(good, tmp_path):
    with pytest.raises(EdgeError, match="24 of its 24 images are blank"):
        edge_sdk.convert("absent.pt", "ncnn", write_poor_folder("lens cap", good, tmp_path / "cap"), tmp_path / "out")


def test_blank_frames_are_passed_over_and_a_speck_on_a_flat_ground_is_not_blank(tmp_path):
    for number in range(100):
        frame = np.full((480, 640, 3), (200, 40, 40), np.uint8)
        frame[100:104, 100:104] = 255 if number < 3 else frame[0, 0]
        write_image(tmp_path / f"{number}.png", frame)
    sample = sample_images(tmp_path)
    assert sorted(file.stem for file in sample.calibration + sample.held_out) == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [(None, None), ("dim", "dark"), ("gray", "colour"), ("no objects", "blurred"), ("one scene", "few scenes")],
)
def test_each_fault_of_a_folder_is_named(fault, words, good, tmp_path):
    folder = write_poor_folder(fault, good, tmp_path / "poor") if fault else good
    faults = assess_pictures([read_image(file) for file in find_images(folder)], in_colour=True).faults
    assert any(words in each for each in faults) if fault else not faults


def test_photographs_are_another_domain_to_a_model_of_shapes_though_it_fires_on_them(demo_bundle, good, shared):
    detector = edge_sdk.load(demo_bundle("onnx", "fp32"))

    def faults(folder):
        pictures = [detector.preprocess(file)[0] for file in find_images(folder)[:24]]
        return [fault for fault, extent in assess_objects(pictures, detector, 4).items() if extent]

    assert faults(good) == []
    assert faults(shared / "coco/images/train") == ["seem to be of another domain than the model's"]


def test_a_layer_that_overflows_only_in_daylight_is_pinned_from_dark_pictures(good, tmp_path):
    model = nn.Sequential(nn.Conv2d(3, 8, 1, bias=False), nn.ReLU(), nn.Conv2d(8, 8, 1, bias=False))
    with torch.no_grad():
        model[0].weight.fill_(30_000)  # white gives 90,000, and these pictures 13,500 at most
    dark = write_poor_folder("dark", good, tmp_path / "dark")
    bundle = edge_sdk.convert(model, "ncnn", dark, tmp_path / "out", imgsz=16, precision="fp16")
    assert {layer.precision for layer in open_bundle(bundle).manifest.layers} == {"fp32"}


@pytest.mark.parametrize("seed", range(12))
def test_generated_pictures_are_seeded_and_of_any_size(seed):
    random = np.random.default_rng(seed)
    height, width, rows, columns = np.ceil(200 ** random.uniform(-0.2, 1, 4)).astype(int).tolist()
    frames = [random.integers(0, 30, (rows, columns, 3), np.uint8)]
    for make in (synthetic_picture, lambda *size: varied_picture(frames, *size)):
        picture = make(seed, height, width)
        assert (picture.shape, picture.dtype) == ((height, width, 3), np.uint8)
        assert np.array_equal(picture, make(seed, height, width))


@pytest.mark.parametrize("bits", [0, 1, 2])
def test_widened_statistics_are_those_of_larger_values(bits):
    values = np.random.default_rng(bits).normal(size=1000).astype(np.float32)
    small, large = TensorStatistics(), TensorStatistics()
    small.add(values)
    large.add(values * 2**bits)
    widened = small.widened(bits)
    assert np.array_equal(widened.histogram, large.histogram) and np.array_equal(widened.peak, large.peak)
    assert BIN_CENTRES[widened.histogram > 0].min() == pytest.approx(values.min() * 2**bits, rel=0.04)
