"""A bundle's boxes are those of the head that the model's own forward gives."""

import numpy as np
import pytest
import torch
from torch import nn

from edge_sdk import EdgeError
from edge_sdk.converters.loaders import load_source
from edge_sdk.converters.loaders.checkpoint.yolox_network import YoloX
from edge_sdk.converters.loaders.families.base import make_level
from edge_sdk.converters.loaders.families.decoding import decode_all, decodes_alike
from edge_sdk.tasks.detect import Detect
from edge_sdk.tasks.head import Head
from tests.graphs import Net, randomised

BATCH = np.random.default_rng(1).random((1, 3, 64, 96), np.float32)


def branch(channels):
    return nn.ModuleList([nn.Conv2d(3, channels, 8, 8)])


def centres(maps):
    rows, columns = torch.meshgrid(*map(torch.arange, maps.shape[2:]), indexing="ij")
    return torch.stack([columns, rows]).flatten(1)[None]


def corners_and_scores(box, classes):
    near, far = box.flatten(2).chunk(2, 1)
    return torch.cat([8 * (centres(box) + 0.5 - near), 8 * (centres(box) + 0.5 + far), classes.flatten(2).sigmoid()], 1)


def dual(forward):
    """As in YOLOv9: cv2 and cv3 are the auxiliary head."""
    heads = {"cv2": branch(4), "cv3": branch(2), "cv4": branch(4), "cv5": branch(2)}

    def run(m, x):
        raw = [(m.cv2[0](x), m.cv3[0](x)), (m.cv4[0](x), m.cv5[0](x))]
        return forward([corners_and_scores(*pair) for pair in raw], raw)

    return randomised(Net(run, reg_max=1, stride=[8], **heads))


@pytest.mark.parametrize(
    ("forward", "index"),
    [(lambda both, raw: (both, raw), 1), (lambda both, raw: both[1], 1), (lambda both, raw: (both[0], raw), 0)],
    ids=["both, as YOLOv9 returns them", "the main one", "the first one"],
)
def test_of_two_heads_the_one_that_the_model_gives_is_taken(forward, index):
    source = load_source(dual(forward))
    expected = dual(lambda both, _: both[index])(torch.tensor(BATCH))[0].T.detach()
    assert np.allclose(np.hstack(decode_all(source.run(BATCH), source.task)), expected, atol=1e-4)
    assert not any("only logits" in text for text in source.assumptions)


def test_a_head_that_stops_at_its_logits_is_not_called_verified():
    assert any("only logits are verified" in text for text in load_source(dual(lambda _, raw: raw[1])).assumptions)


@pytest.mark.parametrize(
    "forward",
    [
        lambda both, raw: (both[0] + both[1]) / 2,
        lambda both, raw: both[1][0] * 2,
        lambda both, raw: [2 * logits for logits in raw[1]],
    ],
    ids=["a blend of heads", "a table without a batch", "scaled logits"],
)
def test_a_model_that_gives_something_else_is_refused(forward):
    with pytest.raises(EdgeError, match="does not decode"):
        load_source(dual(forward))


def test_a_yolox_that_leaves_decoding_out_is_still_checked():
    network = randomised(YoloX(2, 8, 1))
    network.head.decode_in_inference = False
    network.head.register_forward_hook(
        lambda head, _, logits: logits[0].flatten(2) if head.decode_in_inference else None
    )
    with pytest.raises(EdgeError, match="does not decode"):
        load_source(network)


def test_learned_gains_after_the_last_convolution_are_kept():
    def run(m, x):
        logits = m.im[0](m.m[0](x))
        values = logits.flatten(2).sigmoid()
        box = [(2 * values[:, :2] - 0.5 + centres(logits)) * 8, 4 * values[:, 2:4] ** 2 * 8 * m.anchors.view(1, 2, 1)]
        return torch.cat([*box, values[:, 4:]], 1).mT

    gains = nn.ModuleList([nn.Conv2d(7, 7, 1, groups=7, bias=False)])
    anchors = {"anchors": torch.tensor([[[2.0, 3]]]), "stride": torch.tensor([8.0])}
    model = randomised(Net(run, m=branch(7), im=gains, na=1, nc=2, f=[0], **anchors))
    source, expected = load_source(model), model(torch.tensor(BATCH))[0].detach()
    assert np.allclose(decode_all(source.run(BATCH), source.task)[1], expected[:, 5:] * expected[:, 4:5], atol=1e-5)


def test_every_row_of_a_top_k_is_checked():
    random, task = np.random.default_rng(0), Detect(Head("distances", (make_level(8),), nms=False))
    logits = {"box8": random.random((1, 4, 4, 4)) + 1, "classes8": random.normal(size=(1, 3, 4, 4)) - 9}
    corners, scores, _ = decode_all(logits, task)
    cells, classes = np.unravel_index(np.argsort(-scores, axis=None)[:5], scores.shape)
    rows = np.column_stack([corners[cells], scores[cells, classes], classes])[None]
    assert decodes_alike(logits, task, rows)
    for column in (0, 4):
        changed = rows.copy()
        changed[0, 3, column] *= 0.5
        assert not decodes_alike(logits, task, changed)
