import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

import edge_sdk
from benchmarks.block_timing import TARGETS, settled
from benchmarks.stems import STEMS
from edge_sdk.converters.loaders.checkpoint.yolox_network import YoloX
from edge_sdk.demo.scenes import make_scene
from edge_sdk.nn import C3k2_EVA, EVABlock, EVABottleneck
from tests.nn import user_blocks

FP32_ERROR = 1e-3  # summation order gives about 1e-5; a wrong slice order or a lost gate gives 1e-1
USERS_FRAME = make_scene(50, (96, 128)).image  # it needs neither scaling nor padding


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


@pytest.fixture(scope="module")
def users_output(users_checkpoint):
    """Every box and its scores, from the checkpoint's own `forward`, with nothing of ours involved."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "__main__", user_blocks)
        model = torch.load(users_checkpoint, weights_only=False)["model"]
    model.end2end = False
    with torch.no_grad():
        rows = model(torch.from_numpy(USERS_FRAME).flip(2).permute(2, 0, 1)[None] / 255)[0][0].T.numpy()
    centres, sizes, scores = np.split(rows, [2, 4], axis=1)
    return np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, USERS_FRAME.shape[1::-1] * 2), scores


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
def test_a_users_own_attention_blocks_detect_what_their_model_does(users_checkpoint, users_output, target, tmp_path):
    bundle = edge_sdk.convert(users_checkpoint, target, output=tmp_path, precision="fp32", code=user_blocks.__file__)
    detector = edge_sdk.load(bundle, threads=1)
    found = detector(USERS_FRAME, conf=1e-9, iou=1, max_det=1000)
    xyxy, scores = users_output
    nearest = np.abs(xyxy[:, None] - found.xyxy).sum(axis=2).argmin(axis=1)
    assert sorted(nearest) == list(range(len(found)))
    assert found.xyxy[nearest] == pytest.approx(xyxy, abs=0.01)  # pixels
    assert found.confidence[nearest] == pytest.approx(scores.max(axis=1), rel=FP32_ERROR)
    layers = detector.bundle.manifest.layers
    assert {int(layer.module.split(".")[1]) for layer in layers if ".attention" in layer.module} == {2, 4, 6, 8, 13}
