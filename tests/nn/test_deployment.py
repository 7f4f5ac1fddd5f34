import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

import edge_sdk
from benchmarks.block_timing import TARGETS, settled
from benchmarks.stems import STEMS
from edge_sdk.converters.loaders.yolox_network import YoloX
from edge_sdk.demo.scenes import make_scene
from edge_sdk.nn import C3k2_EVA, EVABlock, EVABottleneck
from tests.nn import user_blocks

FP32_ERROR = 1e-3  # summation order gives about 1e-5; a wrong slice order or a lost gate gives 1e-1


class EveryStem(nn.ModuleList):
    def forward(self, x):
        return sum(stem(x) for stem in self)


@pytest.fixture(scope="module")
def detector_of_every_block():
    torch.manual_seed(0)
    network = YoloX(classes=2, width=8, depth=1)
    backbone = network.backbone.backbone
    backbone.stem = EveryStem(stem(3, 8) for stem in STEMS.values())
    backbone.dark2[1] = EVABottleneck(16, 16, gate=0.7)
    backbone.dark3[1] = C3k2_EVA(32, 32, n=2, gate=-0.7)
    backbone.dark4[1] = nn.Sequential(
        *(EVABlock(64, gate=0.7, **option) for option in ({"fusion": False}, {"refinement": False}, {"dilation": 2}))
    )
    return settled(network, scale=1)


@pytest.fixture(scope="module")
def users_checkpoint(tmp_path_factory):
    checkpoint = tmp_path_factory.mktemp("user") / "best.pt"
    subprocess.run([sys.executable, user_blocks.__file__, checkpoint], check=True)
    return checkpoint


@pytest.mark.parametrize("target", TARGETS)
def test_every_block_matches_pytorch_at_a_size_that_it_was_not_exported_at(detector_of_every_block, target, tmp_path):
    bundle = edge_sdk.convert(detector_of_every_block, target, output=tmp_path, precision="fp32", imgsz=160)
    detector, pixels = edge_sdk.load(bundle, threads=1), make_scene(50, (64, 160)).image
    found = detector.engine.run(pixels)
    with torch.no_grad():
        expected = detector_of_every_block(torch.from_numpy(pixels).permute(2, 0, 1)[None].float())
    levels = detector.bundle.manifest.head.levels
    names = [name for level in levels for name in (level.box, level.objectness, level.classes)]
    for name, logits in zip(names, expected, strict=True):
        assert np.abs(found[name] - logits.numpy()).max() < FP32_ERROR * logits.std()


@pytest.mark.parametrize("target", TARGETS)
def test_a_users_own_attention_blocks_convert_with_their_script(users_checkpoint, target, tmp_path):
    bundle = edge_sdk.convert(users_checkpoint, target, output=tmp_path, precision="fp32", code=user_blocks.__file__)
    manifest = edge_sdk.load(bundle, threads=1).bundle.manifest
    assert max(check.error for check in manifest.verification.checks) < FP32_ERROR
    attended = {int(layer.module.split(".")[1]) for layer in manifest.layers if ".attention" in layer.module}
    assert attended == {2, 4, 6, 8, 13}
