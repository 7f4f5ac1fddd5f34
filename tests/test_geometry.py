"""Letterboxing, decoding and NMS, against plain references on seeded cases."""

import numpy as np
import pytest

from edge_sdk.converters.loaders.families.base import make_level
from edge_sdk.converters.loaders.families.decoding import decode_all
from edge_sdk.core.letterbox import Input, letterbox
from edge_sdk.core.results import Detections, box_iou
from edge_sdk.core.tensors import Outputs
from edge_sdk.inference.sparse import windows
from edge_sdk.tasks import Limits, detect
from edge_sdk.tasks.detect import Detect
from edge_sdk.tasks.head import Head
from edge_sdk.tasks.nms import suppress


def decode(outputs, head, *limits):
    return Detect(head).decode(Outputs(outputs), Limits(*limits))


def candidates(outputs, head, conf):
    return decode(outputs, head, conf, 1, 10**6)


@pytest.mark.parametrize("seed", range(40))
def test_a_letterboxed_rectangle_maps_back_to_where_it_was(seed):
    random = np.random.default_rng(seed)
    height, width = random.integers(60, 1500, 2).tolist()
    spec = Input(
        *(32 * random.integers(8, 20, 2)).tolist(), bool(seed % 2), 32, placement=("center", "corner")[seed // 2 % 2]
    )
    frame = np.zeros((height, width, 3), np.uint8)
    box = [width // 4, height // 3, width // 4 * 3, height // 3 * 2]
    frame[box[1] : box[3], box[0] : box[2]] = 255
    pixels, geometry = letterbox(frame, spec)
    assert pixels.shape[0] % 32 == pixels.shape[1] % 32 == 0
    assert pixels.shape[:2] == (spec.height, spec.width) or not spec.fixed
    assert pixels.shape[0] == spec.height or pixels.shape[1] == spec.width
    rows, columns = np.nonzero(pixels[..., 0] > 128)
    seen = np.float32([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])
    assert np.abs(geometry.to_frame(seen) - box).max() <= 1.5 / geometry.scale


def test_a_wide_frame_is_not_padded_to_a_square():
    assert letterbox(np.zeros((1080, 1920, 3), np.uint8), Input(640, 640, False, 32))[0].shape == (384, 640, 3)


@pytest.mark.parametrize("seed", range(10))
def test_nms_equals_the_plain_greedy_one(seed):
    random = np.random.default_rng(seed)
    count, max_det = int(random.integers(2, 1500)), int(random.integers(1, 300))
    corner = random.uniform(-60, 60, (count, 2))
    ranked = Detections(
        np.float32(np.hstack([corner, corner + random.uniform(30, 80, (count, 2))])),
        np.ones(count),
        random.integers(0, 3, count),
    )
    kept = []
    for index in range(count):
        rivals = ranked[np.array(kept, int)]
        if not (box_iou(rivals.xyxy, ranked.xyxy[index])[rivals.class_id == ranked.class_id[index]] > 0.6).any():
            kept.append(index)
    assert suppress(ranked.xyxy, ranked.class_id, 0.6, max_det).tolist() == kept[:max_det]


HEADS = [
    (Head("distances", (make_level(8),)), {"box8": 64, "classes8": 5}),
    (Head("distances", (make_level(8),)), {"box8": 4, "classes8": 1}),
    (Head("yolox", (make_level(8, True),)), {"box8": 4, "objectness8": 1, "classes8": 5}),
    (Head("anchors", (make_level(8, True, [(3, 4), (9, 7)]),)), {"box8": 8, "objectness8": 2, "classes8": 10}),
]


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(("head", "channels"), HEADS)
def test_thresholding_on_logits_misses_nothing(head, channels, channels_last):
    random = np.random.default_rng(0)
    outputs = {
        name: random.normal(-1, 2, (1, 6, 9, count)).astype(np.float32).transpose(0, 3, 1, 2)
        for name, count in channels.items()
    }
    outputs = outputs if channels_last else {name: np.ascontiguousarray(value) for name, value in outputs.items()}
    corners, scores, _ = decode_all(outputs, Detect(head))
    passing = scores.max(axis=1) > 0.3
    found = candidates(outputs, head, 0.3)
    assert 0 < len(found) == passing.sum() < len(scores)
    assert np.allclose(
        found.xyxy[np.argsort(found.confidence)], corners[passing][np.argsort(scores.max(axis=1)[passing])]
    )


def test_an_nms_free_head_reports_each_class_that_passes():
    outputs = {"box8": np.ones((1, 4, 1, 1), np.float32), "classes8": np.float32([0, -5, 2]).reshape(1, 3, 1, 1)}
    assert decode(outputs, Head("distances", (make_level(8),), nms=False), 0.25, 0.7, 300).class_id.tolist() == [2, 0]


def test_an_nms_free_head_keeps_overlapping_boxes():
    outputs = {"box8": np.full((1, 4, 1, 2), 50, np.float32), "classes8": np.ones((1, 1, 1, 2), np.float32)}
    counts = [len(decode(outputs, Head("distances", (make_level(8),), nms), 0.25, 0.7, 300)) for nms in (True, False)]
    assert counts == [1, 2]


@pytest.mark.parametrize("seed", range(20))
def test_windows_hold_every_cell_with_its_margin(seed):
    random = np.random.default_rng(seed)
    height, width, margin = *random.integers(1, 60, 2).tolist(), int(random.integers(0, 4))
    cells = random.integers(0, height * width, random.integers(0, 12))
    found = windows(np.isin(np.arange(height * width), cells).reshape(height, width), margin)
    for row, column in zip(*np.divmod(cells, width), strict=True):
        wanted = (
            max(column - margin, 0),
            max(row - margin, 0),
            min(column + margin + 1, width),
            min(row + margin + 1, height),
        )
        assert any(
            x <= wanted[0] and y <= wanted[1] and x + w >= wanted[2] and y + h >= wanted[3] for x, y, w, h in found
        )


def test_a_flood_of_candidates_is_capped_by_score_and_never_by_the_clock(monkeypatch):
    random = np.random.default_rng(0)
    outputs = {"box8": random.uniform(1, 9, (1, 4, 84, 100)), "classes8": random.uniform(1, 5, (1, 2, 84, 100))}
    head = Head("distances", (make_level(8),))
    every = decode(outputs, head, 0.25, 0.7, 10_000)
    lowest_kept = np.sort(candidates(outputs, head, 0.25).confidence)[-1000]
    monkeypatch.setattr(detect, "MAX_CANDIDATES", 1000)
    for _ in range(2):
        capped = decode(outputs, head, 0.25, 0.7, 10_000)
        assert 0 < len(capped) < len(every) and np.array_equal(capped.xyxy, every[every.confidence >= lowest_kept].xyxy)
