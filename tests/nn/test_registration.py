import pickle
import subprocess
import sys

import pytest
import torch
from torch import nn

import edge_sdk.nn
from edge_sdk import EdgeError


@pytest.fixture(scope="module")
def tasks():
    edge_sdk.nn.register()
    edge_sdk.nn.register()
    from ultralytics.nn import tasks

    return tasks


def build(tasks, *rows, **extra):
    description = {"backbone": list(rows), "head": [], "width_multiple": 0.5, "depth_multiple": 0.5, **extra}
    return tasks.parse_model(description, 3)[0]


@pytest.mark.parametrize(("scale", "channels", "repeats"), [("n", 256, 1), ("l", 512, 2)])
def test_width_depth_and_the_channel_cap_apply(tasks, scale, channels, repeats):
    layers, _ = tasks.parse_model(tasks.yaml_model_load(f"yolo26{scale}-eva.yaml"), 3, False)
    assert [layer.i for layer in layers if isinstance(layer, edge_sdk.nn.C3k2_EVA)] == [6, 8]
    assert (layers[8].cv3.conv.out_channels, len(layers[8].m)) == (channels, repeats)


@pytest.mark.parametrize(
    ("name", "changed"), [("eva", {6, 8}), ("eva-all", {2, 4, 6, 8, 13, 16, 19, 22}), ("focus", {0})]
)
def test_pretrained_weights_fill_every_layer_that_is_not_ours(tasks, name, changed):
    stock, ours = (tasks.DetectionModel(f"yolo26n{suffix}.yaml", verbose=False) for suffix in ("", f"-{name}"))
    ours.load(stock, verbose=False)
    loaded = ours.state_dict()
    for key, value in stock.state_dict().items():
        assert int(key.split(".")[1]) in changed or torch.equal(loaded[key], value), key
    if name == "focus":
        image = torch.rand(1, 3, 32, 64)
        torch.testing.assert_close(ours.model[0].eval()(image), stock.model[0].eval()(image))


def test_a_file_of_the_users_wins_over_ours(tasks, tmp_path, monkeypatch):
    (tmp_path / "yolo26-eva.yaml").write_text("nc: 7")
    monkeypatch.chdir(tmp_path)
    assert tasks.yaml_model_load("yolo26n-eva.yaml")["nc"] == 7


def test_rows_pass_on_arguments_keywords_repeats_and_the_activation(tasks):
    layers = build(
        tasks,
        [-1, 1, "Focus", [64, 3, {"expansion": 8}]],
        [-1, 4, "C3k2_EVA", [256, False, 0.25, {"dilation": 2}]],
        [0, 4, "EVABlock", [64, 1.0, 2]],
        [-1, 4, "EVABottleneck", [64]],
        activation="nn.ReLU()",
    )
    assert layers[0].conv.conv.weight.shape == (32, 24, 3, 3)
    assert [(b.add, b.eva.fusion.local.conv.dilation) for b in layers[1].m] == [(False, (2, 2))] * 2
    assert layers[1].cv1.conv.out_channels == 32
    assert [block.fusion.local.conv.weight.shape for block in layers[2]] == [(32, 16, 3, 3)] * 2
    assert (layers[2].f, len(layers[3])) == (0, 2)
    assert not any(isinstance(module, nn.SiLU) for module in layers.modules())


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["EVABlock", []], "output channels"),
        (["EVABlock", [128]], "keeps its 32 input channels"),
        (["C3k2_EVA", [64, {"dilate": 2}]], "dilate"),
        (["C3k2_EVA", [64, True, 0.5, 0.5, 3]], "3 groups"),
    ],
)
def test_a_bad_row_is_named(tasks, row, message):
    with pytest.raises(EdgeError, match=rf"layer 1 \({row[0]}\).*{message}"):
        build(tasks, [-1, 1, "Conv", [64]], [-1, 1, *row])


def test_the_callbacks_register_the_blocks_in_a_multi_gpu_worker(tasks):
    from ultralytics.utils.callbacks import get_default_callbacks

    worker = "import pickle, sys; pickle.load(sys.stdin.buffer); from ultralytics import YOLO; YOLO('yolo26n-eva.yaml')"
    subprocess.run([sys.executable, "-c", worker], input=pickle.dumps(get_default_callbacks()), check=True)
