"""Heads that add masks, keypoints or an angle to each box."""

import numpy as np
import pytest
import torch

from edge_sdk import EdgeError
from edge_sdk.converters.graph.reference import as_batch
from edge_sdk.converters.loaders import load_source
from edge_sdk.converters.loaders.checkpoint.revive import revive
from edge_sdk.converters.loaders.checkpoint.unpickle import read_checkpoint
from edge_sdk.converters.loaders.families.base import make_level
from edge_sdk.converters.loaders.families.decoding import decode_all, decodes_alike
from edge_sdk.converters.pipeline import prepare
from edge_sdk.converters.plan import Plan
from edge_sdk.tasks import TASKS
from edge_sdk.tasks.head import Head
from tests.checkpoints import ANCHORS, save_yolov5, with_masks
from tests.converters.loaders.models import export_onnx, ultralytics_model, yolov5_table
from tests.graphs import Net, random_pixels

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")

PIXELS = random_pixels((64, 96))
BATCH = as_batch(PIXELS[..., ::-1] / 255)
# With 4 classes, the branches of the newer heads are all as wide. Six values may be two keypoints or three.
HEADS = {
    "Segment": ("Segment", [4, 8], "segment"),
    "Segment26": ("Segment26", [4, 8], "segment"),
    "Pose 2x3": ("Pose", [[2, 3]], "pose"),
    "Pose 3x2": ("Pose", [[3, 2]], "pose"),
    "Pose26 2x2": ("Pose26", [[2, 2]], "pose"),
    "OBB": ("OBB", [1], "oriented"),
    "OBB26": ("OBB26", [1], "oriented"),
}


def tiny(name):
    kind, arguments, _ = HEADS[name]
    backbone = [[-1, 1, "Conv", [16, 3, 2]] for _ in range(4)]
    newer = {"end2end": True, "reg_max": 1} if "26" in kind else {}
    description = {"nc": 4, "backbone": backbone, "head": [[[2, 3], 1, kind, ["nc", *arguments]]], **newer}
    model = ultralytics_model(description, classes=4)
    model.model[-1].export, model.model[-1].end2end = True, False
    return model


def assert_gives_the_table_of(model, task, outputs):
    returned = model(torch.tensor(BATCH))
    table, *prototypes = (part.detach().numpy() for part in (returned if type(returned) is tuple else [returned]))
    ours = decode_all(outputs, task)
    assert np.allclose(np.hstack([ours.box_forms[0], ours.scores, ours.extra]), table[0].T, atol=2e-3)
    assert all(np.allclose(outputs["prototypes"], own, atol=1e-4) for own in prototypes)


@pytest.mark.parametrize("name", HEADS)
def test_a_checkpoint_and_its_bare_export_decode_as_the_model_does(name, tmp_path):
    model = tiny(name)
    torch.save({"model": model}, tmp_path / "best.pt")
    for file in (tmp_path / "best.pt", export_onnx(model, tmp_path / "best.onnx", PIXELS.shape[:2])):
        source = load_source(file, pixels="rgb01")
        assert (source.task.name, source.head.nms, source.assumptions) == (HEADS[name][2], True, ())
        assert_gives_the_table_of(model, source.task, source.run(BATCH))


@pytest.mark.parametrize("name", ["Segment26", "Pose26 2x2", "OBB26"])
def test_the_one_to_one_head_is_read_on_request_when_fused_and_from_an_export(name, tmp_path):
    model = tiny(name)
    sources = [load_source(model, nms_free=True, pixels="rgb01")]
    head = model.model[-1]
    head.end2end = True
    sources.append(load_source(model.fuse(verbose=False), pixels="rgb01"))
    sources.append(load_source(export_onnx(model, tmp_path / "best.onnx", PIXELS.shape[:2]), pixels="rgb01"))
    # As a plain head, the same branches give a whole table.
    for branch in [branch for branch in head._modules if branch.startswith("one2one_")]:
        head._modules[branch.removeprefix("one2one_")] = head._modules.pop(branch)
    head.end2end = False
    for source in sources:
        assert (source.task.name, source.head.nms) == (HEADS[name][2], False)
        assert_gives_the_table_of(model, source.task, source.run(BATCH))


@pytest.mark.parametrize("target", ["ncnn", "tflite", "onnx"])
@pytest.mark.parametrize("name", ["Segment26", "Pose 2x3"])
def test_an_engine_gives_the_models_table_at_another_size(name, target):
    model = tiny(name)
    bench, _ = prepare(load_source(model, pixels="rgb01"), name, target, 128)
    assert_gives_the_table_of(model, bench.task, bench.engine(Plan()).run(PIXELS))


def changing_row(index):
    def change(table):
        table[:, index] += 0.02 * table[:, index].abs().max()
        return table

    return change


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("Segment", lambda pair: (changing_row(-1)(pair[0]), pair[1])),
        ("Segment", lambda pair: (pair[0][:, :8], pair[0][:, 8:], pair[1])),
        ("Pose 2x3", changing_row(-1)),
        ("Pose26 2x2", changing_row(-2)),
        ("OBB", changing_row(-1)),
        ("OBB26", changing_row(0)),
    ],
    ids=["coefficient", "coefficients apart", "visibility", "keypoint", "angle", "centre"],
)
def test_a_customised_head_is_refused(name, change, tmp_path):
    model = tiny(name)
    model.model[-1].register_forward_hook(lambda _, __, returned: change(returned))
    with pytest.raises(EdgeError, match="does not decode"):
        load_source(model)
    with pytest.raises(EdgeError, match="not that of a stock"):
        load_source(export_onnx(model, tmp_path / "best.onnx"))


def test_prototypes_that_the_head_goes_on_to_change_are_refused():
    model = tiny("Segment")
    model.model[-1].register_forward_hook(lambda _, __, pair: (pair[0], pair[1].sigmoid()))
    with pytest.raises(EdgeError, match=r"does not decode.*--task raw"):
        load_source(model)
    assert len(load_source(model, task="raw").run(BATCH)) == 2


def test_rows_that_nms_left_are_not_taken_for_a_one_to_one_heads():
    random = np.random.default_rng(0)
    logits = {"box8": random.random((1, 4, 4, 4)) + 1, "classes8": random.normal(size=(1, 1, 4, 4))}
    with_nms, without = (TASKS["detect"](Head("distances", (make_level(8),), nms)) for nms in (True, False))
    corners, scores, _ = decode_all(logits, without)
    rows = np.hstack([corners, scores, 0 * scores])[np.argsort(-scores[:, 0])]
    for left in (rows[[0, 2, 3]], np.vstack([rows[:2], np.zeros(6)])):
        assert decodes_alike(logits, with_nms, left[None]) and not decodes_alike(logits, without, left[None])


def test_a_yolov5_segmentation_checkpoint_and_its_export_decode_alike(tmp_path):
    def exported(m, x):
        *logits, prototypes = m.network(x)
        return yolov5_table(logits, classes=2), prototypes

    checkpoint = save_yolov5(tmp_path / "best.pt", with_masks)
    model = Net(exported, network=revive(read_checkpoint(checkpoint)["model"], checkpoint))
    (table,), prototypes = (part.detach().numpy() for part in model(torch.tensor(BATCH)))
    for file in (checkpoint, export_onnx(model, tmp_path / "best.onnx", PIXELS.shape[:2])):
        source = load_source(file, pixels="rgb01")
        outputs = source.run(BATCH)
        ours = decode_all(outputs, source.task)
        assert source.task.name == "segment" and np.allclose(outputs["prototypes"], prototypes, atol=1e-4)
        assert np.allclose([np.ravel(level.anchors) for level in source.head.levels], ANCHORS[:3], atol=0.01)
        assert np.allclose(np.hstack([ours.box_forms[0], ours.extra]), np.delete(table, [4, 5, 6], 1), atol=2e-3)
