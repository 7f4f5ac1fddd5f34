"""Which models are classifiers, where their logits are, and how their pictures are prepared."""

import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest
import timm
import torch
from PIL import Image
from torch import nn
from torchvision import models, transforms

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.converters.graph.reference import Reference
from edge_sdk.converters.loaders import load_source
from edge_sdk.converters.loaders.checkpoint.revive import revive
from edge_sdk.converters.loaders.checkpoint.unpickle import read_checkpoint
from edge_sdk.converters.names import with_assumed_names
from edge_sdk.converters.probes import probe_image
from edge_sdk.core.letterbox import letterbox
from tests.checkpoints import as_classifier, save_yolov5
from tests.converters.loaders.models import export_onnx, ultralytics_model
from tests.converters.loaders.test_evidence import having_seen
from tests.graphs import Net, randomised

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")

FRAME = probe_image(301, 457, 3)
PICTURE = Image.fromarray(FRAME[..., ::-1])
BATCH = np.random.default_rng(0).random((1, 3, 32, 32), np.float32)


def own_classifier(*ending, channels=3, classes=4):
    layers = [nn.Conv2d(channels, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, classes)]
    return randomised(nn.Sequential(*layers, *ending))


def yolo_classifier():
    description = {"nc": 3, "backbone": [[-1, 1, "Conv", [8, 3, 4]]], "head": [[-1, 1, "Classify", ["nc"]]]}
    return ultralytics_model(description, "ClassificationModel")


def shufflenet(**parts):
    model = models.ShuffleNetV2([1, 1, 1], [8, 8, 8, 8, 16])
    for name, part in parts.items():
        setattr(model, name, part)
    return model


def assert_prepares(source, expected):
    """To within a gray level, which Pillow's rounding between its two passes can give."""
    found = source.pixel_format.apply(letterbox(FRAME, source.input)[0])
    assert source.task.name == "classify"
    assert np.allclose(found[0], expected, atol=1.01 * source.pixel_format.affine(3)[0].max())


def test_a_stock_ultralytics_checkpoint_ranks_as_its_own_predictor_does(tmp_path):
    from ultralytics import YOLO
    from ultralytics.data.augment import classify_transforms

    model = yolo_classifier()
    model.task, model.transforms = "classify", classify_transforms(64, (0.4, 0.5, 0.6), (0.3, 0.2, 0.3))
    torch.save({"model": model, "train_args": {"imgsz": 64, "task": "classify"}}, tmp_path / "best.pt")
    classifier = edge_sdk.load(edge_sdk.convert(tmp_path / "best.pt", output=tmp_path / "out", precision="fp32"))
    found, expected = classifier(FRAME), YOLO(tmp_path / "best.pt")(FRAME, verbose=False)[0].probs.data.numpy()
    assert np.allclose(found.confidence, expected[found.class_id], atol=1e-3) and np.ptp(expected) > 0.05
    assert classifier.bundle.manifest.names == ("a", "b", "c")
    assert len(classifier.bundle.manifest.assumptions) == 1  # that on pixels


@pytest.mark.parametrize(
    "steps",
    [
        [transforms.Resize(40, transforms.InterpolationMode.BICUBIC), transforms.CenterCrop(32)],
        [transforms.Resize((48, 32))],
    ],
    ids=["cropped", "stretched"],
)
def test_stored_transforms_come_before_the_familys(steps, tmp_path):
    model = shufflenet(transforms=transforms.Compose([*steps, transforms.ToTensor()]))
    torch.save(model, tmp_path / "best.pt")
    assert_prepares(load_source(tmp_path / "best.pt"), model.transforms(PICTURE))


def test_a_stored_step_that_the_bundle_lacks_is_named():
    model = shufflenet(transforms=transforms.Compose([transforms.Grayscale(3), transforms.Resize(32)]))
    assert "other stored transforms" in load_source(model).assumptions[-1]


@pytest.mark.parametrize("changes", [{}, {"crop_mode": "squash", "interpolation": "bilinear", "crop_pct": 0.8}])
def test_a_timm_model_is_prepared_as_its_configuration_says(changes, tmp_path):
    model = timm.create_model("test_resnet", pretrained_cfg_overlay=changes)
    torch.save(model, tmp_path / "whole.pt")
    source = with_assumed_names(load_source(tmp_path / "whole.pt"))
    assert_prepares(source, timm.data.create_transform(**timm.data.resolve_model_data_config(model))(PICTURE))
    assert source.names[1] == "goldfish" and "ImageNet's" in source.assumptions[-1]


@pytest.mark.parametrize(("name", "classes"), [("squeezenet1_1", 1000), ("efficientnet_b1", 3)])
def test_a_torchvision_model_is_prepared_as_its_own_preset_does(name, classes):
    source = with_assumed_names(load_source(models.get_model(name, num_classes=classes)))
    assert_prepares(source, models.get_model_weights(name).IMAGENET1K_V1.transforms()(PICTURE))
    assert len(source.names) == (1000 if classes == 1000 else 0)


@pytest.mark.parametrize("pixels", ["rgb01", "imagenet"])
def test_a_torchvision_model_gets_the_pixels_that_it_was_tuned_on(pixels):
    torch.manual_seed(0)
    assert str(load_source(having_seen(shufflenet(), pixels)).pixel_format) == pixels


def test_a_yolov5_classifier_takes_the_middle_square(tmp_path):
    checkpoint = save_yolov5(tmp_path / "best.pt", as_classifier)
    square = cv2.resize(FRAME[:, 78 : 78 + 301], (128, 128))[..., ::-1].copy()
    expected = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))(transforms.ToTensor()(square))
    model = onnx.load(export_onnx(revive(read_checkpoint(checkpoint)["model"], checkpoint), tmp_path / "a", (128, 128)))
    onnx.helper.set_model_props(model, {"stride": "32", "names": "['cat', 'dog']"})
    onnx.save(model, tmp_path / "best.onnx")
    for source in map(load_source, (checkpoint, tmp_path / "best.onnx")):
        assert_prepares(source, expected)
        assert source.names == ("cat", "dog")


def test_a_bare_ultralytics_export_is_recognised_without_pytorch(tmp_path):
    model = yolo_classifier()
    model.model[-1].export = True
    file = export_onnx(model, tmp_path / "best.onnx", (32, 32))
    program = "import sys; sys.modules['torch'] = None; import edge_sdk; edge_sdk.convert(*sys.argv[1:3], output='out')"
    subprocess.run([sys.executable, "-c", program, file, "onnx"], cwd=tmp_path, check=True)
    pixels = probe_image(32, 32, 3)
    found = edge_sdk.load(tmp_path / "out")(pixels)
    expected = model(transforms.ToTensor()(pixels[..., ::-1].copy())[None])[0].detach().numpy()
    assert np.allclose(found.confidence, expected[found.class_id], atol=0.01)


@pytest.mark.parametrize(
    "make",
    [
        lambda: timm.create_model("test_resnet", num_classes=0),
        lambda: timm.create_model("test_resnet", features_only=True),
        lambda: shufflenet(fc=nn.Identity()),
        lambda: shufflenet(fc=nn.Linear(16, 1)),
        lambda: shufflenet(fc=nn.Sequential(nn.Linear(16, 4), nn.Sigmoid())),
        lambda: shufflenet(fc=nn.Sequential(nn.Linear(16, 16), nn.ReLU(inplace=True))),
        lambda: Net(lambda m, x: m.backbone(x), backbone=shufflenet()),
        own_classifier,
    ],
    ids=["no classes", "feature maps", "no last layer", "one value", "sigmoid", "embedding", "wrapped", "unknown"],
)
def test_what_is_not_known_to_classify_stays_raw(make):
    source = load_source(make())
    assert (source.task.name, source.input.placement) == ("raw", "center")


@pytest.mark.parametrize("ending", [[], [nn.Softmax(1)], [nn.LogSoftmax(1), nn.Flatten(0)]])
def test_any_classifier_is_cut_at_its_logits_on_request(ending, tmp_path):
    model, expected = own_classifier(*ending), own_classifier()(torch.tensor(BATCH)).detach()
    file = export_onnx(model, tmp_path / "own.onnx", (32, 32))
    assert load_source(file).task.name == "raw"
    for source in (load_source(given, task="classify") for given in (model, file)):
        assert source.task.name == "classify"
        for outputs in (source.run(BATCH), Reference(source.export(32, 32))(BATCH)):
            assert np.allclose(outputs["logits"], expected, atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        own_classifier(nn.Sigmoid()),
        own_classifier(classes=1),
        own_classifier(Net(lambda _, x: (x.softmax(1) + (2 * x).softmax(1)) / 2)),
        nn.Conv2d(3, 2, 1),
    ],
    ids=["a sigmoid", "one value", "an ensemble", "a map"],
)
def test_what_has_no_logits_cannot_be_a_classifier(model, tmp_path):
    for given in (model, export_onnx(model, tmp_path / "own.onnx", (32, 32))):
        with pytest.raises(EdgeError, match="--task raw"):
            load_source(given, task="classify").export(32, 32)


def test_a_softmax_inside_a_classifier_is_not_taken_for_its_last():
    gate = Net(lambda m, x: x * m.shares.softmax(0)[0], shares=nn.Parameter(torch.rand(4)))
    model = nn.Sequential(gate, own_classifier())
    assert np.allclose(load_source(model, task="classify").run(BATCH)["logits"], model(torch.tensor(BATCH)).detach())


def test_an_own_classifier_is_prepared_as_its_backbone_or_its_channels_suggest():
    wrapped = Net(lambda m, x: m.backbone(x), backbone=timm.create_model("test_resnet"))
    assert load_source(wrapped, task="classify").input == load_source(wrapped.backbone).input
    assert str(load_source(own_classifier(channels=1), task="classify").pixel_format) == "rgb01"
