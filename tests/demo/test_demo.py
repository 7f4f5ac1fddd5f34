import re

import torch

import edge_sdk
from edge_sdk.datasets import load_dataset
from edge_sdk.demo import WEIGHTS
from edge_sdk.demo.__main__ import main
from edge_sdk.demo.train import save, train
from edge_sdk.inference.evaluation import evaluate
from edge_sdk.media.images import read_image


def test_the_demo_finds_its_shapes_in_int8_and_draws_them(tmp_path, capsys):
    assert main(["-o", str(tmp_path)]) == 0
    found, present = map(int, re.search(r"Found (\d+) of the (\d+)", capsys.readouterr().out).groups())
    assert found == present > 0
    assert read_image(tmp_path / "detections.jpg").shape == (768, 1024, 3)
    dataset, quantized = load_dataset(tmp_path / "scenes/data.yaml"), edge_sdk.load(tmp_path / "bundle", threads=1)
    assert quantized.bundle.manifest.int8_share > 0
    assert evaluate(quantized, dataset).map50 > 95


def test_the_training_script_writes_a_file_like_the_shipped_one(tmp_path):
    network = train(steps=3)
    network.backbone.backbone.stem.conv.bn.running_var.fill_(2e5)  # as after a full run; FP16 ends at 65,504
    save(network, tmp_path / "shapes.pth")
    fresh, shipped = torch.load(tmp_path / "shapes.pth"), torch.load(WEIGHTS)
    assert WEIGHTS.stat().st_size < 1_000_000
    assert {**fresh, "model": None} == {**shipped, "model": None}
    for (name, tensor), (shipped_name, other) in zip(fresh["model"].items(), shipped["model"].items(), strict=True):
        assert (name, tensor.shape) == (shipped_name, other.shape)
        assert tensor.isfinite().all() and other.isfinite().all()
