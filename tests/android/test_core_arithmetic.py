"""The Java core against the Python runtime, on seeded random input."""

import base64
import itertools

import numpy as np
import pytest

from edge_sdk.core.letterbox import Input, letterbox
from edge_sdk.core.tensors import Outputs
from edge_sdk.tasks import Limits
from edge_sdk.tasks.detect import Detect
from edge_sdk.tasks.head import Head, Level
from tests.android.support import assert_same, detections_of, write_clusters


def test_letterbox_gives_the_hosts_pixels_and_boxes(core):
    random = np.random.default_rng(0)
    sizes = [(1, 1), (1, 300), (300, 1), (128, 192), (64, 96), *random.integers(2, 200, (10, 2)).tolist()]
    box = np.array([-3, 10.5, 70.25, 500], np.float32)
    cases = [
        (random.integers(0, 256, (*size, 3), np.uint8), Input(64, 96, fixed, 32, channels, placement, 114))
        for size, fixed, channels, placement in itertools.product(sizes, (True, False), (1, 3), ("center", "corner"))
    ]
    answers = core(
        *(
            {"call": "letterbox", "input": spec, "size": frame.shape, "pixels": frame.tobytes()}
            | {"values": {"box": box.tolist()}}
            for frame, spec in cases
        )
    )
    for (frame, spec), answer in zip(cases, answers, strict=True):
        pixels, geometry = letterbox(frame, spec)
        assert tuple(answer["size"]) == geometry.canvas
        java = np.frombuffer(base64.b64decode(answer["pixels"]), np.uint8).reshape(pixels.shape)
        # OpenCV's own builds differ from each other by one level.
        assert np.abs(java.astype(int) - pixels).max() <= 1
        np.testing.assert_allclose(answer["box"], geometry.to_frame(box), atol=1e-3)


def _random_head(random, coding, box_channels, anchors, nms):
    per_cell = len(anchors) or 1
    levels, outputs = [], {}
    for stride, grid in ((8, (6, 10)), (16, (3, 5))):
        names = [f"{part}{stride}" for part in ("box", "classes", "objectness")]
        levels.append(Level(stride, names[0], names[1], None if coding == "distances" else names[2], anchors))
        for name, channels in zip(names, (box_channels, 3, 1), strict=True):
            outputs[name] = random.normal(0, 1.5, (1, channels * per_cell, *grid)).astype(np.float32)
        outputs[names[0]] = np.abs(outputs[names[0]]) if coding == "distances" else outputs[names[0]]
    return Head(coding, tuple(levels), nms), outputs


def test_decoding_matches_for_every_coding_and_layout(core):
    random = np.random.default_rng(1)
    heads = [("distances", 64, ()), ("distances", 4, ()), ("yolox", 4, ()), ("anchors", 4, ((10, 13), (30, 16)))]
    requests, expected = [], []
    for kind, nms, layout, limits in itertools.product(
        heads, (True, False), ("nchw", "nhwc"), ((0.25, 0.7, 300), (0.0, 0.3, 7), (1.0, 0.5, 300))
    ):
        head, outputs = _random_head(random, *kind, nms)
        expected.append(Detect(head).decode(Outputs(outputs), Limits(*limits)))
        laid_out = {name: x.transpose(0, 2, 3, 1) if layout == "nhwc" else x for name, x in outputs.items()}
        requests.append(
            {
                "call": "decode",
                "head": head,
                "thresholds": dict(zip(("conf", "iou", "max_det"), limits, strict=True)),
                "network": {"layout": layout, "outputs": [{"name": n, "shape": x.shape} for n, x in laid_out.items()]},
                "values": {name: x.ravel().tolist() for name, x in laid_out.items()},
            }
        )
    assert sum(map(len, expected)) > 1000
    for answer, wanted in zip(core(*requests), expected, strict=True):
        assert_same(detections_of(answer), wanted, pixels=1e-3, score=1e-6)  # float32 rounding


@pytest.mark.parametrize(
    ("clusters", "threads"),
    [([(4, 1804), (3, 2419), (1, 2841)], 4), ([(6, 1804), (2, 2400)], 2), ([(6, 3532), (2, 4320)], 8)],
)
def test_default_threads_leave_out_only_efficiency_cores(core, tmp_path, clusters, threads):
    write_clusters(tmp_path / "sys", clusters)
    assert core({"call": "fastCores", "path": tmp_path / "sys"}) == [threads]
