"""No device is left to overflow FP16."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import edge_sdk
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.nn import Focus
from tests.conftest import skip_unless_ci
from tests.graphs import after_conv, overflowing_model, randomised


def convert(model, target, folder, **options):
    return open_bundle(edge_sdk.convert(model, target, output=folder, imgsz=32, **options)).manifest


@pytest.mark.parametrize(("target", "remedy"), [("ncnn", "Vulkan"), ("onnx", "NPU"), ("tensorrt", "without FP16")])
def test_other_apps_are_told_the_layer_and_what_to_set(target, remedy, tmp_path):
    (note,) = convert(overflowing_model(), target, tmp_path).notes
    assert "overflow in module 2" in note and remedy in note


@pytest.mark.parametrize("norm", [lambda m, x: F.group_norm(x, 2), lambda m, x: F.normalize(x)])
def test_squares_inside_a_norm_count_as_overflow(norm, tmp_path):
    model = randomised(after_conv(norm))
    with torch.no_grad():
        model[0].weight *= 1000  # its values fit in FP16, and their squares do not
    precisions = [layer.precision for layer in convert(model, "tensorrt", tmp_path).layers]
    assert precisions[0] == "fp16" and "fp32" in precisions


ON_VULKAN = """
import sys, numpy, edge_sdk
image = numpy.random.default_rng(0).integers(0, 256, (32, 32, 3), "u1")
for cpu, gpu in zip(*(edge_sdk.load(sys.argv[1], device=device)(image) for device in ("cpu", "vulkan"))):
    assert abs(cpu - gpu).max() < 0.01 * abs(cpu).max()
"""


def test_sums_inside_ncnns_layers_do_not_overflow_on_vulkan(tmp_path):
    drivers = Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")
    driver = next(drivers, None) or skip_unless_ci("needs Mesa's software Vulkan driver (mesa-vulkan-drivers)")
    model = randomised(
        after_conv(lambda m, x: (F.normalize(x), x.abs().mean(3), F.avg_pool2d(x.abs(), 8), F.softplus(x)))
    )
    with torch.no_grad():
        model[0].weight *= 4000
    assert {layer.precision for layer in convert(model, "ncnn", tmp_path).layers} == {"fp16"}
    environment = {**os.environ, "VK_ICD_FILENAMES": str(driver)}
    subprocess.run([sys.executable, "-c", ON_VULKAN, tmp_path], env=environment, check=True)


@pytest.mark.parametrize(("gain", "fits"), [(1, True), (1e6, False)])
def test_a_gpu_stem_ships_only_if_fp16_holds_it_even_in_an_fp32_bundle(gain, fits, tmp_path, capsys):
    model = randomised(nn.Sequential(Focus(3, 8, 3), nn.Conv2d(8, 4, 1)))
    with torch.no_grad():
        next(model.parameters()).mul_(gain)
    assert (convert(model, "onnx", tmp_path, precision="fp32").stem is not None) == fits
    assert ("FP16 could overflow in module 0" in capsys.readouterr().err) != fits
