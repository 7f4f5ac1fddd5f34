"""Ultralytics' models, ONNX exports and plain networks."""

import numpy as np
import onnx
import pytest
import timm
import torch
from torch import nn

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.converters.graph.reference import as_batch
from edge_sdk.converters.loaders import load_source
from edge_sdk.converters.loaders.checkpoint.revive import revive
from edge_sdk.converters.loaders.checkpoint.unpickle import read_checkpoint
from tests.checkpoints import ANCHORS, save_yolov5
from tests.converters.loaders.models import export_onnx, ultralytics_model, yolov5_table
from tests.graphs import Net, random_pixels, randomised

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")


@pytest.mark.parametrize(
    ("description", "fixed"), [("yolo11n.yaml", False), ("yolov10n.yaml", False), ("yolo12n.yaml", True)]
)
def test_other_ultralytics_generations_convert(description, fixed, tmp_path):
    torch.save({"model": ultralytics_model(description).half(), "train_args": {"imgsz": 128}}, tmp_path / "best.pt")
    bundle = edge_sdk.convert(tmp_path / "best.pt", output=tmp_path / "out", precision="fp32")
    manifest = edge_sdk.load(bundle).bundle.manifest
    assert (manifest.names, manifest.input.height, manifest.input.fixed) == (("a", "b", "c"), 128, fixed)
    assert any("fixed at 128x128" in note for note in manifest.notes) == fixed


@pytest.mark.parametrize("description", ["yolov10n.yaml", "yolo26n.yaml"])
def test_an_nms_free_head_on_ncnn_gives_the_models_own_top_k(description, tmp_path):
    model = ultralytics_model(description)
    detector = edge_sdk.load(edge_sdk.convert(model, output=tmp_path, imgsz=64, precision="fp32", nms_free=True))
    pixels = random_pixels((64, 64))
    model.model[-1].end2end = True
    expected = model(torch.tensor(as_batch(pixels[..., ::-1] / 255)))[0][0, :20].detach().numpy()
    found = detector(pixels, conf=0.001)
    assert np.allclose(found.confidence[:20], expected[:, 4], atol=1e-4)
    for *corners, _, class_id in expected:  # near-equal scores may swap places
        same_place = np.abs(found.xyxy - np.clip(corners, 0, 64)).max(axis=1) < 0.01
        assert (same_place & (found.class_id == class_id)).any()


@pytest.mark.parametrize("target", ["ncnn", "tflite", "onnx"])
def test_a_c3k2_followed_by_cbam_matches_pytorch(target, tmp_path):
    from ultralytics.nn.modules import CBAM, C3k2

    model = randomised(nn.Sequential(nn.Conv2d(3, 16, 3, 2), C3k2(16, 16), CBAM(16)))
    pixels = random_pixels((64, 64))
    (found,) = edge_sdk.load(edge_sdk.convert(model, target, output=tmp_path, imgsz=64, precision="fp32"))(pixels)
    assert np.allclose(found, model(torch.tensor(as_batch(pixels[..., ::-1] / 255))).detach(), atol=1e-4)


def test_a_fused_checkpoint_loads(tmp_path):
    model = ultralytics_model("yolov8n.yaml")
    batch = np.random.default_rng(0).random((1, 3, 64, 64), np.float32)
    expected = load_source(model).run(batch)["box8"]
    torch.save({"model": model.fuse(verbose=False)}, tmp_path / "fused.pt")
    assert np.allclose(load_source(tmp_path / "fused.pt").run(batch)["box8"], expected, atol=1e-3)


def test_a_patched_stock_block_is_refused(tmp_path):
    model = ultralytics_model("yolov8n.yaml")
    model.model[2].m[0].attention = nn.Conv2d(16, 16, 1)
    torch.save({"model": model}, tmp_path / "best.pt")
    with pytest.raises(EdgeError, match=r"model\.2\.m\.0: .*Bottleneck never uses: attention"):
        load_source(tmp_path / "best.pt")


@pytest.mark.parametrize(("description", "classes"), [("yolov8n.yaml", 80), ("yolo26n.yaml", 2)])
def test_a_head_is_recognised_where_the_shapes_of_its_output_coincide(description, classes):
    """At 64x64 there are 84 cells, as many as a row has columns; and with 2 classes a row is as wide as a top-k one."""
    source = load_source(ultralytics_model(description, classes=classes), nms_free=classes == 2)
    graph = source.export(64, 64)
    assert graph.shape(graph.outputs["classes8"]) == (1, classes, 8, 8)


def test_a_head_that_decodes_otherwise_is_refused():
    model = ultralytics_model("yolov8n.yaml")
    model.model[-1].dfl.conv.weight.data *= 2
    with pytest.raises(EdgeError, match="does not decode"):
        load_source(model).export(64, 64)


@pytest.mark.parametrize(
    ("description", "kind", "message"),
    [("yolo26n-sem.yaml", "SemanticSegmentationModel", "semantic"), ("yolov8n-worldv2.yaml", "WorldModel", "open-voc")],
)
def test_other_tasks_are_refused(description, kind, message, tmp_path):
    torch.save({"model": ultralytics_model(description, kind)}, tmp_path / "best.pt")
    with pytest.raises(EdgeError, match=message):
        load_source(tmp_path / "best.pt")


@pytest.mark.parametrize(
    ("model", "channels"),
    [
        (nn.Sequential(nn.PixelUnshuffle(4), nn.Conv2d(16, 4, 1)), 1),
        (Net(lambda m, x: m.conv(x.repeat(1, 3, 1, 1)), conv=nn.Conv2d(3, 4, 1)), 1),
        (Net(lambda m, x: m.head(m.stem(x)), head=nn.Conv2d(8, 4, 1), stem=nn.Conv2d(3, 8, 1)), 3),
    ],
)
def test_the_channel_count_is_that_of_the_image(model, channels):
    assert load_source(model).input.channels == channels


@pytest.mark.parametrize(("size", "weight", "message"), [((8, 5000), 1, "limit is 4096"), ((8, 8), np.nan, "diverged")])
def test_an_onnx_file_that_cannot_give_a_bundle_is_refused_at_once(size, weight, message, tmp_path):
    model = nn.Conv2d(3, 2, 1)
    model.weight.data.fill_(weight)
    with pytest.raises(EdgeError, match=message):
        load_source(export_onnx(model, tmp_path / "model.onnx", size))


def test_an_export_that_computes_in_half_precision_is_named(tmp_path):
    model = Net(lambda m, x: m.conv(x.half()).float(), conv=nn.Conv2d(3, 2, 1).half())
    with pytest.raises(EdgeError, match="computes in float16"):
        load_source(export_onnx(model, tmp_path / "model.onnx"))


def test_an_export_of_free_size_keeps_the_size_that_it_was_made_for(tmp_path):
    file = export_onnx(nn.Conv2d(3, 2, 1), tmp_path / "model.onnx", dynamic_axes={"images": {2: "height", 3: "width"}})
    model = onnx.load(file)
    model.metadata_props.add(key="imgsz", value="[192, 320]")
    onnx.save(model, file)
    assert (load_source(file).input.height, load_source(file).input.width) == (192, 320)


def test_nms_free_needs_a_one_to_one_head():
    assert not load_source(ultralytics_model("yolo26n.yaml"), nms_free=True).head.nms
    with pytest.raises(EdgeError, match="no one-to-one head"):
        load_source(ultralytics_model("yolov8n.yaml"), nms_free=True)


@pytest.mark.parametrize(("description", "end_to_end"), [("yolo11n.yaml", False), ("yolo26n.yaml", True)])
def test_a_fixed_size_ultralytics_export_is_cut_and_freed(description, end_to_end, tmp_path):
    model = ultralytics_model(description)
    model.model[-1].export, model.model[-1].end2end = True, end_to_end
    file = export_onnx(model, tmp_path / "model.onnx", opset_version=13)
    from_file = edge_sdk.load(edge_sdk.convert(file, "onnx", output=tmp_path / "out", precision="fp32", imgsz=160))
    assert from_file.bundle.manifest.head.nms != end_to_end
    pixels = random_pixels((64, 160))
    source = load_source(model, nms_free=end_to_end)
    for name, expected in source.run(source.pixel_format.apply(pixels)).items():
        assert np.allclose(from_file.engine.run(pixels)[name], expected, atol=2e-3)


def test_the_anchors_of_a_yolov5_export_are_recovered(tmp_path):
    checkpoint = save_yolov5(tmp_path / "best.pt")
    network = revive(read_checkpoint(checkpoint)["model"], checkpoint, None)
    axes = {"images": {0: "batch", 2: "height", 3: "width"}}
    file = export_onnx(
        Net(lambda m, x: yolov5_table(m.network(x), 2), network=network),
        tmp_path / "best.onnx",
        opset_version=12,
        dynamic_axes=axes,
    )
    manifest = edge_sdk.load(edge_sdk.convert(file, output=tmp_path / "out", imgsz=128)).bundle.manifest
    assert np.allclose([np.ravel(level.anchors) for level in manifest.head.levels], ANCHORS[:3], atol=0.01)
    assert manifest.stem is not None


@pytest.mark.parametrize("target", ["ncnn", "tflite", "onnx"])
def test_a_classifier_returns_its_raw_tensors_on_request(target, tmp_path):
    torch.manual_seed(0)
    model = timm.create_model("resnet18", zero_init_last=False).train()
    given = export_onnx(model, tmp_path / "resnet.onnx", (64, 64)) if target == "tflite" else model
    model.train()
    bundle = edge_sdk.convert(given, target, output=tmp_path / "out", precision="fp32", imgsz=64, task="raw")
    assert model.training
    pixels = random_pixels((64, 64))
    (logits,) = edge_sdk.load(bundle)(pixels)
    # A timm model states its normalisation, which its export does not.
    mean, deviation = (0, 1) if target == "tflite" else (model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    expected = model.eval()(torch.tensor(as_batch((pixels[..., ::-1] / 255 - mean) / deviation)))
    assert logits.shape == (1, 1000)
    assert np.allclose(logits, expected.detach().numpy(), atol=1e-3 * np.abs(logits).max())


def test_a_live_ultralytics_model_keeps_the_size_that_it_was_trained_at(tmp_path):
    from ultralytics import YOLO

    torch.save({"model": ultralytics_model("yolov8n.yaml"), "train_args": {"imgsz": 160}}, tmp_path / "best.pt")
    model = YOLO(tmp_path / "best.pt")
    assert load_source(model).input.width == load_source(model.model).input.width == 160
