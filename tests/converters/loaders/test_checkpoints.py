import copy
import functools
import os
import pathlib
import pickle
import zipfile

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.converters.loaders import load_source
from edge_sdk.converters.loaders.checkpoint.revive import revive
from edge_sdk.converters.loaders.checkpoint.unpickle import read_checkpoint
from edge_sdk.converters.loaders.checkpoint.user_code import UserCode
from edge_sdk.converters.loaders.checkpoint.yolox_network import YoloX
from tests.checkpoints import ANCHORS, foreign_classes, save_yolov5, yolov5
from tests.graphs import randomised

BATCH = np.random.default_rng(0).random((1, 3, 128, 128), np.float32)
SCRIPT = """
import torch
from torch import nn
import a_package_that_only_training_needs

FACTOR = 3

def scaled(x):
    return FACTOR * x

class Triple(nn.Module):
    def forward(self, x):
        return scaled(x)

class Halve(nn.Module):
    def forward(self, x):
        return x / 2

x = open("training-started", "w")
"""


def outputs(file, **options):
    return load_source(file, **options).run(BATCH)["classes8"]


@pytest.mark.parametrize(
    "options",
    [
        {"old": True, "activation": nn.Hardswish, "save_options": {"_use_new_zipfile_serialization": False}},
        {"old": True, "activation": lambda: nn.LeakyReLU(0.1), "names": ["猫 <b>"], "channels": 1},
        {"levels": 4},
    ],
    ids=["v3 in the old file format", "v2, one class, one channel", "P6"],
)
def test_every_yolov5_generation_converts(options, tmp_path):
    detector = edge_sdk.load(edge_sdk.convert(save_yolov5(tmp_path / "best.pt", **options), output=tmp_path / "out"))
    manifest = detector.bundle.manifest
    assert [np.ravel(level.anchors).tolist() for level in manifest.head.levels] == ANCHORS[: options.get("levels", 3)]
    assert list(manifest.names) == list(options.get("names", ["cat", "dog"]))
    assert (manifest.input.height, manifest.input.channels) == (128, options.get("channels", 3))
    assert len(detector(np.zeros((50, 90, 3), np.uint8), conf=0.01)) > 0


def test_the_old_csp_block_computes_what_it_was_trained_to(tmp_path):
    file = save_yolov5(tmp_path / "best.pt", old=True)
    block = revive(read_checkpoint(file)["model"], file, None).model[2]
    x = torch.rand(1, 16, 4, 4)
    main = block.cv1(x)
    main = block.cv3(main + block.m[0].cv2(block.m[0].cv1(main)))
    assert torch.allclose(block(x), block.cv4(F.leaky_relu(block.bn(torch.cat([main, block.cv2(x)], 1)), 0.1)))


def test_a_mid_training_checkpoint_gives_its_ema_weights(tmp_path):
    with foreign_classes() as make:
        averaged = yolov5(make).half()
        latest = randomised(copy.deepcopy(averaged).float(), seed=1).train()
        averaged.criterion = make("utils.loss.ComputeLoss")
        optimizer = torch.optim.SGD(latest.parameters(), 0.1).state_dict()
        extras = {"optimizer": optimizer, "best_fitness": np.array([0.3]), "opt": {"data": pathlib.PurePath("a")}}
        torch.save({"model": latest, "ema": averaged, **extras}, tmp_path / "last.pt")
    assert np.array_equal(outputs(tmp_path / "last.pt"), outputs(save_yolov5(tmp_path / "best.pt")))


def test_a_checkpoint_from_windows_and_a_gpu_loads(tmp_path):
    clean = save_yolov5(tmp_path / "clean.pt", extras={"save_dir": pathlib.PosixPath("runs")})
    with zipfile.ZipFile(clean) as source, zipfile.ZipFile(tmp_path / "foreign.pt", "w") as foreign:
        for name in source.namelist():
            data = source.read(name)
            if name.endswith("data.pkl"):
                assert b"PosixPath" in data and b"X\x03\x00\x00\x00cpu" in data
                data = data.replace(b"PosixPath", b"WindowsPath").replace(
                    b"X\x03\x00\x00\x00cpu", b"X\x06\x00\x00\x00cuda:0"
                )
            foreign.writestr(name, data)
    assert np.array_equal(outputs(tmp_path / "foreign.pt"), outputs(clean))


def test_a_model_wrapped_for_several_gpus_loads(tmp_path):
    with foreign_classes() as make:
        torch.save({"model": nn.DataParallel(yolov5(make).half())}, tmp_path / "wrapped.pt")
    assert np.array_equal(outputs(tmp_path / "wrapped.pt"), outputs(save_yolov5(tmp_path / "best.pt")))


@pytest.mark.parametrize(("imgsz", "side"), [([96, 160], 160), (100, 128), (None, 640), (-1, 640)])
def test_the_size_is_the_one_that_training_used(imgsz, side, tmp_path):
    assert load_source(save_yolov5(tmp_path / "best.pt", extras={"opt": {"imgsz": imgsz}})).input.width == side


def test_a_classifier_keeps_its_trained_size_too(tmp_path):
    torch.save({"model": nn.Conv2d(3, 2, 1), "train_args": {"imgsz": 224}}, tmp_path / "best.pt")
    assert load_source(tmp_path / "best.pt").input.width == 224


def test_a_trained_size_past_the_limit_is_refused(tmp_path):
    with pytest.raises(EdgeError, match=r"8192x8192, and the limit is 4096.*--imgsz"):
        edge_sdk.convert(save_yolov5(tmp_path / "best.pt", extras={"opt": {"imgsz": 8192}}), output=tmp_path / "out")


def test_a_diverged_checkpoint_is_told_from_an_odd_head(tmp_path):
    file = save_yolov5(tmp_path / "last.pt", lambda model, _: model.model[1].conv.weight.data.fill_(float("nan")))
    with pytest.raises(EdgeError, match=r"model\.1\.conv\.weight: .*diverged"):
        edge_sdk.convert(file, output=tmp_path / "out")


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("zipped", [True, False])
def test_loading_never_runs_what_the_file_names(zipped, tmp_path):
    marker = tmp_path / "ran"

    def plant(model, _):
        model.model[1].note = MakesFolder(marker)

    def hook(model, _):
        model.model[1]._forward_hooks[0] = functools.partial(os.mkdir, str(marker))

    options = {"_use_new_zipfile_serialization": zipped}
    assert outputs(save_yolov5(tmp_path / "best.pt", plant, {"extra": MakesFolder(marker)}, options)).size
    with pytest.raises(EdgeError, match=r"attribute model\.1\._forward_hooks: .*mkdir"):
        load_source(save_yolov5(tmp_path / "hooked.pt", hook, None, options))
    (tmp_path / "plain.pt").write_bytes(pickle.dumps(MakesFolder(marker)))
    with pytest.raises(EdgeError):
        load_source(tmp_path / "plain.pt")
    assert not marker.exists()


def write_torchscript_layout(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model/constants.pkl", pickle.dumps(()))


def add_custom_blocks(model, make):
    model.model[1].act = nn.Sequential(nn.SiLU(), make("__main__.Triple"), make("models.common.Halve"))


def test_all_missing_classes_are_listed_at_once(tmp_path):
    with pytest.raises(EdgeError, match=r"__main__\.Triple, models\.common\.Halve.*--code"):
        load_source(save_yolov5(tmp_path / "best.pt", add_custom_blocks))


@pytest.mark.parametrize("as_folder", [False, True])
def test_code_supplies_classes_without_running_the_rest_of_the_script(as_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text(SCRIPT)
    file = save_yolov5(tmp_path / "best.pt", add_custom_blocks)
    network = revive(read_checkpoint(file)["model"], file, UserCode(tmp_path if as_folder else tmp_path / "train.py"))
    assert network.model[1].act(torch.tensor(2.0)) == pytest.approx(1.5 * F.silu(torch.tensor(2.0)))
    assert not (tmp_path / "training-started").exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda model, _: setattr(model.model[2], "attention", nn.Conv2d(16, 16, 1)),
            r"model\.2: .* never uses: attention",
        ),
        (lambda model, _: setattr(model.model[2], "squash", nn.Tanh()), "never uses: squash"),
        (lambda model, _: setattr(model.model[2], "gain", nn.Parameter(torch.ones(1))), "never uses: gain"),
        (lambda model, _: delattr(model.model[2], "cv3"), r"model\.2 \(C3\).*cv3"),
        (lambda model, _: delattr(model.model[1], "bn"), r"model\.1 \(Conv\).*bn"),
        (lambda model, make: model.model.append(make("models.yolo.RTDETRDecoder")), "RT-DETR"),
        (lambda model, _: setattr(model.model[-1], "nc", 1), "1 values beside each box"),
        (lambda model, _: setattr(model.model[-1], "im", nn.ModuleList([nn.Tanh()] * 3)), "never uses: im"),
    ],
)
def test_a_changed_block_is_refused(edit, message, tmp_path):
    with pytest.raises(EdgeError, match=message):
        load_source(save_yolov5(tmp_path / "best.pt", edit))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda file: torch.save(nn.Conv2d(3, 3, 1).state_dict(), file), "bare state dict"),
        (lambda file: torch.save({"model_state_dict": nn.Conv2d(3, 3, 1).state_dict()}, file), "bare state dict"),
        (lambda file: save_yolov5(file, channels=4), "images of 4 channels"),
        (lambda file: torch.save(nn.Conv2d(2, 8, 3), file), "images of 2 channels"),
        (lambda file: torch.save({"epoch": 3}, file), "holds no model"),
        (lambda file: file.write_bytes(save_yolov5(file).read_bytes()[:5000]), "truncated"),
        (
            lambda file: file.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\n"),
            "Git LFS pointer",
        ),
        (lambda file: file.write_text("<html>Not Found</html>"), "not a PyTorch checkpoint"),
        (lambda file: file.write_bytes(b""), "not a PyTorch checkpoint"),
        (lambda file: write_torchscript_layout(file), "TorchScript"),
        (lambda file: (file.touch(), os.truncate(file, 3 * 1024**3)), "limit of 2 GiB"),
        (lambda file: None, "no such file"),
    ],
)
def test_a_bad_file_gets_its_cause(write, message, tmp_path):
    write(tmp_path / "best.pt")
    with pytest.raises(EdgeError, match=message):
        load_source(tmp_path / "best.pt")


@pytest.mark.parametrize("sizes", [(3, 8, 1, True), (1, 12, 2, False)])
def test_the_size_of_a_yolox_is_read_from_its_weights(sizes, tmp_path):
    network = randomised(YoloX(*sizes))
    weights = {f"module.{key}": value for key, value in network.state_dict().items()}
    torch.save({"model": weights}, tmp_path / "best_ckpt.pth")
    assert np.array_equal(outputs(tmp_path / "best_ckpt.pth"), network(torch.tensor(BATCH))[2].detach().numpy())
    torch.save({"model": {**weights, "module.backbone.cbam.weight": torch.ones(1)}}, tmp_path / "changed.pth")
    with pytest.raises(EdgeError, match=r"backbone\.cbam\.weight"):
        load_source(tmp_path / "changed.pth")
