import pickle
import subprocess
import sys
from types import SimpleNamespace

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
        (["Focus", [64, 3, 2]], "looks like a Conv's stride.*write {s: 2}"),
        (["ShuffleFocus", [64, 3, 2]], "looks like a Conv's stride.*write {groups: 2}"),
        (["SeparableStem", [64, 3, 2]], "looks like a Conv's stride"),
        (["StrideStem", [64, 6, 2, 2]], "looks like a Conv's stride"),
        (["StrideStem", [64, 3, 1]], r"no use for \[1\]"),
        (["C3k2_EVA", [1024, True, 0.5, True]], "`alpha` would be True, and must be a number"),
        (["C3k2_EVA", [1024, 0.5]], "`shortcut` would be 0.5"),
        (["EVABottleneck", [64, 3, 2]], "`shortcut` would be 3"),
        (["EVABlock", [64, 3, 1]], "3 looks like a kernel size"),
        (["EVABlock", [64, {"gate": True}]], "`gate` would be True"),
        (["EVABlock", [64, 0.5, {"alpha": 1}]], "given twice"),
    ],
)
def test_a_bad_row_is_named(tasks, row, message):
    with pytest.raises(EdgeError, match=rf"layer 1 \({row[0]}\).*{message}"):
        build(tasks, [-1, 1, "Conv", [64]], [-1, 1, *row])


def test_doubtful_values_can_be_given_by_name_and_text_is_read_as_meant(tasks):
    stem, block = build(
        tasks, [-1, 1, "Focus", [64, 3, {"s": 2}]], [-1, 1, "EVABlock", [64, {"gate": "1e-2", "fusion": "False"}]]
    )
    assert stem(torch.rand(1, 3, 16, 16)).shape[2:] == (4, 4)
    assert (block.gate.item(), block.fusion) == (pytest.approx(0.01), None)


def test_a_checkpoint_trained_from_doubtful_rows_is_built_again_as_it_was(tasks):
    def described(stem, stage):
        rows = [[-1, 1, "Focus", stem], [-1, 1, "C3k2_EVA", stage]]
        return {"nc": 1, "backbone": rows, "head": [[[1], 1, "Detect", [1]]]}

    trained = tasks.DetectionModel(described([16, 3, {"s": 2}], [32, True, 0.5, 1.0]), verbose=False)
    trained.yaml = described([16, 3, 2], [32, True, 0.5, True])  # as the first release took and saved them
    rebuilt = tasks.DetectionModel(pickle.loads(pickle.dumps(trained)).yaml, verbose=False)
    rebuilt.load_state_dict(trained.state_dict())
    assert rebuilt.stride.tolist() == [4]


def test_holding_the_gates_for_a_while_leaves_a_frozen_one_frozen(tasks):
    model = build(
        tasks, [-1, 1, "Conv", [32]], [-1, 1, "EVABlock", [32, {"freeze_gate": True}]], [-1, 1, "EVABlock", [32]]
    )
    learning = []
    for epoch in range(2):
        edge_sdk.nn.freeze_gates_for(1)(SimpleNamespace(model=model, epoch=epoch))
        model(torch.rand(2, 3, 4, 4)).sum().backward()
        learning.append([block.gate.grad is not None for block in model[1:]])
    assert learning == [[False, False], [False, True]]


def test_the_callbacks_register_the_blocks_in_a_multi_gpu_worker(tasks):
    from ultralytics.utils.callbacks import get_default_callbacks

    worker = "import pickle, sys; pickle.load(sys.stdin.buffer); from ultralytics import YOLO; YOLO('yolo26n-eva.yaml')"
    subprocess.run([sys.executable, "-c", worker], input=pickle.dumps(get_default_callbacks()), check=True)
