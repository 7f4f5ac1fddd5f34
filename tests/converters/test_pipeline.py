import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.converters import destination, verification
from edge_sdk.converters.graph.reference import as_batch
from edge_sdk.converters.loaders.checkpoint.yolox_network import YoloX
from edge_sdk.converters.targets.ncnn import layers
from edge_sdk.converters.verification import FP32_TOLERANCE
from edge_sdk.core.tensors import worst_error
from edge_sdk.demo import WEIGHTS
from edge_sdk.demo.scenes import make_scene
from tests.graphs import Net, after_conv, overflowing_model, randomised
from tests.user_files import edit_names


def tiny(output, model=None, **options):
    return edge_sdk.convert(model or nn.Conv2d(3, 4, 3), output=output, imgsz=16, **options)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_bundle_is_verified_at_two_shapes(demo_bundle):
    manifest = open_bundle(demo_bundle("ncnn", "fp32")).manifest
    assert len({(check.height, check.width) for check in manifest.verification.checks}) == 2
    assert all(0 < check.error < FP32_TOLERANCE for check in manifest.verification.checks)
    assert {"edge-sdk", "ncnn", "torch"} <= manifest.tools.keys()


@pytest.mark.parametrize(
    ("fault", "symptom"),
    [(("Sigmoid", {}), "gives other values"), (("NoSuchLayer", {}), "fails to run it")],
)
def test_a_faulty_layer_is_traced_to_the_users_module(fault, symptom, tmp_path, monkeypatch):
    monkeypatch.setitem(layers._ELEMENTWISE, "Tanh", lambda node: fault)
    model = Net(
        lambda m, x: m.last(m.odd(m.first(x))), first=nn.Conv2d(3, 4, 1), odd=nn.Tanh(), last=nn.Conv2d(4, 4, 1)
    )
    with pytest.raises(EdgeError, match=rf"module odd \(Tanh\): .*{symptom}"):
        tiny(tmp_path / "out", randomised(model))
    assert not list(tmp_path.iterdir())


def test_an_engine_that_crashes_takes_only_the_child_with_it(tmp_path, monkeypatch):
    (tmp_path / "child.py").write_text("import ctypes; ctypes.string_at(0)")
    monkeypatch.setattr(verification, "_CHILD", tmp_path / "child.py")
    with pytest.raises(EdgeError, match=r"fails to run it \(signal 11"):
        tiny(tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("order", [(0, 2, 1, 3), (0, 1, 2, 3), (3, 1, 0, 2)], ids=["YOLOv5", "by rows", "mixed"])
@pytest.mark.parametrize("form", ["fold", "slice"])
def test_focus_in_any_order_is_exact_in_stock_ncnn_layers(order, form, tmp_path):
    def focus(m, x):
        return m.conv(torch.cat([x[..., start // 2 :: 2, start % 2 :: 2] for start in order], 1))

    model = randomised(Net(focus, conv=nn.Conv2d(12, 4, 3, padding=1)))
    bundle = edge_sdk.convert(model, output=tmp_path, imgsz=8, precision="fp32", focus=form, pixels="bgr255")
    pixels = np.arange(8 * 8 * 3, dtype=np.uint8).reshape(8, 8, 3)
    kinds = {line.split()[0] for line in (bundle / "model.param").read_text().splitlines()[2:]}
    assert kinds == {"Input", "Convolution", *["Reorg"] * (form == "slice")}
    assert np.allclose(edge_sdk.load(bundle)(pixels)[0], model(torch.tensor(as_batch(pixels))).detach(), atol=1e-3)


@pytest.mark.parametrize(
    ("pixels", "normalise"),
    [
        (None, lambda bgr: bgr),
        ("imagenet", lambda bgr: (bgr[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)),
    ],
    ids=["today's weights", "weights from before August 2021"],
)
def test_yolox_gets_the_pixel_values_that_it_was_trained_on(pixels, normalise, tmp_path):
    network = randomised(YoloX(2, 8, 1))
    torch.save({"model": network.state_dict()}, tmp_path / "best.pth")
    bundle = edge_sdk.convert(tmp_path / "best.pth", output=tmp_path / "out", imgsz=64, precision="fp32", pixels=pixels)
    frame = make_scene(0, (64, 64)).image
    expected = network(torch.tensor(as_batch(normalise(frame))))[2].detach().numpy()
    assert worst_error({"classes8": expected}, edge_sdk.load(bundle).engine.run(frame)) < 1e-4


def test_an_op_that_onnx_lacks_names_the_users_module(tmp_path):
    with pytest.raises(EdgeError, match=r"module 1: .*fft"):
        tiny(tmp_path / "out", after_conv(lambda m, x: torch.fft.fft2(x).abs()))


def test_a_forward_that_depends_on_the_data_is_refused(tmp_path):
    with pytest.raises(EdgeError, match="branches on the data"):
        tiny(tmp_path / "out", after_conv(lambda m, x: x / x.max().item()))


def test_only_layers_that_overflow_fp16_are_pinned(tmp_path):
    manifest = open_bundle(tiny(tmp_path / "out", overflowing_model())).manifest
    assert [layer.module for layer in manifest.layers if layer.precision == "fp32"] == ["2", "3", "4"]


@pytest.mark.parametrize("form", ["fold", "slice"])
def test_focus_takes_the_form_that_is_asked_for(form, tmp_path):
    bundle = edge_sdk.convert(WEIGHTS, output=tmp_path / "out", focus=form, imgsz="96x160", names=list("abcd"))
    assert ("Reorg" in (bundle / "model.param").read_text()) == (form == "slice")
    detector = edge_sdk.load(bundle)
    assert detector.preprocess(make_scene(0).image)[0].shape == (96, 160, 3)
    assert detector.names == dict(enumerate("abcd"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"imgsz": "100x160"}, "Use 96x160 or 128x160"),
        ({"imgsz": 100}, "Use 96 or 128"),
        ({"imgsz": 64000}, "up to 4096"),
        ({"imgsz": "large"}, "not a usable size"),
        ({"precision": "int8"}, "needs images"),
        ({"precision": "int4"}, "no such choice"),
        ({"pixels": "0.5/0"}, "no such choice"),
        ({"activation": "gelu"}, "no such choice"),
        ({"max_drop": float("nan")}, "not a number of points"),
        ({"target": "coreml"}, "no such target"),
        ({"calib": "no-such-folder"}, "not a folder"),
        ({"names": ["one"]}, "1 names for the model's 4 classes"),
    ],
)
def test_a_bad_option_is_refused(options, message, tmp_path):
    with pytest.raises(EdgeError, match=message):
        edge_sdk.convert(WEIGHTS, output=tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"), [({"output": "file/out"}, "cannot be written"), ({"names": "none.txt"}, "cannot be read")]
)
def test_a_bad_path_is_refused_before_the_model_is_opened(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    with pytest.raises(EdgeError, match=message):
        edge_sdk.convert("absent.pt", **options)


def test_names_may_be_a_map_as_ultralytics_holds_them(tmp_path):
    model = Net(lambda m, x: m.conv(x).mean((2, 3)), conv=nn.Conv2d(3, 2, 1))
    assert open_bundle(tiny(tmp_path / "out", model, names={1: "dog", 0: "cat"})).manifest.names == ("cat", "dog")


@pytest.mark.parametrize("name", ["photo.jpg", "manifest.json"])
def test_a_folder_that_is_not_a_bundle_is_never_replaced(name, tmp_path):
    (tmp_path / name).write_text(json.dumps({"name": "my web app"}))
    before = contents(tmp_path)
    with pytest.raises(EdgeError, match="will not be replaced"):
        tiny(tmp_path)
    assert contents(tmp_path) == before


def test_replacing_a_bundle_keeps_the_users_own_files(demo_bundle, tmp_path):
    bundle = shutil.copytree(demo_bundle("onnx"), tmp_path / "out")
    (bundle / "notes.txt").write_text("mine")
    tiny(bundle)
    assert contents(bundle).keys() == {
        "manifest.json",
        "manifest.sha256",
        "names.json",
        "model.param",
        "model.bin",
        "notes.txt",
    }
    assert list(tmp_path.iterdir()) == [bundle]


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", ["copy", "swap"])
def test_a_failure_while_publishing_leaves_the_old_bundle_whole(step, failure, demo_bundle, tmp_path, monkeypatch):
    bundle = shutil.copytree(demo_bundle("onnx"), tmp_path / "out")
    before, new, rename = contents(bundle), demo_bundle("ncnn"), Path.rename

    def fail(*_):
        raise failure

    if step == "copy":
        monkeypatch.setattr(shutil, "copyfile", fail)
    else:
        monkeypatch.setattr(Path, "rename", lambda path, to: fail() if path.name == "new" else rename(path, to))
    with pytest.raises(type(failure)):
        destination.publish(new, bundle)
    assert contents(bundle) == before
    assert list(tmp_path.iterdir()) == [bundle]


def test_a_block_that_the_gpu_delegate_rejects_is_reported(tmp_path):
    model = after_conv(lambda m, x: x.mean(2, keepdim=True) * x.mean(3, keepdim=True))
    notes = open_bundle(tiny(tmp_path / "out", model, target="tflite")).manifest.notes
    assert any("GPU delegate will leave module 1 to the CPU" in note for note in notes)


def saved_classifier(folder, seed):
    folder.mkdir()
    torch.save(
        randomised(nn.Sequential(nn.Conv2d(3, 2, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten()), seed), folder / "best.pt"
    )
    return folder / "best.pt"


def test_another_models_bundle_is_replaced_only_when_it_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = saved_classifier(tmp_path / "run1", 1), saved_classifier(tmp_path / "run2", 2)
    bundle = tiny(None, first)
    assert open_bundle(bundle).manifest.source_sha256 == hashlib.sha256(first.read_bytes()).hexdigest()
    before = contents(bundle)
    with pytest.raises(EdgeError, match="another model"):
        tiny(None, second)
    assert contents(bundle) == before
    assert open_bundle(tiny(bundle, second)).manifest.source_sha256 == hashlib.sha256(second.read_bytes()).hexdigest()


def test_edited_names_survive_reconverting_the_same_model_only(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in (0, 1):
        torch.save({"model": randomised(YoloX(2, 8, 1), seed).state_dict(), "imgsz": 32}, f"{seed}.pth")
    bundle = edge_sdk.convert("0.pth", "onnx", precision="fp32")
    edit_names(bundle, ["cat", "dog"])
    assert open_bundle(edge_sdk.convert("0.pth", "onnx", precision="fp32")).manifest.names == ("cat", "dog")
    assert open_bundle(edge_sdk.convert("1.pth", "onnx", output=bundle, precision="fp32")).manifest.names == ("0", "1")
